"""The picture of a program: nested boxes and the arrows between them, with no layout."""

from collections.abc import Iterator
from typing import Literal

from attrs import evolve, frozen

from ...ir.expressions import Expr
from ...ir.instructions import Call, Commit, Loop, Repeat, Send, Start, Trap, Wire
from ...ir.listing.formulas import formula
from ...ir.program import ROOT, PlaceKind, Program

Marker = Literal["start", "end", "trap"]
ArrowKind = Literal["edge", "wire", "loop"]

_PIVOTS: dict[type, str] = {Loop: "iterIn", Repeat: "iterOut"}


@frozen
class Box:
    """A place of the program, or a marker within the graph that its `parent` holds.

    `name` and `caption` are the user's own text, which whoever draws them must escape.
    """

    parent: int
    name: str
    kind: PlaceKind | Marker
    caption: str = ""


@frozen
class Arrow:
    """An `edge` carries control, a `wire` a value, and a `loop` a value to the next round.

    `address` is that of the instruction that it stands for. A value goes from one of the source's
    `ports` to one of the target's.
    """

    source: int
    target: int
    label: str = ""
    kind: ArrowKind = "edge"
    address: int | None = None
    ports: tuple[str, str] | None = None


@frozen
class Outline:
    """Box `i` is place `i`, so box 0 is the whole graph. Markers come after the places."""

    boxes: tuple[Box, ...]
    arrows: tuple[Arrow, ...]

    def nested(self) -> Iterator[tuple[Literal["open", "leaf", "close"], int, int]]:
        """Yield each box but the whole graph, with its depth, as a nested notation writes them."""
        children: list[list[int]] = [[] for _ in self.boxes]
        for index, box in enumerate(self.boxes[1:], 1):
            children[box.parent].append(index)
        stack = [(ROOT, iter(children[ROOT]))]
        while stack:
            child = next(stack[-1][1], None)
            if child is None:
                closed, _ = stack.pop()
                if stack:
                    yield "close", closed, len(stack)
            elif children[child]:
                yield "open", child, len(stack)
                stack.append((child, iter(children[child])))
            else:
                yield "leaf", child, len(stack)


def outline(program: Program) -> Outline:
    boxes = [Box(place.parent, place.name, place.kind, place.subgraph) for place in program.places]
    return (_with_wires if program.dialect == "canvas" else _with_edges)(program, boxes)


def _with_wires(program: Program, boxes: list[Box]) -> Outline:
    """A node's caption is its type. A start and an end stand for the run's input and result."""
    arrows: dict[tuple[int, Wire], Arrow] = {}  # A node's code may stand in two blocks.
    markers: dict[Marker, int] = {}

    def box(place: int, kind: Marker) -> int:
        if place == ROOT and kind not in markers:
            markers[kind] = len(boxes)
            boxes.append(Box(ROOT, kind.upper(), kind))
        return place or markers[kind]

    for address, (op, place) in enumerate(zip(program.code, program.place_at, strict=True)):
        if caption := op.name if isinstance(op, Call) else _PIVOTS.get(type(op)):
            boxes[place] = evolve(boxes[place], caption=caption)
        kind: ArrowKind = "loop" if isinstance(op, Send) and op.then < 0 else "wire"
        for wire in op.wires if isinstance(op, Start | Send) else ():
            label = wire.output if wire.output == wire.input else f"{wire.output} → {wire.input}"
            ends = box(place, "start"), box(wire.target, "end")
            arrow = Arrow(*ends, label, kind, address, (wire.output, wire.input))
            arrows.setdefault((place, wire), arrow)
    return Outline(tuple(boxes), tuple(arrows.values()))


def _with_edges(program: Program, boxes: list[Box]) -> Outline:
    """Each graph gets a start, an end, and a marker for each of its traps."""
    places, arrows = program.places, []
    markers: dict[tuple[int, Marker, int], int] = {}

    def marker(holder: int, kind: Marker, name: str, address: int = 0) -> int:
        if (key := (holder, kind, address)) not in markers:
            markers[key] = len(boxes)
            boxes.append(Box(holder, name, kind))
        return markers[key]

    def landing(holder: int, address: int) -> int:
        if isinstance(op := program.code[address], Trap):
            return marker(holder, "trap", op.category, address)
        place = program.place_at[address]
        return marker(holder, "end", "END") if place == holder else place

    for place, address in program.commits.items():
        holder, op = places[place].parent, program.code[address]
        assert isinstance(op, Commit)
        if (holder, "start", 0) not in markers:
            arrows.append(Arrow(marker(holder, "start", "START"), place))
        ways = [(arm.target, _condition(arm.test)) for arm in op.arms]
        for offset, label in (*ways, (op.otherwise, "else" if ways else "")):
            arrows.append(Arrow(place, landing(holder, address + offset), label, "edge", address))
    return Outline(tuple(boxes), tuple(arrows))


def _condition(test: Expr) -> str:
    return formula(test) or "if ..."
