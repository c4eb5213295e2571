"""A run as an iterator of its events, which goes no faster than its reader."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Generator
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from ..loops import run_on_new_loop
from ..machine.frames import Frame
from ..machine.watcher import Hold, Watcher
from ..threads import Threads
from ..values import State
from .event import Event

T = TypeVar("T")

_END: Any = object()


class Stream(Watcher):
    """Holds each strand after a node until the reader has had every event, and asks for more."""

    def __init__(self) -> None:
        self._events: deque[Event] = deque()
        self._has_news, self._is_read = asyncio.Event(), asyncio.Event()

    def post(self, event: Event) -> None:
        self._events.append(event)
        self._is_read.clear()
        self._has_news.set()

    def commit(self, frame: Frame, state: State) -> Hold:
        return None if self._is_read.is_set() else self._is_read.wait()

    async def read(self, run: Awaitable[T]) -> AsyncGenerator[Event | T, None]:
        """Yield the events of `run`, and then its result. Closing this cancels it."""
        task = asyncio.ensure_future(run)
        task.add_done_callback(lambda _: self._has_news.set())
        try:
            while self._events or not task.done():
                if self._events:
                    yield self._events.popleft()
                else:
                    self._is_read.set()
                    self._has_news.clear()
                    await self._has_news.wait()
        finally:
            if task.cancel():
                await asyncio.wait([task])
            if not task.cancelled():
                task.exception()  # Or asyncio would log it, if the reader has left.
        yield task.result()


def blocking(items: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    """Yield `items` from a loop in another thread, which runs on while the reader is busy."""
    started: Future[asyncio.Task[Any]] = Future()
    requests: asyncio.Queue[Future[T]] = asyncio.Queue()

    async def serve() -> None:
        started.set_result(asyncio.current_task())  # type: ignore[arg-type]
        try:
            while True:
                reply = await requests.get()
                try:
                    reply.set_result(await anext(items, _END))
                except BaseException as ending:
                    reply.set_exception(ending)
                    return
        finally:
            await items.aclose()

    thread = Threads(1).submit(run_on_new_loop, serve())
    server = started.result()
    try:
        while True:
            server.get_loop().call_soon_threadsafe(requests.put_nowait, reply := Future[T]())
            if (item := reply.result()) is _END:
                return
            yield item
    finally:
        with suppress(RuntimeError):  # The loop has closed, if the run failed.
            server.get_loop().call_soon_threadsafe(server.cancel)
        thread.exception()
