"""Cases as JSON, for tools: every field is present, and jumps are addresses."""

from collections.abc import Sequence
from math import isfinite
from typing import Any, get_args

from attrs import has

from ...ir.case import Case
from ...ir.instructions import Offset
from ...ir.listing.literals import literal
from ...ir.listing.notation import notation, without_null
from ...ir.program import Program
from ...ir.source import Span
from ...ir.sourcemap import ProgramMap, SourceMap
from ...ir.types import Type
from ...ir.versions import text_format

_NEW = ("on_suspend", "renamed_from", "types")


def json_form(cases: Sequence[Case], source_map: SourceMap | None) -> dict[str, Any]:
    def position(span: Span) -> dict[str, Any]:
        assert source_map
        location = source_map.source.location(span[0])
        file = {"file": location.file} if source_map.source.imported else {}
        return file | {"line": location.line, "column": location.column}

    def with_positions(program: dict[str, Any], spans: ProgramMap) -> None:
        for table, column in (("code", spans.instructions), ("places", spans.names)):
            for row, span in zip(program[table], column, strict=True):
                row["source"] = position(span)

    described = [_case(case) for case in cases]
    for case, spans in zip(described, source_map.programs if source_map else (), strict=False):
        if case["program"]:
            with_positions(case["program"], spans)
    source = source_map.source.path if source_map else None
    return {"version": text_format(cases), "source": source, "cases": described}


def _case(case: Case) -> dict[str, Any]:
    return {
        "name": case.name,
        "scenario": _plain(case.scenario),
        "errors": case.errors,
        "warnings": case.warnings,
        "program": case.program and _program(case.program),
    }


def _program(program: Program) -> dict[str, Any]:
    code = [
        {"op": notation(type(op)).mnemonic, "place": place, **_record(op, address)}
        for address, (op, place) in enumerate(zip(program.code, program.place_at, strict=True))
    ]
    places = zip(program.flat_ids, program.places, strict=True)
    return {
        "dialect": program.dialect,
        "schemas": [_record(schema, 0) for schema in program.schemas],
        "places": [{"id": flat_id, **_record(place, 0)} for flat_id, place in places],
        "code": code,
    }


def _record(record: Any, address: int) -> dict[str, Any]:
    """What format 2 has added is left out where it is not used."""
    form = notation(type(record))
    return {
        name: _typed(value, hint, address)
        for name, hint in form.hints.items()
        if (value := getattr(record, name)) is None
        or name not in _NEW
        or value != form.defaults[name]
    }


def _typed(value: Any, hint: Any, address: int) -> Any:
    hint = without_null(hint)
    if hint is Any or value is None:
        return _plain(value)
    if hint is Offset:
        return address + value
    if isinstance(value, Type):
        return str(value)
    if has(type(value)):
        return _record(value, address)
    if isinstance(value, dict):
        return {key: _typed(item, get_args(hint)[1], address) for key, item in value.items()}
    if isinstance(value, tuple):
        return [_typed(item, get_args(hint)[0], address) for item in value]
    return value


def _plain(value: Any) -> Any:
    """What JSON cannot hold becomes `{"$literal": text}`, with the text of the listing."""
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, dict) and all(type(key) is str and key != "$literal" for key in value):
        return dict(zip(value, map(_plain, value.values()), strict=True))
    if isinstance(value, dict | bytes) or (isinstance(value, float) and not isfinite(value)):
        return {"$literal": literal(value)}
    return value
