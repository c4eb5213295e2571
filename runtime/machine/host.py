"""The least host: it runs everything in this process, and keeps nothing."""

from collections.abc import Callable, Coroutine
from contextvars import ContextVar, copy_context
from threading import get_ident
from typing import TYPE_CHECKING, Any

from ..values import State
from .frames import Strand
from .run import DrainSummary, Execute, Stop

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from ..threads import Threads
    from .forks import Group

DEFAULT_THREADS = 1_024  # They start on demand, so `concurrency` is the bound that counts.


class LocalHost:
    def __init__(self) -> None:
        self.save_session: Callable[[State], Any] | None = None
        self._live_groups = 0
        self._loop: AbstractEventLoop | None = None
        self._loop_thread = 0
        self._threads: Threads | None = None

    @property
    def context(self) -> Any:
        return None

    def threads(self) -> "Threads":
        from ..threads import Threads

        self._threads = self._threads or Threads(DEFAULT_THREADS)
        return self._threads

    async def drain_events(self, timeout: float | None) -> DrainSummary:
        return DrainSummary(0, False)

    def bind_loop(self) -> None:
        """Note the running loop as the one that `on_loop` leads to."""
        import asyncio

        self._loop, self._loop_thread = asyncio.get_running_loop(), get_ident()

    def is_on_loop(self) -> bool:
        return self._loop is None or self._loop_thread == get_ident()

    def on_loop(self, function: Callable[[], None]) -> None:
        if self._loop is None or self.is_on_loop():
            function()
            return
        from ..threads import is_abandoned

        if not is_abandoned() and not self._loop.is_closed():
            self._loop.call_soon_threadsafe(function)

    def wait_for(self, work: Coroutine[Any, Any, None], strand: Strand) -> None:
        import asyncio

        if self._loop is None or self.is_on_loop():
            strand.unfinished += (asyncio.create_task(work),)
        else:
            asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def in_thread(self, function: Callable[..., Any], *arguments: Any) -> Any:
        import asyncio

        def outcome() -> tuple[Any, BaseException | None, list[tuple[ContextVar[Any], Any]]]:
            before, result, error = copy_context(), None, None
            try:
                result = function(*arguments)
            except BaseException as raised:  # A future cannot carry StopIteration.
                error = raised
            now = copy_context().items()
            return result, error, [pair for pair in now if before.get(pair[0], now) is not pair[1]]

        if self._loop is None:
            self.bind_loop()
        result, error, changed = await asyncio.wrap_future(self.threads().submit(outcome))
        for variable, value in changed:  # As if the call had been made in line.
            variable.set(value)
        if error is not None:
            raise error
        return result

    async def schedule(
        self, group: "Group", execute: Execute, members: list[int] | None = None
    ) -> Stop | None:
        from .scheduler import Workers  # It needs asyncio, which most runs can do without.

        self._live_groups += 1
        try:
            workers = Workers(group, group.wanted() if members is None else members, execute)
            return await workers.run(lambda: self._live_groups)
        finally:
            self._live_groups -= 1
