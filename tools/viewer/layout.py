"""Lays out one graph, with no nesting, through graphlay. Lengths are pixels from the top left."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import graphlay
from attrs import frozen

from ...ir.errors import FixirError

MOST_NODES = MOST_BENDS = 20_000

_OPTIONS = {
    "cycles": {"strategy": "follow_flow"},
    "coords": {"branch_style": "free"},  # The default is quadratic in the length of a graph.
    "spacing": {"layer_gap": 30, "node_gap": 20, "dummy_gap": 12, "port_gap": 12, "stub": 10}
    | {"isolated_gap": 20, "isolated_max_columns": 6},
}
_MOST_EDGES_TO_POLISH = 200
_UNPOLISHED = {"effort": "fast", "tuning": {"routing": {"port_relax_rounds": 0}}}

Point = tuple[float, float]
Size = tuple[float, float]


@frozen
class Rect:
    left: float
    top: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def bottom(self) -> float:
        return self.top + self.height

    @property
    def centre(self) -> Point:
        return self.left + self.width / 2, self.top + self.height / 2

    def moved(self, by: Point) -> "Rect":
        return Rect(self.left + by[0], self.top + by[1], self.width, self.height)


@frozen
class Route:
    """An edge: its corners from source to target. `returns` if it closes a loop."""

    points: tuple[Point, ...]
    label: Rect | None = None
    returns: bool = False

    def moved(self, by: Point) -> "Route":
        points = tuple((x + by[0], y + by[1]) for x, y in self.points)
        return Route(points, self.label and self.label.moved(by), self.returns)


@frozen
class Link:
    """An edge, and the size of its label. One that is known to close a loop `returns`.

    `ports` say how far below the top of its boxes it leaves on the right and arrives on the left.
    """

    source: int
    target: int
    label: Size | None = None
    returns: bool = False
    ports: tuple[float | None, float | None] = None, None


@frozen
class Layout:
    size: Size
    boxes: tuple[Rect, ...]
    routes: tuple[Route, ...]


class TooLarge(FixirError):
    def __init__(self, reason: str) -> None:
        help = "`fixir dump` prints a program of any size"
        super().__init__(
            "too_large_to_view", f"the graph is too large to draw: {reason}", help=help
        )


def lay_out(sizes: Sequence[Size], links: Sequence[Link], sideways: bool = False) -> Layout:
    """A label is a node half way along its edge, which keeps all else from covering it."""
    graph = graphlay.Graph()
    for width, height in sizes:
        graph.node(width=width, height=height)
    parts = []
    for link in links:
        label = [graph.node(width=link.label[0], height=link.label[1])] if link.label else []
        halves = pairwise([link.source, *label, link.target])
        edges = [graph.edge(*ends, reverse_for_ranking=link.returns) for ends in halves]
        graph.edges[edges[0]]["source_port"] = _port("right", link.ports[0], sizes[link.source])
        graph.edges[edges[-1]]["target_port"] = _port("left", link.ports[1], sizes[link.target])
        parts.append((label, edges))
    laid = _laid(graph, sideways)
    (left, top), (right, bottom) = map(_point, (laid.bounds["min"], laid.bounds["max"]))
    boxes = [_rect(node).moved((-left, -top)) for node in laid.nodes]
    lines = [[(at["x"] - left, at["y"] - top) for at in edge["points"]] for edge in laid.edges]
    returning = set(laid.raw["reversed"])
    routes = (
        Route(
            tuple(point for edge in edges for point in lines[edge]),
            boxes[label[0]] if label else None,
            link.source == link.target or not returning.isdisjoint(edges),
        )
        for link, (label, edges) in zip(links, parts, strict=True)
    )
    return Layout((right - left, bottom - top), tuple(boxes[: len(sizes)]), tuple(routes))


def _port(side: str, depth: float | None, box: Size) -> dict[str, Any] | None:
    return None if depth is None else {"offset": {"side": side, "t": 2 * depth / box[1] - 1}}


def _laid(graph: graphlay.Graph, sideways: bool) -> graphlay.Layout:
    options = _OPTIONS | {
        "direction": "leftright" if sideways else "topbottom",
        "limits": {"max_nodes": MOST_NODES, "max_dummies": MOST_BENDS},
    }
    if len(graph.edges) > _MOST_EDGES_TO_POLISH:
        options |= _UNPOLISHED
    try:
        return graphlay.layout(graph, options=options)
    except graphlay.GraphlayError as error:
        raise TooLarge(str(error)) from error


def _point(point: dict[str, float]) -> Point:
    return point["x"], point["y"]


def _rect(node: dict[str, Any]) -> Rect:
    (x, y), width, height = _point(node["center"]), node["size"]["width"], node["size"]["height"]
    return Rect(x - width / 2, y - height / 2, width, height)
