"""A linked program as its host sees it.

Events and stores are imported by the first run that wants them, since start-up time counts.
"""

from collections.abc import (
    AsyncGenerator,
    Callable,
    Generator,
    Iterable,
    Mapping,
    Sequence,
)
from contextlib import aclosing
from operator import methodcaller
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias, TypedDict, TypeVar, Unpack

from ..ir.bundle import Bundle
from ..ir.limits import DEFAULT_LIMITS, Limits
from ..ir.text import did_you_mean
from .invocation import Invocation, Shared, Work
from .linker import Ports, by_name, link_program
from .machine.clock import Clock
from .machine.code import Handler, Linked, LinkOptions
from .machine.host import DEFAULT_THREADS
from .machine.run import DrainSummary
from .machine.watcher import Watcher, watch
from .result import Result as Result

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from .durable.resume.migrations import Migration
    from .durable.sessions import Sessions
    from .durable.stores.protocol import Store, StorePath
    from .events.delivery import Delivery, Observer
    from .events.event import Event
    from .events.stream import Stream
    from .llm.settings import LLM

Observing: TypeAlias = "Observer | Watcher | Callable[[Any], Any]"
Fields = Mapping[str, Any]

T = TypeVar("T")


class RunOptions(TypedDict, total=False):
    """The keyword arguments of `run` and `resume`. A resumed run sets its own two ids."""

    observers: Sequence[Observing]
    watchers: Sequence[Watcher]
    max_steps: int | None
    timeout: float | None
    context: Any
    metadata: Mapping[str, Any] | None
    run_id: str
    correlation_id: str
    clock: Clock
    executor: "Executor | None"
    memory: dict[Any, Any]
    records: dict[str, list[Any]]
    store: "Store | StorePath | None"
    flush_every: int
    record: bool
    session_id: str | None
    sessions: "Sessions | None"


class Runnable(Protocol):
    """What tools need of a `Flow`, and what a replay has too."""

    linked: Linked

    @property
    def run(self) -> Callable[..., Result]: ...


def link(
    bundle: Bundle,
    handlers: Mapping[str, Handler] | Iterable[type] | None = None,
    case: str | None = None,
    *,
    ports: Ports | None = None,
    limits: Limits = DEFAULT_LIMITS,
    threads: int = DEFAULT_THREADS,
    offload: bool = False,
    copy: bool | Literal["check"] = True,
    types: Mapping[str, type] | None = None,
    llm: "LLM | None" = None,
) -> "Flow":
    """Make one case of a bundle ready to run, or raise `LinkError` with all that is missing.

    All its runs share at most `threads` threads. With `offload`, `arun` calls every plain handler
    on one. Without `copy`, handlers share the run's lists and dicts, and must change none.
    `types` has the host's classes for declared types, and `llm` names the model to call.
    """
    if type(threads) is not int or threads < 1:
        raise ValueError(f"`threads` must be at least 1, not {threads!r}")
    if copy is not True and copy is not False and copy != "check":
        raise ValueError(f'`copy` must be True, False or "check", not {copy!r}')
    options = LinkOptions(limits=limits, ports=ports, copy=copy, types=types, llm=llm)
    linked = link_program(bundle, bundle.select(case), by_name(handlers or {}), options)
    return Flow(linked, threads, offload)


