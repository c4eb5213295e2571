"""Loads a user's handlers from a Python file or module."""

import inspect
import os
import sys
from collections.abc import Mapping
from importlib import import_module, machinery, util
from types import ModuleType

from ..ir.errors import FixirError
from ..runtime.errors.causes import message_of
from ..runtime.machine.code import Handler


def load_handlers(name: str | None) -> dict[str, Handler]:
    return {} if name is None else handlers_of(load_module(name))


def handlers_of(module: ModuleType) -> dict[str, Handler]:
    """Return the module's `HANDLERS` mapping, or else its public functions and node classes."""
    declared = getattr(module, "HANDLERS", None)
    if declared is None:
        public = {name: value for name, value in vars(module).items() if name[0] != "_"}
        functions = {k: v for k, v in public.items() if callable(v) and not inspect.isclass(v)}
        if not any(hasattr(value, "node_type") for value in public.values()):
            return functions
        from ..runtime.canvas.classes import by_node_type  # Only canvas users pay for this.

        return functions | by_node_type(public.values())
    if not isinstance(declared, Mapping):
        message = f"`HANDLERS` in {module.__name__} must map names to functions"
        raise FixirError("handlers_unloadable", message)
    return dict(declared)


def load_module(name: str) -> ModuleType:
    """Import a file by its path, or a module by its name from the current folder or `sys.path`."""
    is_path = name.lower().endswith(".py") or os.sep in name
    if is_path and not os.path.isfile(name):
        raise FixirError("handlers_unloadable", f"there is no file {name}")
    folder = os.path.dirname(os.path.abspath(name)) if is_path else os.getcwd()
    if folder not in sys.path:
        sys.path.insert(0, folder)
    try:
        return _import_file(os.path.abspath(name)) if is_path else import_module(name)
    except (Exception, SystemExit) as error:
        reason = f"{type(error).__name__}: {message_of(error)}{_where(error)}"
        raise FixirError("handlers_unloadable", f"cannot load {name}: {reason}") from error


def _import_file(path: str) -> ModuleType:
    # Under its own name, other processes can import it too; but it must not displace a module.
    name = os.path.splitext(os.path.basename(path))[0]
    taken = name in sys.modules and getattr(sys.modules[name], "__file__", None) != path
    if taken or name in sys.stdlib_module_names:
        name = f"fixir_handlers_{name}"
    loader = machinery.SourceFileLoader(name, path)
    spec = util.spec_from_file_location(name, path, loader=loader)
    assert spec is not None
    module = sys.modules[name] = util.module_from_spec(spec)
    loader.exec_module(module)
    return module


def _where(error: BaseException) -> str:
    import traceback

    frames = traceback.extract_tb(error.__traceback__)[1:]
    theirs = [f for f in frames if f.filename != __file__ and "importlib" not in f.filename]
    return f" ({theirs[-1].filename}:{theirs[-1].lineno})" if theirs else ""
