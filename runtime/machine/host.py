"""The least host: it runs everything in this process, and keeps nothing."""

from collections.abc import Callable
from contextvars import copy_context
from typing import TYPE_CHECKING, Any

from ..values import State
from .forks import Group
from .run import DrainSummary, Execute, Stop

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

_MOST_THREADS = 1_024  # They start on demand, so `concurrency` is the bound that counts.


class LocalHost:
    def __init__(self) -> None:
        self.save_session: Callable[[State], None] | None = None
        self._live_groups = 0
        self._threads: ThreadPoolExecutor | None = None

    async def drain_events(self, timeout: float | None) -> DrainSummary:
        return DrainSummary(0, False)

    async def in_thread(self, function: Callable[..., Any], *arguments: Any) -> Any:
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

    async def schedule(
        self, group: Group, execute: Execute, members: list[int] | None = None
    ) -> Stop | None:
        from .scheduler import Workers  # It needs asyncio, which most runs can do without.

        self._live_groups += 1
        try:
            workers = Workers(group, group.wanted() if members is None else members, execute)
            return await workers.run(lambda: self._live_groups)
        finally:
            self._live_groups -= 1

    def close(self) -> None:
        if self._threads is not None:
            self._threads.shutdown(wait=False, cancel_futures=True)
