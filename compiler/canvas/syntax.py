"""A canvas graph as it is written. Each part keeps its `tree`, with the keys that fixir ignores."""

from collections.abc import Iterator
from typing import Any

from attrs import Factory, frozen

from ...ir.diagnostics import Note
from ...ir.instructions import Variable
from ...ir.reprs import SharedRepr
from ...ir.source import Span
from ..readers.tree import Map, Scalar


def is_inlined(id: str, trace: str) -> bool:
    """Say whether a node of a flattened graph came out of a composite."""
    return trace != id and " > " in trace


@frozen(repr=False)
class Port(SharedRepr):
    name: str
    wire_type: str = "ANY"
    required: bool = False
    persist: bool = False
    span: Span | None = None


@frozen(eq=False, repr=False)
class Node:
    """`ports` are those that `config` declares. `budget` and `paired_with` are a loop pivot's.

    `trace` is the id, unless the graph was flattened before and its `traces` say otherwise.
    """

    id: Scalar
    type: str
    config: dict[str, Any]
    tree: Map
    trace: str
    ports: tuple[Port, ...] = ()
    paired_with: Scalar | None = None
    budget: int | None = None
    subgraph: "Graph | None" = None

    @property
    def type_span(self) -> Span:
        return self.tree.values.get("type", self.id).span

    @property
    def was_inlined(self) -> bool:
        return is_inlined(self.id.text, self.trace)

    @property
    def former_home(self) -> str:
        """The trace of the composite that an earlier flattening took this node out of."""
        return self.trace.rpartition(" > ")[0] if self.was_inlined else ""


@frozen(repr=False)
class End(SharedRepr):
    """One end of an edge. A handle that is left out is empty, and has the span of `node`."""

    node: Scalar
    handle: Scalar


@frozen(eq=False, repr=False)
class Edge:
    id: Scalar
    source: End
    target: End
    tree: Map


@frozen(eq=False, repr=False)
class Container:
    id: Scalar
    variables: tuple[Variable, ...]
    tree: Map


@frozen(eq=False, repr=False)
class Grant:
    id: Scalar
    node: Scalar
    container: Scalar
    tree: Map


@frozen(eq=False, repr=False)
class Site:
    """Where a subgraph is: in the composite `holder`, of a graph with these `containers`.

    It does not name that graph, since a cycle would leave the whole document to the collector.
    """

    holder: Scalar
    containers: dict[str, Container]
    outer: "Site | None"


@frozen(eq=False, repr=False)
class Graph:
    """The root, or the subgraph at `site`."""

    tree: Map
    site: Site | None = None
    nodes: dict[str, Node] = Factory(dict)
    edges: list[Edge] = Factory(list)
    containers: dict[str, Container] = Factory(dict)
    grants: list[Grant] = Factory(list)

    def sites(self) -> Iterator[Site]:
        """Yield the site of this graph, and then those around it."""
        site = self.site
        while site:
            yield site
            site = site.outer

    @property
    def notes(self) -> tuple[Note, ...]:
        """For a diagnostic in this graph, the way to it."""
        trace = " > ".join(reversed([site.holder.text for site in self.sites()]))
        return (Note(f"in the composite `{trace}`", self.site.holder.span),) if self.site else ()


@frozen(repr=False)
class Document(SharedRepr):
    """`graphs` has the root first, and every subgraph after the graph that holds it."""

    graphs: tuple[Graph, ...]
    budget: int
