"""How the client and the bundle name a position: their files, lines and columns differ."""

import os
from pathlib import Path
from urllib.request import url2pathname

from attrs import frozen

from ....compiler.reading.decoding import decode
from ....ir.errors import FixirError
from ....ir.files import read_bytes
from ....ir.limits import Limits
from ....ir.source import Location, Source
from ..targets import base_name
from .wire import Json, member

REFERENCE = 1
"""A bundle embeds one source, and this is the number by which a client asks for it."""


@frozen
class Conventions:
    """What the client counts lines and columns from, and whether its paths are URIs."""

    first_line: int = 1
    first_column: int = 1
    uris: bool = False


class Sources:
    """Points the client to a file only if that has the very text which was compiled."""

    def __init__(
        self, source: Source | None, program: str, conventions: Conventions, limits: Limits
    ) -> None:
        self.source = source
        self.conventions = conventions
        self._limits = limits
        self._path: str | None = None
        if source is not None:
            self._adopt(os.path.join(os.path.dirname(program), base_name(source.path)))

    def file_named(self, named: Json) -> str | None:
        """Return the file that the client means, or None for the embedded one."""
        if member(named, "sourceReference", int, 0) == REFERENCE:
            return None
        path: str = member(named, "path", str, "") or member(named, "name", str)
        if path.startswith("file:"):
            path = url2pathname(path.removeprefix("file:").removeprefix("//"))
        namesake = self.source is not None and base_name(path) == base_name(self.source.path)
        if namesake and not self._adopt(path) and self._path and os.path.isfile(path):
            raise FixirError("invalid_breakpoint", f"the program comes from {self._path}")
        return path

    def position(self, location: Location | None) -> Json:
        if location is None or self.source is None:
            return {}
        before = self.source.line(location.line)[: location.column - 1]
        units = len(before.encode("utf-16-le", "surrogatepass")) // 2
        return {
            "source": self._described(self.source),
            "line": location.line - 1 + self.conventions.first_line,
            "column": units + self.conventions.first_column,
        }

    def line_and_column(self, wanted: Json) -> tuple[int, int | None]:
        """The inverse of `position`. The protocol counts columns in UTF-16 units."""
        line = member(wanted, "line", int) + 1 - self.conventions.first_line
        column = member(wanted, "column", int, None)
        if column is None or self.source is None or not 0 < line <= len(self.source.line_starts):
            return line, None
        units = self.source.line(line).encode("utf-16-le", "surrogatepass")
        before = units[: 2 * max(column - self.conventions.first_column, 0)]
        return line, len(before.decode("utf-16-le", "replace")) + 1

    def _described(self, source: Source) -> Json:
        name = base_name(source.path)
        if self._path is None:
            return {"name": name, "sourceReference": REFERENCE, "origin": "embedded in the bundle"}
        path = Path(self._path).as_uri() if self.conventions.uris else self._path
        return {"name": name, "path": path}

    def _adopt(self, path: str) -> bool:
        if self.source is None or not os.path.isfile(path):
            return False
        try:
            text = decode(path, read_bytes(path, self._limits.source_bytes))[0].text
        except FixirError:
            return False
        if text == self.source.text:
            self._path = os.path.abspath(path)
        return text == self.source.text
