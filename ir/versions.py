"""The lowest format that can express a program, so that deployed runtimes keep reading it."""

from collections.abc import Iterable

from .case import Case
from .instructions import Call, Instruction
from .program import Program

NEWEST_FORMAT = 2


def bundle_format(cases: Iterable[Case]) -> int:
    return max((_format(case.program) for case in cases if case.program), default=1)


def text_format(cases: Iterable[Case]) -> int:
    """A reader of format 1 passes over `renamed_from` in a bundle, but not in text."""
    programs = [case.program for case in cases if case.program]
    renames = any(place.renamed_from for program in programs for place in program.places)
    return max([1 + renames, *map(_format, programs)])


def _format(program: Program) -> int:
    return 2 if program.waits or any(map(_limits_its_signal, program.code)) else 1


def _limits_its_signal(op: Instruction) -> bool:
    match op:
        case Call("fixir.suspend", {"accepts": _}):
            return True
    return False
