"""Turns an outline into a drawing. Each graph is laid out alone, from the innermost outwards."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from attrs import frozen

from ...ir.program import ROOT
from ...ir.text import printable, width
from ..export.outline import Arrow, Box, Outline
from .layout import Layout, Link, Point, Rect, Route, Size, TooLarge, lay_out

MOST_BOXES = 30_000
PADDING, HEADER = 12, 26

# Monospaced type is about 0.6 of its size wide, so text can be measured with no font at hand.
_NAME_CELL, _SMALL_CELL = 0.61 * 13, 0.61 * 11
_PORT_ROW = 15
_LONGEST_TEXT = 40
_DOT = (11.0, 11.0)
_COMPOSITES = {"fan_out": "fan-out", "branches": "parallel"}

Ports = dict[str | None, float]
"""The wired ports on one side of a box, each with its distance from the top."""


@frozen
class Shape:
    """The box of the outline at `index`."""

    index: int
    box: Box
    rect: Rect
    depth: int
    holds_others: bool
    inputs: Ports
    outputs: Ports


@frozen
class Line:
    """What joins two boxes of one graph, or two ports: `arrows` index those of the outline."""

    arrows: tuple[int, ...]
    route: Route
    label: str


@frozen
class Drawing:
    """A shape comes before those that it holds. Wires run `sideways`, and edges downwards."""

    shapes: tuple[Shape, ...]
    lines: tuple[Line, ...]
    sideways: bool


class _Ends(NamedTuple):
    source: int
    target: int
    output: str | None
    input: str | None


def draw(outline: Outline) -> Drawing:
    if len(outline.boxes) > MOST_BOXES:
        raise TooLarge(f"it has {len(outline.boxes):,} boxes, and the limit is {MOST_BOXES:,}")
    boxes, joined = _within_graphs(outline)
    sideways = any(arrow.ports for arrow in outline.arrows)
    children = defaultdict(list)
    for index, box in enumerate(boxes[1:], 1):
        children[box.parent].append(index)
    inputs, outputs = _ports(boxes, (ends for graph in joined.values() for ends in graph))
    sizes = list(map(_leaf_size, boxes, inputs, outputs))

    def link(ends: _Ends, arrows: list[Arrow], members: dict[int, int]) -> Link:
        label = _label(arrows)
        return Link(
            members[ends.source],
            members[ends.target],
            (width(label) * _SMALL_CELL + 10, 18) if label else None,
            all(arrow.kind == "loop" for arrow in arrows),
            (outputs[ends.source].get(ends.output), inputs[ends.target].get(ends.input)),
        )

    layouts: dict[int, Layout] = {}
    lay_out_once = cache(lay_out)  # All the copies of a subgraph look the same.
    for holder in sorted(children, reverse=True):
        members = {box: number for number, box in enumerate(children[holder])}
        links = tuple(
            link(ends, [outline.arrows[index] for index in arrows], members)
            for ends, arrows in joined[holder].items()
        )
        layouts[holder] = lay_out_once(tuple(sizes[box] for box in members), links, sideways)
        sizes[holder] = _holder_size(boxes[holder], layouts[holder].size)

    shapes, lines = [], []
    pending: list[tuple[int, Point, int]] = [(ROOT, (0, 0), 0)] if children else []
    for holder, corner, depth in pending:
        for index, local in zip(children[holder], layouts[holder].boxes, strict=True):
            rect, holds = local.moved(corner), index in layouts
            shapes.append(
                Shape(index, boxes[index], rect, depth, holds, inputs[index], outputs[index])
            )
            if holds:
                left = rect.centre[0] - layouts[index].size[0] / 2
                pending.append((index, (left, rect.top + HEADER), depth + 1))
        for arrows, route in zip(joined[holder].values(), layouts[holder].routes, strict=True):
            label = _label(outline.arrows[index] for index in arrows)
            lines.append(Line(tuple(arrows), route.moved(corner), label))
    shapes.sort(key=lambda shape: shape.index)
    return Drawing(tuple(shapes), tuple(lines), sideways)


def cut(text: str) -> str:
    shown = printable(text[: _LONGEST_TEXT + 1])
    return shown if len(shown) <= _LONGEST_TEXT else shown[: _LONGEST_TEXT - 1] + "…"


def caption(box: Box) -> str:
    return cut(" ".join(filter(None, [_COMPOSITES.get(box.kind), box.caption])))


def _within_graphs(outline: Outline) -> tuple[list[Box], dict[int, dict[_Ends, list[int]]]]:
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

    def stretches(arrow: Arrow) -> Iterator[_Ends]:
        source, target = arrow.source, arrow.target
        output, input = arrow.ports or (None, None)
        while boxes[source].parent != boxes[target].parent:
            if depths[source] >= depths[target]:
                yield _Ends(source, dot(Box(boxes[source].parent, "", "end")), output, None)
                source, output = boxes[source].parent, None
            else:
                yield _Ends(dot(Box(boxes[target].parent, "", "start")), target, None, input)
                target, input = boxes[target].parent, None
        yield _Ends(source, target, output, input)

    joined: dict[int, dict[_Ends, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, arrow in enumerate(outline.arrows):
        for ends in stretches(arrow):
            joined[boxes[ends.source].parent][ends].append(index)
    return boxes, joined


def _ports(boxes: list[Box], joined: Iterable[_Ends]) -> tuple[list[Ports], list[Ports]]:
    inputs: list[Ports] = [{} for _ in boxes]
    outputs: list[Ports] = [{} for _ in boxes]
    for source, target, output, input in joined:
        for index, side, name in ((source, outputs, output), (target, inputs, input)):
            if name is not None and boxes[index].kind == "node":
                top = _heading_height(boxes[index]) + _PORT_ROW * len(side[index])
                side[index].setdefault(name, top + 4)
    return inputs, outputs


def _label(arrows: Iterable[Arrow]) -> str:
    """A wire needs none, as its ports are named in their boxes."""
    labels = (arrow.label for arrow in arrows if arrow.label and not arrow.ports)
    return cut(", ".join(dict.fromkeys(labels)))


def _heading_height(box: Box) -> float:
    return 40 if caption(box) else 28


def _leaf_size(box: Box, inputs: Ports, outputs: Ports) -> Size:
    if box.kind in ("start", "end"):
        return _DOT
    ports = sum(
        max(map(width, map(cut, filter(None, side))), default=0) for side in (inputs, outputs)
    )
    across = max(width(cut(box.name)) * _NAME_CELL, max(width(caption(box)), ports) * _SMALL_CELL)
    return max(across + 20, 48), _heading_height(box) + _PORT_ROW * max(len(inputs), len(outputs))


def _holder_size(box: Box, inner: Size) -> Size:
    heading = width(cut(box.name)) * _NAME_CELL + (width(caption(box)) + 1) * _SMALL_CELL
    return max(inner[0], heading) + 2 * PADDING, HEADER + inner[1] + PADDING
