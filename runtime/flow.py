"""A linked program as its host sees it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from attrs import Factory, frozen

from ..ir.bundle import Bundle
from ..ir.limits import DEFAULT_LIMITS, Limits
from ..ir.program import ROOT
from ..ir.text import did_you_mean
from .clock import Clock
from .delivery import Delivery, DrainSummary, Observer, drain
from .emitter import Emitter
from .errors import Abort, Fault, RunError
from .frames import Frame, Scope
from .handlers import Handler
from .interpreter import execute
from .linker import Linked, Ports
from .run import Run
from .values import State
from .waiting import on_new_loop, without_loop
from .watch import Watcher, tell

if TYPE_CHECKING:
    from concurrent.futures import Executor

Observing = Observer | Callable[[Any], Any]


class RunOptions(TypedDict, total=False):
    """The keyword arguments of `run` and `arun`."""

    observers: Sequence[Observing]
    watchers: Sequence[Watcher]
    max_steps: int
    run_id: str
    correlation_id: str
    clock: Clock
    executor: "Executor | None"
    memory: dict[Any, Any]
    records: dict[str, list[Any]]


@frozen
class Result:
    """A run that did not fail. `records` holds what timing and `ctx.record` collected."""

    state: State
    run_id: str
    correlation_id: str
    outcome: Literal["completed", "suspended"] = "completed"
    records: dict[str, list[Any]] = Factory(dict)
    containers: dict[str, Any] = Factory(dict)


def link(
    bundle: Bundle,
    handlers: Mapping[str, Handler] | None = None,
    case: str | None = None,
    *,
    ports: Ports | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> "Flow":
    """Make one case of a bundle ready to run, or raise `LinkError` with all that is missing."""
    return Flow(Linked(bundle, bundle.select(case), dict(handlers or {}), ports, limits))


class Flow:
    """It may serve any number of runs at once, from any threads."""

    def __init__(self, linked: Linked) -> None:
        self.linked = linked
        self._attached: tuple[Observer, ...] = ()
        self._deliveries: set[Delivery] = set()

    def run(self, input: Mapping[str, Any] | None = None, **options: Unpack[RunOptions]) -> Result:
        """Run to the end and deliver every event. A failure raises `RunError`."""
        run = self._prepare(**options)
        if self.linked.needs_loop or (run.delivery and run.delivery.queues):
            return on_new_loop(self._invoke_and_drain(run, input))
        run.has_loop = False
        return without_loop(self._invoke(run, input))

    async def arun(
        self, input: Mapping[str, Any] | None = None, **options: Unpack[RunOptions]
    ) -> Result:
        """Like `run`, on the caller's loop. `async` observers may lag behind: see `drain`."""
        return await self._invoke(self._prepare(**options), input)

    def attach(self, observer: Observing) -> Callable[[], None]:
        """Give `observer` the events of every later run. Returns a function that detaches it."""
        attached = self._observer(observer)
        self._attached += (attached,)

        def detach() -> None:
            self._attached = tuple(other for other in self._attached if other is not attached)

        return detach

    async def drain(self, timeout: float | None = None) -> DrainSummary:
        """Wait for the events of all runs so far. Those left at the timeout are dropped."""
        return await drain(list(self._deliveries), timeout, cancel=True)

    async def drain_events_for(self, run_id: str, *, timeout: float | None = None) -> DrainSummary:
        """Wait for one run's events so far. Those left at the timeout are still delivered."""
        own = [delivery for delivery in list(self._deliveries) if delivery.run_id == run_id]
        return await drain(own, timeout, cancel=False)

    def _observer(self, given: Observing) -> Observer:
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
        run = Run(self.linked, **options)
        passed, emitters = [self._observer(observer) for observer in observers], []
        if passed or self._attached:
            run.delivery = Delivery(
                run.run_id, run.program, self._attached, passed, self._deliveries
            )
            emitters.append(Emitter(run, run.delivery.post))
        run.watch([*emitters, *watchers])
        return run

    async def _invoke_and_drain(self, run: Run, input: Mapping[str, Any] | None) -> Result:
        try:
            result = await self._invoke(run, input)
        except RunError:
            await drain(filter(None, [run.delivery]), None, cancel=False)
            raise
        await drain(filter(None, [run.delivery]), None, cancel=False)
        return result

    async def _invoke(self, run: Run, input: Mapping[str, Any] | None) -> Result:
        try:
            state = self.linked.initial_state(input)
        except Fault as fault:
            message = f"the input does not fit: {fault}"
            raise RunError(
                fault.category, message, help=fault.help, details=fault.details
            ) from None
        state, containers = self.linked.outputs(await _to_the_end(run, state))
        return Result(state, run.run_id, run.correlation_id, "completed", run.records, containers)


async def _to_the_end(run: Run, state: State) -> State:
    hooks, frame = run.hooks, Frame(None, ROOT, run.linked.schemas[0], {}, run.strand())
    try:
        try:
            if hooks is not None:
                tell(hooks.start, run)
                tell(hooks.enter, frame, state)
            state = await execute(run, frame, 0, state, Scope())
        except Abort as abort:
            raise abort.error from abort.error.__cause__
    except BaseException as ending:
        if hooks is not None:
            tell(hooks.finish, ending)
        raise
    finally:
        run.close()
    if hooks is not None:
        tell(hooks.finish, state)
    return state
