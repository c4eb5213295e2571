"""Turns an outline into a drawing. Each graph is laid out alone, from the innermost outwards."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from attrs import frozen

from ...ir.program import ROOT
from ...ir.text import printable, width
from ..export.outline import Arrow, Box, Outline
from .layout import Layout, Link, Point, Rect, Route, Size, TooLarge, lay_out

MOST_BOXES = 30_000
PADDING, HEADER = 12, 26

# Monospaced type is about 0.6 of its size wide, so text can be measured with no font at hand.
_NAME_CELL, _SMALL_CELL = 0.61 * 13, 0.61 * 11
_LONGEST_TEXT = 40
_MOST_LABELLED_WIRES = 10
_DOT = (11.0, 11.0)
_COMPOSITES = {"fan_out": "fan-out", "branches": "parallel"}


@frozen
class Shape:
    """The box of the outline at `index`. Its texts are cut to fit."""

    index: int
    box: Box
    rect: Rect
    name: str
    caption: str
    depth: int
    holds_others: bool


@frozen
class Line:
    """All the `arrows` that join two boxes of one graph."""

    arrows: tuple[Arrow, ...]
    route: Route
    label: str


@frozen
class Drawing:
    """A shape comes before those that it holds."""

    shapes: tuple[Shape, ...]
    lines: tuple[Line, ...]


Bundles = dict[tuple[int, int], list[Arrow]]


def draw(outline: Outline) -> Drawing:
    if len(outline.boxes) > MOST_BOXES:
        raise TooLarge(f"it has {len(outline.boxes):,} boxes, and the limit is {MOST_BOXES:,}")
    boxes, bundles = _within_graphs(outline)
    children = defaultdict(list)
    for index, box in enumerate(boxes[1:], 1):
        children[box.parent].append(index)
    labels = {holder: _labels(joined) for holder, joined in bundles.items()}
    sizes = [_leaf_size(box) for box in boxes]
    arranged: dict[int, Layout] = {}
    arrange_once = cache(lay_out)  # All the copies of a subgraph look the same.
    for holder in sorted(children, reverse=True):
        members = {box: number for number, box in enumerate(children[holder])}
        links = tuple(
            _link(members[ends[0]], members[ends[1]], labels[holder][ends], arrows)
            for ends, arrows in bundles.get(holder, {}).items()
        )
        arranged[holder] = arrange_once(tuple(sizes[box] for box in members), links)
        sizes[holder] = _holder_size(boxes[holder], arranged[holder].size)

    shapes, lines = [], []
    pending: list[tuple[int, Point, int]] = [(ROOT, (0, 0), 0)] if children else []
    for holder, corner, depth in pending:
        for index, local in zip(children[holder], arranged[holder].boxes, strict=True):
            box, rect, holds = boxes[index], local.moved(corner), index in arranged
            shapes.append(Shape(index, box, rect, _cut(box.name), _caption(box), depth, holds))
            if holds:
                left = rect.centre[0] - arranged[index].size[0] / 2
                pending.append((index, (left, rect.top + HEADER), depth + 1))
        for ends, route in zip(bundles.get(holder, ()), arranged[holder].routes, strict=True):
            lines.append(Line((*bundles[holder][ends],), route.moved(corner), labels[holder][ends]))
    return Drawing(tuple(shapes), tuple(lines))


def _within_graphs(outline: Outline) -> tuple[list[Box], dict[int, Bundles]]:
    """Return the boxes, and for each graph the arrows between its own.

    A wire that leaves a composite goes to a dot at its end, and on from the composite itself. One
    that enters goes to the composite, and on from a dot at its start.
    """
    boxes = list(outline.boxes)
    depths = [0]
    for box in boxes[1:]:
        depths.append(depths[box.parent] + 1)
    dots: dict[Box, int] = {}

    def dot(wanted: Box) -> int:
        if wanted not in dots:
            dots[wanted] = len(boxes)
            boxes.append(wanted)
        return dots[wanted]

    def stretches(source: int, target: int) -> Iterator[tuple[int, int]]:
        while boxes[source].parent != boxes[target].parent:
            if depths[source] >= depths[target]:
                yield source, dot(Box(boxes[source].parent, "", "end"))
                source = boxes[source].parent
            else:
                yield dot(Box(boxes[target].parent, "", "start")), target
                target = boxes[target].parent
        yield source, target

    bundles: dict[int, Bundles] = defaultdict(lambda: defaultdict(list))
    for arrow in outline.arrows:
        for ends in stretches(arrow.source, arrow.target):
            bundles[boxes[ends[0]].parent][ends].append(arrow)
    return boxes, bundles


def _labels(bundles: Bundles) -> dict[tuple[int, int], str]:
    """Conditions are always written out. The names of ports would bury a graph of many wires."""
    sparse = len(bundles) <= _MOST_LABELLED_WIRES

    def label(arrows: Sequence[Arrow]) -> str:
        shown = (arrow.label for arrow in arrows if sparse or arrow.kind == "edge")
        return _cut(", ".join(dict.fromkeys(filter(None, shown))))

    return {ends: label(arrows) for ends, arrows in bundles.items()}


def _cut(text: str) -> str:
    shown = printable(text[: _LONGEST_TEXT + 1])
    return shown if len(shown) <= _LONGEST_TEXT else shown[: _LONGEST_TEXT - 1] + "…"


def _caption(box: Box) -> str:
    return _cut(" ".join(filter(None, [_COMPOSITES.get(box.kind), box.caption])))


def _leaf_size(box: Box) -> Size:
    if box.kind in ("start", "end"):
        return _DOT
    caption = _caption(box)
    across = max(width(_cut(box.name)) * _NAME_CELL, width(caption) * _SMALL_CELL)
    return max(across + 20, 48), 40 if caption else 28


def _holder_size(box: Box, inner: Size) -> Size:
    heading = width(_cut(box.name)) * _NAME_CELL + (width(_caption(box)) + 1) * _SMALL_CELL
    return max(inner[0], heading) + 2 * PADDING, HEADER + inner[1] + PADDING


def _link(source: int, target: int, label: str, arrows: Sequence[Arrow]) -> Link:
    size = (width(label) * _SMALL_CELL + 10, 18) if label else None
    return Link(source, target, size, returns=all(arrow.kind == "loop" for arrow in arrows))
