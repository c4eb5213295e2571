"""A drawing as SVG. It is flat however deep the graph nests, since browsers limit nesting."""

from collections.abc import Iterable, Iterator
from math import dist

from ..export.outline import Arrow, Box, Outline
from .drawing import HEADER, PADDING, Drawing, Line, Shape, caption, cut
from .layout import Point, Rect
from .panes import text

_HEAD_LENGTH, _HEAD_HALF_WIDTH = 7, 3.5
_CORNER = 6
_MOST_LINES_IN_A_TIP = 20


def svg(drawing: Drawing, outline: Outline) -> str:
    lines = (_line(line, outline) for line in drawing.lines)
    return "<svg><g>\n" + "\n".join([*map(_shape, drawing.shapes), *lines]) + "\n</g></svg>"


def _shape(shape: Shape) -> str:
    box, rect, (x, y) = shape.box, shape.rect, shape.rect.centre
    tip = _tip(filter(None, [box.name, box.caption]))
    if box.kind in ("start", "end"):
        circle = f'cx="{x:.1f}" cy="{y:.1f}" r="{4.5 if box.kind == "end" else 5.5}"'
        return f'<circle class="terminal {box.kind}" {circle}>{tip}</circle>'
    name, below = text(cut(box.name)), text(caption(box))
    if shape.holds_others:
        classes = f"node box {box.kind}{' odd' * (shape.depth % 2)}"
        heading = f'{name}<tspan class="caption"> {below}</tspan>'
        words = _text((rect.left + PADDING, rect.top + HEADER - 9), heading, "name")
    else:
        classes = f"node {box.kind}"
        words = _text((x, rect.top + 18), name, "name") + "".join(_ports(shape))
        if below:
            words += _text((x, rect.top + 32), below, "caption")
    own = f'class="{classes}" data-place="{shape.index}" tabindex="0" role="button"'
    if box.kind == "trap":
        own = 'class="trap"'
    return f"<g {own}>{tip}{_rect(rect, 6)}{words}</g>"


def _ports(shape: Shape) -> Iterator[str]:
    rect = shape.rect
    sides = (shape.inputs, rect.left + 5, "in"), (shape.outputs, rect.right - 5, "out")
    for ports, x, side in sides:
        for name, depth in ports.items():
            yield _text((x, rect.top + depth + 3.5), text(cut(name or "")), f"port {side}")


def _line(line: Line, outline: Outline) -> str:
    arrows, route = [outline.arrows[index] for index in line.arrows], line.route
    trapped = outline.boxes[arrows[0].target].kind == "trap"
    corners = list(dict.fromkeys(route.points))
    path = _path(corners)
    parts = [
        _tip(_wording(arrow, outline.boxes) for arrow in arrows[:_MOST_LINES_IN_A_TIP]),
        f'<path class="reach" d="{path}"/><path class="line" d="{path}"/>',
        f'<polygon class="head" points="{_points(_head(*corners[-2:]))}"/>',
    ]
    if route.label:
        x, y = route.label.centre
        parts += [_rect(route.label, 9), _text((x, y + 4), text(line.label), "label")]
    classes = f"edge{' returns' * route.returns}{' trapped' * trapped}"
    indices = " ".join(map(str, line.arrows))
    return f'<g class="{classes}" data-arrows="{indices}">{"".join(parts)}</g>'


def _wording(arrow: Arrow, boxes: tuple[Box, ...]) -> str:
    ends = f"{boxes[arrow.source].name} → {boxes[arrow.target].name}"
    return f"{ends}: {arrow.label}" if arrow.label else ends


def _path(corners: list[Point]) -> str:
    """Round each corner, by which the eye tells a bend from a crossing."""
    bends = (
        f"L{_points([_towards(corner, before)])}Q{_points([corner, _towards(corner, after)])}"
        for before, corner, after in zip(corners, corners[1:], corners[2:], strict=False)
    )
    return f"M{_points(corners[:1])}{''.join(bends)}L{_points(corners[-1:])}"


def _towards(start: Point, end: Point) -> Point:
    share = min(_CORNER / dist(start, end), 0.5)
    return start[0] + (end[0] - start[0]) * share, start[1] + (end[1] - start[1]) * share


def _head(before: Point, tip: Point) -> list[Point]:
    (x, y), length = tip, dist(before, tip)
    dx, dy = (x - before[0]) / length, (y - before[1]) / length
    x, y = x - dx * _HEAD_LENGTH, y - dy * _HEAD_LENGTH
    across, down = dy * _HEAD_HALF_WIDTH, -dx * _HEAD_HALF_WIDTH
    return [tip, (x + across, y + down), (x - across, y - down)]


def _tip(lines: Iterable[str]) -> str:
    return "<title>" + "\n".join(map(text, lines)) + "</title>"


def _text(at: Point, markup: str, classes: str) -> str:
    return f'<text class="{classes}" x="{at[0]:.1f}" y="{at[1]:.1f}">{markup}</text>'


def _rect(rect: Rect, radius: int) -> str:
    size = f'width="{rect.width:.1f}" height="{rect.height:.1f}"'
    return f'<rect x="{rect.left:.1f}" y="{rect.top:.1f}" {size} rx="{radius}"/>'


def _points(points: Iterable[Point]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
