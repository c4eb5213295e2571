"""The client's breakpoints. It replaces them a set at a time, perhaps before there is a program."""

from collections.abc import Iterator
from itertools import count
from typing import Literal

from attrs import frozen

from ....ir.errors import FixirError
from ..breakpoints import Breakpoint, Failure, Trigger, change_of
from ..core import Debugger, Stop
from ..formulas import Formula
from ..messages import in_a_line
from ..targets import Target, find_line, find_name
from .sources import Sources
from .wire import Json, member

Kind = Literal["line", "function", "data", "exception"]

_REASONS = {
    "line": "breakpoint",
    "function": "function breakpoint",
    "data": "data breakpoint",
    "exception": "exception",
}


@frozen(eq=False)
class Wish:
    """A breakpoint as the client wrote it."""

    number: int
    kind: Kind
    written: Json
    source: Json


class Wishes:
    def __init__(self) -> None:
        self._numbers = count(1)
        self._sets: dict[tuple[Kind, str], list[Wish]] = {}
        self._granted: dict[Wish, Breakpoint] = {}
        self._launched: tuple[Debugger, Sources] | None = None

    def replace(self, kind: Kind, written: list[Json], source: Json | None = None) -> Json:
        source = source or {}
        file = member(source, "path", str, "") or member(source, "name", str, "")
        for old in self._sets.get((kind, file), ()):
            self._granted.pop(old, None)
        wishes = [Wish(next(self._numbers), kind, each, source) for each in written]
        self._sets[kind, file] = wishes
        return {"breakpoints": self._grant(wishes)}

    def launch(self, debugger: Debugger, sources: Sources) -> Iterator[Json]:
        """Yield the answer to each wish that had to wait for the program."""
        self._launched = debugger, sources
        for wishes in self._sets.values():
            yield from self._grant(wishes)

    def reason_for(self, stop: Stop) -> Json:
        """Return how a `stopped` event explains `stop`."""
        why: Json = {"reason": stop.reason}
        if stop.reason == "oldest":
            why = {"reason": "entry", "description": "The record goes no further back"}
        if stop.reason == "breakpoint":
            kinds = {each: wish.kind for wish, each in self._granted.copy().items()}
            why["reason"] = _REASONS[kinds.get(stop.hits[0], "line")]
            why["hitBreakpointIds"] = [hit.number for hit in stop.hits]
        if stop.moment.error is not None:
            why |= {"reason": "exception", "text": stop.moment.error.message}
        return why

    def _grant(self, wishes: list[Wish]) -> list[Json]:
        if self._launched is None:
            pending = {
                "verified": False,
                "reason": "pending",
                "message": "nothing is being debugged",
            }
            return [{"id": wish.number, **pending} for wish in wishes]
        debugger, sources = self._launched
        answers = [{"id": wish.number, **self._answer(wish, debugger, sources)} for wish in wishes]
        debugger.breakpoints.all = tuple(self._granted.values())
        return answers

    def _answer(self, wish: Wish, debugger: Debugger, sources: Sources) -> Json:
        try:
            trigger = _trigger(wish, debugger, sources)
            condition = member(wish.written, "condition", str, "").strip()
            formula = Formula(condition, debugger.limits) if condition else None
        except FixirError as error:
            return {"verified": False, "reason": "failed", "message": in_a_line(error)}
        self._granted[wish] = Breakpoint(wish.number, trigger, formula)
        first = trigger.places[0] if isinstance(trigger, Target) else None
        location = None if first is None else debugger.selection.location(first)
        return {"verified": True, **sources.position(location)}


def _trigger(wish: Wish, debugger: Debugger, sources: Sources) -> Trigger:
    selection = debugger.selection
    match wish.kind:
        case "line":
            file = sources.file_named(wish.source)
            return find_line(selection, file, *sources.line_and_column(wish.written))
        case "function":
            return find_name(selection.program, member(wish.written, "name", str).strip())
        case "data":
            return change_of(selection, member(wish.written, "dataId", str))
        case "exception":
            return Failure()
