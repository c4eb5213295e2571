"""Finds in the program at hand what a saved run knows only by name."""

from typing import TypeVar

from ....ir.instructions import Wrap
from ....ir.program import Program
from ...machine.code import Linked
from .progress import Node

Op = TypeVar("Op")


def node_at(linked: Linked, place: int) -> Node:
    program, location = linked.selection.program, linked.selection.location(place)
    holders = {"": place}
    if program.places[place].kind == "branches":
        holders = program.children[place]
    holds = ((name, program.places[at].subgraph) for name, at in holders.items())
    text = str(location) if location else None
    return Node(program.path(place), text, tuple(pair for pair in holds if pair[1]))


def retry_around(program: Program, place: int) -> int | None:
    """Return the address of the innermost retry that wraps a node, or a subgraph that holds it."""
    end = program.commits.get(place) or program.starts[place]
    while place not in program.commits and program.place_at[end + 1] == place:
        end += 1
    for address in reversed(range(end)):
        op = program.code[address]
        if type(op) is Wrap and op.name == "fixir.retry" and address + op.end >= end:
            return address
    return None


def operation(linked: Linked, place: int | None, kind: type[Op]) -> tuple[int, Op] | None:
    """Return the instruction of this `kind` with which a node opens frames, and its address."""
    program = linked.selection.program
    if place is None or place not in program.starts:
        return None
    pc = program.starts[place]
    while pc < len(linked.code) and program.place_at[pc] == place:
        if isinstance(op := linked.code[pc], kind):
            return pc, op
        pc += 1
    return None
