"""Warns of nodes that cannot fire, whatever the handlers return."""

from ...ir.canvas_names import CARRIED, STEP, STOP
from ...ir.text import counted
from ..report import Report
from .flat import Flat
from .loops import Loops, reachable
from .vocabulary import BOUNDARIES, GRAPH_IN, ITER_IN, ITER_OUT, PIVOTS, required


def check_starved(flat: Flat, loops: Loops, report: Report) -> None:
    """One warning stands for a node and all those that starve behind it."""
    live, filled = _live_nodes(flat, loops)
    starved = [place for place in flat.nodes if place not in live]
    # Prefer the causes: first nodes that something reaches, and then those that nothing feeds.
    starved.sort(key=lambda place: (not filled[place], bool(flat.entering[place])))
    explained: set[int] = set()

    def following(place: int) -> list[int]:
        return [at for at in flat.targets(place) if at not in live and at not in explained]

    for place in starved:
        unused_port = flat.nodes[place].type in BOUNDARIES and not flat.leaving[place]
        if place in explained or (unused_port and not flat.is_port(place)):
            continue
        behind = reachable([place], following)
        explained.update(behind)
        missing = [port for port in required(flat.nodes[place]) if port not in filled[place]]
        reason = f"its required input `{missing[0]}`" if missing else "it"
        others = f", nor can {counted(len(behind) - 1, 'node')} after it" if behind[1:] else ""
        message = f"`{flat.ids[place]}` can never fire{others}: no value can reach {reason}"
        report.warning("never_fires", message, flat.span(place), notes=flat.notes(place))


def _live_nodes(flat: Flat, loops: Loops) -> tuple[set[int], dict[int, set[str]]]:
    """Return the nodes that may fire, and for each node the ports that may get a value."""
    filled: dict[int, set[str]] = {place: set() for place in flat.nodes}
    live = {place for place in flat.nodes if _is_entry(flat, place)}
    waiting: dict[tuple[int, str], list[tuple[int, str]]] = {}  # An iterIn's wires, by slot.
    deliveries = []
    for place, node in flat.nodes.items():
        ends_anyway = loops.root and place == loops.root.iter_out
        for wire in flat.leaving[place]:
            if place in live or ends_anyway:
                deliveries.append((wire.target, wire.input))
            elif node.type == ITER_IN:
                waiting.setdefault((place, wire.output), []).append((wire.target, wire.input))
    for place, port in deliveries:
        node = flat.nodes[place]
        filled[place].add(port)
        if node.type == ITER_IN:
            live.add(place)
            deliveries += (*waiting.pop((place, port), ()), *waiting.pop((place, STEP), ()))
        elif place not in live and filled[place].issuperset(required(node)):
            if node.type == ITER_OUT and filled[place] == {STOP}:
                continue
            live.add(place)
            deliveries += ((wire.target, wire.input) for wire in flat.leaving[place])
        if node.type == ITER_OUT and place in live and flat.partners[place] in live:
            deliveries += ((flat.partners[place], CARRIED + name) for name in filled[place])
    return live, filled


def _is_entry(flat: Flat, place: int) -> bool:
    node = flat.nodes[place]
    if node.type == GRAPH_IN:
        return flat.is_port(place)
    return (
        not flat.entering[place] and node.type not in (*PIVOTS, *BOUNDARIES) and not required(node)
    )
