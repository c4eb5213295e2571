"""Where passes put their diagnostics."""

from collections.abc import Iterable

from ..ir.diagnostics import Diagnostic, Note
from ..ir.source import Span
from ..ir.text import did_you_mean

_MOST_GUESSES = 50


class Report(list[Diagnostic]):
    def error(
        self,
        code: str,
        message: str,
        span: Span,
        *,
        notes: Iterable[Note] = (),
        help: str | None = None,
    ) -> None:
        self.append(Diagnostic(code, message, span, "error", tuple(notes), help))

    def warning(
        self,
        code: str,
        message: str,
        span: Span,
        *,
        notes: Iterable[Note] = (),
        help: str | None = None,
    ) -> None:
        self.append(Diagnostic(code, message, span, "warning", tuple(notes), help))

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
