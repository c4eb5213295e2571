"""Lays out one graph, with no nesting, from top to bottom.

Boxes and labels stand in rows. An edge runs straight down within a row and bends only between two
rows, so it never passes through a box.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import sqrt

from attrs import evolve, frozen

from .geometry import Point, Rect, Route, Size
from .sugiyama import Slot, slots

_LEAST_GAP, _WIDEST_GAP, _GAP_PER_ROOT_OF_SHIFT = 22, 100, 1.8
_RUN_IN = 8
_PORT_SPACING = 14
_LOOP_REACH = 26
_ISLAND_SPACING = 24


@frozen
class Link:
    """An edge between two boxes, and the size of its label. No two links have the same ends.

    One that is known to close a loop should run `upwards`.
    """

    source: int
    target: int
    label: Size | None = None
    upwards: bool = False


@frozen
class Arrangement:
    size: Size
    boxes: tuple[Rect, ...]
    routes: tuple[Route, ...]


def arrange(sizes: Sequence[Size], links: Sequence[Link]) -> Arrangement:
    """Place each box and route each link. Of the boxes in a loop, the first goes on top."""
    islands = _islands(len(sizes), links)
    parts = []
    for members, own in islands:
        local = {box: index for index, box in enumerate(members)}
        inner = [
            evolve(link, source=local[link.source], target=local[link.target])
            for link in (links[index] for index in own)
        ]
        parts.append(_Rows([sizes[box] for box in members], inner).arrangement())
    size, corners = _shelved([part.size for part in parts])
    boxes: dict[int, Rect] = {}
    routes: dict[int, Route] = {}
    for (members, own), part, corner in zip(islands, parts, corners, strict=True):
        boxes.update(zip(members, (box.moved(corner) for box in part.boxes), strict=True))
        routes.update(zip(own, (route.moved(corner) for route in part.routes), strict=True))
    return Arrangement(
        size, tuple(boxes[at] for at in sorted(boxes)), tuple(routes[at] for at in sorted(routes))
    )


def _islands(count: int, links: Sequence[Link]) -> list[tuple[list[int], list[int]]]:
    """Return the boxes and the links of each connected part."""
    neighbours: list[list[int]] = [[] for _ in range(count)]
    for link in links:
        neighbours[link.source].append(link.target)
        neighbours[link.target].append(link.source)
    islands: list[tuple[list[int], list[int]]] = []
    island_of: dict[int, int] = {}
    for first in range(count):
        if first not in island_of:
            members, island_of[first] = [first], len(islands)
            for box in members:
                for other in neighbours[box]:
                    if other not in island_of:
                        island_of[other] = len(islands)
                        members.append(other)
            islands.append((sorted(members), []))
    for index, link in enumerate(links):
        islands[island_of[link.source]][1].append(index)
    return islands


def _shelved(sizes: Sequence[Size]) -> tuple[Size, list[Point]]:
    """Set parts side by side, and begin a new row when one grows too long."""
    padded = [(width + _ISLAND_SPACING, height + _ISLAND_SPACING) for width, height in sizes]
    area = sum(width * height for width, height in padded)
    longest = max([1.6 * sqrt(area), 640, *(width for width, _ in padded)])
    corners: list[Point] = []
    left = top = 0.0
    right = bottom = float(_ISLAND_SPACING)
    for width, height in padded:
        if left + width > longest:
            left, top = 0, bottom
        corners.append((left, top))
        left += width
        right, bottom = max(right, left), max(bottom, top + height)
    return (right - _ISLAND_SPACING, bottom - _ISLAND_SPACING), corners


def _returning(count: int, links: Sequence[Link]) -> set[Link]:
    """Return the links that run upwards. A depth-first walk turns round any that close a cycle."""
    leaving: list[list[tuple[int, Link]]] = [[] for _ in range(count)]
    for link in links:
        upper, lower = (link.target, link.source) if link.upwards else (link.source, link.target)
        leaving[upper].append((lower, link))
    entered = {lower for onward in leaving for lower, _ in onward}
    returning = {link for link in links if link.upwards}
    on_path: dict[int, bool] = {}
    for root in sorted(range(count), key=entered.__contains__):
        path = [] if root in on_path else [(root, iter(leaving[root]))]
        while path:
            box, onward = path[-1]
            lower, way = next(onward, (box, None))
            on_path[box] = way is not None
            if way is None:
                path.pop()
            elif lower not in on_path:
                path.append((lower, iter(leaving[lower])))
            elif on_path[lower]:
                returning ^= {way}
    return returning


class _Rows:
    """A connected graph. Its vertices are the boxes, and then the labels."""

    def __init__(self, sizes: Sequence[Size], links: Sequence[Link]) -> None:
        self.links, self.box_count, self.sizes = links, len(sizes), list(sizes)
        self.returning = _returning(len(sizes), links)
        self.chains = {link: self.chain(link) for link in links if link.source != link.target}
        self.widths = [width for width, _ in self.sizes]
        for link in links:
            if link.source == link.target:
                self.widths[link.source] += 2 * (_LOOP_REACH + (link.label or (0, 0))[0])
        arcs = [arc for chain in self.chains.values() for arc in pairwise(chain)]
        self.slots, passed = slots(self.widths, arcs)
        lanes = dict(zip(arcs, passed, strict=True))
        self.tracks = {link: list(self.track(chain, lanes)) for link, chain in self.chains.items()}
        self.bands = self.row_bands()

    def chain(self, link: Link) -> tuple[int, ...]:
        """Return the vertices of a link from the top down.

        One that returns always has a vertex of its own, to keep it apart from the way there.
        """
        ends = (link.source, link.target)
        upper, lower = reversed(ends) if link in self.returning else ends
        if link.label is None and link not in self.returning:
            return upper, lower
        self.sizes.append(link.label or (_PORT_SPACING, 0))
        return upper, len(self.sizes) - 1, lower

    def track(
        self, chain: tuple[int, ...], lanes: dict[tuple[int, int], list[Slot]]
    ) -> Iterator[Slot]:
        yield self.slots[chain[0]]
        for upper, lower in pairwise(chain):
            yield from lanes[upper, lower]
            yield self.slots[lower]

    def row_bands(self) -> list[tuple[float, float]]:
        """Return the top and the bottom of each row. Edges that swing wide get more room."""
        heights = [0.0] * (1 + max(slot.row for slot in self.slots))
        for slot, (_, height) in zip(self.slots, self.sizes, strict=True):
            heights[slot.row] = max(heights[slot.row], height)
        shifts = [0.0] * len(heights)
        for track in self.tracks.values():
            for upper, lower in pairwise(track):
                shifts[upper.row] = max(shifts[upper.row], abs(upper.x - lower.x))
        bands, top = [], 0.0
        for height, shift in zip(heights, shifts, strict=True):
            bands.append((top, top + height))
            top += height + min(_LEAST_GAP + sqrt(shift) * _GAP_PER_ROOT_OF_SHIFT, _WIDEST_GAP)
        return bands

    def arrangement(self) -> Arrangement:
        leaving, arriving = self.ports(0, 1), self.ports(-1, -2)
        routes = tuple(
            self.route(link, leaving[link], arriving[link])
            if link in self.chains
            else _self_loop(self.rect(link.source), link.label)
            for link in self.links
        )
        edges = [slot.x + width / 2 for slot, width in zip(self.slots, self.widths, strict=True)]
        lanes = [slot.x for track in self.tracks.values() for slot in track]
        boxes = tuple(map(self.rect, range(self.box_count)))
        return Arrangement((max(edges + lanes), self.bands[-1][1]), boxes, routes)

    def rect(self, vertex: int) -> Rect:
        slot, (width, height) = self.slots[vertex], self.sizes[vertex]
        return Rect(slot.x - width / 2, (sum(self.bands[slot.row]) - height) / 2, width, height)

    def ports(self, end: int, beside: int) -> dict[Link, float]:
        """Spread the links at one `end` along their box's side, in an order that does not cross."""
        sharing = defaultdict(list)
        for link in sorted(self.chains, key=lambda link: self.tracks[link][beside].x):
            sharing[self.chains[link][end]].append(link)
        ports = {}
        for box, links in sharing.items():
            spacing = min(_PORT_SPACING, self.sizes[box][0] / (len(links) + 1))
            first = self.slots[box].x - spacing * (len(links) - 1) / 2
            ports.update({link: first + spacing * index for index, link in enumerate(links)})
        return ports

    def route(self, link: Link, leaving: float, arriving: float) -> Route:
        chain, (first, *between, last) = self.chains[link], self.tracks[link]
        returns = link in self.returning
        above, below = (_RUN_IN, 0) if returns else (0, _RUN_IN)  # An arrowhead needs a straight.
        corners = [
            (leaving, self.rect(chain[0]).bottom),
            (leaving, self.bands[first.row][1] + above),
        ]
        corners += [(slot.x, y) for slot in between for y in self.bands[slot.row]]
        corners += [
            (arriving, self.bands[last.row][0] - below),
            (arriving, self.rect(chain[-1]).top),
        ]
        label = self.rect(chain[1]) if link.label else None
        return Route(_smoothed(corners[::-1] if returns else corners), label, returns)


def _smoothed(corners: list[Point]) -> tuple[Point, ...]:
    """Return curves that pass each corner vertically, with one curve for each straight stretch."""
    bends = (
        b
        for a, b, c in zip(corners, corners[1:], corners[2:], strict=False)
        if not a[0] == b[0] == c[0]
    )
    points = [corners[0]]
    for (x0, y0), (x1, y1) in pairwise(dict.fromkeys([corners[0], *bends, corners[-1]])):
        points += [(x0, (y0 + y1) / 2), (x1, (y0 + y1) / 2), (x1, y1)]
    return tuple(points)


def _self_loop(box: Rect, label: Size | None) -> Route:
    x, y, far = box.right, box.centre[1], box.right + _LOOP_REACH * 1.25
    points = ((x, y + 7), (far, y + 18), (far, y - 18), (x, y - 7))
    return Route(points, label and Rect(x + _LOOP_REACH, y - label[1] / 2, *label), returns=True)
