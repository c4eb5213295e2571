"""Turns a scheduled graph into a program and its source map."""

from collections.abc import Iterator

from attrs import evolve

from ...ir import instructions as ops
from ...ir.canvas_names import CARRIED
from ...ir.instructions import Offset, Wire
from ...ir.program import ROOT, Program
from ...ir.source import Span
from ...ir.sourcemap import ProgramMap
from ...ir.types import Schema
from .flat import Flat
from .loops import Loop, Loops
from .schedule import Item, Schedule
from .vocabulary import BOUNDARIES, GRAPH_IN, GRAPH_OUT, VALUE, lists, port_name, required, slots


def lower(flat: Flat, loops: Loops, schedule: Schedule, budget: int) -> tuple[Program, ProgramMap]:
    lowering = _Lowering(flat, loops.root)
    lowering.start()
    # Each open block: the items that it has left, and its loop with that loop's address and budget.
    stack: list[tuple[Iterator[Item], Loop | None, int, int]] = []
    stack.append((iter(schedule.blocks[None]), None, 0, budget))
    while stack:
        items, loop, head, budget = stack[-1]
        item = next(items, None)
        if isinstance(item, Loop):
            own_budget = flat.nodes[item.iter_in].budget or budget
            stack.append((iter(schedule.blocks[item]), item, lowering.open(item), own_budget))
        elif item is not None:
            lowering.node(item)
        elif stack.pop() and loop:
            lowering.close(loop, head, budget)
    lowering.emit(ops.Halt(), ROOT)
    return lowering.result()


class _Lowering:
    def __init__(self, flat: Flat, root_loop: Loop | None) -> None:
        self.flat = flat
        self.root_loop = root_loop
        self.code: list[ops.Instruction] = []
        self.place_at: list[int] = []
        self.spans: list[Span] = []
        self.whole = flat.graphs[ROOT].tree.span
        numbers = {id: number for number, id in enumerate(flat.containers)}
        self.grants: dict[int, dict[int, None]] = {}
        self.own_names = {id: container.id.text for id, container in flat.containers.items()}
        for grant in flat.grants:
            if grant.container in numbers and (place := flat.place_named.get(grant.node)):
                self.grants.setdefault(place, {})[numbers[grant.container]] = None
                if home := flat.nodes[place].former_home:
                    written = flat.containers[grant.container].id.text
                    self.own_names[grant.container] = _unprefixed(written, home)

    def emit(self, op: ops.Instruction, place: int, span: Span | None = None) -> int:
        self.code.append(op)
        self.place_at.append(place)
        self.spans.append(span or (self.whole if place == ROOT else self.flat.span(place)))
        return len(self.code) - 1

    def start(self) -> None:
        flat = self.flat
        wires = (
            Wire(port_name(node), place, VALUE)
            for place, node in flat.nodes.items()
            if node.type == GRAPH_IN and flat.is_port(place)
        )
        containers = (
            ops.Container(id, self.own_names[id], container.variables)
            for id, container in flat.containers.items()
        )
        self.emit(ops.Start(tuple(wires), tuple(containers)), ROOT)

    def node(self, place: int, latch: bool = False) -> None:
        flat, node = self.flat, self.flat.nodes[place]
        if node.type in BOUNDARIES:
            self.emit(ops.Take(Offset(2), latch=latch), place)
        else:
            grants = tuple(self.grants.get(place, ()))
            entry = not flat.entering[place]
            self.emit(ops.Take(Offset(3), required(node), lists(node), grants, entry), place)
            self.emit(ops.Call(node.type, node.config), place, node.type_span)
        self.send(place)

    def send(self, place: int) -> None:
        """A boundary node has one port, whatever the handles of its wires say."""
        nodes = self.flat.nodes
        wires = [
            Wire(
                VALUE if nodes[place].type in BOUNDARIES else wire.output,
                wire.target,
                VALUE if nodes[wire.target].type in BOUNDARIES else wire.input,
            )
            for wire in self.flat.leaving[place]
        ]
        if nodes[place].type == GRAPH_OUT and self.flat.is_port(place):
            wires.append(Wire(VALUE, ROOT, port_name(nodes[place])))
        self.emit(ops.Send(tuple(wires)), place)

    def open(self, loop: Loop) -> int:
        """Return the address of the loop's head, which `close` completes."""
        declared = slots(self.flat.nodes[loop.iter_in], self.flat.nodes[loop.iter_out])
        persistent = tuple(name for name, port in declared.items() if port.persist)
        head = self.emit(ops.Loop(Offset(0), persistent), loop.iter_in)
        self.send(loop.iter_in)
        return head

    def close(self, loop: Loop, head: int, budget: int) -> None:
        node, opener = self.flat.nodes[loop.iter_out], self.code[head]
        assert isinstance(opener, ops.Loop)
        ports = tuple(dict.fromkeys(port.name for port in node.ports))
        skip, root = Offset(3 + 2 * len(loop.latches)), loop is self.root_loop
        repeat = ops.Repeat(Offset(2), skip, budget, ports, required(node), lists(node), root)
        end = self.emit(repeat, loop.iter_out)
        self.code[head] = evolve(opener, end=Offset(end - head))
        carried = tuple(Wire(port, loop.iter_in, CARRIED + port) for port in ports)
        self.emit(ops.Send(carried, Offset(head - end - 1)), loop.iter_out)
        self.send(loop.iter_out)
        for latch in loop.latches:
            self.node(latch, latch=True)

    def result(self) -> tuple[Program, ProgramMap]:
        code, written = tuple(self.code), self.flat.written.values()
        program = Program(
            code, tuple(self.place_at), self.flat.places, (Schema(open=True),), "canvas"
        )
        names = (self.whole, *(node.id.span for node in written))
        extents = (self.whole, *(node.tree.span for node in written))
        return program, ProgramMap(tuple(self.spans), names, extents)


def _unprefixed(id: str, trace: str) -> str:
    """Return the id that a container had before it was flattened out of a composite of `trace`."""
    for composite in trace.split(" > "):
        if not id.startswith(f"{composite}__"):
            break
        id = id.removeprefix(f"{composite}__")
    return id
