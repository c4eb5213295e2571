"""A canvas graph with no composite left, as the passes after flattening see it."""

from collections.abc import Iterator
from functools import cached_property

from attrs import frozen

from ...ir.diagnostics import Note
from ...ir.program import ROOT, ROOT_PLACE, Place, flat_ids
from ...ir.reprs import SharedRepr
from ...ir.source import Span
from .syntax import Container, Edge, Grant, Graph, Node

NOWHERE = ROOT
"""The source of a wire from a missing node. It sends nothing, so its target is no entry."""


@frozen(eq=False, repr=False)
class FlatWire(SharedRepr):
    """A wire between two places. It is spliced from the edges `first` to `last` of `holder`."""

    source: int
    output: str
    target: int
    input: str
    first: Edge
    last: Edge
    holder: int


@frozen(repr=False)
class FlatGrant(SharedRepr):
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

    @cached_property
    def place_named(self) -> dict[str, int]:
        return {self.ids[place]: place for place in self.nodes}

    def targets(self, place: int) -> Iterator[int]:
        return (wire.target for wire in self.leaving[place])

    def sources(self, place: int) -> Iterator[int]:
        return (wire.source for wire in self.entering[place])

    def span(self, place: int) -> Span:
        return self.written[place].id.span

    def notes(self, place: int) -> tuple[Note, ...]:
        return self.graphs[self.places[place].parent].notes

    def is_port(self, place: int) -> bool:
        """Say whether a boundary node is the whole graph's, which the host feeds or reads."""
        return self.places[place].parent == ROOT and not self.nodes[place].was_inlined

    def home(self, place: int) -> tuple[int, str]:
        """Return a key that the nodes of one graph share, even if it was flattened before."""
        return self.places[place].parent, self.nodes[place].former_home


def unique(names: list[str]) -> list[str]:
    """Return `names`, with `~2`, `~3` and so on after those that repeat an earlier one."""
    return flat_ids((ROOT_PLACE, *(Place(ROOT, name) for name in names)))[1:]


def prefixed(ids: list[str], holder: int, name: str) -> str:
    return name if holder == ROOT else f"{ids[holder]}__{name}"
