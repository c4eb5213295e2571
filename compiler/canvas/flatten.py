"""Inlines every composite of a checked document. Time is linear in the input and the output."""

from collections.abc import Iterator
from functools import cached_property

from attrs import frozen

from ...ir.diagnostics import Note
from ...ir.limits import Limits
from ...ir.program import ROOT, ROOT_PLACE, Place, flat_ids
from ...ir.source import Span
from ...ir.verifier import excesses
from ..report import Refusal, Report
from .check_wires import Pairs
from .syntax import Container, Document, Edge, End, Grant, Graph, Node
from .vocabulary import (
    BOUNDARIES,
    DEFAULT_PORT_NAME,
    GRAPH_IN,
    GRAPH_OUT,
    ITER_IN,
    VALUE,
    port_name,
)


@frozen(eq=False)
class FlatWire:
    """A wire between two places. It is spliced from the edges `first` to `last` of `holder`."""

    source: int
    output: str
    target: int
    input: str
    first: Edge
    last: Edge
    holder: int


@frozen
class FlatGrant:
    """`node` and `container` are flat ids, which name nothing if the grant dangles."""

    id: str
    node: str
    container: str
    grant: Grant


@frozen(eq=False, repr=False)
class Flat:
    """A graph with no composite left. Nodes are known by their places in the inlining tree.

    `written` has the node of each place but the root, `nodes` those that are not composites, and
    `graphs` the graph that the root and each composite holds. All are depth first, in file order.
    """

    places: tuple[Place, ...]
    ids: list[str]
    written: dict[int, Node]
    nodes: dict[int, Node]
    graphs: dict[int, Graph]
    partners: dict[int, int]
    wires: list[FlatWire]
    containers: dict[str, Container]
    grants: list[FlatGrant]

    @cached_property
    def leaving(self) -> list[list[FlatWire]]:
        leaving: list[list[FlatWire]] = [[] for _ in self.places]
        for wire in self.wires:
            leaving[wire.source].append(wire)
        return leaving

    @cached_property
    def entering(self) -> list[list[FlatWire]]:
        entering: list[list[FlatWire]] = [[] for _ in self.places]
        for wire in self.wires:
            entering[wire.target].append(wire)
        return entering

    def targets(self, place: int) -> Iterator[int]:
        return (wire.target for wire in self.leaving[place])

    def sources(self, place: int) -> Iterator[int]:
        return (wire.source for wire in self.entering[place])

    def span(self, place: int) -> Span:
        return self.written[place].id.span

    def notes(self, place: int) -> tuple[Note, ...]:
        return self.graphs[self.places[place].parent].notes

    def is_port(self, place: int) -> bool:
        """Say whether a boundary node is the whole graph's, which the host feeds or reads.

        In a graph that was flattened before, `traces` tells these from its composites' own.
        """
        name = self.places[place].name
        trace = self.graphs[ROOT].tree.map("traces").text(name, name)
        return self.places[place].parent == ROOT and " > " not in trace.removeprefix(name)


def flatten(document: Document, pairs: Pairs, report: Report, limits: Limits) -> Flat:
    places, written = _inlining_tree(document.root)
    for excess in excesses(places, limits):
        raise Refusal("limit_exceeded", excess, document.root.tree.span)
    ids = flat_ids(places)
    graphs = {ROOT: document.root} | {at: n.subgraph for at, n in written.items() if n.subgraph}
    place_of = {node: place for place, node in written.items()}
    containers, grants = _containers_and_grants(graphs, ids, place_of, report)
    return Flat(
        places,
        ids,
        written,
        {place: node for place, node in written.items() if not node.subgraph},
        graphs,
        {place_of[pivot]: place_of[partner] for pivot, partner in pairs.items()},
        list(_Splicer(graphs, place_of, limits).wires()),
        containers,
        grants,
    )


def unique(names: list[str]) -> list[str]:
    """Return `names`, with `~2`, `~3` and so on after those that repeat an earlier one."""
    return flat_ids((ROOT_PLACE, *(Place(ROOT, name) for name in names)))[1:]


def prefixed(ids: list[str], holder: int, name: str) -> str:
    return name if holder == ROOT else f"{ids[holder]}__{name}"


