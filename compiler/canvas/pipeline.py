"""A canvas graph's way from its tree to its one case."""

from ...ir.case import Case
from ...ir.limits import Limits
from ...ir.sourcemap import ProgramMap
from ..reading.tree import Map, Seq
from ..report import Refusal, Report


def is_canvas(tree: Map) -> bool:
    return isinstance(tree.values.get("nodes"), Seq) and "entry" not in tree


def compile_canvas(
    tree: Map, report: Report, limits: Limits, *, build: bool
) -> list[tuple[Case, ProgramMap]]:
    raise Refusal("not_supported", "canvas graphs are not supported", tree.keys["nodes"].span)
