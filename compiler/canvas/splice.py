"""Joins the wires on the two sides of each boundary node that flattening removes."""

from collections.abc import Iterator

from ...ir.limits import Limits
from ..report import Refusal
from .flat import NOWHERE, FlatWire
from .syntax import Edge, End, Graph, Node
from .vocabulary import DEFAULT_PORT_NAME, GRAPH_IN, GRAPH_OUT, VALUE, is_port, port_name


def splice(graphs: dict[int, Graph], place_of: dict[Node, int], limits: Limits) -> list[FlatWire]:
    """Return the wires between the nodes of `place_of`, in the file order of their first edges."""
    return list(_Splicer(graphs, place_of, limits).wires())


class _Splicer:
    """Follows each edge that leaves a remaining node, through the boundaries that vanish."""

    def __init__(self, graphs: dict[int, Graph], place_of: dict[Node, int], limits: Limits) -> None:
        self.graphs = graphs
        self.place_of = place_of
        self.limit = self.room = limits.instructions
        self.boundaries: dict[tuple[Graph, str, str], list[Node]] = {}
        for graph in graphs.values():
            for node in graph.nodes.values():
                if is_port(node):
                    self.boundaries.setdefault((graph, node.type, port_name(node)), []).append(node)
        self.onward: dict[Node, list[tuple[Graph, Edge]]] = {}
        for graph in graphs.values():
            for edge in graph.edges:
                for node, _ in self.ends(graph, edge.source, GRAPH_OUT):
                    if node not in place_of:
                        self.onward.setdefault(node, []).append((graph, edge))

    def ends(self, graph: Graph, end: End, boundary: str) -> list[tuple[Node, str]]:
        """Return the nodes and handles that `end` stands for: a composite's are its boundary's."""
        node = graph.nodes.get(end.node.text)
        if node is None:
            return []
        if node.subgraph is None:
            return [(node, end.handle.text)]
        port = end.handle.text or DEFAULT_PORT_NAME[boundary]
        return [(inner, VALUE) for inner in self.boundaries[node.subgraph, boundary, port]]

    def wires(self) -> Iterator[FlatWire]:
        for holder, graph in self.graphs.items():
            for edge in graph.edges:
                for source, output in self.sources(graph, edge.source):
                    for target, input, last in self.targets(graph, edge):
                        yield FlatWire(source, output, target, input, edge, last, holder)

    def sources(self, graph: Graph, end: End) -> list[tuple[int, str]]:
        if end.node.text not in graph.nodes:
            return [(NOWHERE, end.handle.text)]
        ends = self.ends(graph, end, GRAPH_OUT)
        return [(self.place_of[node], output) for node, output in ends if node in self.place_of]

    def targets(self, graph: Graph, first: Edge) -> Iterator[tuple[int, str, Edge]]:
        path: dict[Node, None] = {}  # A ring of boundaries alone is followed once.
        stack = [self.arrivals([(graph, first)])]
        while stack:
            for node, input, edge in stack[-1]:
                self.spend(first)
                if node in self.place_of:
                    yield self.place_of[node], input, edge
                elif node not in path:
                    path[node] = None
                    stack.append(self.arrivals(self.onward.get(node, [])))
                    break
            else:
                stack.pop()
                if path:
                    path.popitem()

    def arrivals(self, edges: list[tuple[Graph, Edge]]) -> Iterator[tuple[Node, str, Edge]]:
        for graph, edge in edges:
            for node, input in self.ends(graph, edge.target, GRAPH_IN):
                yield node, input, edge

    def spend(self, edge: Edge) -> None:
        self.room -= 1
        if self.room < 0:
            message = f"splicing follows more wires than the limit of {self.limit:,} instructions"
            help = "each boundary joins every wire on one side to every wire on the other"
            raise Refusal("limit_exceeded", message, edge.id.span, help)
