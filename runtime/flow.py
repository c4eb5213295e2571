"""A linked program as its host sees it.

Events and stores are imported by the first run that wants them, since start-up time counts.
"""

from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict, Unpack, cast

from attrs import Factory, frozen

from ..ir.bundle import Bundle
from ..ir.limits import DEFAULT_LIMITS, Limits
from ..ir.program import ROOT
from ..ir.source import Location
from ..ir.text import did_you_mean
from .errors import Abort, Fault, RunError
from .linker import Ports, link_program
from .machine.clock import Clock
from .machine.code import Handler, Linked
from .machine.coroutines import on_new_loop, without_loop
from .machine.forks import Group, Instances
from .machine.frames import Frame, Scope
from .machine.hooks import Hooks, tell
from .machine.host import LocalHost
from .machine.interpreter import execute
from .machine.run import SESSION_ID, DrainSummary, Execute, Run, Stop
from .machine.suspension import Descriptor, Suspend
from .machine.watcher import Watcher, watch
from .values import State, detached

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from .durable.lifecycle import Lifecycle
    from .durable.resume.migrations import Migration
    from .durable.sessions import Sessions
    from .durable.stores.protocol import Store, StorePath
    from .events.delivery import Delivery, Observer

Observing: TypeAlias = "Observer | Watcher | Callable[[Any], Any]"
Fields = Mapping[str, Any]

_NO_MIDDLEWARE = Scope()
_STORAGE = ("store", "sessions", "flush_every")


class RunOptions(TypedDict, total=False):
    """The keyword arguments of `run` and `resume`. A resumed run sets its own two ids."""

    observers: Sequence[Observing]
    watchers: Sequence[Watcher]
    max_steps: int | None
    run_id: str
    correlation_id: str
    clock: Clock
    executor: "Executor | None"
    memory: dict[Any, Any]
    records: dict[str, list[Any]]
    store: "Store | StorePath | None"
    flush_every: int
    session_id: str | None
    sessions: "Sessions | None"


@frozen
class Result:
    """A run that did not fail. `records` holds what timing and `ctx.record` collected.

    If it is suspended, `state` is the outermost graph's so far, `descriptor` says what it waits
    for, and `namespace` and `location` lead to the node that suspended it.
    """

    state: State
    run_id: str
    correlation_id: str
    outcome: Literal["completed", "suspended"] = "completed"
    records: dict[str, list[Any]] = Factory(dict)
    containers: dict[str, Any] = Factory(dict)
    descriptor: Descriptor | None = None
    namespace: tuple[str, ...] = ()
    location: Location | None = None

    @property
    def node_name(self) -> str | None:
        return self.namespace[-1] if self.namespace else None


