"""Turns a graph, or some of its nodes, into a graph node.

Putting the graph node back in their place gives the same wires after flattening.
"""

from collections.abc import Collection, Iterable

from attrs import frozen

from ...compiler.canvas.vocabulary import (
    BOUNDARIES,
    DEFAULT_PORT_NAME,
    GRAPH_IN,
    GRAPH_OUT,
    GRAPH_STATE,
    VALUE,
)
from ...ir.canvas_names import WHOLE_RESULT
from ...ir.errors import FixirError
from ...ir.text import did_you_mean, listed
from .documents import SHARED_CONTAINERS, Document
from .graphs import (
    COLUMN,
    ROW,
    Names,
    containers_used_within,
    extent,
    loop_bodies,
    new_ids,
    parts,
    port_name,
    role,
    slug,
    subgraph,
    wire,
)
from .insert import embed


@frozen
class Cut:
    """A selection as a graph node, and the rest of its graph, wired to the composite `id`."""

    block: Document
    rest: Document
    id: str


def freeze(
    graph: Document, heading: Document, selection: Collection[str] | None = None
) -> Document:
    """Return a graph node with the name, description and group of `heading`.

    A whole graph's graphIn and graphOut nodes are its ports. A selection's ports are the wires
    that it cuts.
    """
    if selection is not None:
        return _cut(graph, heading, selection).block
    block = graph | heading | {"kind": "node", "eval_graph": False}
    if any(container["id"] == GRAPH_STATE for container in parts(graph, "containers")):
        block.setdefault(SHARED_CONTAINERS, [GRAPH_STATE])
    return block


def collapse(graph: Document, heading: Document, selection: Collection[str]) -> Document:
    """Return `graph` with a composite in the place of `selection`, and wired as that was."""
    cut = _cut(graph, heading, selection)
    staying = {node["id"] for node in cut.rest["nodes"]}
    left, _, top = extent(node for node in graph["nodes"] if node["id"] not in staying)
    first = next(index for index, node in enumerate(graph["nodes"]) if node["id"] not in staying)
    return embed(cut.rest, cut.block, cut.id, (left, top), first)


def _cut(graph: Document, heading: Document, selection: Collection[str]) -> Cut:
    chosen = _chosen(graph, selection)
    inside, outside = _split(graph["nodes"], "id", chosen)
    ids = new_ids(graph)
    id = ids.fresh(slug(heading["name"], "block"))
    boundary, inner_edges, outer_edges = _cut_wires(graph, chosen, id, ids)
    _lay_out(boundary, inside)
    inner_grants, outer_grants = _split_grants(graph, chosen)
    used = _containers_used(inside, inner_grants)
    shared = used & {GRAPH_STATE, *_containers_used(outside, outer_grants)}
    shared |= used & set(graph.get(SHARED_CONTAINERS) or ())
    containers = parts(graph, "containers")
    inner_containers = _split(containers, "id", used)[0]

    block = heading | {"kind": "node", "eval_graph": False}
    block |= {key: graph[key] for key in ("step_budget", "maxIterations") if key in graph}
    block |= {"nodes": [*boundary[GRAPH_IN], *inside, *boundary[GRAPH_OUT]], "edges": inner_edges}
    optional = {
        "containers": inner_containers,
        "access_grants": inner_grants,
        SHARED_CONTAINERS: [each["id"] for each in inner_containers if each["id"] in shared],
    }
    remaining = {
        "nodes": outside,
        "edges": outer_edges,
        "containers": _split(containers, "id", used - shared)[1],
        "access_grants": outer_grants,
    }
    block |= {key: value for key, value in optional.items() if value}
    return Cut(block, graph | {key: remaining[key] for key in remaining if key in graph}, id)


def _chosen(graph: Document, selection: Collection[str]) -> set[str]:
    """A graph keeps its own graphIn and graphOut nodes: the wires to them are cut like any."""
    nodes = {node["id"]: node for node in graph["nodes"]}
    for id in selection:
        if id not in nodes:
            help = did_you_mean(id, nodes) or f"its nodes are {listed(nodes)}"
            raise FixirError("unknown_node", f"the graph has no node `{id}`", help=help)
    chosen = {id for id in selection if role(nodes[id]) not in BOUNDARIES}
    if not chosen:
        message = "nothing is selected, graphIn and graphOut nodes aside"
        raise FixirError("empty_selection", message)
    for start, body in loop_bodies(graph).items():
        left_out = [id for id in (start, *body) if id not in chosen]
        if left_out and not chosen.isdisjoint((start, body[0])):
            raise FixirError(
                "loop_cut",
                f"the selection cuts the loop from `{start}` to `{body[0]}`",
                help=f"also select {listed(left_out)}, or leave both of its ends out",
            )
    return chosen


