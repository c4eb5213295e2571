"""Puts a copy of a graph node into a graph, as a composite."""

from collections.abc import Iterable, Sequence
from typing import Any

from ...compiler.canvas.vocabulary import COMPOSITE, GRAPH_IN, GRAPH_OUT
from ...ir.errors import FixirError
from ...ir.text import did_you_mean, listed
from .documents import SHARED_CONTAINERS, Document, parse, serialise
from .graphs import (
    COLUMN,
    config,
    extent,
    loop_bodies,
    mentioned_ids,
    new_ids,
    parts,
    ports,
    slug,
    subgraph,
    wire,
)

Connection = Sequence[str]
"""A port of the composite, a node of the graph, and that node's handle."""


def insert(
    graph: Document,
    block: Document,
    *,
    id: str | None = None,
    inputs: Iterable[Connection] = (),
    outputs: Iterable[Connection] = (),
) -> Document:
    """Return `graph` with a composite as its last node. Its `id` is by default a free one."""
    if id is None:
        id = new_ids(graph).fresh(slug(block.get("name") or "", "block"))
    elif not id or any(f"{other}__".startswith(f"{id}__") for other in mentioned_ids(graph)):
        message = f"the id `{id}` is empty, in use, or the start of a flat id that is"
        raise FixirError("duplicate_id", message, help="choose another, or let fixir choose")
    _, right, top = extent(graph["nodes"])
    result = embed(graph, block, id, (right + COLUMN, top), len(graph["nodes"]))
    ids, edges = new_ids(result), list(parts(graph, "edges"))
    for direction, connections in ((GRAPH_IN, inputs), (GRAPH_OUT, outputs)):
        for port, node, handle in connections:
            _require("unknown_port", f"{direction} port", port, ports(block, direction))
            _require("unknown_node", "node", node, [each["id"] for each in result["nodes"]])
            ends = [(node, handle), (id, port)][:: 1 if direction == GRAPH_IN else -1]
            edges.append(wire(ids.fresh(slug(f"{id} {port}", "wire")), *ends))
    return result | {"edges": edges}


def embed(
    graph: Document, block: Document, id: str, position: tuple[float, float], index: int
) -> Document:
    """Return `graph` with a composite at `index` of its nodes, and the containers it shares."""
    if not block["nodes"]:
        raise FixirError("empty_selection", "a graph node with no nodes cannot be a composite")
    inner = parse("", serialise(block))  # A snapshot has nothing in common with its source.
    inner.pop("kind", None)
    shared = inner.pop(SHARED_CONTAINERS, None) or []
    if lifted := [each for each in parts(inner, "containers") if each["id"] in shared]:
        inner["containers"] = [each for each in inner["containers"] if each["id"] not in shared]
        graph = graph | {"containers": _with_containers(parts(graph, "containers"), lifted)}
    if (budget := _budget(block)) not in (None, _budget(graph)):
        _pin_budget(inner, budget)
    composite = {
        "id": id,
        "type": COMPOSITE,
        "label": block.get("name") or id,
        "position": dict(zip("xy", position, strict=True)),
        "config": {},
        "subgraph": inner,
    }
    return graph | {"nodes": [*graph["nodes"][:index], composite, *graph["nodes"][index:]]}


def _with_containers(own: list[Document], lifted: list[Document]) -> list[Document]:
    """Add the containers and the states that a graph lacks. Its own definitions stand."""
    containers = {container["id"]: container for container in own}
    for new in lifted:
        old = containers.setdefault(new["id"], new)
        states = old.get("states") or {}
        if missing := {k: v for k, v in (new.get("states") or {}).items() if k not in states}:
            containers[new["id"]] = old | {"states": states | missing}
    return list(containers.values())


def _budget(graph: Document) -> Any:
    return graph.get("step_budget", graph.get("maxIterations"))


def _pin_budget(graph: Document, budget: Any) -> None:
    """A subgraph's own budget has no effect, so give it to the loops that were drawing on it."""
    pending = [graph]
    for level in pending:
        bodies = loop_bodies(level)
        looped = {id for body in bodies.values() for id in body}
        for node in level["nodes"]:
            if node["id"] in looped:
                continue
            if node["id"] in bodies and config(node).get("step_budget") is None:
                node["config"] = config(node) | {"step_budget": budget}
            pending += filter(None, [subgraph(node)])


def _require(code: str, what: str, name: str, known: list[str]) -> None:
    if name not in known:
        help = did_you_mean(name, known) or f"there are {listed(known) or 'none'}"
        raise FixirError(code, f"there is no {what} `{name}`", help=help)
