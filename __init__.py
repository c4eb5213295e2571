"""fixir compiles nested workflow graphs into flat bundles, and runs them.

Names are imported on first use, so that running a bundle never loads the compiler.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_HOMES = {
    "compiler.driver": ("CompileError", "check", "compile"),
    "ir.bundle": ("Bundle", "load"),
    "ir.diagnostics": ("Diagnostic",),
    "ir.errors": ("BundleError", "FixirError"),
    "ir.limits": ("Limits",),
    "runtime.causes": ("TransientError", "cause_chain"),
    "runtime.clock": ("Clock",),
    "runtime.context": ("Context",),
    "runtime.delivery": ("DrainSummary", "Observer"),
    "runtime.errors": ("LinkError", "RunError"),
    "runtime.events": ("IsolationEvent", "NodeEvent"),
    "runtime.flow": ("Flow", "Result", "link"),
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)

if TYPE_CHECKING:
    from .compiler.driver import CompileError as CompileError
    from .compiler.driver import check as check
    from .compiler.driver import compile as compile
    from .ir.bundle import Bundle as Bundle
    from .ir.bundle import load as load
    from .ir.diagnostics import Diagnostic as Diagnostic
    from .ir.errors import BundleError as BundleError
    from .ir.errors import FixirError as FixirError
    from .ir.limits import Limits as Limits
    from .runtime.causes import TransientError as TransientError
    from .runtime.causes import cause_chain as cause_chain
    from .runtime.clock import Clock as Clock
    from .runtime.context import Context as Context
    from .runtime.delivery import DrainSummary as DrainSummary
    from .runtime.delivery import Observer as Observer
    from .runtime.errors import LinkError as LinkError
    from .runtime.errors import RunError as RunError
    from .runtime.events import IsolationEvent as IsolationEvent
    from .runtime.events import NodeEvent as NodeEvent
    from .runtime.flow import Flow as Flow
    from .runtime.flow import Result as Result
    from .runtime.flow import link as link


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f".{_HOME_OF[name]}", __name__), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