def _cut_wires(
    graph: Document, chosen: set[str], composite: str, ids: Names
) -> tuple[dict[str, list[Document]], list[Document], list[Document]]:
    """Return the new boundary nodes, the edges within the selection and those outside it.

    Cut wires that leave the same output share a port. Each keeps its id and its target, and now
    starts at the port, which one new wire feeds. Sharing by target would mix their values up.
    """
    nodes = {node["id"]: node for node in graph["nodes"]}
    boundary: dict[str, list[Document]] = {GRAPH_IN: [], GRAPH_OUT: []}
    names = {GRAPH_IN: Names(), GRAPH_OUT: Names()}
    inner: list[Document] = []
    outer: list[Document] = []
    starts: dict[tuple[str, str], tuple[str, str]] = {}
    for edge in parts(graph, "edges"):
        origin = edge["source"], edge.get("sourceHandle") or ""
        entering = edge["target"] in chosen
        if entering == (edge["source"] in chosen):
            (inner if entering else outer).append(edge)
            continue
        if origin not in starts:
            direction = GRAPH_IN if entering else GRAPH_OUT
            port = names[direction].fresh(_port_stem(edge, direction, nodes))
            node = ids.fresh(slug(f"{'in' if entering else 'out'} {port}", ""))
            settings = {"portName": port, "wireType": "ANY"}
            boundary[direction].append(
                {"id": node, "type": direction, "label": port, "config": settings}
            )
            sides = (composite, port), (node, VALUE)
            end, starts[origin] = sides if entering else sides[::-1]
            (outer if entering else inner).append(wire(ids.fresh(f"to_{node}"), origin, end))
        source, handle = starts[origin]
        (inner if entering else outer).append(edge | {"source": source, "sourceHandle": handle})
    return boundary, inner, outer


def _port_stem(edge: Document, direction: str, nodes: dict[str, Document]) -> str:
    """Name a port after the graph's own port at the wire's far end, or else after its near end."""
    far, near = ("source", "targetHandle") if direction == GRAPH_IN else ("target", "sourceHandle")
    if role(nodes[edge[far]]) == direction:
        return port_name(nodes[edge[far]])
    handle: str | None = edge.get(near)
    return handle if handle and handle != WHOLE_RESULT else DEFAULT_PORT_NAME[direction]


def _lay_out(boundary: dict[str, list[Document]], inside: list[Document]) -> None:
    left, right, top = extent(inside)
    for direction, x in ((GRAPH_IN, left - COLUMN), (GRAPH_OUT, right + COLUMN)):
        for row, node in enumerate(boundary[direction]):
            node["position"] = {"x": x, "y": top + row * ROW}


def _split_grants(graph: Document, chosen: set[str]) -> tuple[list[Document], list[Document]]:
    """A grant goes where its node goes. Either of its ends may be a flat id within a composite."""
    composites = [node["id"] for node in graph["nodes"] if subgraph(node)]
    declared = {
        kind: {part["id"] for part in parts(graph, kind)} for kind in ("nodes", "containers")
    }

    def holder(id: str, kind: str) -> str | None:
        around = (composite for composite in composites if id.startswith(f"{composite}__"))
        return None if id in declared[kind] else next(around, None)

    inner: list[Document] = []
    outer: list[Document] = []
    for grant in parts(graph, "access_grants"):
        moves = (holder(grant["node_id"], "nodes") or grant["node_id"]) in chosen
        owner = holder(grant["container_id"], "containers")
        if owner is not None and (owner in chosen) != moves:
            message = f"the grant `{grant['id']}` would no longer reach into `{owner}`"
            help = f"select both `{owner}` and `{grant['node_id']}`, or neither"
            raise FixirError("grant_cut", message, help=help)
        (inner if moves else outer).append(grant)
    return inner, outer


def _containers_used(nodes: Iterable[Document], grants: Iterable[Document]) -> set[str]:
    return {grant["container_id"] for grant in grants}.union(*map(containers_used_within, nodes))


def _split(
    items: list[Document], key: str, wanted: set[str]
) -> tuple[list[Document], list[Document]]:
    return (
        [item for item in items if item[key] in wanted],
        [item for item in items if item[key] not in wanted],
    )
