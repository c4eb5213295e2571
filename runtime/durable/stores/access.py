"""One run's way to a store. Its calls take effect in order, and none blocks a shared loop."""

import inspect
import os
import time
from collections.abc import Awaitable, Coroutine, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakValueDictionary

from ...machine.coroutines import awaited, on_new_loop, without_loop
from .addresses import opened
from .memory import MemoryStore, ObjectStore
from .protocol import Store

if TYPE_CHECKING:
    from concurrent.futures import Future

    from ...threads import Threads

T = TypeVar("T")

_THREADS_PER_STORE = 2
_SHORTEST_WAIT, _LONGEST_WAIT = 0.004, 0.2
_METHODS = [name for name in dir(Store) if not name.startswith("_")]

_pools: "WeakValueDictionary[object, Threads]" = WeakValueDictionary()


def is_async(store: object) -> bool:
    if isinstance(store, str | os.PathLike) or type(store) is MemoryStore:
        return False
    return any(inspect.iscoroutinefunction(getattr(store, name, None)) for name in _METHODS)


@contextmanager
def blocking(store: Any, *, create: bool = False) -> Iterator[Any]:
    """Yield a store, or the one at an address, with methods that are all plain functions."""
    with opened(store, create=create) as found:
        yield _Blocking(found) if is_async(found) else found


class _Blocking:
    def __init__(self, store: Any) -> None:
        self._store = store

    def __getattr__(self, name: str) -> Any:
        method = getattr(self._store, name)
        if not inspect.iscoroutinefunction(method):
            return method
        return lambda *arguments: on_new_loop(method(*arguments))


class Access:
    """`store` is a store, or a path that is opened by the first call.

    A job is a coroutine that awaits nothing but `now`. Jobs run one after another: in line if the
    run `may_block` or the store says that it is `instant`, on the loop if the store has `async`
    methods, and else on the store's threads. A queued job runs even if its caller is cancelled.
    """

    def __init__(self, store: Any, may_block: bool, create: bool = True) -> None:
        self._given, self._create = store, create
        self._store: Any = None if isinstance(store, str | os.PathLike) else store
        self._is_async = is_async(store)
        self._may_block = may_block or getattr(store, "instant", type(store) is MemoryStore)
        self.is_inline = self._may_block and not self._is_async
        self.keeps_objects = type(store) is ObjectStore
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

    async def wait_for_claim(self, key: str, may_sleep: bool) -> None:
        """No store can tell when a claim is free, so this asks again and again."""
        import asyncio
        import random

        seconds = _SHORTEST_WAIT
        while not await self.claim(key):
            delay, seconds = random.uniform(0, seconds), min(2 * seconds, _LONGEST_WAIT)
            time.sleep(delay) if may_sleep else await asyncio.sleep(delay)

    def release(self, key: str) -> Awaitable[None]:
        async def job() -> None:
            self._claims.remove(key)
            await self.now("release", key)

        return self.in_turn(job())

    def has(self, method: str) -> bool:
        """Tell whether the store, which must be open, has an optional method."""
        return hasattr(self._store, method)

    def close(self) -> Awaitable[None]:
        async def job() -> None:
            with self._held:
                while self._claims:
                    await self.now("release", self._claims.pop())

        return self.in_turn(job())

    async def now(self, method: str, *arguments: Any) -> Any:
        """Call a method of the store, from within a job."""
        if not self._is_async:
            return self.at_once(method, *arguments)
        function = getattr(self._opened(), method)
        if self._may_block or inspect.iscoroutinefunction(function):
            return await awaited(function(*arguments))
        import asyncio

        return await awaited(
            await asyncio.wrap_future(self._threads().submit(function, *arguments))
        )

    def at_once(self, method: str, *arguments: Any) -> Any:
        """Call a method of a store that has no `async` ones, in this thread."""
        result = getattr(self._opened(), method)(*arguments)
        return result if result is None else without_loop(awaited(result, has_loop=False))

    def append_at_once(self, run_id: str, entry: bytes) -> None:
        """`at_once` for the call that every step makes, once the store is open."""
        if (result := self._store.append(run_id, entry)) is not None:
            without_loop(awaited(result, has_loop=False))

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
            self._store = self._held.enter_context(opened(self._given, create=self._create))
        return self._store

    def _threads(self) -> "Threads":
        from ...threads import Threads

        is_path = isinstance(self._given, str | os.PathLike)
        key = os.path.abspath(self._given) if is_path else id(self._given)
        return _pools.get(key) or _pools.setdefault(key, Threads(_THREADS_PER_STORE))
