"""Warns of wiring on which the canvas's queue fires a node before all its inputs have come.

The static schedule waits for them, so the two give different results. The queue is played through
once, with every output present. A node whose type has unknown ports is taken to require all that
are wired, except those fed by an inner loop: they come so late that they are always reported.
"""

from collections import deque
from collections.abc import Iterator

from ...ir.canvas_names import STEP, STOP, VIEWERS
from ...ir.diagnostics import Note
from ..report import Report
from .flat import Flat, FlatWire
from .loops import Loops
from .schedule import Schedule
from .vocabulary import BOUNDARIES, ITER_IN, ITER_OUT, declares_inputs, required

_WAITS = "fixir waits for every input"


def check_races(flat: Flat, loops: Loops, schedule: Schedule, report: Report) -> None:
    late = _late_wires(flat, set(schedule.closing))
    for place, wire in (dict(_overtaken_by_loops(flat, loops)) | late).items():
        node, name = flat.nodes[place], flat.ids[place]
        if node.type in VIEWERS or node.type in BOUNDARIES:  # To fire twice does them no harm.
            continue
        if node.type == ITER_IN:
            code, message = "race_early_start", f"starts the loop of `{name}` before the seed"
            help = f"{_WAITS}; to suit both, pass all the seeds through one node"
        elif node.type == ITER_OUT and not required(node):
            code, message = "race_early_close", f"closes the iteration at `{name}` before"
            help = f'{_WAITS}; to suit both, give its ports `"required": true`'
        else:
            code, message = "race_overtaken_input", f"fires `{name}` before its optional input"
            help = f"{_WAITS}; to suit both, make this input required"
        verb = "" if place in late else ", unless its handler requires it"
        notes = [Note(f"that comes later, from `{flat.ids[wire.source]}`", wire.last.id.span)]
        report.warning(
            code,
            f"the canvas {message} `{wire.input}` arrives{verb}",
            flat.span(place),
            notes=[*notes, *flat.notes(place)],
            help=help,
        )


def _late_wires(flat: Flat, closing: set[FlatWire]) -> dict[int, FlatWire]:
    """Return, for each node that has one, the first wire to fill a new port after it has fired."""
    missing = {
        place: set(
            required(node) if declares_inputs(node) else (w.input for w in flat.entering[place])
        )
        for place, node in flat.nodes.items()
    }
    filled: dict[int, set[str]] = {place: set() for place in flat.nodes}
    queue = deque(
        at for at in flat.nodes if not flat.entering[at] and flat.nodes[at].type != ITER_IN
    )
    queued, fired, late = set(queue), set[int](), dict[int, FlatWire]()
    while queue:
        place = queue.popleft()
        if flat.nodes[place].type != ITER_IN or _wakes_a_node(flat, place, filled[place]):
            fired.add(place)
        for wire in flat.leaving[place]:
            target = wire.target
            if target in fired and wire.input not in filled[target] and wire not in closing:
                late.setdefault(target, wire)
            filled[target].add(wire.input)
            missing[target].discard(wire.input)
            only_stop = flat.nodes[target].type == ITER_OUT and filled[target] == {STOP}
            if not missing[target] and not only_stop and target not in queued:
                queued.add(target)
                queue.append(target)
    return late


def _wakes_a_node(flat: Flat, iter_in: int, slots: set[str]) -> bool:
    """Say whether firing with just these `slots` may start any work. If not, it does no harm."""
    fed: dict[int, set[str]] = {}
    for wire in flat.leaving[iter_in]:
        if wire.output in slots or wire.output == STEP:
            fed.setdefault(wire.target, set()).add(wire.input)
    return any(
        ports.issuperset(required(node))
        for place, ports in fed.items()
        if (node := flat.nodes[place]).type not in VIEWERS
    )


def _overtaken_by_loops(flat: Flat, loops: Loops) -> Iterator[tuple[int, FlatWire]]:
    """Yield each wire from an inner loop to a node that something else feeds at another port."""
    for loop in loops.all:
        exits = {loop.iter_out, *loop.latches} if loop.outer else set()
        results = [wire for place in sorted(exits) for wire in flat.leaving[place]]
        for wire in results:
            others = (other for other in flat.entering[wire.target] if other.source not in exits)
            unknown = not declares_inputs(flat.nodes[wire.target])
            if unknown and any(other.input != wire.input for other in others):
                yield wire.target, wire
