"""A drawing as SVG. It is flat however deep the graph nests, since browsers limit nesting."""

from collections.abc import Iterable
from math import hypot

from ..export.outline import Arrow, Box, Outline
from .boxes import HEADER, PADDING, Drawing, Line, Shape
from .layout import Point, Rect
from .panes import text

_HEAD_LENGTH, _HEAD_HALF_WIDTH = 7, 3.5
_MOST_LINES_IN_A_TIP = 20


def svg(drawing: Drawing, outline: Outline) -> str:
    holders = [_shape(shape) for shape in drawing.shapes if shape.holds_others]
    leaves = [_shape(shape) for shape in drawing.shapes if not shape.holds_others]
    lines = [_line(line, outline.boxes) for line in drawing.lines]
    body = "\n".join([*holders, *lines, *leaves])
    return f'<svg id="graph" role="img" aria-label="The graph"><g>\n{body}\n</g></svg>'


def wording(arrow: Arrow, boxes: tuple[Box, ...]) -> str:
    ends = f"{boxes[arrow.source].name} → {boxes[arrow.target].name}"
    return f"{ends}: {arrow.label}" if arrow.label else ends


def _shape(shape: Shape) -> str:
    box, rect, (x, y) = shape.box, shape.rect, shape.rect.centre
    tip = _tip(filter(None, [box.name, box.caption]))
    if box.kind in ("start", "end"):
        circle = f'cx="{x:.1f}" cy="{y:.1f}" r="{4.5 if box.kind == "end" else 5.5}"'
        return f'<circle class="terminal {box.kind}" {circle}>{tip}</circle>'
    if shape.holds_others:
        classes = f"node box {box.kind}{' odd' * (shape.depth % 2)}"
        caption = f'<tspan class="caption"> {text(shape.caption)}</tspan>'
        words = _text((rect.left + PADDING, rect.top + HEADER - 9), text(shape.name) + caption)
    else:
        classes = f"node {box.kind}"
        words = _text((x, y - 2 if shape.caption else y + 4.5), text(shape.name))
        if shape.caption:
            words += _text((x, y + 13), text(shape.caption), ' class="caption"')
    own = 'class="trap"' if box.kind == "trap" else f'class="{classes}" data-place="{shape.index}"'
    return f"<g {own}>{tip}{_rect(rect, 6)}{words}</g>"


def _line(line: Line, boxes: tuple[Box, ...]) -> str:
    first, route = line.arrows[0], line.route
    classes = f"edge{' returns' * route.returns}{' trapped' * (boxes[first.target].kind == 'trap')}"
    ends = sorted({end for arrow in line.arrows for end in (arrow.source, arrow.target)})
    data = f'data-ends="{" ".join(map(str, ends))}"'
    if first.address is not None:
        data += f' data-address="{first.address}"'
    parts = [
        _tip(wording(arrow, boxes) for arrow in line.arrows[:_MOST_LINES_IN_A_TIP]),
        f'<path class="line" d="M{_points(route.points)}"/>',
        f'<polygon class="head" points="{_points(_head(*route.points[-2:]))}"/>',
    ]
    if route.label:
        x, y = route.label.centre
        parts += [_rect(route.label, 9), _text((x, y + 4), text(line.label))]
    return f'<g class="{classes}" {data}>{"".join(parts)}</g>'


def _head(towards: Point, tip: Point) -> list[Point]:
    (x, y), length = tip, hypot(tip[0] - towards[0], tip[1] - towards[1])
    dx, dy = (x - towards[0]) / length, (y - towards[1]) / length
    x, y = x - dx * _HEAD_LENGTH, y - dy * _HEAD_LENGTH
    across, down = dy * _HEAD_HALF_WIDTH, -dx * _HEAD_HALF_WIDTH
    return [tip, (x + across, y + down), (x - across, y - down)]


def _tip(lines: Iterable[str]) -> str:
    return "<title>" + "\n".join(map(text, lines)) + "</title>"


def _text(at: Point, markup: str, attributes: str = "") -> str:
    return f'<text x="{at[0]:.1f}" y="{at[1]:.1f}"{attributes}>{markup}</text>'


def _rect(rect: Rect, radius: int) -> str:
    size = f'width="{rect.width:.1f}" height="{rect.height:.1f}"'
    return f'<rect x="{rect.left:.1f}" y="{rect.top:.1f}" {size} rx="{radius}"/>'


def _points(points: Iterable[Point]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