def _inlining_tree(root: Graph) -> tuple[tuple[Place, ...], dict[int, Node]]:
    places, written = [ROOT_PLACE], {}
    pending = [(ROOT, node) for node in reversed(root.nodes.values())]
    while pending:
        parent, node = pending.pop()
        place, inner = len(places), node.subgraph
        written[place] = node
        if inner is None:
            places.append(Place(parent, node.id.text))
            continue
        places.append(Place(parent, node.id.text, "subgraph", inner.tree.text("name")))
        keeps_boundary = any(child.type == ITER_IN for child in inner.nodes.values())
        pending += (
            (place, child)
            for child in reversed(inner.nodes.values())
            if keeps_boundary or child.type not in BOUNDARIES
        )
    return tuple(places), written


class _Splicer:
    """Follows each edge that leaves a remaining node, through the boundaries that vanish."""

    def __init__(self, graphs: dict[int, Graph], place_of: dict[Node, int], limits: Limits) -> None:
        self.graphs = graphs
        self.place_of = place_of
        self.limit = self.room = limits.instructions
        self.boundaries: dict[tuple[Graph, str, str], list[Node]] = {}
        for graph in graphs.values():
            for node in graph.nodes.values():
                if node.type in BOUNDARIES:
                    self.boundaries.setdefault((graph, node.type, port_name(node)), []).append(node)
        self.onward: dict[Node, list[tuple[Graph, Edge]]] = {}
        for graph in graphs.values():
            for edge in graph.edges:
                for node, _ in self.ends(graph, edge.source, GRAPH_OUT):
                    if node not in place_of:
                        self.onward.setdefault(node, []).append((graph, edge))

    def ends(self, graph: Graph, end: End, boundary: str) -> list[tuple[Node, str]]:
        """Return the nodes and handles that `end` stands for: a composite's are its boundary's."""
        node = graph.nodes[end.node.text]
        if node.subgraph is None:
            return [(node, end.handle.text)]
        port = end.handle.text or DEFAULT_PORT_NAME[boundary]
        return [(inner, VALUE) for inner in self.boundaries[node.subgraph, boundary, port]]

    def wires(self) -> Iterator[FlatWire]:
        for holder, graph in self.graphs.items():
            for edge in graph.edges:
                for node, output in self.ends(graph, edge.source, GRAPH_OUT):
                    if (source := self.place_of.get(node)) is not None:
                        for target, input, last in self.targets(graph, edge):
                            yield FlatWire(source, output, target, input, edge, last, holder)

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


def _containers_and_grants(
    graphs: dict[int, Graph], ids: list[str], place_of: dict[Node, int], report: Report
) -> tuple[dict[str, Container], list[FlatGrant]]:
    owned = [(at, item) for at, graph in graphs.items() for item in graph.containers.values()]
    depths: dict[Graph | None, int] = {None: 0}
    for graph in graphs.values():
        depths[graph] = depths[graph.outer] + 1
    ranked = sorted(owned, key=lambda pair: depths[graphs[pair[0]]])
    names = unique([prefixed(ids, holder, item.id.text) for holder, item in ranked])
    id_of = {item: name for (_, item), name in zip(ranked, names, strict=True)}
    containers = {id_of[item]: item for _, item in owned}
    node_ids = {ids[place] for node, place in place_of.items() if not node.subgraph}

    given = [(holder, grant) for holder, graph in graphs.items() for grant in graph.grants]
    names = unique([prefixed(ids, holder, grant.id.text) for holder, grant in given])
    grants = []
    for (holder, grant), name in zip(given, names, strict=True):
        graph = graphs[holder]
        node, nearest = graph.nodes.get(grant.node.text), _nearest(graph, grant.container.text)
        # A name that is not declared may still be a flat id, as it may in the canvas.
        node_id = (
            ids[place_of[node]] if node in place_of else prefixed(ids, holder, grant.node.text)
        )
        container = id_of[nearest] if nearest else prefixed(ids, holder, grant.container.text)
        for noun, end, found, known in (
            ("node", grant.node, node_id in node_ids, graph.nodes),
            ("container", grant.container, container in containers, graph.containers),
        ):
            if not found:
                fault = "runs no handler" if end.text in known else "does not exist"
                message = (
                    f"the grant `{grant.id.text}` names the {noun} `{end.text}`, which {fault}"
                )
                help = None if end.text in known else report.guess(end.text, known)
                report.warning("dangling_grant", message, end.span, notes=graph.notes, help=help)
        grants.append(FlatGrant(name, node_id, container, grant))
    return containers, grants


def _nearest(graph: Graph | None, name: str) -> Container | None:
    while graph and name not in graph.containers:
        graph = graph.outer
    return graph.containers[name] if graph else None
