"""Cases and source maps to plain data and back.

Decoding checks types and nothing else; the verifier checks meaning. Tables with a row for each
instruction or place are stored as columns, which load several times faster than records.
"""

from collections.abc import Iterable
from functools import cache
from itertools import starmap
from types import NoneType
from typing import Any, TypeVar, get_args

from attrs import asdict, resolve_types
from cattrs import Converter

from .case import Case
from .expressions import Expr
from .instructions import OPERATIONS, Instruction, Offset
from .packing import pack
from .program import Dialect, Place, PlaceKind, Program
from .source import Source
from .sourcemap import ProgramMap, SourceMap, Spans
from .types import Schema, Type

T = TypeVar("T")

_OPCODES = {operation: opcode for opcode, operation in enumerate(OPERATIONS)}


def encode_case(case: Case) -> dict[str, Any]:
    program = case.program and _encode_program(case.program)
    return asdict(case, recurse=False) | {"program": program}


def decode_case(data: Any) -> Case:
    program = data["program"]
    return Case(
        _exactly(data["name"], str),
        None if program is None else _decode_program(program),
        converter().structure(data["scenario"], dict[str, Any]),
        _column(data["errors"], str),
        _column(data["warnings"], str),
    )


def encode_source_map(source_map: SourceMap) -> dict[str, Any]:
    programs = [
        {name: spans.offsets for name, spans in asdict(program, recurse=False).items()}
        for program in source_map.programs
    ]
    return asdict(source_map.source) | {"programs": programs}


def decode_source_map(data: Any) -> SourceMap:
    programs = (
        ProgramMap(**{name: Spans(_column(offsets, int)) for name, offsets in program.items()})
        for program in data["programs"]
    )
    return SourceMap(Source(_exactly(data["path"], str), _exactly(data["text"], str)), (*programs,))


@cache
def converter() -> Converter:
    """Return a converter that refuses, rather than coerces, a value of the wrong type."""
    strict = Converter(forbid_extra_keys=True, detailed_validation=False, omit_if_default=True)
    for primitive in (str, int, bool):
        strict.register_structure_hook(primitive, _exactly)
    strict.register_structure_hook(Offset, lambda value, _: _exactly(value, int))
    strict.register_unstructure_hook_func(lambda hint: hint is Any, lambda value: value)
    for recursive in (Expr, Type):
        resolve_types(recursive)
    return strict


def _encode_program(program: Program) -> dict[str, Any]:
    pool, code = _pooled(program.code)
    return {
        "dialect": program.dialect,
        "schemas": [converter().unstructure(schema) for schema in program.schemas],
        "pool": pool,
        "code": code,
        "place_at": program.place_at,
        "parents": [place.parent for place in program.places],
        "names": [place.name for place in program.places],
        "kinds": [place.kind for place in program.places],
        "subgraphs": [place.subgraph for place in program.places],
    }


def _pooled(code: Iterable[Instruction]) -> tuple[list[Any], list[int]]:
    """Return the distinct instructions in order of first use, and the code as indices of them."""
    pool: list[Any] = []
    by_bytes: dict[bytes, int] = {}  # Not by equality, under which 1, 1.0 and true are one value.
    by_identity: dict[int, int] = {}
    indices = []
    for op in code:
        if id(op) not in by_identity:
            row = [_OPCODES[type(op)], converter().unstructure(op)]
            by_identity[id(op)] = by_bytes.setdefault(pack(row), len(pool))
            if by_identity[id(op)] == len(pool):
                pool.append(row)
        indices.append(by_identity[id(op)])
    return pool, indices


def _decode_program(data: Any) -> Program:
    structure = converter().structure
    operations = dict(enumerate(OPERATIONS))
    pool = {
        index: structure(operands, operations[opcode])
        for index, (opcode, operands) in enumerate(data["pool"])
    }
    kinds: Any = _column(data["kinds"], str)
    if not set(kinds) <= set(get_args(PlaceKind)) or data["dialect"] not in get_args(Dialect):
        raise ValueError("unknown dialect or kind of place")
    parents, names = _column(data["parents"], int), _column(data["names"], str)
    columns = zip(parents, names, kinds, _column(data["subgraphs"], str), strict=True)
    return Program(
        tuple(map(pool.__getitem__, _column(data["code"], int))),
        _column(data["place_at"], int),
        tuple(starmap(Place, columns)),
        tuple(structure(schema, Schema) for schema in data["schemas"]),
        data["dialect"],
    )


def _column(values: Any, kind: type[T]) -> tuple[T, ...]:
    if not set(map(type, _exactly(values, list))) <= {kind}:
        raise TypeError(f"expected a list of {kind.__name__}")
    return tuple(values)


def _exactly(value: Any, kind: type[T]) -> T:
    if type(value) is not kind:
        found = "null" if type(value) is NoneType else type(value).__name__
        raise TypeError(f"expected {kind.__name__}, found {found}")
    return value
