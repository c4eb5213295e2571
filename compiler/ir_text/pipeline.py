"""IR text's way to its cases: split into statements, then assemble and verify each case."""

import re
from itertools import islice

from ...ir.case import Case
from ...ir.limits import Limits
from ...ir.listing.notation import HEADER
from ...ir.source import Source
from ...ir.sourcemap import ProgramMap
from ...ir.versions import NEWEST_FORMAT
from ..report import Refusal, Report
from .cases import RECORDS, assemble
from .syntax import SYNTAX_ERROR, Statement, after_gap, parse_statements

_HEADING = re.compile(rf"{HEADER}[ \t]+([0-9]+)[ \t]*(?:#.*)?$", re.MULTILINE)
_INSTRUCTION = re.compile(
    rf"\n[ \t]*+({'|'.join(name for name in RECORDS if name != 'schema')})(?!\S)"
)


def is_ir_text(source: Source) -> bool:
    return source.path.lower().endswith(".fxir") or _heading(source.text) is not None


def compile_ir_text(text: str, report: Report, limits: Limits) -> list[tuple[Case, ProgramMap]]:
    """Return every case. If `report` has no error, the verifier has accepted them all."""
    _check_heading(text)
    _check_size(text, limits)
    statements = parse_statements(text, report, limits)
    if report.failed:
        return []
    cases: dict[str, tuple[Case, ProgramMap]] = {}
    for opening, *body in _by_case(statements):
        if assembled := assemble(opening, body, report, limits):
            if (name := assembled[0].name) in cases:
                report.error("duplicate_key", f"another case is named `{name}`", opening.span)
            cases[name] = assembled
    return list(cases.values())


def _heading(text: str) -> re.Match[str] | None:
    return _HEADING.match(text, after_gap(text, 0))


def _check_heading(text: str) -> None:
    if (heading := _heading(text)) is None:
        start = after_gap(text, 0)
        message = f"IR text starts with the line `{HEADER} 1`"
        raise Refusal(SYNTAX_ERROR, message, (start, start))
    if heading[1] not in map(str, range(1, NEWEST_FORMAT + 1)):
        message = (
            f"this IR text has none of the versions 1 to {NEWEST_FORMAT}, which this fixir reads"
        )
        help = "a newer fixir wrote it: upgrade, or dump the source again"
        raise Refusal("ir_version_unsupported", message, heading.span(1), help)


def _check_size(text: str, limits: Limits) -> None:
    """Counting takes a small part of the time that parsing would."""
    if sum(map(text.count, ",:[{(=\n")) > limits.source_items:
        message = f"this text has more items than the limit of {limits.source_items:,}"
        raise Refusal("limit_exceeded", message, (0, 0))
    for excess in islice(_INSTRUCTION.finditer(text), min(limits.instructions, len(text)), None):
        message = f"there are more instructions than the limit of {limits.instructions:,}"
        raise Refusal("limit_exceeded", message, excess.span(1))


def _by_case(statements: list[Statement]) -> list[list[Statement]]:
    heading, *rest = statements
    groups: list[list[Statement]] = []
    for statement in rest:
        if statement.head == "case" and not statement.is_label:
            groups.append([])
        if not groups:
            message = "this statement belongs to no case"
            raise Refusal(SYNTAX_ERROR, message, statement.span, "start one with `case NAME`")
        groups[-1].append(statement)
    if not groups:
        raise Refusal(SYNTAX_ERROR, "there is no case", heading.span, "start one with `case NAME`")
    return groups
