"""Which nodes and which arms of edges the cases have reached, over all inlined copies."""

import os
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from attrs import field, frozen

from ...ir.bundle import Bundle, Selection
from ...ir.instructions import Commit, Trap
from ...ir.source import Location
from ...runtime.machine import code
from ...runtime.machine.frames import Frame
from ...runtime.machine.run import Run
from ...runtime.machine.watcher import Watcher
from ...runtime.values import State


@frozen(order=True)
class Point:
    """A node, or the `arm` of an edge."""

    file: str
    line: int
    column: int
    arm: int = -1
    text: str = field(default="", eq=False, order=False)

    def __str__(self) -> str:
        return f"{Location(self.file, self.line, self.column)}: {self.text}"


class Coverage(Watcher):
    """It follows one run at a time."""

    def __init__(self) -> None:
        self._hits: Counter[Point] = Counter()
        self._points: dict[int, tuple[object, dict[tuple[int, int], Point]]] = {}

    def include(self, bundle: Bundle, ignored: str | None) -> None:
        """Expect all that a bundle has, but for what is written in the file `ignored`."""
        for case in (case for case in bundle.cases if case.program):
            found = dict(_points(bundle.select(case.name)))
            found = {key: point for key, point in found.items() if point.file != ignored}
            self._points[id(case.program)] = case.program, found
            self._hits.update(dict.fromkeys(found.values(), 0))

    def start(self, run: Run) -> None:
        self._run, (_, self._current) = run, self._points[id(run.program)]

    def enter(self, frame: Frame, state: State) -> None:
        if self._run.program.places[frame.place].kind == "branch":
            self._hit(frame.place, -1)

    def reach(self, frame: Frame, state: State) -> None:
        self._hit(frame.node, -1)

    def commit(self, frame: Frame, state: State) -> None:
        address = self._run.program.commits.get(frame.node)
        if address is not None and type(op := self._run.linked.code[address]) is code.Commit:
            taken = (arm for arm, (test, _) in enumerate(op.arms) if test(state))
            self._hit(frame.node, next(taken, len(op.arms)))

    def _hit(self, place: int, arm: int) -> None:
        if point := self._current.get((place, arm)):
            self._hits[point] += 1

    def missed(self) -> list[Point]:
        return sorted(point for point, hits in self._hits.items() if not hits)

    def summary(self) -> str:
        def share(noun: str, hits: list[int]) -> str:
            return f"{sum(map(bool, hits)):,} of {len(hits):,} {noun}"

        nodes = [hits for point, hits in self._hits.items() if point.arm < 0]
        arms = [hits for point, hits in self._hits.items() if point.arm >= 0]
        return f"reached {share('nodes', nodes)}, and {share('arms', arms)}"

    def lcov(self) -> str:
        """A line with several nodes counts as often as the one that was reached least."""
        lines = []
        for file, group in groupby(sorted(self._hits), lambda point: point.file):
            points = list(group)
            arms = [point for point in points if point.arm >= 0]
            counts: dict[int, int] = {}
            for point in (point for point in points if point.arm < 0):
                counts[point.line] = min(
                    self._hits[point], counts.get(point.line, self._hits[point])
                )
            lines += ["TN:", f"SF:{file}"]
            for block, (_, edge) in enumerate(
                groupby(arms, lambda point: (point.line, point.column))
            ):
                hits = {point: self._hits[point] for point in edge}
                ran = any(hits.values())
                lines += (
                    f"BRDA:{p.line},{block},{p.arm},{n if ran else '-'}" for p, n in hits.items()
                )
            lines += [f"BRF:{len(arms)}", f"BRH:{sum(bool(self._hits[point]) for point in arms)}"]
            lines += (f"DA:{line},{count}" for line, count in counts.items())
            lines += [f"LF:{len(counts)}", f"LH:{sum(map(bool, counts.values()))}", "end_of_record"]
        return "".join(f"{line}\n" for line in lines)


def _points(selection: Selection) -> Iterator[tuple[tuple[int, int], Point]]:
    """An arm that can only fail is not one to reach."""
    program, source, spans = selection.program, selection.source, selection.map
    if source is None or spans is None:
        return

    def point(offset: int, arm: int, text: str) -> Point:
        at = source.location(offset)
        return Point(os.path.normpath(at.file), at.line, at.column, arm, text)

    for place in program.starts.keys() - {0}:
        name, parent = program.places[place].name, program.places[place].parent
        yield (place, -1), point(spans.names[place][0], -1, f"the node `{name}`")
        address = program.commits.get(place, 0)
        if isinstance(op := program.code[address], Commit) and op.arms and place in program.commits:
            for arm, offset in enumerate([*(arm.target for arm in op.arms), op.otherwise]):
                if type(program.code[address + offset]) is not Trap:
                    target = program.place_at[address + offset]
                    to = "END" if target == parent else program.places[target].name
                    text = f"the arm from `{name}` to `{to}`"
                    yield (place, arm), point(spans.instructions[address][0], arm, text)
