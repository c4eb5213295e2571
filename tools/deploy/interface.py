"""What a program needs of its host."""

from collections.abc import Iterator, Mapping
from typing import Any

from ...ir.bundle import Bundle
from ...ir.case import Case
from ...ir.instructions import Call, Start
from ...ir.program import Program
from ...runtime.errors import LinkError
from ...runtime.flow import link
from ...runtime.machine.code import Handler


def interface(bundle: Bundle) -> dict[str, Any]:
    files = bundle.source_map.source.files.values() if bundle.source_map else ()
    return {
        "digest": bundle.digest,
        "format": bundle.format,
        "sources": [file.path for file in files],
        "cases": [
            {
                "name": case.name,
                "handlers": sorted(missing_handlers(bundle, case, {})),
                "inputs": _inputs(case.program) if case.program else {},
                "signals": sorted(set(_signals(case.program))) if case.program else [],
            }
            for case in bundle.cases
        ],
    }


def missing_handlers(bundle: Bundle, case: Case, handlers: Mapping[str, Handler]) -> list[str]:
    try:
        if case.program:
            link(bundle, handlers, case.name)
    except LinkError as error:
        return list(error.missing)
    return []


def _inputs(program: Program) -> dict[str, Any]:
    if isinstance(start := program.code[0], Start):
        return {wire.output: {"type": "any", "required": False} for wire in start.wires}
    return {
        field.name: {"type": str(field.type), "required": field.presence == "required"}
        for field in program.schemas[0].fields
    }


def _signals(program: Program) -> Iterator[str]:
    for op in program.code:
        match op:
            case Call("fixir.suspend", {"signal_id": signal}):
                yield str(signal)
