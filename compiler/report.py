"""Where passes put their diagnostics."""

from collections.abc import Iterable

from ..ir.diagnostics import Diagnostic, Note
from ..ir.source import Span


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

    @property
    def failed(self) -> bool:
        return any(diagnostic.severity == "error" for diagnostic in self)


class Refusal(Exception):
    """A fault after which there is nothing left to check."""

    def __init__(self, code: str, message: str, span: Span, help: str | None = None) -> None:
        super().__init__(message)
        self.diagnostic = Diagnostic(code, message, span, help=help)
