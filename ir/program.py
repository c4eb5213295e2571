"""One flat array of instructions, and the inlining tree that says where each came from."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Literal

from attrs import frozen

from .instructions import Commit, FanOut, Fork, Instruction
from .reprs import SharedRepr
from .types import Schema

ROOT = 0
"""The place of the outermost graph itself."""

PlaceKind = Literal["graph", "node", "subgraph", "fan_out", "branches", "branch", "call"]
"""A `branch` runs a subgraph and a `call` a node body. Both are children of `branches`."""

Dialect = Literal["fixture", "canvas"]


@frozen(repr=False)
class Place(SharedRepr):
    """One inlined copy of a source node. `subgraph` names the graph that it holds, if any.

    A run that was saved under one of the names `renamed_from` goes on here.
    """

    parent: int
    name: str
    kind: PlaceKind = "node"
    subgraph: str = ""
    renamed_from: tuple[str, ...] = ()


ROOT_PLACE = Place(ROOT, "", "graph")


@frozen(repr=False)
class Program(SharedRepr):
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

    def trace(self, place: int, instances: Mapping[int, int | None] | None = None) -> str:
        """Return `outer > each[2] > node`. `instances` has indices by their fan-out's place."""
        lineage = self.lineage(place)
        indices = map((instances or {}).get, lineage)
        return indexed(zip(self.path(place), indices, strict=True))

    def place_of(self, path: Iterable[str]) -> int | None:
        """Return the place that has this path, or once had it."""
        place: int | None = ROOT
        for name in path:
            if place is not None:
                place = self.children[place].get(name, self._former.get((place, name)))
        return place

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

    @cached_property
    def waits(self) -> bool:
        """Whether it has a fork whose members wait."""
        return any(map(is_waiting, self.code))

    @cached_property
    def _former(self) -> dict[tuple[int, str], int]:
        places = enumerate(self.places)
        return {(place.parent, name): at for at, place in places for name in place.renamed_from}

    def _ancestry(self, place: int) -> Iterator[int]:
        while place != ROOT:
            yield place
            place = self.places[place].parent


def is_waiting(op: Instruction) -> bool:
    return isinstance(op, FanOut | Fork) and op.on_suspend == "wait"


def indexed(steps: Iterable[tuple[str, int | None]]) -> str:
    return " > ".join(name if index is None else f"{name}[{index}]" for name, index in steps)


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
