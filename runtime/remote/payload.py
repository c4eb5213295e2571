"""All that another process needs to link a program: its bundle, and the fan-outs' handlers."""

import pickle
import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import Any

from attrs import define, frozen

from ...ir.bundle import from_bytes
from ...ir.instructions import FanOut, imports
from ..errors.causes import describe
from ..errors.portable import Pickler, dumps
from ..intrinsics.table import HANDLERS, MIDDLEWARE
from ..linker import link_program
from ..machine.code import FALLBACK, Handler, Linked, LinkOptions
from .modules import ModuleFile, files_behind, provide


@define
class Unsendable(Exception):
    """Something cannot pass between processes: the `handler` of that name, or else a value."""

    reason: str
    handler: str | None = None


@frozen
class Payload:
    """`handlers` are pickled one by one, so that a failure has a name."""

    bundle: bytes
    case: str
    options: bytes
    """The `LinkOptions`, which may name the host's classes."""
    handlers: dict[str, bytes]
    left_behind: tuple[str, ...]
    """The imports that only nodes outside fan-outs use."""
    files: dict[str, ModuleFile]

    def link(self) -> Linked:
        provide(self.files)
        handlers: dict[str, Handler] = dict.fromkeys(self.left_behind, _never_called)
        for name, pickled in self.handlers.items():
            try:
                handlers[name] = pickle.loads(pickled)
            except (Exception, SystemExit) as error:
                raise Unsendable(f"the worker cannot load it: {describe(error)}", name) from error
        try:
            options: LinkOptions = pickle.loads(self.options)
        except Exception as error:
            raise Unsendable(
                f"the worker cannot load `types` or `llm`: {describe(error)}"
            ) from error
        bundle = from_bytes(self.bundle, limits=options.limits)
        return link_program(bundle, bundle.select(self.case), handlers, options)


def users(linked: Linked) -> dict[str, int]:
    """Return the imports within fan-outs, each with the first address that uses it."""
    found: dict[str, int] = {}
    end = 0
    for address, op in enumerate(linked.selection.program.code):
        if type(op) is FanOut:
            end = max(end, address + op.end)
        elif address < end:
            for name in imports(op):
                found.setdefault(name, address)
    return found


def pack(linked: Linked, pickler: Pickler) -> Payload:
    needed, handlers = users(linked), {}
    for name in sorted(needed):
        if name in linked.handlers or (
            name not in HANDLERS | MIDDLEWARE and FALLBACK in linked.handlers
        ):
            key = name if name in linked.handlers else FALLBACK
            try:
                handlers[name] = _pickled(key, linked.handlers[key], pickler)
            except Exception as error:
                raise Unsendable(describe(error), name) from error
    try:
        options = dumps(linked.options, pickler)
    except Exception as error:
        raise Unsendable(f"a class of `types` cannot be sent: {describe(error)}") from error
    return Payload(
        linked.bundle.to_bytes(),
        linked.selection.case.name,
        options,
        handlers,
        tuple(name for name in {**linked.callees, **linked.middleware} if name not in needed),
        files_behind([*handlers.values(), options]),
    )


def _pickled(name: str, handler: Handler, pickler: Pickler) -> bytes:
    """A lambda or a closure has no name of its own, but the module that offers it gives it one."""
    with suppress(Exception):
        return dumps(handler, pickler)
    for module_name, module in sys.modules.copy().items():
        offered = type(module) is ModuleType and _offered_by(module).get(name) is handler
        if offered and module_name not in ("__main__", "__mp_main__"):
            return dumps(_Offered(module_name, name), pickler)
    return dumps(handler, pickler)


def _offered_by(module: ModuleType) -> Mapping[str, Any]:
    declared = vars(module).get("HANDLERS")
    return declared if isinstance(declared, Mapping) else vars(module)


@frozen
class _Offered:
    """Unpickles as the handler."""

    module: str
    name: str

    def __reduce__(self) -> tuple[Any, ...]:
        return _look_up, (self.module, self.name)


def _look_up(module: str, name: str) -> Any:
    return _offered_by(import_module(module))[name]


def _never_called(*_: object) -> None:
    raise AssertionError("a worker ran a node outside its fan-out")
