"""fixir compiles nested workflow graphs into flat bundles, and runs them.

Names are imported on first use, so that running a bundle never loads the compiler.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_HOMES = {
    "compiler.driver": "CompileError check compile",
    "ir.bundle": "Bundle load",
    "ir.diagnostics": "Diagnostic",
    "ir.errors": "BundleError FixirError",
    "ir.limits": "Limits",
    "runtime.canvas.context": "NodeContext",
    "runtime.canvas.ports": "ports",
    "runtime.durable.records": "read_record write_record",
    "runtime.durable.resume.migrations": "Migration",
    "runtime.durable.runs": "delete_run list_runs",
    "runtime.durable.sessions": "Sessions",
    "runtime.durable.stores.memory": "MemoryStore",
    "runtime.durable.stores.addresses": "PostgresStore",
    "runtime.durable.stores.protocol": (
        "RecordStore RunSummary SessionRecord SessionStore SessionSummary Store StoreError"
    ),
    "runtime.durable.stores.sqlite": "SQLiteStore",
    "runtime.errors": "LinkError RunError",
    "runtime.errors.causes": "TransientError",
    "runtime.errors.chains": "cause_chain",
    "runtime.events.calls": (
        "LlmCompletionEvent LlmFailedEvent LlmTokenEvent ToolCallEvent ToolCallFailedEvent"
    ),
    "runtime.llm.errors": "LLMError",
    "runtime.llm.settings": "LLM",
    "runtime.events.delivery": "Observer",
    "runtime.events.event": "Emitted IsolationEvent NodeEvent",
    "runtime.flow": "Flow Result link",
    "runtime.replay.playback": "replay",
    "runtime.result": "Pause",
    "runtime.machine.clock": "Clock",
    "runtime.machine.context": "Context",
    "runtime.machine.run": "DrainSummary current_session_id",
    "runtime.machine.suspension": "Descriptor",
    "tools.library.workspace": "Workspace",
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}
__all__ = sorted(_HOME_OF.keys() - {"PostgresStore"})  # `import *` must need no extra.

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
    from .runtime.canvas.context import NodeContext as NodeContext
    from .runtime.canvas.ports import ports as ports
    from .runtime.durable.records import read_record as read_record
    from .runtime.durable.records import write_record as write_record
    from .runtime.durable.resume.migrations import Migration as Migration
    from .runtime.durable.runs import delete_run as delete_run
    from .runtime.durable.runs import list_runs as list_runs
    from .runtime.durable.sessions import Sessions as Sessions
    from .runtime.durable.stores.memory import MemoryStore as MemoryStore
    from .runtime.durable.stores.postgres import PostgresStore as PostgresStore
    from .runtime.durable.stores.protocol import RecordStore as RecordStore
    from .runtime.durable.stores.protocol import RunSummary as RunSummary
    from .runtime.durable.stores.protocol import SessionRecord as SessionRecord
    from .runtime.durable.stores.protocol import SessionStore as SessionStore
    from .runtime.durable.stores.protocol import SessionSummary as SessionSummary
    from .runtime.durable.stores.protocol import Store as Store
    from .runtime.durable.stores.protocol import StoreError as StoreError
    from .runtime.durable.stores.sqlite import SQLiteStore as SQLiteStore
    from .runtime.errors import LinkError as LinkError
    from .runtime.errors import RunError as RunError
    from .runtime.errors.causes import TransientError as TransientError
    from .runtime.errors.chains import cause_chain as cause_chain
    from .runtime.events.calls import LlmCompletionEvent as LlmCompletionEvent
    from .runtime.events.calls import LlmFailedEvent as LlmFailedEvent
    from .runtime.events.calls import LlmTokenEvent as LlmTokenEvent
    from .runtime.events.calls import ToolCallEvent as ToolCallEvent
    from .runtime.events.calls import ToolCallFailedEvent as ToolCallFailedEvent
    from .runtime.events.delivery import Observer as Observer
    from .runtime.events.event import Emitted as Emitted
    from .runtime.events.event import IsolationEvent as IsolationEvent
    from .runtime.events.event import NodeEvent as NodeEvent
    from .runtime.flow import Flow as Flow
    from .runtime.flow import Result as Result
    from .runtime.flow import link as link
    from .runtime.llm.errors import LLMError as LLMError
    from .runtime.llm.settings import LLM as LLM
    from .runtime.machine.clock import Clock as Clock
    from .runtime.machine.context import Context as Context
    from .runtime.machine.run import DrainSummary as DrainSummary
    from .runtime.machine.run import current_session_id as current_session_id
    from .runtime.machine.suspension import Descriptor as Descriptor
    from .runtime.replay.playback import replay as replay
    from .runtime.result import Pause as Pause
    from .tools.library.workspace import Workspace as Workspace


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .ir.collector import collector_paused

    with collector_paused():  # What imports make lives as long as the process.
        value = globals()[name] = getattr(import_module(f".{_HOME_OF[name]}", __name__), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
