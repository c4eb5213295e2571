"""One run's way to a store. Its calls take effect in order, and none blocks a shared loop."""

import inspect
import os
from collections.abc import Awaitable, Coroutine
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakValueDictionary

from ...machine.coroutines import awaited, without_loop
from .memory import MemoryStore
from .protocol import Store

if TYPE_CHECKING:
    from concurrent.futures import Future

    from ...threads import Threads

T = TypeVar("T")

_THREADS_PER_STORE = 2
_METHODS = [name for name in dir(Store) if not name.startswith("_")]

_pools: "WeakValueDictionary[object, Threads]" = WeakValueDictionary()


def is_async(store: object) -> bool:
    if isinstance(store, str | os.PathLike) or type(store) is MemoryStore:
        return False
    return any(inspect.iscoroutinefunction(getattr(store, name, None)) for name in _METHODS)


class Access:
    """`store` is a store, or a path that is opened by the first call.

    A job is a coroutine that awaits nothing but `now`. Jobs run one after another: in line if the
    run `may_block` or the store says that it is `instant`, on the loop if the store has `async`
    methods, and else on the store's threads. A queued job runs even if its caller is cancelled.
    """

    def __init__(self, store: Any, may_block: bool, create: bool = True) -> None:
        self._given, self._create = store, create
        self._store = None if isinstance(store, str | os.PathLike) else store
        self._is_async = is_async(store)
        self._may_block = may_block or getattr(store, "instant", type(store) is MemoryStore)
        self.is_inline = self._may_block and not self._is_async
        self._held = ExitStack()
        self._claims: list[str] = []
        self._last: Future[Any] | None = None

    async def open(self) -> None:
        """Open a path now, so that a file that is no store is reported as that."""

        async def job() -> None:
            self._opened()

        if self._store is None:
            await self.in_turn(job())

    def call(self, method: str, *arguments: Any) -> Awaitable[Any]:
        return self.in_turn(self.now(method, *arguments))

    def claim(self, run_id: str) -> Awaitable[bool]:
        """Take the claim on a run, and hold it until `close`."""

        async def job() -> bool:
            if taken := bool(await self.now("claim", run_id)):
                self._claims.append(run_id)
            return taken

        return self.in_turn(job())

    def close(self) -> Awaitable[None]:
        async def job() -> None:
            with self._held:
                while self._claims:
                    await self.now("release", self._claims.pop())

        return self.in_turn(job())

    async def now(self, method: str, *arguments: Any) -> Any:
        """Call a method of the store, from within a job."""
        function = getattr(self._opened(), method)
        if not self._is_async:
            result = function(*arguments)
            return result if result is None else await awaited(result, has_loop=False)
        if self._may_block or inspect.iscoroutinefunction(function):
            return await awaited(function(*arguments))
        import asyncio

        return await awaited(
            await asyncio.wrap_future(self._threads().submit(function, *arguments))
        )

    def in_turn(self, job: Coroutine[Any, Any, T]) -> Awaitable[T]:
        """An inline job begins when it is awaited. Any other is queued at once."""
        if self.is_inline:
            return job
        import asyncio
        from concurrent.futures import Future

        loop, done = asyncio.get_running_loop(), Future[T]()
        done.set_running_or_notify_cancel()  # From now on it cannot be cancelled.

        async def settle() -> None:
            try:
                done.set_result(await job)
            except BaseException as error:
                done.set_exception(error)

        def begin(_: object = None) -> None:
            if self._is_async:
                asyncio.run_coroutine_threadsafe(settle(), loop)
            else:
                self._threads().submit(without_loop, settle())

        earlier, self._last = self._last, done
        if earlier is None:
            begin()
        else:
            earlier.add_done_callback(begin)
        return asyncio.wrap_future(done)

    def _opened(self) -> Any:
        if self._store is None:
            from .sqlite import SQLiteStore

            self._store = self._held.enter_context(SQLiteStore(self._given, create=self._create))
        return self._store

    def _threads(self) -> "Threads":
        from ...threads import Threads

        is_path = isinstance(self._given, str | os.PathLike)
        key = os.path.abspath(self._given) if is_path else id(self._given)
        return _pools.get(key) or _pools.setdefault(key, Threads(_THREADS_PER_STORE))
