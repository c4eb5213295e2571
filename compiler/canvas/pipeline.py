"""A canvas graph's way from its tree to its one case."""

from ...ir.case import Case
from ...ir.limits import Limits
from ...ir.sourcemap import ProgramMap
from ..reading.tree import Map, Seq
from ..report import Refusal, Report
from .check_wires import check_wires
from .flatten import Flat, flatten
from .parse import parse

_FIXTURE_KEYS = ("entry", "state", "cases", "graph", "subgraph", "subgraphs", "initial_state")
_CANVAS_KEYS = ("access_grants", "containers", "step_budget", "eval_graph", "presetId")


def is_canvas(tree: Map) -> bool:
    """Edges tell the formats apart best, since either may have a stray or a misshapen key."""
    edges = tree.maps("edges")
    if any("from" in edge and "source" not in edge for edge in edges):
        return False
    nodes = tree.values.get("nodes")
    if isinstance(nodes, Seq) and any("source" in edge for edge in edges):
        return True
    if any(key in tree for key in _FIXTURE_KEYS):
        return False
    if isinstance(nodes, Map):
        return any("source" in edge for edge in edges)
    return any(key in tree for key in ("nodes", "edges", *_CANVAS_KEYS))


def analyse(tree: Map, report: Report, limits: Limits) -> Flat | None:
    """Return the flat graph, unless there is an error. Each stage needs the last to be sound."""
    document = parse(tree, report)
    if report.failed:
        return None
    pairs = check_wires(document, report)
    if report.failed:
        return None
    return flatten(document, pairs, report, limits)


def compile_canvas(
    tree: Map, report: Report, limits: Limits, *, build: bool
) -> list[tuple[Case, ProgramMap]]:
    if analyse(tree, report, limits) and build:
        raise Refusal("not_supported", "canvas graphs cannot run yet", tree.span)
    return []
