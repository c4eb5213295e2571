"""Event loops of fixir's own, and tasks whose cancellation cannot be swallowed."""

import asyncio
import os
import signal
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, TypeVar

from .threads import Threads

T = TypeVar("T")

_SECONDS_TO_CLEAN_UP = 1.0
_DEFAULT_THREADS = 32  # For `asyncio.to_thread`, whose own pool would keep the process alive.
_ENGINE = tuple(
    folder + os.sep
    for folder in (asyncio.__path__[0], os.path.join(os.path.dirname(__file__), "machine"))
)


def run_on_new_loop(awaitable: Awaitable[T]) -> T:
    """Wait for `awaitable` on a loop of its own, in another thread if this one has a loop."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        result: T = Threads(1).submit(run_on_new_loop, awaitable).result()
        return result
    loop, threads = asyncio.new_event_loop(), Threads(_DEFAULT_THREADS)
    loop.set_default_executor(threads)
    task = asyncio.ensure_future(awaitable, loop=loop)
    with _interruptible(task):
        try:
            result = _driven(loop, task)
        finally:
            _close(loop, task)
    threads.shutdown()
    return result


def _driven(loop: asyncio.AbstractEventLoop, task: asyncio.Future[T]) -> T:
    """asyncio lets a child task's `sys.exit` out of the loop. Whoever awaits it gets it too."""
    while True:
        try:
            return loop.run_until_complete(task)
        except SystemExit:
            if task.done():
                return task.result()


def _close(loop: asyncio.AbstractEventLoop, main: asyncio.Future[Any]) -> None:
    """Unlike `asyncio.Runner`, do not wait for ever for a task that ignores its cancellation."""
    try:
        for tasks in (lambda: {main}, lambda: asyncio.all_tasks(loop)):
            if left := [task for task in tasks() if task.cancel()]:
                loop.run_until_complete(asyncio.wait(left, timeout=_SECONDS_TO_CLEAN_UP))
        if main.done() and not main.cancelled():
            main.exception()  # Or asyncio would log it.
        loop.run_until_complete(loop.shutdown_asyncgens())
    finally:
        loop.close()


@contextmanager
def _interruptible(task: asyncio.Future[Any]) -> Iterator[None]:
    """Make Ctrl-C stop the task, and end the block with `KeyboardInterrupt`.

    Raised amid the loop's own work it could lose a wake-up, so there it only stops the loop. It is
    raised at once in other code, which may be a handler that blocks.
    """
    loop, interrupted = task.get_loop(), False

    def interrupt(_: int, frame: FrameType | None) -> None:
        nonlocal interrupted
        if not interrupted and not loop.is_closed():
            loop.call_soon_threadsafe(task.cancel)
            loop.call_soon_threadsafe(loop.call_later, _SECONDS_TO_CLEAN_UP, loop.stop)
        interrupted = True
        if (
            frame
            and asyncio.current_task(loop)
            and not frame.f_code.co_filename.startswith(_ENGINE)
        ):
            raise KeyboardInterrupt

    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if interrupted:
            loop.set_exception_handler(lambda *_: None)  # Tasks that were left behind are no news.
            raise KeyboardInterrupt from None


class _Supervisor(asyncio.Future[None]):
    """Stays pending when it is cancelled, and passes the request on."""

    def __init__(self, task: asyncio.Task[Any], on_cancel: Callable[[], None]) -> None:
        super().__init__()
        self._task, self._on_cancel = task, on_cancel
        task.add_done_callback(lambda _: self.set_result(None))

    def cancel(self, msg: Any = None) -> bool:
        self._on_cancel()
        return self._task.cancel(msg)


async def supervised(coroutine: Coroutine[Any, Any, T], on_cancel: Callable[[], None]) -> T:
    """Await `coroutine` in a task of its own, so that it leaks no context variable.

    `on_cancel` hears of the caller's cancellation, which the task can neither hide nor fake.
    """
    task = asyncio.create_task(coroutine)
    await _Supervisor(task, on_cancel)
    return task.result()
