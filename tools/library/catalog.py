"""One folder of a workspace, as files by id. No id and no link leads out of it."""

import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from attrs import frozen

from ...ir.errors import FixirError
from ...ir.files import read_bytes
from ...ir.limits import DEFAULT_LIMITS
from ...ir.text import did_you_mean
from .graphs import Names

_ID = re.compile(r"[^./\\:\x00-\x1f\x7f\ud800-\udfff][^/\\:\x00-\x1f\x7f\ud800-\udfff]*")


@frozen
class Catalog:
    """`noun` is what messages call one of its files."""

    workspace: Path
    name: str
    noun: str

    def ids(self) -> list[str]:
        with self._failing("file_unreadable", "read"):
            names = os.listdir(self._folder()) if self._folder().exists() else []
        stems = sorted(name.removesuffix(".json") for name in names if name.endswith(".json"))
        return list(filter(self.holds, stems))

    def holds(self, id: str) -> bool:
        """Only a plain file counts: a link could lead anywhere, and a pipe could block."""
        try:
            return bool(_ID.fullmatch(id)) and stat.S_ISREG(self._path(id).lstat().st_mode)
        except (OSError, ValueError):
            return False

    def label(self, id: str) -> str:
        return f"{self.name}/{id}.json"

    def read(self, id: str) -> bytes:
        return read_bytes(self._existing(id), DEFAULT_LIMITS.source_bytes)

    def add(self, stem: str, data: bytes) -> str:
        """Store `data` under the first free id that starts with `stem`, and return that."""
        with self._draft(data) as draft:
            ids = Names(name.removesuffix(".json") for name in os.listdir(draft.parent))
            while True:
                # Unlike a rename, a link fails if another writer has just taken the name.
                with suppress(FileExistsError):
                    os.link(draft, self._path(id := ids.fresh(stem)))
                    return id

    def replace(self, id: str, data: bytes) -> None:
        path = self._existing(id)
        with self._draft(data) as draft:
            draft.chmod(stat.S_IMODE(path.lstat().st_mode))
            draft.replace(path)

    def delete(self, id: str) -> None:
        with self._failing("file_unwritable", "write"):
            self._existing(id).unlink(missing_ok=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other editors out, in any thread or process, between a read and its write."""
        if sys.platform == "win32" or not self._folder().exists():
            yield
            return
        import fcntl

        with self._failing("file_unwritable", "lock"):
            descriptor = os.open(self._folder(), os.O_RDONLY)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX)
                yield
            finally:
                os.close(descriptor)

    def _folder(self) -> Path:
        folder = self.workspace / self.name
        if not Path(os.path.realpath(folder)).is_relative_to(os.path.realpath(self.workspace)):
            raise FixirError("outside_workspace", f"`{self.name}` is a link out of the workspace")
        return folder

    def _path(self, id: str) -> Path:
        return self._folder() / f"{id}.json"

    def _existing(self, id: str) -> Path:
        if not self.holds(id):
            help = did_you_mean(id, self.ids())
            raise FixirError("unknown_graph", f"no {self.noun} has the id `{id}`", help=help)
        return self._path(id)

    @contextmanager
    def _draft(self, data: bytes) -> Iterator[Path]:
        """Yield a hidden file whose contents are wholly on disk, to be given its name."""
        draft = self._folder() / f".{os.urandom(8).hex()}.tmp"
        with self._failing("file_unwritable", "write"):
            draft.parent.mkdir(parents=True, exist_ok=True)
            try:
                with draft.open("xb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                yield draft
            finally:
                draft.unlink(missing_ok=True)

    @contextmanager
    def _failing(self, code: str, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            reason = (error.strerror or str(error)).lower()
            message = f"cannot {verb} {self.workspace / self.name}: {reason}"
            raise FixirError(code, message) from error
