"""The front end of `fixir debug`: commands in, lines out."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import cast, get_args

from attrs import frozen

from ...ir.errors import FixirError
from ...ir.text import counted, printable
from ...runtime.flow import Flow, Result
from .breakpoints import Breakpoint, Failure, Trigger, change_of
from .commands import command_named, help_text
from .core import Debugger, Stop
from .display import Display
from .formulas import Formula
from .moments import Moment
from .motions import Motion, MotionKind
from .stack import SourceFrame, backtrace
from .targets import Target, find, last_line
from .values import shown

_LISTED = 11
_WORD = re.compile(r"\s*(\w+|\S)(.*)", re.DOTALL)


@frozen
class Console:
    """`read` gives the next command, or None when there are no more."""

    read: Callable[[], str | None]
    write: Callable[[str], None]
    colour: bool = False


class Prompt:
    def __init__(self, flow: Flow, console: Console, history: int) -> None:
        self.debugger = Debugger(flow, self, history)
        self.waiting = False
        self._selection = flow.linked.selection
        self._console = console
        self._display = Display(self._selection, console.colour)
        self._numbers = count(1)
        self._actions: dict[str, Callable[[str], Iterable[str]]] = {
            "break": self._break,
            "watch": self._watch,
            "catch": lambda condition: self._add(Failure(), condition),
            "clear": self._clear,
            "where": lambda _: self._display.stack(self._frames, self._level),
            "up": lambda text: self._climb(_number(text or "1")),
            "down": lambda text: self._climb(-_number(text or "1")),
            "thread": self._thread,
            "p": self._print,
            "list": self._list,
            "help": lambda name: [help_text(name)],
        }

    def warn(self, message: str) -> None:
        self._console.write(printable(f"warning: {message}"))

    def stopped(self, stop: Stop) -> Motion | None:
        self._stop, self.waiting = stop, True
        self._stand_at(stop.moment)
        self._say(self._announce(stop))
        try:
            return self._converse()
        finally:
            self.waiting = False

    def _converse(self) -> Motion | None:
        while (line := self._console.read()) is not None:
            if not (words := _WORD.fullmatch(line)) or words[1] == "#":
                continue
            try:
                command, rest = command_named(words[1]), words[2].strip()
                if rest and not command.arguments:
                    raise _misuse(f"`{command.name}` takes no argument")
                if command.name == "quit":
                    break
                if command.name in get_args(MotionKind):
                    return self._motion(cast(MotionKind, command.name))
                self._say(self._actions[command.name](rest))
            except FixirError as error:
                self._console.write(error.render(self._console.colour))
        return None

    def _motion(self, kind: MotionKind) -> Motion:
        motion = Motion(kind, self._moment, self._frame.place)
        if self._stop.reason == "end" and not motion.backwards:
            raise _misuse("the run has ended", "look around, go `back`, or `quit`")
        return motion

    @property
    def _frame(self) -> SourceFrame:
        return self._frames[self._level]

    def _stand_at(self, moment: Moment) -> None:
        self._moment, self._frames = moment, backtrace(self._selection, moment)
        self._level, self._listed_to = 0, 0

    def _say(self, lines: Iterable[str]) -> None:
        for line in lines:
            self._console.write(line)

    def _announce(self, stop: Stop) -> Iterator[str]:
        moment, outcome = stop.moment, self.debugger.outcome
        for step in reversed(stop.steps) if stop.backwards else stop.steps:
            yield from self._display.step(step, stop.backwards)
        if stop.hits:
            yield ", ".join(f"Breakpoint {hit.number}" for hit in stop.hits) + ":"
        if stop.reason == "pause":
            yield "Paused."
        elif stop.reason == "oldest":
            yield "The run began here." if not moment.serial else "The record goes no further back."
        if moment.kind == "after":
            yield from self._display.step(moment, backwards=False)
        elif moment.kind == "failed":
            yield self._display.failure(moment)
        elif moment.error is not None:
            yield moment.error.render(self._console.colour)
            yield "\nThe run failed here:"
        elif stop.reason == "end" and isinstance(outcome, Result):
            if outcome.descriptor is None:
                yield f"The run completed: {shown(outcome.state, None)}"
                return
            yield printable(f"The run is suspended here, for `{outcome.descriptor.signal_id}`:")
        yield from self._position()
        if waiting := len(self.debugger.postponed):
            yield f"Other threads hit {counted(waiting, 'breakpoint')}: `continue` goes there."

    def _position(self) -> Iterator[str]:
        remarks = ["done"] if self._moment.kind == "after" and not self._level else []
        remarks += ["recorded"] if self.debugger.is_past(self._stop.moment) else []
        return self._display.frame(self._frame, f"  ({', '.join(remarks)})" if remarks else "")

    def _break(self, text: str) -> Iterable[str]:
        if not text:
            return [*map(self._display.breakpoint, self.debugger.breakpoints.all)] or [
                "None is set."
            ]
        where, condition = _with_condition(text)
        return self._add(find(self._selection, where), condition)

    def _watch(self, text: str) -> Iterable[str]:
        if not text:
            raise _misuse("`watch` needs the name of a field")
        field, condition = _with_condition(text)
        return self._add(change_of(self._selection, field), condition)

    def _add(self, trigger: Trigger, condition: str) -> Iterator[str]:
        formula = Formula(condition, self.debugger.limits) if condition.strip() else None
        added = Breakpoint(next(self._numbers), trigger, formula)
        self.debugger.breakpoints.all += (added,)
        yield self._display.breakpoint(added)

    def _clear(self, text: str) -> Iterator[str]:
        present = self.debugger.breakpoints.all
        if all(word.isdecimal() for word in text.split()):
            numbers = {_number(word) for word in text.split()}
            if unknown := numbers - {each.number for each in present}:
                raise _misuse(f"there is no breakpoint {min(unknown)}", "`break` lists them")
            cleared = [each for each in present if each.number in numbers or not numbers]
        else:
            target = find(self._selection, text)
            cleared = [each for each in present if each.trigger == target]
        self.debugger.breakpoints.all = tuple(each for each in present if each not in cleared)
        yield f"Cleared {counted(len(cleared), 'breakpoint')}."

    def _climb(self, levels: int) -> Iterator[str]:
        level = min(max(self._level + levels, 0), len(self._frames) - 1)
        if levels and level == self._level:
            raise _misuse(f"this is the {'outermost' if levels > 0 else 'innermost'} frame")
        self._level, self._listed_to = level, 0
        return self._position()

    def _thread(self, text: str) -> Iterator[str]:
        positions = self.debugger.record.positions(self._stop.moment)
        if not text:
            return self._display.threads(positions, self._moment)
        chosen = [moment for moment in positions if moment.thread.number == _number(text)]
        if not chosen:
            raise _misuse(f"there is no thread {text}", "`thread` lists them")
        self._stand_at(chosen[0])
        return self._position()

    def _print(self, text: str) -> Iterable[str]:
        if text:
            return [shown(Formula(text, self.debugger.limits).value_in(self._frame), None)]
        state = self._frame.state
        fields = [printable(f"{name} = {shown(value)}") for name, value in state.items()]
        return fields or ["The state is empty."]

    def _list(self, text: str) -> Iterator[str]:
        source, here = self._selection.source, self._frame.location
        if source is None:
            raise _misuse("this bundle is stripped", "give its source map with `--map`")
        bounds = [] if text in ("", ".") else [_number(part) for part in text.split(",", 1)]
        middle = bounds[0] if bounds else here.line if here else 1
        first = (
            self._listed_to + 1 if self._listed_to and not text else max(middle - _LISTED // 2, 1)
        )
        first, last = bounds if len(bounds) == 2 else (first, first + _LISTED - 1)
        lines = range(max(first, 1), min(last, last_line(source)) + 1)
        if not lines:
            raise _misuse(f"there is nothing to list: the last line is {last_line(source)}")
        self._listed_to, marked = lines[-1], self._lines_with_breakpoints()
        for number in lines:
            column = here.column if here and here.line == number else 0
            marks = ("B" if number in marked else " ") + ("->" if column else "  ")
            yield self._display.line(number, marks, column)

    def _lines_with_breakpoints(self) -> set[int]:
        triggers = (each.trigger for each in self.debugger.breakpoints.all)
        places = (place for each in triggers if isinstance(each, Target) for place in each.places)
        return {location.line for location in map(self._selection.location, places) if location}


def _with_condition(text: str) -> tuple[str, str]:
    """Split at pdb's comma, or at gdb's `if`."""
    subject, *condition = re.split(r",|\sif\s", text, maxsplit=1)
    return subject.strip(), "".join(condition)


def _number(text: str) -> int:
    if not re.fullmatch(r"\s*[0-9]{1,9}\s*", text):
        raise _misuse(f"expected a number, not `{text.strip()}`")
    return int(text)


def _misuse(message: str, help: str | None = None) -> FixirError:
    return FixirError("invalid_command", message, help=help)
