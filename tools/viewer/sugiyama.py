"""The only use of grandalf, which ranks a graph, untangles it and places it from left to right."""

import sys
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from attrs import frozen
from grandalf.graphs import Edge, Vertex, graph_core
from grandalf.layouts import SugiyamaLayout, VertexViewer

from ...ir.errors import FixirError

MOST_SLOTS = 20_000
"""grandalf's time grows with the square of this: the vertices, and each row that an edge passes."""

_SPACING, _LANE_WIDTH = 16, 2
_SWEEPS = 4


@frozen
class Slot:
    """A row, and the distance of a centre from the left."""

    row: int
    x: float


class TooLarge(FixirError):
    def __init__(self, reason: str) -> None:
        help = "`fixir dump` prints a program of any size"
        super().__init__(
            "too_large_to_view", f"the graph is too large to draw: {reason}", help=help
        )


def slots(
    widths: Sequence[float], arcs: Sequence[tuple[int, int]]
) -> tuple[list[Slot], list[list[Slot]]]:
    """Return the slot of each vertex, and for each arc those of the rows that it passes.

    The graph must be connected, with no cycle and no two arcs alike.
    """
    _check_size(len(widths))
    vertices = [Vertex() for _ in widths]
    for vertex, width in zip(vertices, widths, strict=True):
        vertex.view = VertexViewer(width, 1)
    edges = [Edge(vertices[upper], vertices[lower]) for upper, lower in arcs]
    graph = graph_core()  # Given the vertices, it would check them in quadratic time.
    for vertex in vertices:
        graph.sV.add(vertex)
    for edge in edges:
        graph.add_edge(edge)
    layout, roots = _Layout(graph), graph.roots()
    # Optimising moves each root down beside what it feeds.
    layout.init_all(roots, inverted_edges=[], optimize=len(roots) > 1)
    layout.untangle()
    xs = layout.centres()

    def slot(vertex: Any) -> Slot:
        return Slot(layout.grx[vertex].rank, xs[vertex])

    passed = (sorted(layout.ctrls.get(edge, {}).items())[1:-1] for edge in edges)
    return list(map(slot, vertices)), [[slot(lane) for _, lane in rows] for rows in passed]


class _Layers(list[Any]):
    """grandalf looks each layer up by its contents, which is quadratic in the length of a graph."""

    def __init__(self, attributes: dict[Any, Any]) -> None:
        self.attributes = attributes

    def index(self, layer: Any, *bounds: object) -> int:
        return int(self.attributes[layer[0]].rank)


class _Layout(SugiyamaLayout):  # type: ignore[misc]
    def __init__(self, graph: Any) -> None:
        super().__init__(graph)
        self.layers, self.xspace, self.dw = _Layers(self.grx), _SPACING, _LANE_WIDTH

    def setdummies(self, edge: Any) -> None:
        super().setdummies(edge)
        _check_size(len(self.grx))

    def untangle(self) -> None:
        """Sweep down and up a few times, and keep the order that has the fewest crossings."""
        tried = []
        for _ in range(_SWEEPS):
            for _ in self.ordering_step():
                pass
            crossings = sum(layer.ccount for layer in self.layers)
            tried.append((crossings, [list(layer) for layer in self.layers]))
            if not crossings:
                break
        _, best = min(tried, key=lambda attempt: attempt[0])
        for layer, order in zip(self.layers, best, strict=True):
            layer[:] = order
            for position, vertex in enumerate(order):
                self.grx[vertex].pos = position

    def centres(self) -> dict[Any, float]:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + len(self.grx))  # It recurses once for each column.
        try:
            self.setxy()
        finally:
            sys.setrecursionlimit(limit)
        xs = {vertex: vertex.view.xy[0] for vertex in self.grx}
        # It averages four placements, which can leave neighbours overlapping.
        for layer in self.layers:
            for left, right in pairwise(layer):
                apart = (left.view.w + right.view.w) / 2 + _SPACING
                xs[right] = max(xs[right], xs[left] + apart)
        margin = min(x - vertex.view.w / 2 for vertex, x in xs.items())
        return {vertex: x - margin for vertex, x in xs.items()}


def _check_size(count: int) -> None:
    if count > MOST_SLOTS:
        raise TooLarge(f"the nodes and edges of one level need more than {MOST_SLOTS:,} positions")
