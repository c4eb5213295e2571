"""The static schedule: the order of the nodes at the top level, and in the body of each loop."""

from collections import Counter, deque
from collections.abc import Iterator

from attrs import frozen

from ...ir.limits import Limits
from ..report import Refusal, Report
from .flat import Flat, FlatWire
from .loops import Loop, Loops
from .vocabulary import ITER_IN, PIVOTS

Item = int | Loop
"""The place of a node, or a whole loop."""

Successors = dict[Item, list[Item]]


@frozen
class Schedule:
    """The block of each loop, and under None the top one. `closing` wires each close a cycle."""

    blocks: dict[Loop | None, list[Item]]
    closing: list[FlatWire]


def schedule(flat: Flat, loops: Loops, report: Report, limits: Limits) -> Schedule:
    """Every node is in a block. One that nothing reaches comes last, and its guard never passes."""
    scheduler = _Scheduler(flat, loops)
    blocks: dict[Loop | None, list[Item]] = {}
    room = limits.instructions
    for loop in (None, *loops.all):
        blocks[loop] = scheduler.block(loop)
        if (room := room - len(blocks[loop])) < 0:
            message = (
                f"the schedule is longer than the limit of {limits.instructions:,} instructions"
            )
            raise Refusal("limit_exceeded", message, flat.span(loop.iter_in) if loop else (0, 0))
    placed = {*scheduler.loop_of, *(item for block in blocks.values() for item in block)}
    unreached: list[Item] = [place for place in flat.nodes if place not in placed]
    scheduler.successors(unreached, None)
    blocks[None] += unreached
    closing = list(dict.fromkeys(scheduler.closing))
    for wire in closing:
        source, target = flat.ids[wire.source], flat.ids[wire.target]
        report.warning(
            "wire_cycle",
            f"the wire from `{source}` to `{target}` closes a cycle that is not a loop",
            wire.first.id.span,
            notes=flat.graphs[wire.holder].notes,
            help="it makes no node fire again; to repeat nodes, put them between an iterIn and "
            "an iterOut",
        )
    return Schedule(blocks, closing)


class _Scheduler:
    def __init__(self, flat: Flat, loops: Loops) -> None:
        self.flat = flat
        self.closing: list[FlatWire] = []
        self.loop_of: dict[int, Loop] = {}
        self.inner: dict[Loop | None, list[Loop]] = {}
        for loop in loops.all:
            self.loop_of |= dict.fromkeys([loop.iter_in, loop.iter_out, *loop.latches], loop)
            self.inner.setdefault(loop.outer, []).append(loop)

    def block(self, loop: Loop | None) -> list[Item]:
        """Sort first in, first out; but take a loop only when nothing else is available."""
        flat = self.flat
        if loop is None:
            first: list[Item] = [
                place
                for place, node in flat.nodes.items()
                if not flat.entering[place] and node.type not in PIVOTS
            ]
        else:
            first = [item for _, item in self.steps(flat.leaving[loop.iter_in], loop)]
        starts = [*first, *self.inner.get(loop, [])]
        successors = self.successors(starts, loop)
        waiting = Counter(starts)
        waiting.update(item for following in successors.values() for item in following)
        nodes: deque[Item] = deque()
        inner: deque[Item] = deque()

        def release(items: list[Item]) -> None:
            for item in items:
                waiting[item] -= 1
                if not waiting[item]:
                    (inner if isinstance(item, Loop) else nodes).append(item)

        release(starts)
        order = []
        while nodes or inner:
            order.append((nodes or inner).popleft())
            release(successors[order[-1]])
        return order

    def successors(self, starts: list[Item], block: Loop | None) -> Successors:
        """Return all that `starts` reach, with one successor for each wire that closes no cycle."""
        successors: Successors = {}
        for start in starts:
            if start in successors:
                continue
            successors[start] = []
            path = {start: self.steps(self.leaving(start), block)}
            while path:
                item, steps = next(reversed(path.items()))
                for wire, following in steps:
                    if following in path:
                        if following is not item or not isinstance(item, Loop):
                            self.closing.append(wire)
                        continue
                    successors[item].append(following)
                    if following not in successors:
                        successors[following] = []
                        path[following] = self.steps(self.leaving(following), block)
                        break
                else:
                    path.popitem()
        return successors

    def leaving(self, item: Item) -> list[FlatWire]:
        """A loop comes before the users of its results, and before other loops that it seeds."""
        flat = self.flat
        if not isinstance(item, Loop):
            return flat.leaving[item]
        results = [wire for at in (item.iter_out, *item.latches) for wire in flat.leaving[at]]
        return results + [
            wire
            for place in sorted(item.scope - {item.iter_out})
            for wire in flat.leaving[place]
            if wire.target not in item.scope and flat.nodes[wire.target].type == ITER_IN
        ]

    def steps(self, wires: list[FlatWire], block: Loop | None) -> Iterator[tuple[FlatWire, Item]]:
        """Yield the item of `block` that each wire leads to. A loop has code in one block only."""
        for wire in wires:
            if (loop := self.loop_of.get(wire.target)) is None:
                yield wire, wire.target
            else:
                yield from ((wire, held) for held in loop.lineage() if held.outer is block)