class Flow:
    """It may serve any number of runs at once, from any threads."""

    def __init__(
        self, linked: Linked, threads: int = DEFAULT_THREADS, offload: bool = False
    ) -> None:
        self.linked = linked
        self._offload = offload
        self._shared = Shared(threads)
        self._attached: tuple[Observer | Watcher, ...] = ()
        self._deliveries: set[Delivery] = set()

    def run(self, input: Fields | None = None, **options: Unpack[RunOptions]) -> Result:
        """Run to the end or a suspension, and deliver every event. A failure raises `RunError`."""
        invocation = self._prepare(**options)
        return invocation.wait(invocation.start(input))

    async def arun(self, input: Fields | None = None, **options: Unpack[RunOptions]) -> Result:
        """Like `run`, on the caller's loop. `async` observers may lag behind: see `drain`."""
        invocation = self._prepare(**options)
        return await invocation.share_loop(invocation.start(input), self._offload)

    def stream(
        self, input: Fields | None = None, **options: Unpack[RunOptions]
    ) -> "Generator[Event | Result, None, None]":
        """Yield a run's events as they happen, and its `Result` last. Leaving cancels the run."""
        return _blocking(self._stream(lambda each: each.start(input), options, drains=True))

    def astream(
        self, input: Fields | None = None, **options: Unpack[RunOptions]
    ) -> "AsyncGenerator[Event | Result, None]":
        """Like `stream`, on the caller's loop."""
        return self._stream(lambda each: each.start(input), options, drains=False)

    def resume(
        self,
        run_id: str,
        /,
        signal: Fields | None = None,
        *,
        pause: str | None = None,
        changes: Fields | None = None,
        migrations: "Iterable[Migration] | None" = None,
        **options: Unpack[RunOptions],
    ) -> Result:
        """Go on with a suspended run, given its `signal`, or else with one that crashed or failed.

        `pause` is the id of the pause that it answers. `changes` overlay the saved outermost state.
        `migrations` replace those of the source.
        """
        invocation = self._prepare(resumed=True, **options)
        return invocation.wait(invocation.resume(run_id, signal, pause, changes, migrations))

    async def aresume(
        self,
        run_id: str,
        /,
        signal: Fields | None = None,
        *,
        pause: str | None = None,
        changes: Fields | None = None,
        migrations: "Iterable[Migration] | None" = None,
        **options: Unpack[RunOptions],
    ) -> Result:
        """Like `resume`, on the caller's loop."""
        invocation = self._prepare(resumed=True, **options)
        work = invocation.resume(run_id, signal, pause, changes, migrations)
        return await invocation.share_loop(work, self._offload)

    def stream_resume(
        self,
        run_id: str,
        /,
        signal: Fields | None = None,
        *,
        pause: str | None = None,
        changes: Fields | None = None,
        migrations: "Iterable[Migration] | None" = None,
        **options: Unpack[RunOptions],
    ) -> "Generator[Event | Result, None, None]":
        """Like `resume`, yielding as `stream` does."""
        begin = methodcaller("resume", run_id, signal, pause, changes, migrations)
        return _blocking(self._stream(begin, {"resumed": True, **options}, drains=True))

    def astream_resume(
        self,
        run_id: str,
        /,
        signal: Fields | None = None,
        *,
        pause: str | None = None,
        changes: Fields | None = None,
        migrations: "Iterable[Migration] | None" = None,
        **options: Unpack[RunOptions],
    ) -> "AsyncGenerator[Event | Result, None]":
        """Like `aresume`, yielding as `astream` does."""
        begin = methodcaller("resume", run_id, signal, pause, changes, migrations)
        return self._stream(begin, {"resumed": True, **options}, drains=False)

    def attach(self, observer: Observing) -> Callable[[], None]:
        """Give `observer` the events of every later run. Returns a function that detaches it."""
        attached = observer if isinstance(observer, Watcher) else self._observer(observer)
        self._attached += (attached,)

        def detach() -> None:
            self._attached = tuple(other for other in self._attached if other is not attached)

        return detach

    async def drain(self, timeout: float | None = None) -> DrainSummary:
        """Wait for the events of all runs so far. Those left at the timeout are dropped."""
        return await _drain(self._deliveries, timeout, cancel=True)

    async def drain_events_for(self, run_id: str, *, timeout: float | None = None) -> DrainSummary:
        """Wait for one run's events so far. Those left at the timeout are still delivered."""
        own = [delivery for delivery in list(self._deliveries) if delivery.run.run_id == run_id]
        return await _drain(own, timeout, cancel=False)

    def _observer(self, given: "Observer | Callable[[Any], Any]") -> "Observer":
        from .events.delivery import Observer

        observer = given if isinstance(given, Observer) else Observer(given)
        if observer.subgraph is not None:
            used = {place.subgraph for place in self.linked.selection.program.places}
            if observer.subgraph not in used:
                guess = did_you_mean(observer.subgraph, sorted(used))
                raise ValueError(f"no node uses the subgraph `{observer.subgraph}`. {guess or ''}")
        return observer

    def _prepare(
        self,
        stream: "Stream | None" = None,
        /,
        observers: Iterable[Observing] = (),
        watchers: Iterable[Watcher] = (),
        **options: Any,
    ) -> Invocation:
        invocation = Invocation(self.linked, self._shared, **options)
        self._equip(invocation, stream, observers, watchers)
        return invocation

    def _equip(
        self,
        invocation: Invocation,
        stream: "Stream | None" = None,
        observers: Iterable[Observing] = (),
        watchers: Iterable[Watcher] = (),
    ) -> None:
        if observers or self._attached or stream:
            watchers = [*self._observe(invocation, stream, list(observers)), *watchers]
        if watchers:
            watch(invocation.run, list(watchers))

    def _observe(
        self, invocation: Invocation, stream: "Stream | None", given: Sequence[Observing]
    ) -> list[Watcher]:
        """Return the watchers among the attached and the given, after those that serve the rest."""
        from .events.delivery import Delivery
        from .events.emitter import Emitter

        run, groups = invocation.run, (self._attached, given)
        watchers = [each for group in groups for each in group if isinstance(each, Watcher)]
        attached, passed = (
            [self._observer(each) for each in group if not isinstance(each, Watcher)]
            for group in groups
        )
        if stream is not None:
            watchers = [Emitter(run, stream), *watchers, stream]
        if attached or passed:
            invocation.delivery = Delivery(run, attached, passed, self._deliveries)
            watchers.insert(0, Emitter(run, invocation.delivery))
        return watchers

    async def _stream(
        self, begin: Callable[[Invocation], Work], options: Any, drains: bool
    ) -> "AsyncGenerator[Event | Result, None]":
        from .events.stream import Stream

        stream = Stream()
        invocation = self._prepare(stream, **options)
        # On the loop, a plain handler would keep what it emits from the reader.
        run = invocation.share_loop(begin(invocation), offloads=True)
        try:
            async with aclosing(stream.read(run)) as items:
                async for item in items:
                    yield item
        finally:
            if drains:
                await invocation.drain_events(None)


def _blocking(items: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    from .events.stream import blocking

    return blocking(items)


async def _drain(
    deliveries: "Iterable[Delivery]", timeout: float | None, cancel: bool
) -> DrainSummary:
    from .events.delivery import drain

    return await drain(list(deliveries), timeout, cancel)
