"""The lowest format that can express a program, so that deployed runtimes keep reading it."""

from collections.abc import Iterable

from .case import Case
from .expressions import walk
from .instructions import Call, Instruction, expressions
from .program import Program, is_waiting
from .sourcemap import SourceMap

NEWEST_FORMAT = 2


def bundle_format(cases: Iterable[Case]) -> int:
    return max((_format(case.program) for case in cases if case.program), default=1)


def text_format(cases: Iterable[Case]) -> int:
    """A reader of format 1 passes over `renamed_from` in a bundle, but not in text."""
    programs = [case.program for case in cases if case.program]
    renames = any(place.renamed_from for program in programs for place in program.places)
    return max([1 + renames, *map(_format, programs)])


def map_format(source_map: SourceMap | None) -> int:
    return 2 if source_map and source_map.source.imported else 1


def _format(program: Program) -> int:
    has_new_types = any(
        schema.types or any(part.nullable for field in schema.fields for part in field.type.parts())
        for schema in program.schemas
    )
    distinct = dict(zip(map(id, program.code), program.code, strict=True))
    return 2 if has_new_types or any(map(_is_new, distinct.values())) else 1


def _is_new(op: Instruction) -> bool:
    match op:
        case Call("fixir.suspend", {"accepts": _}):
            return True
    return is_waiting(op) or any(e.op == "get" for root in expressions(op) for e, _ in walk(root))
