"""Source text, and places in it."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import chain

from attrs import frozen

Span = tuple[int, int]
"""Offsets, in characters, of the first character and of the one after the last."""


@frozen
class Location:
    """A place as editors name it: line and column count from 1, in characters."""

    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


@frozen
class Source:
    """A file's decoded text, with `\\n` as its only line break."""

    path: str
    text: str

    @cached_property
    def line_starts(self) -> Sequence[int]:
        from array import array  # A list would take forty bytes for each line.

        return array("Q", chain([0], map(re.Match.end, re.finditer("\n", self.text))))

    def location(self, offset: int) -> Location:
        line = bisect_right(self.line_starts, offset)
        return Location(self.path, line, offset - self.line_starts[line - 1] + 1)

    def line_span(self, line: int) -> Span:
        """Return the span of a line, without its line break."""
        starts = self.line_starts
        return starts[line - 1], starts[line] - 1 if line < len(starts) else len(self.text)

    def line(self, line: int) -> str:
        start, end = self.line_span(line)
        return self.text[start:end]
