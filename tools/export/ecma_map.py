"""An ECMA-426 source map from the listing to the source."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

from ...ir.case import Case
from ...ir.listing.printer import Line, listing
from ...ir.program import ROOT
from ...ir.source import Source
from ...ir.sourcemap import ProgramMap, SourceMap

_BASE64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
_MORE = 32


def ecma_map(cases: Sequence[Case], source_map: SourceMap) -> dict[str, Any]:
    """Map each instruction to its directive and each label to its node's name, both by flat id."""
    source, names, groups = source_map.source, dict[str, int](), []
    positions = _positions(source, source_map.programs)
    previous = [0, 0, 0, 0]
    for line in listing(cases):
        if line.case is None or line.place is None or not (program := cases[line.case].program):
            groups.append("")
            continue
        current = [*positions[_offset(line, line.place, source_map.programs[line.case])]]
        if line.place != ROOT:
            current.append(names.setdefault(program.flat_ids[line.place], len(names)))
        steps = [now - before for now, before in zip(current, previous, strict=False)]
        previous[: len(current)] = current
        groups.append("".join(map(_vlq, [0, *steps])))
    return {
        "version": 3,
        "sources": [_url(file.path) for file in source.files.values()],
        "sourcesContent": [file.text for file in source.files.values()],
        "names": list(names),
        "mappings": ";".join(groups),
    }


def _offset(line: Line, place: int, spans: ProgramMap) -> int:
    return (spans.names[place] if line.address is None else spans.instructions[line.address])[0]


def _url(path: str) -> str:
    return quote(PurePath(path).as_posix(), errors="surrogatepass")


def _positions(source: Source, programs: Sequence[ProgramMap]) -> dict[int, tuple[int, int, int]]:
    """Return the file, line and column where each span starts: from 0, and in UTF-16 code units."""
    starts = {start for spans in programs for start, _ in (*spans.instructions, *spans.names)}
    positions, reached, column = {}, 0, 0
    numbers = {start: number for number, start in enumerate(source.files)}
    for offset in sorted(starts):  # In one sweep, since a line may be a whole JSON file.
        location = source.location(offset)
        if reached < (line_start := offset - location.column + 1):
            reached, column = line_start, 0
        column += len(source.whole_text[reached:offset].encode("utf-16-le", "surrogatepass")) // 2
        positions[offset] = numbers[source.file_at(offset)[0]], location.line - 1, column
        reached = offset
    return positions


def _vlq(number: int) -> str:
    rest, digits = (abs(number) << 1) | (number < 0), ""
    while rest >= _MORE:
        rest, digit = divmod(rest, _MORE)
        digits += _BASE64[_MORE | digit]
    return digits + _BASE64[rest]
