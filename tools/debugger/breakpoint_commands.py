"""The prompt's commands that set, list, change and clear breakpoints."""

import re
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

from attrs import evolve

from ...ir.text import counted
from .breakpoints import Breakpoint, Failure, Trigger, change_of
from .commands import Action, misuse, number
from .core import Debugger
from .display import Display
from .expressions import Expression
from .targets import Target, find


class BreakpointCommands:
    def __init__(self, debugger: Debugger, display: Display) -> None:
        self._debugger, self._display = debugger, display
        self._selection, self._breakpoints = debugger.selection, debugger.breakpoints
        self._numbers = count(1)
        self.actions: dict[str, Action] = {
            "break": self._break,
            "tbreak": lambda text: self._break(text, once=True),
            "watch": self._watch,
            "catch": lambda condition: self._add(Failure(), condition),
            "condition": self._condition,
            "disable": lambda text: self._change(self._chosen(text), enabled=False),
            "enable": lambda text: self._change(self._chosen(text), enabled=True),
            "clear": self._clear,
        }

    def spend(self, hits: Iterable[Breakpoint]) -> None:
        """Clear those of `hits` that were to stop only once."""
        self._remove([hit for hit in hits if hit.once])

    def marked_lines(self, file: str) -> set[int]:
        triggers = (each.trigger for each in self._breakpoints.all)
        places = (place for each in triggers if isinstance(each, Target) for place in each.places)
        return {location.line for location in map(self._selection.location, places) if location}

    def _break(self, text: str, once: bool = False) -> Iterable[str]:
        if not text:
            return [*map(self._display.breakpoint, self._breakpoints.all)] or ["None is set."]
        where, condition = _with_condition(text)
        return self._add(find(self._selection, where), condition, once)

    def _watch(self, text: str) -> Iterable[str]:
        if not text:
            raise misuse("`watch` needs the name of a field")
        field, condition = _with_condition(text)
        return self._add(change_of(self._selection, field), condition)

    def _add(self, trigger: Trigger, condition: str, once: bool = False) -> Iterator[str]:
        expression = self._expression(condition)
        added = Breakpoint(next(self._numbers), trigger, expression, once)
        self._breakpoints.all += (added,)
        yield self._display.breakpoint(added)

    def _condition(self, text: str) -> Iterator[str]:
        if not text:
            raise misuse("`condition` needs the number of a breakpoint")
        which, *condition = text.split(maxsplit=1)
        return self._change(self._chosen(which), condition=self._expression("".join(condition)))

    def _change(self, chosen: list[Breakpoint], **changes: Any) -> Iterator[str]:
        changed = {each: evolve(each, **changes) for each in chosen}
        self._breakpoints.all = tuple(changed.get(each, each) for each in self._breakpoints.all)
        return map(self._display.breakpoint, changed.values())

    def _clear(self, text: str) -> Iterator[str]:
        self._remove(chosen := self._chosen(text))
        yield f"Cleared {counted(len(chosen), 'breakpoint')}."

    def _remove(self, chosen: list[Breakpoint]) -> None:
        self._breakpoints.all = tuple(each for each in self._breakpoints.all if each not in chosen)

    def _chosen(self, text: str) -> list[Breakpoint]:
        """Return the breakpoints with these numbers, or at this node, or with no text all."""
        present = self._breakpoints.all
        if not all(word.isdecimal() for word in text.split()):
            target = find(self._selection, text)
            return [each for each in present if each.trigger == target]
        numbers = set(map(number, text.split()))
        if unknown := numbers - {each.number for each in present}:
            raise misuse(f"there is no breakpoint {min(unknown)}", "`break` lists them")
        return [each for each in present if each.number in numbers or not numbers]

    def _expression(self, text: str) -> Expression | None:
        return Expression(text, self._debugger.limits) if text.strip() else None


def _with_condition(text: str) -> tuple[str, str]:
    """Split at pdb's comma, or at gdb's `if`."""
    subject, *condition = re.split(r",|\sif\s", text, maxsplit=1)
    return subject.strip(), "".join(condition)
