"""From a flat id, or a trace such as `survey > read[0] > count`, to a place."""

import re
from collections.abc import Container

from ..ir.errors import FixirError
from ..ir.program import ROOT, Program
from ..ir.text import did_you_mean

_INSTANCE = re.compile(r"(?P<name>.+)\[(?P<index>[0-9]{1,9})\]")


def steps_of(trace: str, names: Container[str]) -> list[tuple[str, int | None]]:
    """Return each name of a trace with its index. One of `names` may itself end in brackets."""
    parts = (part.strip() for part in trace.split(" > " if " > " in trace else ">"))
    found = ((part, None if part in names else _INSTANCE.fullmatch(part)) for part in parts)
    return [(at["name"], int(at["index"])) if at else (part, None) for part, at in found]


def place_called(program: Program, text: str) -> tuple[int, dict[int, int]]:
    """Return the place, and the instances that the trace names, by their fan-out's place."""
    if text in program.flat_ids[1:]:
        return program.flat_ids.index(text, 1), {}
    names, place, instances = {place.name for place in program.places}, ROOT, dict[int, int]()
    for name, index in (steps := steps_of(text.strip().removeprefix("at "), names)):
        if name not in program.children[place]:
            known = program.children[place] if steps[1:] else program.flat_ids[1:]
            what = "trace" if steps[1:] else "flat id"
            message = f"no node has the {what} `{text}`"
            raise FixirError("unknown_node", message, help=did_you_mean(name, known))
        place = program.children[place][name]
        if index is not None and program.places[place].kind != "fan_out":
            raise FixirError(
                "unknown_node", f"`{name}` is no fan-out, and so has no instance {index}"
            )
        instances |= {} if index is None else {place: index}
    return place, instances
