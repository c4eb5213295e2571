"""How the client and the bundle name a position: their files, lines and columns differ."""

import os
from contextlib import suppress
from pathlib import Path
from urllib.request import url2pathname

from attrs import define, evolve, frozen

from ....compiler.readers.text import decode
from ....ir.errors import FixirError
from ....ir.files import read_bytes
from ....ir.limits import Limits
from ....ir.source import Location, Source
from ..targets import base_name, file_called
from .transport import Json, member


@frozen
class Conventions:
    """What the client counts lines and columns from, and whether its paths are URIs."""

    first_line: int = 1
    first_column: int = 1
    uris: bool = False


@define
class _File:
    """`reference` is the number by which a client asks for it, and `path` what it is told."""

    source: Source
    reference: int
    path: str
    on_disk: bool = False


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
        own = source.files.values() if source else ()
        self._files = {each.path: _File(each, n, each.path) for n, each in enumerate(own, 1)}
        for folder in (os.path.dirname(program), os.curdir) if source else ():
            assert source is not None
            there = evolve(source, path=os.path.join(folder, base_name(source.path)))
            for file, moved in zip(self._files.values(), there.files.values(), strict=True):
                if not file.on_disk and self._has_the_text(moved.path, file):
                    file.path, file.on_disk = os.path.abspath(moved.path), True

    def named(self, named: Json) -> Source | None:
        """Return the file that the client means, or None if the bundle is stripped."""
        reference: int = member(named, "sourceReference", int, 0)
        if self.source is None:
            return None
        if 0 < reference <= len(self._files):
            return list(self._files.values())[reference - 1].source
        path: str = member(named, "path", str, "") or member(named, "name", str)
        if path.startswith("file:"):
            path = url2pathname(path.removeprefix("file:").removeprefix("//"))
        known = (file for file in self._files.values() if file.on_disk and file.path == path)
        file = next(known, None) or self._files[file_called(self.source, path)[1].path]
        self._adopt(path, file)
        return file.source

    def position(self, location: Location | None) -> Json:
        if location is None:
            return {}
        file = self._files[location.file]
        before = file.source.line(location.line)[: location.column - 1]
        units = len(before.encode("utf-16-le", "surrogatepass")) // 2
        return {
            "source": self._described(file),
            "line": location.line - 1 + self.conventions.first_line,
            "column": units + self.conventions.first_column,
        }

    def line_and_column(self, source: Source | None, wanted: Json) -> tuple[int, int | None]:
        """The inverse of `position`. The protocol counts columns in UTF-16 units."""
        line = member(wanted, "line", int) + 1 - self.conventions.first_line
        column = member(wanted, "column", int, None)
        if column is None or source is None or not 0 < line <= len(source.line_starts):
            return line, None
        units = source.line(line).encode("utf-16-le", "surrogatepass")
        before = units[: 2 * max(column - self.conventions.first_column, 0)]
        return line, len(before.decode("utf-16-le", "replace")) + 1

    def _described(self, file: _File) -> Json:
        path = Path(file.path).absolute().as_uri() if self.conventions.uris else file.path
        embedded = {"sourceReference": file.reference, "origin": "embedded in the bundle"}
        named = {"name": base_name(file.source.path), "path": path}
        return named | ({} if file.on_disk else embedded)

    def _adopt(self, path: str, file: _File) -> None:
        """Call the file as the client does, unless that would lose the true one."""
        is_true = self._has_the_text(path, file)
        if is_true or not file.on_disk:
            file.path, file.on_disk = path, is_true
        elif os.path.isfile(path):
            raise FixirError("invalid_breakpoint", f"the program comes from {file.path}")

    def _has_the_text(self, path: str, file: _File) -> bool:
        with suppress(FixirError):
            if os.path.isfile(path):
                raw = read_bytes(path, self._limits.source_bytes)
                return decode(path, raw)[0].text == file.source.text
        return False
