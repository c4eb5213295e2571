"""A flat graph as the canvas stores it. Only ids change; every other key is kept as written."""

from typing import Any

from ...ir.program import ROOT
from ..readers.data import data
from .flat import NOWHERE, Flat, FlatWire, prefixed, unique

Json = dict[str, Any]


def flat_json(flat: Flat) -> Json:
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
