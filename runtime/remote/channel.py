"""Takes batches to an executor's workers, and brings their reports back."""

import asyncio
import os
import pickle
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from contextlib import suppress
from contextvars import copy_context
from functools import cached_property
from hashlib import sha256
from operator import itemgetter
from typing import Any, TypeVar

from ..errors.causes import describe
from ..errors.portable import Pickler, dumps
from ..machine.code import Linked
from ..machine.coroutines import awaited
from .payload import Unsendable, pack
from .worker import Batch, Report, run_batch, serve

T = TypeVar("T")

_SECONDS_BETWEEN_COUNTS = 2


class Channel:
    """One run's way to its executor. Nothing is pickled for workers that share its memory."""

    def __init__(self, executor: Executor, linked: Linked) -> None:
        self._executor = executor
        self._linked = linked
        self._shares_memory: bool | None = None
        self._pickler: Pickler = pickle.Pickler
        # `Executor` has no way to ask for its size, so this knows the usual ones.
        self._workers: int = getattr(executor, "_max_workers", None) or os.cpu_count() or 1
        self._dask: Any = None
        self._next_count = 0.0
        if type(executor).__module__.startswith("distributed."):
            import cloudpickle

            self._dask, self._pickler = getattr(executor, "_client", None), cloudpickle.Pickler

    async def workers(self) -> int:
        """Return how many calls the executor runs at once. A cluster may grow as the run goes."""
        if self._dask is not None and time.monotonic() >= self._next_count:
            self._next_count = time.monotonic() + _SECONDS_BETWEEN_COUNTS
            with suppress(Exception):  # The next call reports a cluster that has gone.
                self._workers = sum((await awaited(self._dask.nthreads())).values()) or 1
        return self._workers

    async def send(self, batch: Batch, running: set[Future[Any]]) -> Report:
        """Raise `Unsendable` or `BrokenExecutor` if there is no report.

        The call is in `running` for as long as the executor has it, even if this is cancelled.
        """
        if self._shares_memory is None:
            token = bytearray(os.urandom(8))
            self._shares_memory = await self._call(running, itemgetter(0), [token]) is token
        if self._shares_memory:
            return await self._call(running, copy_context().run, run_batch, self._linked, batch)
        key, payload = self._payload
        try:
            pickled = dumps(batch, self._pickler)
        except Exception as error:
            raise Unsendable(f"an instance's input cannot be sent: {describe(error)}") from error
        # No executor lets us choose the worker, so the payload goes to whichever asks for it.
        reply = await self._call(running, serve, key, None, pickled, self._pickler)
        if reply is None:
            reply = await self._call(running, serve, key, payload, pickled, self._pickler)
        if isinstance(reply, Unsendable):
            raise reply
        assert reply is not None
        try:
            report: Report = pickle.loads(reply)
        except Exception as error:
            raise Unsendable(f"what an instance made cannot be read: {describe(error)}") from error
        return report

    @cached_property
    def _payload(self) -> tuple[bytes, bytes]:
        payload = pickle.dumps(pack(self._linked, self._pickler))
        return sha256(payload).digest(), payload

    async def _call(
        self, running: set[Future[Any]], function: Callable[..., T], *arguments: Any
    ) -> T:
        # `asyncio.wrap_future` would make the executor's cancellation look like the run's own.
        loop, done = asyncio.get_running_loop(), asyncio.Event()

        def on_done(future: Future[Any]) -> None:
            running.discard(future)
            with suppress(RuntimeError):  # The run has ended, and its loop is closed.
                loop.call_soon_threadsafe(done.set)

        try:
            future = self._executor.submit(function, *arguments)
            running.add(future)
            future.add_done_callback(on_done)
            await done.wait()
            return future.result()
        except CancelledError as error:
            raise BrokenExecutor("it dropped a batch, as it does on shutting down") from error
        except Exception as error:
            raise BrokenExecutor(describe(error)) from error
