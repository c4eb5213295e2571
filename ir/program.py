"""One flat array of instructions, and the inlining tree that says where each came from."""

from collections.abc import Iterator
from functools import cached_property
from typing import Literal

from attrs import frozen

from .instructions import Commit, Instruction
from .types import Schema

ROOT = 0
"""The place of the outermost graph itself."""

PlaceKind = Literal["graph", "node", "subgraph", "fan_out", "branches", "branch", "call"]
"""A `branch` runs a subgraph and a `call` a node body. Both are children of `branches`."""

Dialect = Literal["fixture", "canvas"]


@frozen
class Place:
    """One inlined copy of a source node. `subgraph` names the graph that it holds, if any."""

    parent: int
    name: str
    kind: PlaceKind = "node"
    subgraph: str = ""


ROOT_PLACE = Place(ROOT, "", "graph")


@frozen
class Program:
    """`place_at[address]` indexes `places`, where a parent comes before its children.

    Execution starts at address 0, in a frame of `schemas[0]`.
    """

    code: tuple[Instruction, ...]
    place_at: tuple[int, ...]
    places: tuple[Place, ...]
    schemas: tuple[Schema, ...]
    dialect: Dialect = "fixture"

    def lineage(self, place: int) -> list[int]:
        """Return the places from the outermost node down to `place`."""
        return list(self._ancestry(place))[::-1]

    def path(self, place: int) -> tuple[str, ...]:
        """Return the names down to `place`. They identify it in any build of the same source."""
        return tuple(self.places[index].name for index in self.lineage(place))

    def trace(self, place: int) -> str:
        return " > ".join(self.path(place))

    @cached_property
    def flat_ids(self) -> list[str]:
        return flat_ids(self.places)

    @cached_property
    def children(self) -> list[dict[str, int]]:
        """For each place, the places directly inside it, by name."""
        children: list[dict[str, int]] = [{} for _ in self.places]
        for index, place in enumerate(self.places[1:], 1):
            children[place.parent][place.name] = index
        return children

    @cached_property
    def starts(self) -> dict[int, int]:
        """The first address of each place that has code."""
        return dict(zip(reversed(self.place_at), reversed(range(len(self.code))), strict=True))

    @cached_property
    def commits(self) -> dict[int, int]:
        """The address of the `Commit` of each place that has one."""
        return {self.place_at[at]: at for at, op in enumerate(self.code) if type(op) is Commit}

    def _ancestry(self, place: int) -> Iterator[int]:
        while place != ROOT:
            yield place
            place = self.places[place].parent


def flat_ids(places: tuple[Place, ...]) -> list[str]:
    """Return `outer__inner__node` for each place.

    Of places with the same joined path, the shallowest and then the earliest keeps it, and the
    others get `~2`, `~3` and so on.
    """
    ids, depths = [""], [0]
    for place in places[1:]:
        ids.append(place.name if place.parent == ROOT else f"{ids[place.parent]}__{place.name}")
        depths.append(depths[place.parent] + 1)
    natural = set(ids[1:])
    if len(natural) == len(ids) - 1:
        return ids
    copies: dict[str, int] = {}
    for index in sorted(range(1, len(ids)), key=depths.__getitem__):
        joined = ids[index]
        number = copies.get(joined, 0) + 1
        while number > 1 and f"{joined}~{number}" in natural:
            number += 1
        copies[joined] = number
        if number > 1:
            ids[index] = f"{joined}~{number}"
    return ids
