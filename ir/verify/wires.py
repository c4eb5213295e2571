"""The verifier's pass over a canvas program. Well-formed code follows this grammar:

    program  = Start item* Halt
    item     = node | loop
    node     = Take Call? Send
    loop     = Loop Send item* Repeat Send Send

The instructions of a node, or of either end of a loop, have one place, which is of kind `node`.
Several `Take`s may have one place, but a loop's two places are its own. Every wire leads to a
place that has code, or to the result.

The only backward jump is from the `Send` after a `Repeat` to its own `Loop`, and no jump enters or
leaves a loop's body. Only that `Repeat` counts the loop's iterations, so every program ends.
"""

from collections import Counter
from collections.abc import Iterator

from ..instructions import Call, Halt, Instruction, Loop, Repeat, Send, Start, Take, Wire
from ..program import ROOT, Program
from .structure import Fault

_TOP = -1


def wiring_faults(program: Program) -> Iterator[Fault]:
    code, place_at = program.code, program.place_at
    start = code[0]
    if type(start) is not Start or type(code[-1]) is not Halt or place_at[0] or place_at[-1]:
        yield Fault(None, "a canvas program does not go from a start to a halt at the root")
        return
    yield from _control_faults(program)
    yield from (Fault(0, message) for message in _container_faults(start))
    guards = (at for op, at in zip(code, place_at, strict=True) if type(op) in (Take, Loop, Repeat))
    copies = Counter(guards)
    for address, op in enumerate(code):
        if isinstance(op, Start | Send):
            yield from (Fault(address, message) for message in _stray_wires(op.wires, copies))
        elif isinstance(op, Take) and not all(0 <= n < len(start.containers) for n in op.grants):
            yield Fault(address, "a grant names a container that does not exist")
        elif isinstance(op, Loop | Repeat) and copies[place_at[address]] > 1:
            yield Fault(address, "another node has the place of this end of a loop")
        if isinstance(op, Repeat) and op.budget < 1:
            yield Fault(address, "a loop's budget is less than 1")


def _control_faults(program: Program) -> Iterator[Fault]:
    code, last = program.code, len(program.code) - 1
    heads = [_TOP]
    block_at = {last: _TOP}  # For the first address of each item, the head of the loop around it.
    exits = []
    address = 1
    while address < last:
        op = code[address]
        shape = _shape(program, address, heads[-1])
        if shape is None:
            yield Fault(address, f"`{type(op).__name__.lower()}` is out of place, or jumps astray")
            return
        place, after = program.place_at[address], address + len(shape) + 1
        if not all(map(_matches, code[address + 1 : after], shape)) or after > last:
            yield Fault(address, "a guard is not followed by the rest of its node")
            return
        if set(program.place_at[address:after]) != {place} or program.places[place].kind != "node":
            yield Fault(address, "the code does not agree with the inlining tree")
        block_at[address] = heads[-1]
        if type(op) is Loop:
            heads.append(address)
        elif type(op) is Repeat:
            heads.pop()
            exits.append((address, address + op.skip, heads[-1]))
        address = after
    if len(heads) > 1:
        yield Fault(heads[-1], "a loop has no end")
    for address, target, block in exits:
        if target <= address or block_at.get(target) != block:
            yield Fault(address, "`skip` does not land after the loop, in its block")


def _shape(program: Program, address: int, head: int) -> list[int | None] | None:
    """Return what must follow a guard: None for a `Call`, and for a `Send` where it goes on."""
    match program.code[address], program.code[head]:
        case Take(skip=2), _:
            return [1]
        case Take(skip=3), _:
            return [None, 1]
        case Loop(), _:
            return [1]
        case Repeat(done=2), Loop(end=end) if head + end == address:
            return [head - address - 1, 1]
    return None


def _matches(op: Instruction, then: int | None) -> bool:
    return type(op) is Call if then is None else type(op) is Send and op.then == then


def _stray_wires(wires: tuple[Wire, ...], guarded: Counter[int]) -> Iterator[str]:
    for wire in wires:
        if wire.target != ROOT and wire.target not in guarded:
            yield f"the wire from `{wire.output}` to `{wire.input}` leads to a node with no code"


def _container_faults(start: Start) -> Iterator[str]:
    if len({container.id for container in start.containers}) < len(start.containers):
        yield "two containers have the same id"
    for container in start.containers:
        if len({variable.name for variable in container.variables}) < len(container.variables):
            yield f"two states of `{container.id}` have the same name"
        yield from filter(None, (variable.misconfiguration for variable in container.variables))
