"""Cases and source maps to plain data and back.

Decoding checks types and nothing else; the verifier checks meaning. Tables with a row for each
instruction or place are stored as columns, which load several times faster than records.
"""

from collections.abc import Iterable
from itertools import starmap
from typing import Any, TypeVar

from attrs import asdict, evolve

from .case import Case
from .converter import exactly, structure, unstructure
from .instructions import OPERATIONS, Instruction
from .messagepack import pack
from .program import Dialect, Place, PlaceKind, Program
from .source import Source
from .sourcemap import ProgramMap, SourceMap, Spans
from .text import brief
from .types import Schema

T = TypeVar("T")

_OPCODES = {operation: opcode for opcode, operation in enumerate(OPERATIONS)}


def encode_case(case: Case) -> dict[str, Any]:
    program = case.program and encode_program(case.program)
    return asdict(case, recurse=False) | {"program": program}


def decode_case(data: Any) -> Case:
    program = data["program"]
    return Case(
        exactly(str, data["name"]),
        None if program is None else _decode_program(program),
        structure(data["scenario"], dict[str, Any]),
        _column(data["errors"], str),
        _column(data["warnings"], str),
    )


def encode_source_map(source_map: SourceMap) -> dict[str, Any]:
    programs = [
        {name: spans.offsets for name, spans in asdict(program, recurse=False).items()}
        for program in source_map.programs
    ]
    source = source_map.source
    imported = {"imported": list(map(_encode_file, source.imported))} if source.imported else {}
    return _encode_file(source) | imported | {"programs": programs}


def _encode_file(file: Source) -> dict[str, Any]:
    return {"path": file.path, "text": file.text}


def _decode_file(data: Any) -> Source:
    return Source(exactly(str, data["path"]), exactly(str, data["text"]))


def decode_source_map(data: Any) -> SourceMap:
    programs = (
        ProgramMap(**{name: Spans(_column(offsets, int)) for name, offsets in program.items()})
        for program in data["programs"]
    )
    imported = tuple(map(_decode_file, data.get("imported", ())))
    return SourceMap(evolve(_decode_file(data), imported=imported), (*programs,))


def encode_program(program: Program) -> dict[str, Any]:
    pool, code = _pooled(program.code)
    renamed = [(at, p.renamed_from) for at, p in enumerate(program.places) if p.renamed_from]
    return {
        "dialect": program.dialect,
        "schemas": [unstructure(schema) for schema in program.schemas],
        "pool": pool,
        "code": code,
        "place_at": program.place_at,
        "parents": [place.parent for place in program.places],
        "names": [place.name for place in program.places],
        "kinds": [place.kind for place in program.places],
        "subgraphs": [place.subgraph for place in program.places],
    } | ({"renamed_from": renamed} if renamed else {})


def _pooled(code: Iterable[Instruction]) -> tuple[list[Any], list[int]]:
    """Return the distinct instructions in order of first use, and the code as indices of them."""
    pool: list[Any] = []
    by_bytes: dict[bytes, int] = {}  # Not by equality, under which 1, 1.0 and true are one value.
    by_identity: dict[int, int] = {}
    indices = []
    for op in code:
        if id(op) not in by_identity:
            row = [_OPCODES[type(op)], unstructure(op)]
            by_identity[id(op)] = by_bytes.setdefault(pack(row), len(pool))
            if by_identity[id(op)] == len(pool):
                pool.append(row)
        indices.append(by_identity[id(op)])
    return pool, indices


def _decode_program(data: Any) -> Program:
    pool: dict[int, Any] = {
        index: structure(operands, _operation(exactly(int, opcode)))
        for index, (opcode, operands) in enumerate(data["pool"])
    }
    kinds: Any = _column(data["kinds"], str)
    structure([*set(kinds)], tuple[PlaceKind, ...])
    parents, names = _column(data["parents"], int), _column(data["names"], str)
    columns = zip(parents, names, kinds, _column(data["subgraphs"], str), strict=True)
    places = dict(enumerate(starmap(Place, columns)))
    for at, former in data.get("renamed_from", ()):
        places[at] = evolve(places[exactly(int, at)], renamed_from=_column(former, str))
    return Program(
        tuple(map(pool.__getitem__, _column(data["code"], int))),
        _column(data["place_at"], int),
        tuple(places.values()),
        structure(data["schemas"], tuple[Schema, ...]),
        structure(data["dialect"], Dialect),
    )


def _operation(opcode: int) -> type[Instruction]:
    if not 0 <= opcode < len(OPERATIONS):
        raise ValueError(f"no operation has the code {brief(opcode)}")
    return OPERATIONS[opcode]


def _column(values: Any, kind: type[T]) -> tuple[T, ...]:
    if not set(map(type, exactly(list, values))) <= {kind}:
        raise TypeError(f"expected a list of {kind.__name__}")
    return tuple(values)
