"""What identifies the programs of a bundle, however their source is laid out."""

from collections.abc import Iterable
from hashlib import sha256
from typing import Any

from attrs import evolve

from .case import Case
from .codec import encode_program
from .instructions import Enter, FanOut, Fork, Instruction, Send, Start
from .messagepack import pack
from .program import Program


def digest(cases: Iterable[Case]) -> str:
    named = sorted((case.name, case.program) for case in cases if case.program)
    programs = [(name, encode_program(canonical(program))) for name, program in named]
    return sha256(pack(programs)).hexdigest()


def canonical(program: Program) -> Program:
    """Number the places by flat id and the schemas by first use, and not as they were written."""
    order = sorted(range(len(program.places)), key=program.flat_ids.__getitem__)
    places, schemas = {old: new for new, old in enumerate(order)}, {0: 0}

    def with_schema(user: Any) -> Any:
        if user.schema is None:
            return user
        return evolve(user, schema=schemas.setdefault(user.schema, len(schemas)))

    def renumbered(op: Instruction) -> Instruction:
        match op:
            case Enter() | FanOut():
                op = with_schema(op)
            case Fork():
                op = evolve(op, branches=tuple(map(with_schema, op.branches)))
            case Start() | Send():
                op = evolve(op, wires=tuple(evolve(w, target=places[w.target]) for w in op.wires))
        return op

    distinct = {id(op): op for op in program.code}
    code = {key: renumbered(op) for key, op in distinct.items()}
    return Program(
        tuple(code[id(op)] for op in program.code),
        tuple(map(places.__getitem__, program.place_at)),
        tuple(evolve(program.places[at], parent=places[program.places[at].parent]) for at in order),
        tuple(program.schemas[number] for number in schemas),
        program.dialect,
    )
