"""The client's breakpoints. It replaces them a set at a time, perhaps before there is a program."""

from collections.abc import Iterator
from itertools import count
from typing import Literal

from attrs import frozen

from ....ir.errors import FixirError
from ..breakpoints import Breakpoint, Failure, Trigger, change_of
from ..core import Debugger
from ..formulas import Formula
from ..targets import Target, find, find_line
from .sources import Sources
from .wire import Json, member

Kind = Literal["line", "function", "data", "exception"]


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

    def kind_of(self, breakpoint: Breakpoint) -> Kind:
        granted = list(self._granted.items())
        return next((wish.kind for wish, each in granted if each is breakpoint), "line")

    def _grant(self, wishes: list[Wish]) -> list[Json]:
        if self._launched is None:
            pending = {
                "verified": False,
                "reason": "pending",
                "message": "no program is loaded yet",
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
            message = error.message + (f" ({error.help})" if error.help else "")
            return {"verified": False, "reason": "failed", "message": message}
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
            return find(selection, member(wish.written, "name", str).strip())
        case "data":
            return change_of(selection, member(wish.written, "dataId", str))
        case "exception":
            return Failure()
