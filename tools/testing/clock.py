"""The time that fixtures run in."""

import asyncio
import selectors
from itertools import count
from typing import Any

from ...runtime.machine.clock import Clock
from .scenario import Finding, Stopped

_MOST_DAYS = 100  # Much later, a float is too coarse for asyncio ever to find a timer due.


class _SkippingSelector(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout: float | None = None) -> list[tuple[Any, int]]:
        if timeout and self.now + timeout > _MOST_DAYS * 24 * 3600:
            message = f"the case waits for longer than the limit of {_MOST_DAYS} days"
            raise Stopped(Finding("limit_exceeded", message))
        self.now += timeout or 0
        return super().select(None if timeout is None else 0)


class VirtualLoop(asyncio.SelectorEventLoop):
    """Jumps to its next timer instead of waiting for it, so delays are exact and take no time.

    It is only for mocks: real work in a thread or on a socket would lose every race with a timer.
    """

    def __init__(self) -> None:
        self._skipping = _SkippingSelector()
        super().__init__(self._skipping)

    def time(self) -> float:
        return self._skipping.now


class LoopClock(Clock):
    """The time of the loop that it is made on, from any thread."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()

    def monotonic(self) -> float:
        return self._loop.time()


class StubClock(Clock):
    """Each reading is `seconds` later than the one before."""

    def __init__(self, seconds: float) -> None:
        self._readings = (index * seconds for index in count(1))

    def monotonic(self) -> float:
        return next(self._readings)
