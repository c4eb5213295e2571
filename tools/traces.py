"""Traces that say which instance is meant, such as `sources[2] > fetch`."""

from ..ir.program import Program
from ..runtime.machine.frames import Frame


def instances(frame: Frame) -> dict[int, int]:
    """Return, for the place of each fan-out around `frame`, the instance that `frame` is in."""
    return {opened.place: opened.index for opened in frame.lineage() if opened.index is not None}


def indexed_trace(program: Program, place: int, indices: dict[int, int]) -> str:
    return " > ".join(
        program.places[each].name + (f"[{indices[each]}]" if each in indices else "")
        for each in program.lineage(place)
    )
