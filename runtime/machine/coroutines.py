"""Running coroutines from plain code. asyncio is imported only when something can really wait."""

import inspect
import sys
import types
from collections.abc import Awaitable, Coroutine, Generator
from typing import Any, TypeVar

T = TypeVar("T")


@types.coroutine
def pause() -> Generator[None, None, None]:
    """Let the event loop take a turn, if there is one."""
    yield


def without_loop(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that awaits nothing but `pause`."""
    try:
        while True:
            coroutine.send(None)
    except StopIteration as done:
        result: T = done.value
        return result


def on_new_loop(awaitable: Awaitable[T]) -> T:
    """Wait for `awaitable` on a loop of its own, in another thread if this one has a loop."""
    if not _loop_is_running():
        return _run_loop(awaitable)
    from concurrent.futures import ThreadPoolExecutor
    from contextvars import copy_context

    with ThreadPoolExecutor(1, "fixir") as thread:
        return thread.submit(copy_context().run, _run_loop, awaitable).result()


def _run_loop(awaitable: Awaitable[T]) -> T:
    import asyncio

    # `Runner.run` would turn Ctrl-C into a cancellation, which a blocking handler never sees.
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        return runner.get_loop().run_until_complete(awaitable)


def _loop_is_running() -> bool:
    try:
        return "asyncio" in sys.modules and bool(sys.modules["asyncio"].get_running_loop())
    except RuntimeError:
        return False


async def awaited(result: Any, has_loop: bool = True) -> Any:
    if not inspect.isawaitable(result):
        return result
    return await result if has_loop else on_new_loop(result)
