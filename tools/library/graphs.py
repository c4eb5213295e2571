"""Questions about one level of a canvas graph that the compiler has accepted."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from itertools import count

from ...compiler.canvas.loops import reachable
from ...compiler.canvas.syntax import is_inlined
from ...compiler.canvas.vocabulary import (
    BOUNDARIES,
    DEFAULT_PORT_NAME,
    GRAPH_OUT,
    ITER_IN,
    ITER_OUT,
    PIVOTS,
)
from .documents import NEEDED, Document

COLUMN, ROW = 280, 120
"""How far apart new nodes are put on the canvas."""

_ID_KEYS: tuple[str, ...] = ("id", "source", "target", "node_id", "container_id")


def parts(graph: Document, key: str) -> list[Document]:
    return graph.get(key) or []


def config(node: Document) -> Document:
    return node.get("config") or {}


def subgraph(node: Document) -> Document | None:
    """Return the graph within a composite."""
    inner = node.get("subgraph")
    return inner if isinstance(inner, dict) and parts(inner, "nodes") else None


def spell_names_as_text(graph: Document) -> None:
    """The compiler takes the id `1` for `"1"`. Make it so throughout, before comparing any."""
    levels = [graph]
    for level in levels:
        levels += filter(None, map(subgraph, level["nodes"]))
        named = [(part, _ID_KEYS) for kind in NEEDED for part in parts(level, kind)]
        named += ((edge, ("sourceHandle", "targetHandle")) for edge in parts(level, "edges"))
        named += (
            (config(node), ("portName", "pairedWith"))
            for node in level["nodes"]
            if role(node) in (*BOUNDARIES, *PIVOTS)
        )
        for part, keys in named:
            part |= {k: json.dumps(part[k]) for k in keys if isinstance(part.get(k), int | float)}


def role(node: Document) -> str:
    """Return a node's type, which means nothing on a composite."""
    return "" if subgraph(node) else node.get("type") or ""


def port_name(boundary: Document) -> str:
    return config(boundary).get("portName") or DEFAULT_PORT_NAME[role(boundary)]


def ports(graph: Document, direction: str) -> list[str]:
    boundaries = (node for node in parts(graph, "nodes") if role(node) == direction)
    own = (node for node in boundaries if not is_inlined(node["id"], _trace(graph, node["id"])))
    return list(dict.fromkeys(map(port_name, own)))


def _trace(graph: Document, id: str) -> str:
    traces = graph.get("traces")
    return str(traces.get(id, id) if isinstance(traces, dict) else id)


def wire(id: str, source: tuple[str, str], target: tuple[str, str]) -> Document:
    keys = ("id", "source", "sourceHandle", "target", "targetHandle")
    return dict(zip(keys, (id, *source, *target), strict=True))


def loop_bodies(graph: Document) -> dict[str, list[str]]:
    """Return, for each iterIn, its iterOut and all that it reaches short of that or a graphOut."""
    nodes = {node["id"]: node for node in parts(graph, "nodes") if role(node) != GRAPH_OUT}
    targets = defaultdict(list)
    for edge in parts(graph, "edges"):
        if edge["target"] in nodes:
            targets[edge["source"]].append(edge["target"])
    starts = {id: node for id, node in nodes.items() if role(node) == ITER_IN}
    ends = {config(n).get("pairedWith"): id for id, n in nodes.items() if role(n) == ITER_OUT}

    def body(start: str, end: str) -> list[str]:
        return [end, *reachable([start, end], lambda id: () if id == end else targets[id])[2:]]

    return {id: body(id, config(n).get("pairedWith") or ends[id]) for id, n in starts.items()}


def containers_used_within(node: Document) -> set[str]:
    """Return the containers that grants inside a composite look for outside it."""
    used: set[str] = set()
    pending: list[tuple[Document, frozenset[str]]] = [(node, frozenset())]
    for holder, declared in pending:
        if inner := subgraph(holder):
            declared |= {container["id"] for container in parts(inner, "containers")}
            used |= {grant["container_id"] for grant in parts(inner, "access_grants")} - declared
            pending += ((child, declared) for child in parts(inner, "nodes"))
    return used


class Names:
    """Hands out names that differ from those `taken`, and from each other."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)
        self._numbers: dict[str, count[int]] = defaultdict(lambda: count(2))

    def fresh(self, stem: str) -> str:
        name = stem
        while name in self._taken:
            name = f"{stem}_{next(self._numbers[stem])}"
        self._taken.add(name)
        return name


def mentioned_ids(graph: Document) -> set[str]:
    """Return every id, with those that lead nowhere, which a new node must not bring to life."""
    everything = (part for kind in NEEDED for part in parts(graph, kind))
    return {part[key] for part in everything for key in _ID_KEYS if isinstance(part.get(key), str)}


def new_ids(graph: Document) -> Names:
    """Return a source of ids that collide with none of `graph`, before flattening or after.

    A composite `a` would claim the flat id `a__b`, so that id rules `a` out. Stems have no `__`.
    """
    return Names(f"{id}__".partition("__")[0] for id in mentioned_ids(graph))


def slug(text: str, otherwise: str) -> str:
    """Return a short ASCII name that is safe in a path, a URL and a flat id."""
    letters = unicodedata.normalize("NFKD", text[:200]).lower()
    unaccented = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return "_".join(re.findall("[a-z0-9]+", unaccented))[:60].strip("_") or otherwise


def extent(nodes: Iterable[Document]) -> tuple[float, float, float]:
    """Return the leftmost, the rightmost and the topmost position among `nodes`."""
    positions = [node["position"] for node in nodes if isinstance(node.get("position"), dict)]
    xs, ys = (
        [at[axis] for at in positions if isinstance(at.get(axis), int | float)] or [0]
        for axis in "xy"
    )
    return min(xs), max(xs), min(ys)
