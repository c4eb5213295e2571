"""Takes events to observers: one at a time, in order, and with no way for them to harm the run."""

import math
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from types import CoroutineType
from typing import TYPE_CHECKING, Any, get_args

from attrs import field, frozen

from ...ir.text import listed
from ..errors.causes import message_of
from ..machine.code import callee
from ..machine.coroutines import awaited, is_own_ending, on_new_loop
from ..machine.run import DrainSummary, Run
from .event import Emitted, Event, NodeEvent, Phase

if TYPE_CHECKING:
    import asyncio


def _phases(given: Iterable[str] | None) -> frozenset[str] | None:
    if given is None:
        return None
    phases = frozenset([given] if isinstance(given, str) else given)
    if not phases or not phases <= set(get_args(Phase)):
        raise ValueError(f"`phases` must be one or more of {listed(get_args(Phase))}")
    return phases


@frozen(eq=False)
class Observer:
    """A function of an event, plain or `async`, with the events that it wants.

    With `phases`, it gets events of those phases only. With `subgraph`, it gets only events
    from within a use of that subgraph. Only the phase `emitted` brings what handlers emit.
    """

    callback: Callable[[Any], Any]
    phases: frozenset[str] | None = field(default=None, converter=_phases)
    subgraph: str | None = None

    def _wants(self, event: Event) -> bool:
        if self.phases is None:
            return type(event) is not Emitted
        return getattr(event, "phase", "") in self.phases


class Delivery:
    """The events of one run.

    If any observer is `async`, events wait in a queue for a task of their own, and the run never
    waits for them. Plain observers could only block that task's loop, so alone they are called in
    line. `active` is the flow's set of deliveries that have events waiting.
    """

    def __init__(
        self,
        run: Run,
        attached: Sequence[Observer],
        passed: Sequence[Observer],
        active: set["Delivery"],
    ) -> None:
        self.run = run
        self.queues = any(callee(o.callback, 1).waits for o in (*attached, *passed))
        self.post: Callable[[Event], None] = self._enqueue if self.queues else self._deliver_now
        self.delivered = 0
        self._program = run.program
        self._groups = attached, passed
        self._audiences: dict[int, list[Observer]] = {}
        choosy = any(observer.subgraph or observer.phases for observer in (*attached, *passed))
        self._everyone = None if choosy else [*attached, *passed]
        """The audience of every node event, if they all have the same."""
        self._active = active
        self._queue: deque[Event] = deque()
        self._worker: asyncio.Task[None] | None = None
        self._waiters: list[tuple[int, asyncio.Future[None]]] = []

    @property
    def posted(self) -> int:
        return self.delivered + len(self._queue)

    def _enqueue(self, event: Event) -> None:
        """Start the task. While it lives, to post is only to append."""
        import asyncio

        self._queue.append(event)
        self._active.add(self)
        self._worker, self.post = asyncio.create_task(self._deliver()), self._queue.append

    def caught_up(self) -> "asyncio.Future[None]":
        """Return a future that is done once all the events posted so far are delivered."""
        import asyncio

        future: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiters.append((self.posted, future))
        self._wake()
        return future

    def abandon(self) -> None:
        if self._worker is not None:
            self._worker.cancel()
        self.delivered = self.posted
        self._queue.clear()
        self._retire()
        self._wake()

    def _deliver_now(self, event: Event) -> None:
        for observer in (type(event) is NodeEvent and self._everyone) or self._audience(event):
            try:
                result = observer.callback(event)
                if type(result) is CoroutineType:
                    on_new_loop(result)
            except BaseException as error:
                _report(observer, error)

    async def _deliver(self) -> None:
        queue, worker = self._queue, self._worker
        while queue:
            event = queue[0]
            for observer in (type(event) is NodeEvent and self._everyone) or self._audience(event):
                try:
                    result = observer.callback(event)
                    await (result if type(result) is CoroutineType else awaited(result))
                except BaseException as error:
                    _report(observer, error)
            if self._worker is not worker:  # An observer has swallowed its cancellation.
                return
            queue.popleft()
            self.delivered += 1
            if self._waiters:
                self._wake()
        self._retire()

    def _retire(self) -> None:
        self._worker, self.post = None, self._enqueue
        self._active.discard(self)

    def _wake(self) -> None:
        for count, future in self._waiters:
            if count <= self.delivered and not future.done():
                future.set_result(None)
        self._waiters = [waiter for waiter in self._waiters if not waiter[1].done()]

    def _audience(self, event: Event) -> list[Observer]:
        """Attached observers come first, from the outermost graph inwards, and then the run's."""
        graph = event.frame.place
        if graph not in self._audiences:
            places = self._program.places
            around = [None, *(places[place].subgraph for place in self._program.lineage(graph))]
            self._audiences[graph] = [
                observer
                for group in self._groups
                for subgraph in around
                for observer in group
                if observer.subgraph == subgraph
            ]
        return [observer for observer in self._audiences[graph] if observer._wants(event)]


async def drain(
    deliveries: Iterable[Delivery], timeout: float | None, cancel: bool
) -> DrainSummary:
    """Wait for the events posted so far. On a timeout, `cancel` drops those that are left."""
    import asyncio

    if timeout is not None and (math.isnan(timeout) or timeout < 0):
        raise ValueError(f"`timeout` must be at least 0 seconds, not {timeout}")
    owed = {each: each.posted for each in deliveries if each.delivered < each.posted}
    if owed:
        await asyncio.wait([delivery.caught_up() for delivery in owed], timeout=timeout)
    late = {each: count - each.delivered for each, count in owed.items() if count > each.delivered}
    for delivery in late if cancel else ():
        delivery.abandon()
    return DrainSummary(sum(late.values()), bool(late))


def _report(observer: Observer, error: BaseException) -> None:
    if not isinstance(error, Exception) and not is_own_ending(error):
        raise error
    name = getattr(observer.callback, "__name__", type(observer.callback).__name__)
    message = f"the observer `{name}` raised {type(error).__name__}: {message_of(error)}"
    with suppress(RuntimeWarning):  # Even where warnings are errors, the run goes on.
        warnings.warn(message, RuntimeWarning, stacklevel=1)
