"""When the composites of a canvas graph begin and end.

They have no code, and the schedule may interleave their nodes with others. So a composite is under
way from its first node that fires until the run leaves the stretch of code that has its nodes.
"""

from collections.abc import Iterator
from typing import Literal

from ...ir.program import ROOT, Program
from ...runtime.values import State

Crossing = tuple[Literal["before", "after"], int, State | None]
"""A composite begins or ends. One that ends comes with the state that it began with."""


class Composites:
    def __init__(self, program: Program) -> None:
        self.under_way: frozenset[int] = frozenset()
        self._program = program
        self._began_with: dict[int, State] = {}
        self._stretches = {place: (start, start) for place, start in program.starts.items()}
        for place in reversed(range(ROOT + 1, len(program.places))):
            if (own := self._stretches.get(place)) is not None:
                parent = program.places[place].parent
                first, last = self._stretches.get(parent, own)
                self._stretches[parent] = min(first, own[0]), max(last, own[1])

    def move_to(self, node: int | None, state: State) -> Iterator[Crossing]:
        """Yield what happens before `node` fires, or with None before the run ends."""
        address = -1 if node is None else self._program.starts[node]
        for place in list(reversed(self._began_with)):
            first, last = self._stretches[place]
            if not first <= address <= last:
                self.under_way -= {place}
                yield "after", place, self._began_with.pop(place)
        for place in self._program.lineage(node or ROOT)[:-1]:
            if place not in self.under_way:
                self.under_way |= {place}
                self._began_with[place] = state
                yield "before", place, None