def link(
    bundle: Bundle,
    handlers: Mapping[str, Handler] | None = None,
    case: str | None = None,
    *,
    ports: Ports | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> "Flow":
    """Make one case of a bundle ready to run, or raise `LinkError` with all that is missing."""
    return Flow(link_program(bundle, bundle.select(case), dict(handlers or {}), ports, limits))


class Flow:
    """It may serve any number of runs at once, from any threads."""

    def __init__(self, linked: Linked) -> None:
        self.linked = linked
        self._attached: tuple[Observer | Watcher, ...] = ()
        self._deliveries: set[Delivery] = set()
        self._stores: dict[str, Store] = {}

    def run(self, input: Fields | None = None, **options: Unpack[RunOptions]) -> Result:
        """Run to the end or a suspension, and deliver every event. A failure raises `RunError`."""
        run = self._prepare(**options)
        return self._wait(run, self._start(run, input))

    async def arun(self, input: Fields | None = None, **options: Unpack[RunOptions]) -> Result:
        """Like `run`, on the caller's loop. `async` observers may lag behind: see `drain`."""
        return await self._start(self._prepare(**options), input)

    def resume(
        self,
        run_id: str,
        /,
        signal: Fields | None = None,
        *,
        changes: Fields | None = None,
        migrations: "Iterable[Migration] | None" = None,
        **options: Unpack[RunOptions],
    ) -> Result:
        """Go on with a suspended run, given its `signal`, or else with one that crashed or failed.

        `changes` overlay the saved outermost state. `migrations` replace those of the source.
        """
        run = self._prepare(resumed=True, **options)
        return self._wait(run, self._continue(run, run_id, signal, changes, migrations))

    async def aresume(
        self,
        run_id: str,
        /,
        signal: Fields | None = None,
        *,
        changes: Fields | None = None,
        migrations: "Iterable[Migration] | None" = None,
        **options: Unpack[RunOptions],
    ) -> Result:
        """Like `resume`, on the caller's loop."""
        run = self._prepare(resumed=True, **options)
        return await self._continue(run, run_id, signal, changes, migrations)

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
        return await _drain(own, timeout)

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
        self, observers: Iterable[Observing] = (), watchers: Iterable[Watcher] = (), **options: Any
    ) -> Run:
        storage = {name: options.pop(name) for name in _STORAGE if name in options}
        run = Run(self.linked, _Services(options.pop("executor", None), storage), **options)
        if observers or self._attached:
            watchers = [*self._observe(run, self._attached, list(observers)), *watchers]
        if watchers:
            watch(run, list(watchers))
        return run

    def _observe(self, run: Run, *groups: Sequence[Observing]) -> list[Watcher]:
        """Return the watchers among the attached and the passed, and one that serves the rest."""
        from .events.delivery import Delivery
        from .events.emitter import Emitter

        watchers = [each for group in groups for each in group if isinstance(each, Watcher)]
        attached, passed = (
            [self._observer(each) for each in group if not isinstance(each, Watcher)]
            for group in groups
        )
        if not attached and not passed:
            return watchers
        _services(run).delivery = delivery = Delivery(run, attached, passed, self._deliveries)
        return [Emitter(run, delivery.post), *watchers]

    def _wait(self, run: Run, invocation: Coroutine[Any, Any, Result]) -> Result:
        delivery = _services(run).delivery
        if self.linked.needs_loop or (delivery and delivery.queues):
            return on_new_loop(_drained(run, invocation))
        run.has_loop = False
        return without_loop(invocation)

    async def _start(self, run: Run, input: Fields | None) -> Result:
        storage = _services(run).storage
        if storage.get("store") is None and storage.get("sessions") is None:
            return await self._invoke(run, _admitted(run, self.linked.initial_state, input), None)
        with self._lifecycle(run) as lifecycle:
            return await self._invoke(run, _admitted(run, lifecycle.begin, input), lifecycle)

    async def _continue(self, run: Run, *request: Any) -> Result:
        with self._lifecycle(run) as lifecycle:
            state, unfinished = lifecycle.resume(*request)
            return await self._invoke(run, state, lifecycle) if unfinished else _result(run, state)

    def _lifecycle(self, run: Run) -> "Lifecycle":
        from .durable.lifecycle import Lifecycle, Storage
        from .durable.stores.memory import MemoryStore

        # `setdefault` is atomic, so threads that suspend at once agree on one store.
        fallback = self._stores.setdefault("fallback", MemoryStore())
        return Lifecycle(run, Storage(**_services(run).storage), fallback)

    async def _invoke(self, run: Run, state: State, lifecycle: "Lifecycle | None") -> Result:
        hooks, frame = run.hooks, Frame(None, ROOT, run.linked.schemas[0], {}, run.strand())
        session = SESSION_ID.set(run.session_id)
        outcome: State | BaseException = state
        try:
            try:
                if hooks is not None:
                    tell(hooks.start, run)
                    tell(hooks.enter, frame, state)
                outcome = state = await execute(run, frame, 0, state, _NO_MIDDLEWARE)
            except Abort as abort:
                raise abort.error from abort.error.__cause__
            except Suspend as suspension:
                outcome = suspension
                with nullcontext(lifecycle) if lifecycle else self._lifecycle(run) as keeper:
                    return _suspended(run, keeper.suspend(suspension), suspension)
            if lifecycle is not None:
                lifecycle.complete(state)
            return _result(run, state)
        except BaseException as ending:
            outcome = ending
            raise
        finally:
            run.has_ended = True
            _services(run).close()
            try:
                if hooks is not None:
                    _finish(hooks, outcome)
            finally:
                SESSION_ID.reset(session)


class _Services(LocalHost):
    """What the host has turned on for one run."""

    def __init__(self, executor: "Executor | None", storage: dict[str, Any]) -> None:
        super().__init__()
        self.executor = executor
        self.storage = storage
        self.delivery: Delivery | None = None

    async def drain_events(self, timeout: float | None) -> DrainSummary:
        return await _drain([self.delivery], timeout)

    async def schedule(
        self, group: Group, execute: Execute, members: list[int] | None = None
    ) -> Stop | None:
        if self.executor is None or members is not None or not isinstance(group, Instances):
            return await super().schedule(group, execute, members)
        from .remote.dispatch import dispatch

        return await dispatch(group, self.executor, self, execute)


def _services(run: Run) -> _Services:
    return cast(_Services, run.host)


def _admitted(run: Run, begin: Callable[[Fields | None], State], input: Fields | None) -> State:
    try:
        return begin(input)
    except Fault as fault:
        message = f"the input does not fit: {fault}"
        error = RunError(fault.category, message, help=fault.help, details=fault.details)
    if run.hooks is not None:
        tell(run.hooks.start, run)
        _finish(run.hooks, error)
    raise error


def _finish(hooks: Hooks, outcome: State | BaseException) -> None:
    """Tell every watcher, even if one raises."""
    with ExitStack() as calls:
        for hook in reversed(hooks.finish):
            calls.callback(hook, outcome)


async def _drain(
    deliveries: "Iterable[Delivery | None]", timeout: float | None = None, cancel: bool = False
) -> DrainSummary:
    from .events.delivery import drain

    return await drain([*filter(None, deliveries)], timeout, cancel)


async def _drained(run: Run, invocation: Coroutine[Any, Any, Result]) -> Result:
    try:
        result = await invocation
    except RunError:
        await _drain([_services(run).delivery])
        raise
    await _drain([_services(run).delivery])
    return result


def _result(run: Run, state: State) -> Result:
    state, containers = run.linked.outputs(state)
    return Result(state, run.run_id, run.correlation_id, "completed", run.records, containers)


def _suspended(run: Run, state: State, suspension: Suspend) -> Result:
    places = (run.program.places[place] for place in run.program.lineage(suspension.origin))
    return Result(
        detached(state),
        run.run_id,
        run.correlation_id,
        "suspended",
        run.records,
        descriptor=suspension.descriptor,
        namespace=tuple(place.name for place in places if place.kind != "branch"),
        location=run.linked.selection.location(suspension.origin),
    )
