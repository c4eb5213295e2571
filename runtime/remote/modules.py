"""Lets a worker import the host's own Python files, which it may lack or hold older copies of."""

import linecache
import os
import pickletools
import site
import sys
import sysconfig
from collections.abc import Iterable
from importlib import abc, machinery, util
from pathlib import Path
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
        name: ModuleFile(path, Path(path).read_bytes())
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


def provide(files: dict[str, ModuleFile]) -> None:
    """Make `import` give these modules from now on.

    One that this process has itself imported from the same path stays, as after a fork.
    """
    if _IMPORTER not in sys.meta_path:
        sys.meta_path.insert(0, _IMPORTER)
    foreign = {
        name: file
        for name, file in files.items()
        if name in _IMPORTER.files or getattr(sys.modules.get(name), "__file__", None) != file.path
    }
    if not foreign.items() <= _IMPORTER.files.items():
        _IMPORTER.files |= foreign
        for name, file in foreign.items():  # All of them, since they may import each other.
            sys.modules.pop(name, None)
            linecache.cache.pop(file.path, None)


class _Importer(abc.MetaPathFinder, abc.SourceLoader):  # type: ignore[misc]
    def __init__(self) -> None:
        self.files: dict[str, ModuleFile] = {}

    def find_spec(self, name: str, *_: object, **__: object) -> machinery.ModuleSpec | None:
        return util.spec_from_loader(name, self) if name in self.files else None

    def get_filename(self, name: str) -> str:
        return self.files[name].path

    def get_data(self, path: str) -> bytes:
        return next(file.source for file in self.files.values() if file.path == path)


_IMPORTER = _Importer()
