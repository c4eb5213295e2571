"""A canvas graph's way from its tree to its one case."""

from attrs import frozen

from ...ir.case import Case
from ...ir.limits import Limits
from ...ir.sourcemap import ProgramMap
from ..readers.tree import Map, Seq
from ..report import Refusal, Report
from .check_races import check_races
from .check_results import check_results
from .check_starved import check_starved
from .check_wires import check_wires
from .flat import Flat
from .flatten import flatten
from .loops import Loops, find_loops
from .lower import lower
from .parse import INVALID, parse
from .schedule import Schedule, schedule
from .syntax import Document

_FIXTURE_KEYS = ("entry", "state", "cases", "graph", "subgraph", "subgraphs", "initial_state")
_CANVAS_KEYS = ("access_grants", "containers", "step_budget", "eval_graph", "presetId")


@frozen
class Analysis:
    document: Document
    flat: Flat
    loops: Loops
    schedule: Schedule


def is_canvas(tree: Map) -> bool:
    """Edges tell the formats apart best, since either may have a stray or a misshapen key."""
    edges = tree.maps("edges")
    if any("from" in edge and "source" not in edge for edge in edges):
        return False
    nodes = tree.values.get("nodes")
    typed = any("id" in node and "type" in node for node in tree.maps("nodes"))
    marked = any("source" in edge for edge in edges) or any(key in tree for key in _CANVAS_KEYS)
    if isinstance(nodes, Seq) and (marked or (typed and "entry" not in tree)):
        return True
    if any(key in tree for key in _FIXTURE_KEYS):
        return False
    if isinstance(nodes, Map):
        return marked
    return marked or "nodes" in tree or "edges" in tree


def analyse(tree: Map, report: Report, limits: Limits) -> Analysis | None:
    """Run every check, and return None on an error. Each stage needs the last to be sound."""
    document = parse(tree, report)
    if any(found.code == INVALID for found in report):  # What is left out would look missing.
        return None
    pairs = check_wires(document, report)
    if report.failed:
        return None
    flat = flatten(document, pairs, report, limits)
    loops = find_loops(flat, report)
    if report.failed:
        return None
    order = schedule(flat, loops, report, limits)
    check_results(flat, loops, report)
    check_races(flat, loops, order, report)
    check_starved(flat, loops, report)
    return Analysis(document, flat, loops, order)


def compile_canvas(
    tree: Map, report: Report, limits: Limits, *, build: bool
) -> list[tuple[Case, ProgramMap]]:
    """Return the graph's one case, if `build` is set and `report` has no error."""
    found = analyse(tree, report, limits)
    if found is None or not build:
        return []
    program, spans = lower(found.flat, found.loops, found.schedule, found.document.budget)
    if len(program.code) > limits.instructions:
        message = f"the program is longer than the limit of {limits.instructions:,} instructions"
        raise Refusal("limit_exceeded", message, tree.span)
    warnings = tuple(dict.fromkeys(warning.code for warning in report))
    return [(Case(tree.text("name") or "main", program, warnings=warnings), spans)]
