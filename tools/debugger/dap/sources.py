"""How the client and the bundle name a position: their files, lines and columns differ."""

import os
from pathlib import Path
from urllib.request import url2pathname

from attrs import frozen

from ....compiler.readers.text import decode
from ....ir.errors import FixirError
from ....ir.files import read_bytes
from ....ir.limits import Limits
from ....ir.source import Location, Source
from ..targets import base_name
from .transport import Json, member

REFERENCE = 1
"""A bundle embeds one source, and this is the number by which a client asks for it."""


@frozen
class Conventions:
    """What the client counts lines and columns from, and whether its paths are URIs."""

    first_line: int = 1
    first_column: int = 1
    uris: bool = False


class Sources:
    """Points the client to a file only if that has the very text which was compiled.

    Otherwise the path comes with a reference, which makes the client ask for the embedded text.
    """

    def __init__(
        self, source: Source | None, program: str, conventions: Conventions, limits: Limits
    ) -> None:
        self.source = source
        self.conventions = conventions
        self._limits = limits
        self._path = source.path if source else ""
        self._on_disk = False
        for folder in (os.path.dirname(program), os.curdir):
            path = os.path.abspath(os.path.join(folder, base_name(self._path)))
            if not self._on_disk and self._has_the_text(path):
                self._path, self._on_disk = path, True

    def file_named(self, named: Json) -> str | None:
        """Return the file that the client means, or None for the embedded one."""
        if member(named, "sourceReference", int, 0) == REFERENCE:
            return None
        path: str = member(named, "path", str, "") or member(named, "name", str)
        if path.startswith("file:"):
            path = url2pathname(path.removeprefix("file:").removeprefix("//"))
        if self.source is not None and base_name(path) == base_name(self.source.path):
            self._adopt(path)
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
        path = Path(self._path).absolute().as_uri() if self.conventions.uris else self._path
        embedded = {"sourceReference": REFERENCE, "origin": "embedded in the bundle"}
        return {"name": base_name(source.path), "path": path} | ({} if self._on_disk else embedded)

    def _adopt(self, path: str) -> None:
        """Call the source as the client does, unless that would lose the true file."""
        is_true = self._has_the_text(path)
        if is_true or not self._on_disk:
            self._path, self._on_disk = path, is_true
        elif os.path.isfile(path):
            raise FixirError("invalid_breakpoint", f"the program comes from {self._path}")

    def _has_the_text(self, path: str) -> bool:
        if self.source is None or not os.path.isfile(path):
            return False
        try:
            text = decode(path, read_bytes(path, self._limits.source_bytes))[0].text
        except FixirError:
            return False
        return text == self.source.text
