"""An error or a warning as a value with a place, and the one way to show it."""

from collections.abc import Iterator
from typing import Literal

from attrs import field, frozen

from .reprs import SharedRepr
from .source import Location, Source, Span
from .text import printable, width

Severity = Literal["error", "warning", "note"]
"""A note is advice on source that can run rightly. Not even `--strict` fails on it."""

_COLOURS = {"error": "1;31", "warning": "1;33", "note": "1;36", "margin": "1;34", "strong": "1"}
_CONTEXT = 60  # Characters shown on each side of a span, since a line may be a whole JSON file.


@frozen(repr=False)
class Note(SharedRepr):
    """A further fact. With a span, it is shown as "`text` at file:line:column"."""

    text: str
    span: Span | None = None


@frozen(repr=False)
class Diagnostic(SharedRepr):
    """`message` states the fault and makes sense alone; advice goes in `help`."""

    code: str
    message: str
    span: Span | None = None
    severity: Severity = "error"
    notes: tuple[Note, ...] = ()
    help: str | None = None
    source: Source | None = field(default=None, repr=False, eq=False)

    @property
    def location(self) -> Location | None:
        return self.source.location(self.span[0]) if self.source and self.span else None

    @property
    def file(self) -> str | None:
        return self.location.file if self.location else self.source.path if self.source else None

    @property
    def line(self) -> int | None:
        return self.location.line if self.location else None

    @property
    def column(self) -> int | None:
        return self.location.column if self.location else None

    def __str__(self) -> str:
        return self.render()

    def render(self, colour: bool = False, *, at: str | None = None) -> str:
        """Return the diagnostic with its snippets. `at` is the trace of a run-time error."""
        headline = paint(f"{self.severity}[{printable(self.code)}]", self.severity, colour)
        lines = [headline + paint(f": {printable(self.message)}", "strong", colour)]
        if at:
            lines.append(f"  at {printable(at)}")
        if self.source:
            where = printable(str(self.location or self.source.path))
            lines.append(f"  {paint('-->', 'margin', colour)} {where}")
            if self.span:
                lines += snippet(self.source, self.span, self.severity, colour)
        for note in self.notes:
            if self.source and note.span:
                where = f"{note.text} at {self.source.location(note.span[0])}"
                lines.append(f"   = note: {printable(where)}")
                lines += snippet(self.source, note.span, "margin", colour)
            else:
                lines.append(f"   = note: {printable(note.text)}")
        if self.help:
            lines.append(f"   = help: {printable(self.help)}")
        return "\n".join(lines)


def paint(text: str, role: str, colour: bool) -> str:
    return f"\x1b[{_COLOURS[role]}m{text}\x1b[0m" if colour else text


def snippet(source: Source, span: Span, role: str, colour: bool) -> Iterator[str]:
    """Yield the first line of `span`, with carets under the span."""
    base, source = source.file_at(span[0])
    start, end = span[0] - base, span[1] - base
    number = source.location(start).line
    first, last = source.line_span(number)
    end = max(start, min(end, last, start + 2 * _CONTEXT))
    left, right = max(first, start - _CONTEXT), min(last, end + _CONTEXT)
    before, marked, after = (
        printable(source.text[a:b].replace("\t", "    "))
        for a, b in ((left, start), (start, end), (end, right))
    )
    before = ("..." if left > first else "") + before
    after += "..." if right < last else ""
    label = f"{number:>2}"
    margin = paint(f"{' ' * len(label)} |", "margin", colour)
    yield margin
    yield f"{paint(f'{label} |', 'margin', colour)} {before}{marked}{after}".rstrip()
    yield f"{margin} {' ' * width(before)}{paint('^' * max(width(marked), 1), role, colour)}"
