"""From IR text to its statements."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from attrs import evolve, frozen
from lark import Token, Tree, UnexpectedCharacters, UnexpectedInput, UnexpectedToken

from ...grammar import describe, parser
from ...ir.limits import VALUE_DEPTH, Limits
from ...ir.reprs import SharedRepr
from ...ir.source import Span
from ..report import Refusal, Report

Term = Token | Tree[Token]
"""An atom; or a `list`, `mapping` or `formula`, whose first and last children are its brackets."""

SYNTAX_ERROR = "ir_syntax_error"
MOST_ERRORS = 50

_DEEPEST = 2 * VALUE_DEPTH + 16  # A scenario holds values, and an expression constants.
_LONGEST_QUOTE = 40
_LANDMARK = re.compile(
    r"""
    (?: [^"'`\#()\[\]{}\n]++ | \#.*
      | "(?:[^"\\\n]+|\\.)*+"? | '(?:[^'\\\n]+|\\.)*+'? | `[^`\n]*+`?
    )*+
    (?: (?P<open>[(\[{]) | (?P<close>[)\]}]) | (?P<end>\n|\Z) )
    """,
    re.VERBOSE,
)
"""The next bracket or line break that is in no string and no comment."""

_GAP = re.compile(r"(?:\s+|#.*)*+")


@frozen(repr=False)
class Statement(SharedRepr):
    """The spans of its terms count from `start`, so that equal lines can share one parse."""

    start: int
    text: str
    is_label: bool
    head: Token
    positional: tuple[Term, ...]
    keywords: tuple[tuple[Token, Term], ...]
    arrow: Token | None

    @property
    def span(self) -> Span:
        return self.start, self.start + len(self.text)

    @property
    def head_span(self) -> Span:
        return self.start, self.start + len(self.head)


def parse_statements(text: str, report: Report, limits: Limits) -> list[Statement]:
    """Return the statements that are well written, and report the others."""
    statements, parsed = [], dict[str, Statement]()
    for start, end in _extents(text, min(_DEEPEST, limits.document_depth)):
        with reporting(start, report):
            if (piece := text[start:end]) not in parsed:
                parsed[piece] = _statement(piece)
            statements.append(evolve(parsed[piece], start=start))
    return statements


@contextmanager
def reporting(start: int, report: Report) -> Iterator[None]:
    """Report a refusal of the statement at `start`, and go on unless there are too many."""
    try:
        yield
    except Refusal as refusal:
        first, last = refusal.diagnostic.span or (0, 0)
        span = start + first, start + last
        if len(report) >= MOST_ERRORS:
            message = f"there are more than {MOST_ERRORS} errors, so reading stops here"
            raise Refusal("limit_exceeded", message, span) from None
        report.append(evolve(refusal.diagnostic, span=span))


def span_of(term: Term) -> Span:
    ends: Any = (term,) if isinstance(term, Token) else term.children
    return ends[0].start_pos, ends[-1].end_pos


def _extents(text: str, deepest: int) -> Iterator[Span]:
    """Yield where each statement is. The parser then never meets deep nesting."""
    start = after_gap(text, 0)
    while start < len(text):
        opened, end = list[Span](), len(text)
        for mark in _LANDMARK.finditer(text, start):
            if mark.lastgroup == "open":
                opened.append(mark.span("open"))
                if len(opened) > deepest:
                    message = f"brackets nest deeper than the limit of {deepest}"
                    raise Refusal("limit_exceeded", message, opened[-1])
            elif mark.lastgroup == "close":
                if not opened:
                    message = f"this `{mark['close']}` closes nothing"
                    raise Refusal(SYNTAX_ERROR, message, mark.span("close"))
                opened.pop()
            elif not opened:
                end = mark.start("end")
                break
        if opened:
            message = f"this `{text[opened[-1][0]]}` is never closed"
            raise Refusal(SYNTAX_ERROR, message, opened[-1])
        yield start, end
        start = after_gap(text, end)


def after_gap(text: str, offset: int) -> int:
    """Skip white space and comments."""
    gap = _GAP.match(text, offset)
    return gap.end() if gap else offset


def _statement(text: str) -> Statement:
    try:
        tree: Any = parser("ir").parse(text)
    except UnexpectedInput as error:
        raise _misspelt(error, text) from error
    head, operands, *jump = tree.children
    positional: list[Term] = []
    keywords: list[Any] = []
    last = head
    for operand in operands.children:
        if isinstance(operand, Tree) and operand.data == "keyword":
            name, last = operand.children
            keywords.append((name, last))
        else:
            positional.append(last := operand)
    arrow = jump[1] if jump else None
    length = span_of(last if arrow is None else arrow)[1]
    return Statement(
        0, text[:length], tree.data == "label", head, (*positional,), (*keywords,), arrow
    )


def _misspelt(error: UnexpectedInput, text: str) -> Refusal:
    problem, start, end = describe(error, text)
    if isinstance(error, UnexpectedCharacters) and error.char == '"':
        problem = "this string does not end on its line"
    elif isinstance(error, UnexpectedToken) and error.token:
        # Lark takes what it cannot place for the text of a formula, which may be very long.
        met = (error.token[:_LONGEST_QUOTE].split() or [" "])[0]
        problem, end = f"unexpected `{met}`", start + len(met)
    return Refusal(SYNTAX_ERROR, f"invalid statement: {problem}", (start, end))
