"""From what a user calls a node (a line, a flat id, a trace or a name) to places of the program."""

import re
from itertools import takewhile
from operator import eq
from pathlib import PureWindowsPath

from attrs import Factory, frozen

from ...ir.bundle import Selection
from ...ir.errors import FixirError
from ...ir.program import ROOT, Program
from ...ir.source import Source, Span
from ...ir.text import counted, did_you_mean
from ..nodes import steps_of
from .stack import can_run

_POSITION = re.compile(r"(?:(?P<file>.+?):)??(?P<line>[0-9]{1,9})(?::(?P<column>[0-9]{1,9}))?")


@frozen
class Target:
    """Inlined copies of nodes. `instances` narrows fan-outs around them, by place, to one index."""

    places: tuple[int, ...]
    instances: dict[int, int] = Factory(dict)


def find(selection: Selection, text: str) -> Target:
    """Resolve `[FILE:]LINE[:COLUMN]`, or else a name. Raises `FixirError`."""
    position = _POSITION.fullmatch(text)
    surely_a_line = text.isdecimal() and selection.source is not None
    if not position or (text in selection.program.flat_ids and not surely_a_line):
        return find_name(selection.program, text)
    column = position["column"] and int(position["column"])
    return find_line(selection, position["file"], int(position["line"]), column or None)


def find_line(selection: Selection, file: str | None, line: int, column: int | None) -> Target:
    """Return each copy of the nodes that are named on a line, or of the innermost that holds it."""
    source, spans = selection.source, selection.map
    if source is None or spans is None:
        help = "give its source map with `--map`, or name a node by its flat id"
        raise _unsettable("this bundle is stripped, so it has no lines", help)
    base, source = (0, source) if file is None else file_called(source, file)
    if not 1 <= line <= last_line(source):
        raise _unsettable(f"{source.path} has {counted(last_line(source), 'line')}")
    start, end = (base + offset for offset in source.line_span(line))
    nodes = range(ROOT + 1, len(spans.names))

    def innermost(start: int, end: int) -> set[Span]:
        around = (n for n in nodes if spans.extents[n][0] <= end and start < spans.extents[n][1])
        holder = min(around, key=lambda n: spans.extents[n][1] - spans.extents[n][0], default=None)
        return set() if holder is None else {spans.names[holder]}

    names = {name for name in spans.names[1:] if start <= name[0] <= end}
    if column is not None and len(names) > 1:
        names = innermost(start + column - 1, start + column - 1) or names
    names = names or innermost(start, end)
    if not names:
        raise _unsettable(f"no node of this program holds line {line}")
    return _reachable(selection.program, [n for n in nodes if spans.names[n] in names], {})


def find_name(program: Program, text: str) -> Target:
    """Return the one copy with this flat id or trace, or else all whose traces end with it."""
    if text in program.flat_ids[1:]:
        return _reachable(program, [program.flat_ids.index(text, 1)], {})
    names = {place.name for place in program.places}
    steps = steps_of(text, names)
    matches = [
        chain for place in range(1, len(program.places)) if (chain := _match(program, place, steps))
    ]
    whole = [chain for chain in matches if program.places[chain[0]].parent == ROOT]
    if not matches:
        guess = did_you_mean(text, sorted(names - {""})) or did_you_mean(text, program.flat_ids[1:])
        raise _unsettable(f"no node has the flat id, trace or name `{text}`", guess)
    indices = {
        place: index
        for chain in whole or matches
        for place, (_, index) in zip(chain, steps, strict=True)
        if index is not None
    }
    ends = [chain[-1] for chain in whole or matches]
    if any(program.places[place].kind != "fan_out" or place in ends for place in indices):
        help = "write it as in `sources[2] > fetch`"
        raise _unsettable("an index belongs to a fan-out that holds the node", help)
    return _reachable(program, ends, indices)


def file_called(source: Source, path: str) -> tuple[int, Source]:
    """Return the file whose path ends most like this one, after its first offset."""

    def likeness(file: Source) -> tuple[int, int]:
        ends = (PureWindowsPath(each).parts[::-1] for each in (path, file.path))
        return len([*takewhile(bool, map(eq, *ends))]), -len(file.path)

    base, best = max(source.files.items(), key=lambda pair: likeness(pair[1]))
    if not likeness(best)[0]:
        paths = ", ".join(file.path for file in source.files.values())
        raise _unsettable(f"the program comes from {paths}, not from {path}")
    return base, best


def base_name(path: str) -> str:
    """Both kinds of slash count."""
    return PureWindowsPath(path).name


def last_line(source: Source) -> int:
    return len(source.line_starts) - source.text.endswith("\n")


def _match(program: Program, place: int, steps: list[tuple[str, int | None]]) -> list[int]:
    """Return the places that `steps` name, if they lead to `place`."""
    chain = []
    for name, _ in reversed(steps):
        if place == ROOT or program.places[place].name != name:
            return []
        chain.append(place)
        place = program.places[place].parent
    return chain[::-1]


def _reachable(program: Program, places: list[int], indices: dict[int, int]) -> Target:
    with_code = tuple(place for place in places if can_run(program, place))
    if not with_code:
        raise _unsettable(f"`{program.trace(places[0])}` has no code, so it never runs")
    return Target(with_code, indices)


def _unsettable(reason: str, help: str | None = None) -> FixirError:
    return FixirError("invalid_breakpoint", f"the breakpoint cannot be set: {reason}", help=help)
