"""A bounded pool of threads that a stuck call can neither exhaust nor keep alive."""

import os
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any

_IDLE_SECONDS = 1.0

_CURRENT: ContextVar["_Job | None"] = ContextVar("fixir.job", default=None)


def is_abandoned() -> bool:
    """Tell whether the caller runs in a job whose result nobody waits for any more."""
    job = _CURRENT.get()
    return job is not None and job.is_abandoned


class _Job(Future[Any]):
    def __init__(self, pool: "Threads", call: Callable[[], Any]) -> None:
        super().__init__()
        self.pool, self.call, self.context = pool, call, copy_context()
        self.is_abandoned = False

    def cancel(self) -> bool:
        if not (cancelled := super().cancel()) and not self.done():
            self.is_abandoned = True
            self.pool.release(self)
        return cancelled

    def run(self) -> None:
        _CURRENT.set(self)
        try:
            result = self.call()
        except BaseException as error:
            self.set_exception(error)
        else:
            self.set_result(result)


class Threads(ThreadPoolExecutor):
    """At most `size` calls run at once, each in a copy of its caller's context variables.

    Unlike its base, which asyncio asks for by name, it has daemon threads that end when idle.
    A call that is cancelled while it runs is abandoned, and gives up its place.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._reset()

    def _reset(self) -> None:
        self._process = os.getpid()
        self._changed = threading.Condition(threading.Lock())
        self._waiting: deque[_Job] = deque()
        self._running: set[_Job] = set()
        self._idle = 0
        self._is_starting = False

    def submit(self, fn: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        if self._process != os.getpid():  # No thread survives a fork.
            self._reset()
        if (outer := _CURRENT.get()) is not None and outer.pool is self:
            self.release(outer)  # A handler that runs its own flow would else wait for itself.
        job = _Job(self, partial(fn, *arguments, **options))
        with self._changed:
            self._waiting.append(job)
            self._supply()
        return job

    def release(self, job: _Job) -> None:
        with self._changed:
            self._running.discard(job)
            self._supply()

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Wait for the calls that are still wanted. The threads end by themselves."""
        with self._changed:
            jobs = [*self._running, *self._waiting]
        for job in jobs if wait else ():
            if not job.cancelled():
                job.exception()

    def _has_work(self) -> bool:
        return bool(self._waiting) and len(self._running) < self._size

    def _supply(self) -> None:
        """Each new thread starts the next, so that a burst of calls does not stall the caller."""
        if not self._has_work():
            return
        if self._idle:
            self._changed.notify()
        elif not self._is_starting:
            threading.Thread(target=self._work, name="fixir", daemon=True).start()
            self._is_starting = True

    def _work(self) -> None:
        with self._changed:
            self._is_starting = False
        job = None
        while job := self._next(job):
            if job.set_running_or_notify_cancel():
                job.context.run(job.run)

    def _next(self, finished: _Job | None) -> _Job | None:
        with self._changed:
            if finished is not None:
                self._running.discard(finished)
            self._idle += 1
            has_work = self._changed.wait_for(self._has_work, _IDLE_SECONDS)
            self._idle -= 1
            if not has_work:
                return None
            self._running.add(job := self._waiting.popleft())
            self._supply()
            return job
