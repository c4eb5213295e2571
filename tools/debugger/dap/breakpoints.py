"""The client's breakpoints. It replaces them a set at a time, perhaps before there is a program."""

from collections.abc import Iterator
from itertools import count
from typing import Literal

from attrs import frozen

from ....ir.errors import FixirError
from ..breakpoints import Breakpoint, Failure, Trigger, change_of
from ..core import Debugger, Stop
from ..expressions import Expression, in_a_line
from ..targets import Target, find_line, find_name
from .sources import Sources
from .transport import Json, member

Kind = Literal["line", "function", "data", "exception"]

_REASONS = {
    "line": "breakpoint",
    "function": "function breakpoint",
    "data": "data breakpoint",
    "exception": "exception",
}


@frozen(eq=False)
class Requested:
    """A breakpoint as the client wrote it."""

    number: int
    kind: Kind
    written: Json
    source: Json


class ClientBreakpoints:
    def __init__(self) -> None:
        self._numbers = count(1)
        self._sets: dict[tuple[Kind, str], list[Requested]] = {}
        self._verified: dict[Requested, Breakpoint] = {}
        self._launched: tuple[Debugger, Sources] | None = None

    def replace(self, kind: Kind, given: Json) -> Json:
        lines = [{"line": line} for line in member(given, "lines", list, [])]
        written = member(given, "breakpoints", list, []) or lines
        source = member(given, "source", dict) if kind == "line" else {}
        file = member(source, "path", str, "") or member(source, "name", str, "")
        file = file or str(member(source, "sourceReference", int, ""))
        for old in self._sets.get((kind, file), ()):
            self._verified.pop(old, None)
        batch = [Requested(next(self._numbers), kind, each, source) for each in written]
        self._sets[kind, file] = batch
        return {"breakpoints": self._verify(batch)}

    def launch(self, debugger: Debugger, sources: Sources) -> Iterator[Json]:
        """Yield the answer to each breakpoint that had to wait for the program."""
        self._launched = debugger, sources
        for batch in self._sets.values():
            yield from self._verify(batch)

    def reason_for(self, stop: Stop) -> Json:
        """Return how a `stopped` event explains `stop`."""
        why: Json = {"reason": stop.reason}
        if stop.reason == "oldest":
            why = {"reason": "entry", "description": "The record goes no further back"}
        if stop.reason == "breakpoint":
            kinds = {each: requested.kind for requested, each in self._verified.copy().items()}
            why["reason"] = _REASONS[kinds.get(stop.hits[0], "line")]
            why["hitBreakpointIds"] = [hit.number for hit in stop.hits]
        if stop.moment.error is not None:
            why |= {"reason": "exception", "text": stop.moment.error.message}
        return why

    def _verify(self, batch: list[Requested]) -> list[Json]:
        if self._launched is None:
            pending = {
                "verified": False,
                "reason": "pending",
                "message": "nothing is being debugged",
            }
            return [{"id": requested.number, **pending} for requested in batch]
        debugger, sources = self._launched
        answers = [
            {"id": requested.number, **self._answer(requested, debugger, sources)}
            for requested in batch
        ]
        debugger.breakpoints.all = tuple(self._verified.values())
        return answers

    def _answer(self, requested: Requested, debugger: Debugger, sources: Sources) -> Json:
        try:
            trigger = _trigger(requested, debugger, sources)
            condition = member(requested.written, "condition", str, "").strip()
            expression = Expression(condition, debugger.limits) if condition else None
        except FixirError as error:
            return {"verified": False, "reason": "failed", "message": in_a_line(error)}
        self._verified[requested] = Breakpoint(requested.number, trigger, expression)
        first = trigger.places[0] if isinstance(trigger, Target) else None
        location = None if first is None else debugger.selection.location(first)
        return {"verified": True, **sources.position(location)}


def _trigger(requested: Requested, debugger: Debugger, sources: Sources) -> Trigger:
    selection = debugger.selection
    match requested.kind:
        case "line":
            file = sources.named(requested.source)
            position = sources.line_and_column(file, requested.written)
            return find_line(selection, file.path if file else None, *position)
        case "function":
            return find_name(selection.program, member(requested.written, "name", str).strip())
        case "data":
            return change_of(selection, member(requested.written, "dataId", str))
        case "exception":
            return Failure()
