"""Running coroutines from plain code. asyncio is imported only when something can really wait."""

import inspect
import sys
import types
from collections.abc import Awaitable, Generator
from typing import Any, TypeVar

T = TypeVar("T")


@types.coroutine
def pause() -> Generator[None, None, None]:
    """Let the event loop take a turn, if there is one."""
    yield


def without_loop(awaitable: Awaitable[T]) -> T:
    """Wait for something that awaits nothing but `pause`."""
    steps = awaitable.__await__()
    try:
        while True:
            steps.send(None)
    except StopIteration as done:
        result: T = done.value
        return result


def on_new_loop(awaitable: Awaitable[T]) -> T:
    from ..loops import run_on_new_loop

    return run_on_new_loop(awaitable)


async def awaited(result: Any, has_loop: bool = True) -> Any:
    if not inspect.isawaitable(result):
        return result
    return await result if has_loop else on_new_loop(result)


def is_own_ending(raised: BaseException) -> bool:
    """Tell whether a callee has only tried to exit, or let another task's cancellation out."""
    asyncio = sys.modules.get("asyncio")
    if asyncio is None or not isinstance(raised, asyncio.CancelledError):
        return isinstance(raised, SystemExit)
    try:
        return not asyncio.current_task().cancelling()
    except RuntimeError:  # There is no loop, and so nobody to cancel it.
        return True
