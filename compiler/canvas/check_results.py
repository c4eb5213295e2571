"""Warns of shapes that the canvas refuses, though the static schedule runs them correctly."""

from ...ir.diagnostics import Note
from ...ir.program import ROOT
from ..report import Report
from .flat import NOWHERE, Flat
from .loops import Loop, Loops, reachable
from .vocabulary import GRAPH_OUT, port_name

_REFUSED = "fixir runs this graph, but the canvas does not"
_SCORES = ("metrics", "success")


def check_results(flat: Flat, loops: Loops, report: Report) -> None:
    outermost = [loop for loop in loops.all if loop.outer is None]
    after = _check_after_loops(flat, loops, outermost, report)
    tree = flat.graphs[ROOT].tree
    if (scored := tree.scalar("eval_graph")) and scored.value is False:
        return
    results = [at for at, n in flat.nodes.items() if n.type == GRAPH_OUT and flat.is_port(at)]
    help = f'{_REFUSED}; if it is not for evaluation, set `"eval_graph": false`'
    if not results:
        span = scored.span if scored else (tree.span[0], tree.span[0] + 1)
        report.warning("no_output", "this graph has no graphOut, so no result", span, help=help)
    if loops.root and tree.text("kind") != "node":
        for place in results:
            if (name := port_name(flat.nodes[place])) in _SCORES and place not in after:
                message = f"the result `{name}` does not come from the loop's `final_` outputs"
                report.warning("score_before_loop_ends", message, flat.span(place), help=help)


def _check_after_loops(flat: Flat, loops: Loops, outermost: list[Loop], report: Report) -> set[int]:
    """Return the nodes that follow the end of an outermost loop, as far as the next loop."""
    came_after: dict[int, Loop] = {}

    def following(place: int) -> list[int]:
        targets = () if place in loops.innermost else flat.targets(place)
        return [target for target in targets if target not in came_after]

    for loop in outermost:
        exits = (target for at in (loop.iter_out, *loop.latches) for target in flat.targets(at))
        came_after |= dict.fromkeys(reachable(exits, following), loop)
    ends = {at for loop in outermost for at in (loop.iter_out, *loop.latches)}
    expected = {*came_after, *ends, NOWHERE}
    warned: set[Loop] = set()
    for place, loop in came_after.items():
        ended = Note(
            f"it follows the loop that ends with `{flat.ids[loop.iter_out]}`",
            flat.span(loop.iter_out),
        )
        if inner := loops.innermost.get(place):
            if inner not in warned and loop not in inner.lineage():
                warned.add(inner)
                message = f"the loop of `{flat.ids[inner.iter_in]}` runs after another has ended"
                span, notes = flat.span(inner.iter_in), [ended, *flat.notes(inner.iter_in)]
                report.warning("loops_in_sequence", message, span, notes=notes, help=_REFUSED)
        elif place not in ends:
            strays = (wire for wire in flat.entering[place] if wire.source not in expected)
            if stray := next(strays, None):
                report.warning(
                    "mixed_after_loop",
                    f"`{flat.ids[place]}` runs after a loop, and is also fed by "
                    f"`{flat.ids[stray.source]}`, which does not",
                    stray.first.id.span,
                    notes=[ended, *flat.graphs[stray.holder].notes],
                    help=f"{_REFUSED}; to suit both, carry the value through the iterOut",
                )
    return set(came_after)
