"""From a file's bytes to its flat JSON, for tools that want a canvas graph and not a program."""

from collections.abc import Callable
from functools import partial
from typing import Any

from attrs import evolve, frozen

from ...ir.collector import collector_paused
from ...ir.diagnostics import Diagnostic
from ...ir.limits import DEFAULT_LIMITS, Limits
from ...ir.program import ROOT
from ...ir.source import Source
from ..readers.data import data
from ..readers.document import read_document
from ..readers.text import decode
from ..readers.tree import Map
from ..report import Refusal, Report
from .flat import NOWHERE, Flat, FlatWire, prefixed, unique
from .pipeline import analyse, is_canvas

Json = dict[str, Any]

_POSTED = (
    *("name", "description", "group", "kind", "folder", "eval_graph"),
    *("nodes", "edges", "containers", "access_grants", "hooks"),
)
_NULLABLE = ("step_budget", "maxIterations", "presetId")


@frozen
class Flattening:
    """Every error and warning in source order, and the flat graph if there was no error."""

    diagnostics: tuple[Diagnostic, ...]
    graph: Json | None


def flatten_bytes(name: str, raw: bytes, limits: Limits = DEFAULT_LIMITS) -> Flattening:
    """Check and flatten the contents of the file `name`."""
    return Flattening(*diagnosed(name, raw, partial(_flat_graph, limits=limits)))


def postable(graph: Json) -> Json:
    """Return `graph` without the top-level keys for which the canvas would refuse a POST."""
    return {k: v for k, v in graph.items() if k in _NULLABLE or (k in _POSTED and v is not None)}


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
    return _flat_json(analysis.flat) if analysis else None


def _flat_json(flat: Flat) -> Json:
    root = flat.graphs[ROOT].tree
    edge_ids = unique([prefixed(flat.ids, wire.holder, wire.first.id.text) for wire in flat.wires])
    traces = [""]
    for place in flat.places[1:]:
        own = flat.written[len(traces)].trace
        traces.append(own if place.parent == ROOT else f"{traces[place.parent]} > {own}")
    rewritten = {
        "nodes": [_node(flat, place) for place in flat.nodes],
        "edges": [_edge(flat, wire, id) for wire, id in zip(flat.wires, edge_ids, strict=True)],
        "containers": [data(item.tree) | {"id": id} for id, item in flat.containers.items()],
        "access_grants": [
            data(item.grant.tree)
            | {"id": item.id, "node_id": item.node, "container_id": item.container}
            for item in flat.grants
        ],
        "traces": {flat.ids[place]: traces[place] for place in flat.nodes},
    }
    kept: Json = dict.fromkeys(root.keys) | data(root.without(*rewritten))
    return kept | rewritten


def _node(flat: Flat, place: int) -> Json:
    node = flat.nodes[place]
    written: Json = data(node.tree) | {"id": flat.ids[place]}
    if node.paired_with:
        written["config"]["pairedWith"] = flat.ids[flat.partners[place]]
    return written


def _edge(flat: Flat, wire: FlatWire, id: str) -> Json:
    written: Json = data(wire.first.tree)
    if wire.last is not wire.first:
        written = data(wire.last.tree) | written
    written |= {"id": id, "source": _source(flat, wire), "target": flat.ids[wire.target]}
    for key, handle in (("sourceHandle", wire.output), ("targetHandle", wire.input)):
        if handle or written.get(key):
            written[key] = handle
    return written


def _source(flat: Flat, wire: FlatWire) -> str:
    """A missing node must stay missing, even if flattening has given its name to another."""
    if wire.source != NOWHERE:
        return flat.ids[wire.source]
    name = prefixed(flat.ids, wire.holder, wire.first.source.node.text)
    while name in flat.place_named:
        name += "~"
    return name
