"""IR text's way to its cases."""

from ...ir.case import Case
from ...ir.limits import Limits
from ...ir.source import Source
from ...ir.sourcemap import ProgramMap
from ..report import Refusal, Report


def is_ir_text(source: Source) -> bool:
    return source.path.lower().endswith(".fxir")


def compile_ir_text(text: str, report: Report, limits: Limits) -> list[tuple[Case, ProgramMap]]:
    raise Refusal("not_supported", "IR text is not supported", (0, 0))
