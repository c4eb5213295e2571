"""Where passes put their diagnostics."""

from collections.abc import Iterable
from typing import TypedDict, Unpack

from attrs import evolve

from ..ir.diagnostics import Diagnostic, Note, Severity
from ..ir.source import Span
from ..ir.text import did_you_mean

_MOST_GUESSES = 50


class _More(TypedDict, total=False):
    notes: Iterable[Note]
    help: str | None


class Report(list[Diagnostic]):
    aliased = 0
    """How many values YAML's aliases have stood for, in all the files read so far."""

    def error(self, code: str, message: str, span: Span, **more: Unpack[_More]) -> None:
        self._add("error", code, message, span, more)

    def warning(self, code: str, message: str, span: Span, **more: Unpack[_More]) -> None:
        self._add("warning", code, message, span, more)

    def note(self, code: str, message: str, span: Span, **more: Unpack[_More]) -> None:
        self._add("note", code, message, span, more)

    def _add(self, severity: Severity, code: str, message: str, span: Span, more: _More) -> None:
        notes = tuple(more.get("notes", ()))
        self.append(Diagnostic(code, message, span, severity, notes, more.get("help")))

    def blame(self, owner: str, start: int) -> None:
        """Have the errors from the index `start` on name what they are in."""
        for at, found in enumerate(self[start:], start):
            if found.severity == "error" and owner not in found.message:
                self[at] = evolve(found, message=f"{found.message}, in {owner}")

    def guess(self, name: str, known: Iterable[str]) -> str | None:
        """Return a "did you mean". Guessing is slow, so it stops once there are many faults."""
        return did_you_mean(name, known) if len(self) < _MOST_GUESSES else None

    @property
    def failed(self) -> bool:
        return any(diagnostic.severity == "error" for diagnostic in self)


class Refusal(Exception):
    """A fault after which there is nothing left to check."""

    def __init__(self, code: str, message: str, span: Span, help: str | None = None) -> None:
        super().__init__(message)
        self.diagnostic = Diagnostic(code, message, span, help=help)
