"""What the prompt shows, as lines. Users' text in them is already safe for a terminal."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from attrs import frozen

from ...ir.bundle import Selection
from ...ir.diagnostics import paint
from ...ir.program import ROOT
from ...ir.text import counted, printable, width
from ...runtime.values import settled
from ..values import changed_keys, shown
from .breakpoints import Breakpoint, Change, Failure
from .moments import Moment
from .stack import SourceFrame, backtrace, thread_name, transition
from .targets import Target

_LONGEST_LINE = 160  # A line may be a whole JSON file.
_UNSET: Any = object()
_MOST_KEYS = 4


@frozen
class Display:
    selection: Selection
    colour: bool

    def frame(self, frame: SourceFrame, remark: str = "") -> Iterator[str]:
        trace = paint(printable(frame.trace), "strong", self.colour)
        yield f"> {trace}  {self._whereabouts(frame)}{remark}"
        if frame.location:
            yield self.line(frame.location.file, frame.location.line, "->", frame.location.column)

    def line(self, file: str, number: int, marks: str, column: int = 1) -> str:
        assert self.selection.source is not None
        text = self.selection.source.file_named(file)[1].line(number)
        first = column - 1 if column > _LONGEST_LINE // 2 and len(text) > _LONGEST_LINE else 0
        last = first + _LONGEST_LINE
        text = "..." * (first > 0) + text[first:last] + "..." * (last < len(text))
        margin = paint(f"{marks:>3} {number:>3} |", "margin", self.colour)
        return f"{margin} {printable(text.expandtabs(4))}".rstrip()

    def stack(self, frames: Sequence[SourceFrame], level: int) -> Iterator[str]:
        """The innermost frame comes last, as in pdb."""
        rows = [(printable(frame.trace), self._whereabouts(frame)) for frame in frames]
        return _table(rows[::-1], len(frames) - 1 - level)

    def threads(self, positions: Sequence[Moment], current: Moment) -> Iterator[str]:
        rows = []
        for moment in positions:
            name = thread_name(self.selection.program, moment.thread)
            node = self.selection.program.places[moment.place].name or "END"
            doing = "after" if moment.kind == "after" else "at"
            rows.append((printable(f"{moment.thread.number} {name}"), printable(f"{doing} {node}")))
        return _table(rows, positions.index(current))

    def step(self, moment: Moment, backwards: bool) -> Iterator[str]:
        """Say what the node of an `after` moment changed."""
        name = printable(self.selection.program.places[moment.place].name)
        old, new = transition(self.selection.program, moment)
        changes = list(map(printable, described_changes(old, new)))
        verb = f"{name} had changed" if backwards else f"{name} changed"
        if len(changes) <= 1:
            yield f"{verb} {changes[0] if changes else 'nothing'}"
        else:
            yield f"{verb}:"
            yield from (f"  {change}" for change in changes)

    def breakpoint(self, breakpoint: Breakpoint) -> str:
        match breakpoint.trigger:
            case Target() as target:
                trigger = f"at {self._target(target)}"
            case Change(field):
                trigger = f"on a change of {field}"
            case Failure():
                trigger = "on any error"
        condition = f", if {breakpoint.condition.text}" if breakpoint.condition else ""
        remarks = " (once)" * breakpoint.once + " (disabled)" * (not breakpoint.enabled)
        return printable(f"Breakpoint {breakpoint.number} {trigger}{condition}{remarks}")

    def failure(self, moment: Moment) -> str:
        assert moment.error is not None
        trace = backtrace(self.selection, moment)[0].trace
        return printable(f"{trace} failed: {moment.error.category}: {moment.error.message}")

    def _target(self, target: Target) -> str:
        program, first = self.selection.program, target.places[0]
        locations = dict.fromkeys(filter(None, map(self.selection.location, target.places)))
        lines: dict[str, dict[str, None]] = {}
        for location in locations:
            lines.setdefault(location.file, {})[str(location.line)] = None
        where = "".join(f"{file}:{', '.join(numbers)}: " for file, numbers in lines.items())
        names = dict.fromkeys(program.places[place].name for place in target.places)
        if len(names) > 1:
            return where + counted(len(target.places), "node")
        if len(target.places) > 1:
            return f"{where}{program.places[first].name}, in {len(target.places):,} copies"
        return where + program.trace(first, target.instances)

    def _whereabouts(self, frame: SourceFrame) -> str:
        if frame.location:
            return printable(f"{frame.location.file}:{frame.location.line}")
        flat_id = self.selection.program.flat_ids[frame.place]
        return "" if frame.place == ROOT else printable(f"({flat_id})")


def _table(rows: Sequence[tuple[str, str]], current: int) -> Iterator[str]:
    widest = min(max(width(left) for left, _ in rows), _LONGEST_LINE // 2)
    for index, (left, right) in enumerate(rows):
        padding = " " * (widest - width(left))
        yield f"{'>' if index == current else ' '} {left}{padding}  {right}".rstrip()


def described_changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    for field, gained in changed_keys(old, new).items():
        before, after = (settled(state.get(field, _UNSET)) for state in (old, new))
        yield from _described(field, before, after, gained)


def _described(field: str, old: Any, new: Any, gained: list[Any] | None) -> Iterator[str]:
    """Two long values would look alike once cut short, so show the part that differs."""
    if gained and old:
        yield f"{field} += {shown(gained)}"
    elif (
        type(old) is type(new) is dict and old and len(keys := changed_keys(old, new)) <= _MOST_KEYS
    ):
        for key in keys:
            yield _transition(f"{field}[{shown(key)}]", old.get(key, _UNSET), new.get(key, _UNSET))
    else:
        yield _transition(field, old, new)


def _transition(name: str, old: Any, new: Any) -> str:
    if old is _UNSET:
        return f"{name} = {shown(new)}"
    return f"{name}: {shown(old)} -> {'(no value)' if new is _UNSET else shown(new)}"
