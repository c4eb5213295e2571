"""From a file's bytes to its flat JSON, for tools that want a canvas graph and not a program."""

from collections.abc import Callable
from functools import partial

from attrs import evolve, frozen

from ...ir.collector import collector_paused
from ...ir.diagnostics import Diagnostic
from ...ir.limits import DEFAULT_LIMITS, Limits
from ...ir.source import Source
from ..readers.document import read_document
from ..readers.text import decode
from ..readers.tree import Map
from ..report import Refusal, Report
from .flat_json import Json, flat_json
from .pipeline import analyse, is_canvas


@frozen
class Flattening:
    """Every error and warning in source order, and the flat graph if there was no error."""

    diagnostics: tuple[Diagnostic, ...]
    graph: Json | None


def flatten_bytes(name: str, raw: bytes, limits: Limits = DEFAULT_LIMITS) -> Flattening:
    """Check and flatten the contents of the file `name`."""
    return Flattening(*diagnosed(name, raw, partial(_flat_graph, limits=limits)))


def diagnosed(
    name: str, raw: bytes, work: Callable[[Source, Report], Json | None]
) -> tuple[tuple[Diagnostic, ...], Json | None]:
    """Return what `work` reports of a file, in source order, and its graph if nothing failed."""
    source, refusal = decode(name, raw)
    report, graph = Report([refusal.diagnostic] if refusal else []), None
    try:
        with collector_paused():
            graph = None if refusal else work(source, report)
    except Refusal as refused:
        report.append(refused.diagnostic)
    ordered = sorted(dict.fromkeys(report), key=lambda found: found.span or (0, 0))
    diagnostics = tuple(evolve(found, source=source) for found in ordered)
    return diagnostics, None if report.failed else graph


def _flat_graph(source: Source, report: Report, limits: Limits) -> Json | None:
    tree = read_document(source, report, limits)
    if not isinstance(tree, Map) or not is_canvas(tree):
        help = "a canvas graph has a list of `nodes`; `fixir dump` shows a fixture's flat program"
        raise Refusal("not_a_canvas_graph", "this is not a canvas graph", (0, 0), help)
    analysis = analyse(tree, report, limits)
    return flat_json(analysis.flat) if analysis else None
