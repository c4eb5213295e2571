"""Source text, and places in it."""

import os
import posixpath
import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import chain

from attrs import frozen

from .reprs import SharedRepr

Span = tuple[int, int]
"""Offsets, in characters, of the first character and of the one after the last."""


@frozen(repr=False)
class Location(SharedRepr):
    """A place as editors name it: line and column count from 1, in characters."""

    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


@frozen(repr=False)
class Source(SharedRepr):
    """A file's decoded text, with `\\n` as its only line break, and the files that it imports.

    All share one range of offsets, in which each file begins one past the end of the one before.
    The paths of those `imported` are relative to this file's folder.
    """

    path: str
    text: str
    imported: tuple["Source", ...] = ()

    @cached_property
    def files(self) -> dict[int, "Source"]:
        """Each file by itself, by its first offset. Its path leads to it as this one's does."""
        files, start = {0: Source(self.path, self.text) if self.imported else self}, len(self.text)
        for file in self.imported:
            path = posixpath.normpath(posixpath.join(os.path.dirname(self.path), file.path))
            files[start + 1] = Source(path, file.text)
            start += 1 + len(file.text)
        return files

    @cached_property
    def whole_text(self) -> str:
        return "\n".join(file.text for file in self.files.values())

    def file_at(self, offset: int) -> tuple[int, "Source"]:
        """Return the file that holds an offset, after its first one."""
        return next(pair for pair in reversed(self.files.items()) if pair[0] <= max(offset, 0))

    def file_named(self, path: str) -> tuple[int, "Source"]:
        """Like `file_at`, for the `file` of a location."""
        return next(pair for pair in self.files.items() if pair[1].path == path)

    @cached_property
    def line_starts(self) -> Sequence[int]:
        from array import array  # A list would take forty bytes for each line.

        return array("Q", chain([0], map(re.Match.end, re.finditer("\n", self.text))))

    def location(self, offset: int) -> Location:
        if offset > len(self.text) and self.imported:
            start, file = self.file_at(offset)
            return file.location(offset - start)
        line = bisect_right(self.line_starts, offset)
        return Location(self.path, line, offset - self.line_starts[line - 1] + 1)

    def line_span(self, line: int) -> Span:
        """Return the span of a line, without its line break."""
        starts = self.line_starts
        return starts[line - 1], starts[line] - 1 if line < len(starts) else len(self.text)

    def line(self, line: int) -> str:
        start, end = self.line_span(line)
        return self.text[start:end]
