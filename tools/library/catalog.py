"""One tree of a workspace, as files by id. No id and no link leads out of it.

An id is a file's path within the tree, with `/` between its names and without `.json`.
"""

import errno
import os
import re
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from attrs import frozen

from ...ir.errors import FixirError
from ...ir.files import read_bytes
from ...ir.limits import DEFAULT_LIMITS
from ...ir.text import did_you_mean
from .graphs import Names

_MOST_NAMES = 32
_NAME = re.compile(r"[^./\\:\x00-\x1f\x7f\ud800-\udfff][^/\\:\x00-\x1f\x7f\ud800-\udfff]*")


@frozen
class Catalog:
    """`noun` is what messages call one of its files."""

    workspace: Path
    name: str
    noun: str

    def ids(self) -> list[str]:
        files = (path for path, is_folder in self._tree() if not is_folder)
        return sorted(path.removesuffix(".json") for path in files if path.endswith(".json"))

    def folders(self) -> list[str]:
        return sorted(path for path, is_folder in self._tree() if is_folder)

    def holds(self, id: str) -> bool:
        """Only a plain file counts: a link could lead anywhere, and a pipe could block."""
        *folders, name = id.split("/")
        return bool(_NAME.fullmatch(name)) and stat.S_ISREG(self._mode([*folders, f"{name}.json"]))

    def label(self, id: str) -> str:
        return f"{self.name}/{id}.json"

    def read(self, id: str) -> bytes:
        return read_bytes(self._existing(id), DEFAULT_LIMITS.source_bytes)

    def add(self, stem: str, data: bytes, reserved: Iterable[str] = ()) -> str:
        """Store `data` under the first free id that starts with `stem`, and return that."""
        ids = Names(reserved)
        self.make_folder(stem.rpartition("/")[0])
        with self._draft(data) as draft:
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

    def move(self, id: str, new_id: str) -> None:
        path, (folder, _, name) = self._existing(id), new_id.rpartition("/")
        if not _NAME.fullmatch(name):
            raise _invalid(new_id)
        if new_id != id:
            self.make_folder(folder)
            self._rename(path, f"{new_id}.json")

    def make_folder(self, folder: str) -> None:
        names = folder.split("/") if folder else []
        if len(names) >= _MOST_NAMES or not all(map(_NAME.fullmatch, names)):
            raise _invalid(folder)
        with self._failing("file_unwritable", "write"):
            (path := self._root()).mkdir(exist_ok=True)
            for name in names:
                path /= name
                with suppress(FileExistsError):
                    path.mkdir()
                if path.is_symlink() or not path.is_dir():
                    message = f"`{name}` in `{folder}` is a file or a link, and so no folder"
                    raise FixirError("invalid_path", message)

    def move_folder(self, folder: str, new_folder: str) -> None:
        path, (parent, _, name) = self._existing_folder(folder), new_folder.rpartition("/")
        if new_folder.startswith(f"{folder}/"):
            raise FixirError("invalid_path", f"the folder `{folder}` cannot move into itself")
        below = (each for each, _ in self._tree() if each.startswith(f"{folder}/"))
        deepest = max((each.count("/") - folder.count("/") for each in below), default=0)
        if not _NAME.fullmatch(name) or new_folder.count("/") + deepest >= _MOST_NAMES:
            raise _invalid(new_folder)
        self.make_folder(parent)
        self._rename(path, new_folder)

    def delete_folder(self, folder: str, recursive: bool) -> None:
        path = self._existing_folder(folder)
        with self._failing("file_unwritable", "write"):
            if not recursive and os.listdir(path):
                help = "`recursive=true` deletes all that it holds"
                raise FixirError("folder_not_empty", f"`{folder}` is not empty", help=help)
            shutil.rmtree(path)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other editors out, in any thread or process, between a read and its write."""
        if sys.platform == "win32" or not self._root().exists():
            yield
            return
        import fcntl

        with self._failing("file_unwritable", "lock"):
            descriptor = os.open(self._root(), os.O_RDONLY)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX)
                yield
            finally:
                os.close(descriptor)

    def _root(self) -> Path:
        folder = self.workspace / self.name
        if not Path(os.path.realpath(folder)).is_relative_to(os.path.realpath(self.workspace)):
            raise FixirError("outside_workspace", f"`{self.name}` is a link out of the workspace")
        return folder

    def _tree(self) -> Iterator[tuple[str, bool]]:
        """Yield the path of each plain file and each folder, and which of the two it is."""
        root = self._root()
        pending = [""] if root.exists() else []
        for prefix in pending:
            with self._failing("file_unreadable", "read"), suppress(FileNotFoundError):
                for entry in list(os.scandir(root / prefix)):
                    if entry.is_symlink() or not _NAME.fullmatch(entry.name):
                        continue
                    if entry.is_file():
                        yield prefix + entry.name, False
                    elif entry.is_dir() and prefix.count("/") + 1 < _MOST_NAMES:
                        yield prefix + entry.name, True
                        pending.append(f"{prefix}{entry.name}/")

    def _mode(self, names: list[str]) -> int:
        """Return the mode of what a path leads to by way of plain folders, or else 0."""
        path, mode = self._root(), stat.S_IFDIR
        for name in names:
            if not (_NAME.fullmatch(name) and stat.S_ISDIR(mode)):
                return 0
            try:
                mode = (path := path / name).lstat().st_mode
            except OSError:
                return 0
        return mode

    def _rename(self, path: Path, new_path: str) -> None:
        with self._failing("file_unwritable", "write"):
            if os.path.lexists(target := self._root() / new_path):
                raise FixirError("path_taken", f"there is a `{new_path}` already")
            if path.is_dir():
                path.rename(target)
            else:
                os.link(path, target)  # `add` takes no lock, and a rename would replace its file.
                path.unlink()

    def _existing_folder(self, folder: str) -> Path:
        if not all(map(_NAME.fullmatch, names := folder.split("/"))):
            raise _invalid(folder)
        if not stat.S_ISDIR(self._mode(names)):
            help = did_you_mean(folder, self.folders())
            raise FixirError("unknown_folder", f"there is no folder `{folder}`", help=help)
        return self._root() / folder

    def _path(self, id: str) -> Path:
        return self._root() / f"{id}.json"

    def _existing(self, id: str) -> Path:
        if not self.holds(id):
            help = did_you_mean(id, self.ids())
            raise FixirError("unknown_graph", f"no {self.noun} has the id `{id}`", help=help)
        return self._path(id)

    @contextmanager
    def _draft(self, data: bytes) -> Iterator[Path]:
        """Yield a hidden file whose contents are wholly on disk, to be given its name."""
        draft = self._root() / f".{os.urandom(8).hex()}.tmp"
        with self._failing("file_unwritable", "write"):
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
            too_long = error.errno == errno.ENAMETOOLONG
            raise FixirError("invalid_path" if too_long else code, message) from error


def folder_path(text: str) -> str:
    """Return a folder as ids spell it. Like the canvas, take either slash, and none at the ends."""
    return "/".join(name for name in text.strip().replace("\\", "/").split("/") if name)


def within(folder: str, name: str) -> str:
    return f"{folder}/{name}" if (folder := folder_path(folder)) else name


def _invalid(path: str) -> FixirError:
    help = f"a path has 1 to {_MOST_NAMES} names; none starts with a dot, or holds `:` or `\\`"
    return FixirError("invalid_path", f"`{path}` is no path within the workspace", help=help)
