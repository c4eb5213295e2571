"""The verifier's pass over control flow. Well-formed code follows this grammar:

    program  = graph Halt
    graph    = node*
    node     = work* Commit Trap*
    work     = Call | Update | Compute | Wrap work* Return
             | Enter graph Leave | FanOut body Return | Fork ((body | work*) Return)+
    body     = Wrap body Return | graph Compute

A node's instructions all have its place, which no other node has, and whose parent is the place
that opened the frame. A `Commit` jumps only to a node, a `Trap` or the end of its own graph.
A fork that waits is within none that cancels.
"""

from typing import Literal

from attrs import Factory, define, frozen

from ..instructions import (
    Call,
    Commit,
    Compute,
    Enter,
    FanOut,
    Fork,
    Halt,
    Instruction,
    Leave,
    Return,
    Trap,
    Update,
    Wrap,
    successors,
)
from ..program import ROOT, Program

_KIND_OF_HOLDER = {Enter: "subgraph", FanOut: "fan_out", Fork: "branches"}


@frozen(repr=False)
class Fault:
    address: int | None
    message: str

    def __str__(self) -> str:
        return self.message if self.address is None else f"at {self.address}: {self.message}"


@frozen(repr=False)
class Use:
    """An instruction, with the schema of its frame and of the frame around that."""

    address: int
    schema: int
    outer_schema: int


@define(eq=False, repr=False)
class _Region:
    """An open piece of the grammar, which belongs to the node at `place`.

    A `graph` ends at its `closer`, and the others at the `Return` at `end`. `fresh` holds until
    the first instruction of a `body`, and between the nodes of a `graph`.
    """

    kind: Literal["graph", "work", "body"]
    place: int
    schema: int
    end: int = -1
    closer: type[Instruction] = Return
    fresh: bool = True
    node: int = -1
    met: set[int] = Factory(set)
    landings: set[int] = Factory(set)
    commits: list[int] = Factory(list)


class _Stop(Exception):
    """The nesting is broken, so nothing after this point can be judged."""


def scan(program: Program) -> tuple[list[Use], list[Fault]]:
    """Return one use of each distinct instruction in each schema, and the faults of structure."""
    scanner = _Scanner(program)
    try:
        scanner.run()
    except _Stop as stop:
        scanner.faults.append(Fault(*stop.args))
    return list(scanner.uses.values()), scanner.faults


class _Scanner:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.stack = [_Region("graph", ROOT, 0, closer=Halt)]
        self.nodes_seen: set[int] = set()
        self.cancels_until = 0
        self.uses: dict[tuple[int, int, int], Use] = {}
        self.faults: list[Fault] = []

    def run(self) -> None:
        stack, uses = self.stack, self.uses
        pairs = zip(self.program.code, self.program.place_at, strict=True)
        for address, (op, place) in enumerate(pairs):
            if not stack:
                raise _Stop(address, "there is code after the halt")
            region = stack[-1]
            if id(op) not in region.met:
                region.met.add(id(op))
                outer = stack[-2].schema if len(stack) > 1 else 0
                if (key := (id(op), region.schema, outer)) not in uses:
                    uses[key] = Use(address, region.schema, outer)
            if region.kind == "graph":
                self.in_graph(region, address, op, place)
            elif address == region.end:
                if type(op) is not Return or place != region.place:
                    raise _Stop(address, "a range does not end with its own return")
                stack.pop()
            elif region.kind == "body":
                self.in_body(region, address, op, place)
            else:
                self.work(region, region.place, address, op, place)
        if stack:
            raise _Stop(len(self.program.code) - 1, "the code ends inside a frame or a range")

    def in_body(self, body: _Region, address: int, op: Instruction, place: int) -> None:
        if not body.fresh:
            raise _Stop(address, "a range goes on after its graph has ended")
        body.fresh = False
        if type(op) is Wrap and place == body.place:
            self.stack.append(_Region("body", place, body.schema, address + op.end - 1))
        else:
            self.stack.append(graph := _Region("graph", body.place, body.schema, closer=Compute))
            self.in_graph(graph, address, op, place)

    def in_graph(self, graph: _Region, address: int, op: Instruction, place: int) -> None:
        if graph.fresh:
            graph.landings.add(address)
            if place == graph.place and type(op) is graph.closer:
                self.close(graph)
                return
            if place == graph.node and type(op) is Trap:
                return
            self.claim(address, place, graph.place)
            graph.node, graph.fresh = place, False
        if type(op) is Commit and place == graph.node:
            graph.commits.append(address)
            graph.fresh = True
        else:
            self.work(graph, graph.node, address, op, place)

    def claim(self, address: int, place: int, parent: int) -> None:
        if place == ROOT or place in self.nodes_seen or self.program.places[place].parent != parent:
            raise _Stop(address, "the code does not agree with the inlining tree")
        self.nodes_seen.add(place)

    def close(self, graph: _Region) -> None:
        self.stack.pop()
        code, landings = self.program.code, graph.landings
        self.faults += (
            Fault(address, "this jump does not land on a node of its own graph")
            for address in graph.commits
            for offset in successors(code[address])
            if address + offset not in landings
        )

    def work(self, region: _Region, node: int, address: int, op: Instruction, place: int) -> None:
        if place != node:
            raise _Stop(address, "an instruction stands inside another node")
        if isinstance(op, Call | Update | Compute):
            return
        kind = _KIND_OF_HOLDER.get(type(op))
        if kind and self.program.places[place].kind != kind:
            raise _Stop(address, f"the place of this instruction is not of kind `{kind}`")
        if isinstance(op, FanOut | Fork) and op.on_suspend == "cancel":
            self.cancels_until = max(self.cancels_until, address + op.end)
        elif isinstance(op, FanOut | Fork) and address < self.cancels_until:
            self.faults.append(Fault(address, "a fork that waits stands within one that cancels"))
        match op:
            case Wrap():
                self.stack.append(_Region("work", place, region.schema, address + op.end - 1))
            case Enter():
                self.stack.append(_Region("graph", place, op.schema, closer=Leave))
            case FanOut():
                self.stack.append(_Region("body", place, op.schema, address + op.end - 1))
            case Fork():
                self.stack += reversed(self.branches(region, address, op, place))
            case _:
                raise _Stop(address, f"`{type(op).__name__.lower()}` is out of place")

    def branches(self, region: _Region, address: int, op: Fork, place: int) -> list[_Region]:
        bounds = [address + branch.start for branch in op.branches] + [address + op.end]
        in_order = bounds == sorted(set(bounds)) and bounds[-1] < len(self.program.code)
        if not op.branches or bounds[0] != address + 1 or not in_order:
            raise _Stop(address, "the branches do not tile the range of their fork")
        regions = []
        for branch, end in zip(op.branches, bounds[1:], strict=True):
            self.claim(address, own := self.program.place_at[end - 1], place)
            if self.program.places[own].kind != ("call" if branch.schema is None else "branch"):
                raise _Stop(end - 1, "the place of this branch is of the wrong kind")
            if branch.schema is None:
                regions.append(_Region("work", own, region.schema, end - 1))
            else:
                regions.append(_Region("body", own, branch.schema, end - 1))
        return regions
