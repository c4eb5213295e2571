"""One run: what all its strands share."""

import os
from collections.abc import Callable, Sequence
from contextvars import ContextVar, copy_context
from typing import TYPE_CHECKING, Any

from attrs import Factory, define, field

from ..ir.limits import Limits
from ..ir.program import Program
from .clock import Clock
from .frames import STEPS_BETWEEN_PAUSES, Strand
from .linker import Linked
from .values import State
from .watch import Hooks, Watcher

if TYPE_CHECKING:
    from concurrent.futures import Executor, ThreadPoolExecutor

    from .delivery import Delivery
    from .durable.sessions import Sessions
    from .durable.store import Store, StorePath
    from .groups import Group

DEFAULT_MAX_STEPS = {"fixture": 100_000, "canvas": 10_000_000}
"""Budgets end a canvas graph's loops, so its limit is only for those that are absurd."""

_MOST_THREADS = 1_024  # They start on demand, so `concurrency` is the bound that counts.

SESSION_ID: ContextVar[str | None] = ContextVar("fixir.session_id", default=None)


def current_session_id() -> str | None:
    """Return the session of the run whose handler, middleware or observer is calling."""
    return SESSION_ID.get()


def new_id() -> str:
    """Return a version 4 UUID. The `uuid` module takes longer to import than a small run takes."""
    digits = os.urandom(16).hex()
    variant = "89ab"[int(digits[16], 16) % 4]
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-{variant}{digits[17:20]}-{digits[20:]}"


@define(eq=False, repr=False)
class Run:
    """`memory` is scratch for built-in handlers, and `records` what they collect for the result."""

    linked: Linked
    run_id: str = Factory(new_id)
    correlation_id: str = Factory(new_id)
    session_id: str | None = None
    max_steps: int | None = None
    clock: Clock = Factory(Clock)
    executor: "Executor | None" = None
    memory: dict[Any, Any] = Factory(dict)
    records: dict[str, list[Any]] = Factory(dict)
    resumed: bool = False
    store: "Store | StorePath | None" = None
    sessions: "Sessions | None" = None
    flush_every: int = 1

    watchers: Sequence[Watcher] = field(default=(), init=False)
    hooks: Hooks | None = field(default=None, init=False)
    delivery: "Delivery | None" = field(default=None, init=False)
    save_session: Callable[[State], None] | None = field(default=None, init=False)
    has_progress: "Callable[[Group, int], bool] | None" = field(default=None, init=False)
    """Tells whether saved work waits within an unfinished member, for `fork` to put back."""
    first_attempts: dict[int, int] = field(factory=dict, init=False)
    """By address, the attempt that a retry goes on with, where a suspension cut it short."""
    live_groups: int = field(default=0, init=False)
    has_ended: bool = field(default=False, init=False)
    has_loop: bool = field(default=True, init=False)
    _threads: "ThreadPoolExecutor | None" = field(default=None, init=False)

    @property
    def program(self) -> Program:
        return self.linked.selection.program

    @property
    def limits(self) -> Limits:
        return self.linked.limits

    @property
    def step_limit(self) -> int:
        return self.max_steps or DEFAULT_MAX_STEPS[self.program.dialect]

    def watch(self, watchers: Sequence[Watcher]) -> None:
        self.watchers = watchers
        self.hooks = Hooks(self, watchers) if watchers else None

    def strand(self, concurrent: bool = False, collecting: bool = False, copies: int = 1) -> Strand:
        return Strand(min(STEPS_BETWEEN_PAUSES, self.step_limit), concurrent, collecting, copies)

    async def in_thread(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call a function that may block, while other strands go on."""
        import asyncio
        from concurrent.futures import ThreadPoolExecutor

        def outcome() -> tuple[Any, BaseException | None]:
            try:
                return function(*arguments), None
            except BaseException as error:  # A future cannot carry StopIteration.
                return None, error

        if self._threads is None:
            self._threads = ThreadPoolExecutor(_MOST_THREADS, "fixir")
        result, error = await asyncio.wrap_future(self._threads.submit(copy_context().run, outcome))
        if error is not None:
            raise error
        return result

    def close(self) -> None:
        self.has_ended = True
        if self._threads is not None:
            self._threads.shutdown(wait=False, cancel_futures=True)
