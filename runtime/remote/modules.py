"""Lets a worker import the host's own Python files, which it may lack or hold older copies of."""

import linecache
import os
import pickletools
import site
import sys
import sysconfig
from collections.abc import Iterable, Sequence
from importlib import abc, machinery, util
from types import ModuleType

from attrs import frozen


@frozen
class ModuleFile:
    path: str
    source: bytes


def files_behind(pickles: Iterable[bytes]) -> dict[str, ModuleFile]:
    """Return the loose modules that the pickles name, and those loaded from the same folders.

    A loose module is a single file that is not installed. Packages are for the worker to have.
    """
    loose = _loose_modules()
    named = {name for data in pickles for _, name, _ in pickletools.genops(data) if name in loose}
    folders = {os.path.dirname(loose[name]) for name in loose if name in named}
    return {
        name: _read(path)
        for name, path in loose.items()
        if os.path.dirname(path) in folders and name not in ("__main__", "__mp_main__")
    }


def _loose_modules() -> dict[str, str]:
    libraries = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
    return {
        name: path
        for name, module in sys.modules.copy().items()
        if "." not in name and type(module) is ModuleType and "__path__" not in vars(module)
        for path in [str(vars(module).get("__file__"))]
        if path.endswith(".py") and not path.startswith(libraries) and os.path.isfile(path)
    }


def _read(path: str) -> ModuleFile:
    with open(path, "rb") as file:
        return ModuleFile(path, file.read())


def provide(files: dict[str, ModuleFile]) -> None:
    """Make `import` give these modules from now on.

    One that this process has itself imported from the same path stays, as after a fork.
    """
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
    foreign = {
        name: file
        for name, file in files.items()
        if name in _FINDER.files or getattr(sys.modules.get(name), "__file__", None) != file.path
    }
    if not foreign.items() <= _FINDER.files.items():
        _FINDER.files |= foreign
        for name, file in foreign.items():  # All of them, since they may import each other.
            sys.modules.pop(name, None)
            linecache.cache.pop(file.path, None)


class _Finder(abc.MetaPathFinder):
    def __init__(self) -> None:
        self.files: dict[str, ModuleFile] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> machinery.ModuleSpec | None:
        if (file := self.files.get(name)) is None:
            return None
        return util.spec_from_file_location(name, file.path, loader=_Loader(file))


class _Loader(abc.SourceLoader):
    def __init__(self, file: ModuleFile) -> None:
        self._file = file

    def get_filename(self, name: str) -> str:
        return self._file.path

    def get_data(self, path: str) -> bytes:
        return self._file.source


_FINDER = _Finder()
