"""The front end of `fixir debug`: commands in, lines out."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import cast, get_args

from attrs import frozen

from ...ir.errors import FixirError
from ...ir.text import counted, listed, printable
from ...runtime.flow import Result, Runnable
from ..values import shown
from .breakpoint_commands import BreakpointCommands
from .commands import Action, help_text, misuse, number, parse, pieces
from .core import Debugger, Stop
from .display import Display
from .expressions import Expression, names_in
from .moments import Moment, Motion, MotionKind
from .stack import SourceFrame, backtrace
from .targets import last_line

_LISTED = 11


@frozen
class Console:
    """`read` gives the next command, or None when there are no more."""

    read: Callable[[], str | None]
    write: Callable[[str], None]
    colour: bool = False


class Prompt:
    def __init__(self, flow: Runnable, console: Console, history: int) -> None:
        self.debugger = Debugger(flow, self, history)
        self.waiting = False
        self._selection = flow.linked.selection
        self._console = console
        self._display = Display(self._selection, console.colour)
        self._breakpoints = BreakpointCommands(self.debugger, self._display)
        self._typed: deque[str] = deque()
        self._actions: dict[str, Action] = {
            **self._breakpoints.actions,
            "where": lambda _: self._display.stack(self._frames, self._level),
            "up": lambda text: self._climb(number(text or "1")),
            "down": lambda text: self._climb(-number(text or "1")),
            "thread": self._thread,
            "p": self._print,
            "args": self._print,
            "list": self._list,
            "longlist": self._list_node,
            "help": lambda name: [help_text(name)],
        }

    def warn(self, message: str) -> None:
        self._console.write(printable(f"warning: {message}"))

    def stopped(self, stop: Stop) -> Motion | None:
        self._stop, self.waiting = stop, True
        self._stand_at(stop.moment)
        self._breakpoints.spend(stop.hits)
        self._say(self._announce(stop))
        try:
            return self._converse()
        finally:
            self.waiting = False

    def _converse(self) -> Motion | None:
        while (piece := self._next_command()) is not None:
            try:
                command, rest = parse(piece, names_in(self._frame))
                if command.name == "quit":
                    break
                if command.name in get_args(MotionKind):
                    return self._motion(cast(MotionKind, command.name))
                self._say(self._actions[command.name](rest))
            except FixirError as error:
                self._console.write(error.render(self._console.colour))
        return None

    def _next_command(self) -> str | None:
        while not self._typed and (line := self._console.read()) is not None:
            self._typed += pieces(line)
        return self._typed.popleft() if self._typed else None

    def _motion(self, kind: MotionKind) -> Motion:
        motion = Motion(kind, self._moment, self._frame.place)
        if self._stop.reason == "end" and not motion.backwards:
            raise misuse("the run has ended", "look around, go `back`, or `quit`")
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
            if outcome.outcome == "completed":
                yield f"The run completed: {shown(outcome.state, None)}"
                return
            signals = listed(pause.signal_id for pause in outcome.pauses)
            waits = f"The run is suspended here, for {signals}:"
            yield printable(waits if signals else "The recorded run got no further than this:")
        yield from self._position()
        if waiting := len(self.debugger.postponed):
            yield f"Other threads hit {counted(waiting, 'breakpoint')}: `continue` goes there."

    def _position(self) -> Iterator[str]:
        remarks = ["done"] if self._moment.kind == "after" and not self._level else []
        remarks += ["recorded"] if self.debugger.is_past(self._stop.moment) else []
        return self._display.frame(self._frame, f"  ({', '.join(remarks)})" if remarks else "")

    def _climb(self, levels: int) -> Iterator[str]:
        level = min(max(self._level + levels, 0), len(self._frames) - 1)
        if levels and level == self._level:
            raise misuse(f"this is the {'outermost' if levels > 0 else 'innermost'} frame")
        self._level, self._listed_to = level, 0
        return self._position()

    def _thread(self, text: str) -> Iterator[str]:
        positions = self.debugger.history.positions(self._stop.moment)
        if not text:
            return self._display.threads(positions, self._moment)
        chosen = [moment for moment in positions if moment.thread.number == number(text)]
        if not chosen:
            raise misuse(f"there is no thread {text}", "`thread` lists them")
        self._stand_at(chosen[0])
        return self._position()

    def _print(self, text: str) -> Iterable[str]:
        if text:
            return [shown(Expression(text, self.debugger.limits).value_in(self._frame), None)]
        state = self._frame.state
        fields = [printable(f"{name} = {shown(value)}") for name, value in state.items()]
        return fields or ["The state is empty."]

    def _list(self, text: str) -> Iterator[str]:
        here = self._frame.location
        bounds = [] if text in ("", ".") else [number(part) for part in text.split(",", 1)]
        if len(bounds) == 2:  # As in pdb, a smaller second number is a count.
            first, last = bounds
            return self._lines(first, last if last >= first else first + last)
        middle = bounds[0] if bounds else here.line if here else 1
        goes_on = self._listed_to and not text
        first = self._listed_to + 1 if goes_on else max(middle - _LISTED // 2, 1)
        return self._lines(first, first + _LISTED - 1)

    def _list_node(self, _: str) -> Iterator[str]:
        source, spans = self._selection.source, self._selection.map
        if source is None or spans is None or self._frame.location is None:
            return self._list(".")
        start, end = spans.extents[self._frame.place]
        return self._lines(source.location(start).line, source.location(max(end - 1, start)).line)

    def _lines(self, first: int, last: int) -> Iterator[str]:
        source, here = self._selection.source, self._frame.location
        if source is None:
            raise misuse("this bundle is stripped", "give its source map with `--map`")
        source = source.file_named(here.file)[1] if here else source
        lines = range(max(first, 1), min(last, last_line(source)) + 1)
        if not lines:
            raise misuse(f"there is nothing to list: the last line is {last_line(source)}")
        self._listed_to, marked = lines[-1], self._breakpoints.marked_lines(source.path)
        for line in lines:
            column = here.column if here and here.line == line else 0
            marks = ("B" if line in marked else " ") + ("->" if column else "  ")
            yield self._display.line(source.path, line, marks, column)
