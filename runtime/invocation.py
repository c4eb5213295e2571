"""One call of `run` or `resume`: it assembles a run from what the host has turned on.

Stores, executors and asyncio are imported by the first run that wants them.
"""

from collections.abc import Awaitable, Callable, Coroutine, Mapping
from contextlib import ExitStack
from contextvars import copy_context
from typing import TYPE_CHECKING, Any, TypeVar

from ..ir.program import ROOT
from .errors import Abort, Fault, RunError
from .machine.code import Linked
from .machine.coroutines import on_new_loop, without_loop
from .machine.frames import Frame, Scope, new_frame
from .machine.hooks import tell
from .machine.host import LocalHost
from .machine.interpreter import execute
from .machine.locations import error_at, located
from .machine.run import SESSION_ID, DrainSummary, Execute, Run, Stop
from .machine.suspension import Suspend
from .result import Result, result_of, suspended
from .values import State

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from .durable.lifecycle import Lifecycle
    from .durable.sessions import Sessions
    from .durable.stores.protocol import Store, StorePath
    from .events.delivery import Delivery
    from .machine.forks import Group
    from .threads import Threads

T = TypeVar("T")
Work = Coroutine[Any, Any, Result]

_NO_MIDDLEWARE = Scope()


class Shared:
    """What the runs of one flow have in common. Each part is made when it is first wanted."""

    def __init__(self, threads: int) -> None:
        self._size = threads
        self._parts: dict[str, Any] = {}  # `setdefault` is atomic, so threads agree on one.

    def threads(self) -> "Threads":
        from .threads import Threads

        pool: Threads = self._parts.get("threads") or self._parts.setdefault(
            "threads", Threads(self._size)
        )
        return pool

    def fallback_store(self) -> "Store":
        from .durable.stores.memory import ObjectStore

        store: Store = self._parts.get("store") or self._parts.setdefault("store", ObjectStore())
        return store


class Invocation(LocalHost):
    """The host of one run. With `offloads`, every plain handler gets a thread."""

    def __init__(
        self,
        linked: Linked,
        shared: Shared,
        *,
        context: Any = None,
        timeout: float | None = None,
        executor: "Executor | None" = None,
        store: "Store | StorePath | None" = None,
        sessions: "Sessions | None" = None,
        flush_every: int = 1,
        record: bool = False,
        **options: Any,
    ) -> None:
        super().__init__()
        if timeout is not None and (isinstance(timeout, bool) or not timeout >= 0):
            raise ValueError(f"`timeout` must be at least 0 seconds, not {timeout!r}")
        if record and store is None:
            raise ValueError("`record=True` needs a `store`, to keep the record in")
        self.run = Run(linked, self, **options)
        self.delivery: Delivery | None = None
        self.offloads = timeout is not None
        self._shared, self._context, self._executor = shared, context, executor
        self._store, self._sessions, self._flush_every = store, sessions, flush_every
        self._record, self._timeout, self._deadline = record, timeout, 0.0
        self._may_block = timeout is None
        self._lifecycle: Lifecycle | None = None

    @property
    def context(self) -> Any:
        return self._context

    def threads(self) -> "Threads":
        return self._shared.threads()

    async def drain_events(self, timeout: float | None) -> DrainSummary:
        from .events.delivery import drain

        return await drain(filter(None, [self.delivery]), timeout, cancel=False)

    async def schedule(
        self, group: "Group", execute: Execute, members: list[int] | None = None
    ) -> Stop | None:
        from .machine.forks import Instances

        if self._executor is None or members is not None or not isinstance(group, Instances):
            return await super().schedule(group, execute, members)
        from .remote.dispatch import dispatch

        return await dispatch(group, self._executor, self, execute)

    def wait(self, work: Work) -> Result:
        """Do `work`, which is `start` or `resume`, in this thread, and deliver every event."""
        if self._needs_loop():
            return on_new_loop(self._drained(work))
        self.run.has_loop = False
        return copy_context().run(without_loop, work)

    async def share_loop(self, work: Work, offloads: bool) -> Result:
        """Do `work` on the caller's loop."""
        self._may_block, self.offloads = False, self.offloads or offloads
        return await self._supervised(work)

    def start(self, input: Mapping[str, Any] | None) -> Work:
        return self._ended(self._start, input)

    def resume(self, run_id: str, signal: Any, pause: Any, changes: Any, known: Any) -> Work:
        return self._ended(self._resume, (run_id, signal, pause, changes, known))

    def _needs_loop(self) -> bool:
        if self.run.linked.needs_loop or self.offloads or (self.delivery and self.delivery.queues):
            return True
        if self._store is None and self._sessions is None:
            return False
        from .durable.stores.access import is_async

        return is_async(self._store) or is_async(self._sessions and self._sessions.store)

    async def _supervised(self, work: Work) -> Result:
        from .loops import supervised

        self.bind_loop()
        assert self._loop is not None
        self._deadline = self._loop.time() + (self._timeout or 0)
        try:
            return await supervised(work, self._note_cancellation)
        finally:
            work.close()  # If it was cancelled before it began.

    def _note_cancellation(self) -> None:
        self.run.is_cancelled = True

    async def _drained(self, work: Work) -> Result:
        try:
            result = await self._supervised(work)
        except RunError:
            await self.drain_events(None)
            raise
        if self.delivery is not None:
            await self.drain_events(None)
        return result

    async def _ended(self, begin: Callable[[T], Work], given: T) -> Result:
        ending = None
        try:
            return await begin(given)
        except BaseException as raised:
            ending = raised
            raise
        finally:
            self.run.has_ended = True
            if self._lifecycle is not None and not isinstance(ending, GeneratorExit):
                await self._lifecycle.close(ending)

    async def _start(self, input: Mapping[str, Any] | None) -> Result:
        run, input = self.run, self.run.linked.plain(input)
        try:
            if self._store is None and self._sessions is None and not run.linked.waits:
                state = run.linked.initial_state(input)
            else:
                state = await self._in_time(self._begin(input))
        except Fault as fault:
            message = f"the input does not fit: {fault}"
            error = RunError(fault.category, message, help=fault.help, details=fault.details)
            if run.hooks is not None:
                tell(run.hooks.start, run)
                self._finish(error)
            raise error from None
        return await self._execute(0, state)

    async def _begin(self, input: Mapping[str, Any] | None) -> State:
        return await self._durable().begin(input, {})

    async def _resume(self, given: tuple[Any, ...]) -> Result:
        from .durable.resume.checks import Request

        (run_id, signal, pause, changes, known), plain = given, self.run.linked.plain
        request = Request(run_id, plain(signal), pause, plain(changes), known)
        address, state = await self._in_time(self._durable().resume(request))
        return (
            result_of(self.run, state) if address is None else await self._execute(address, state)
        )

    def _durable(self) -> "Lifecycle":
        if self._lifecycle is None:
            from .durable.lifecycle import Lifecycle, Storage

            options = self._sessions, self._flush_every, self._record, self._may_block
            storage = Storage(self._store, *options)
            self._lifecycle = Lifecycle(self.run, storage, self._shared.fallback_store())
        return self._lifecycle

    async def _execute(self, address: int, state: State) -> Result:
        run, hooks = self.run, self.run.hooks
        frame = new_frame(None, ROOT, run.linked.schemas[0], {}, run.strand(self.offloads))
        if SESSION_ID.get() != run.session_id:
            SESSION_ID.set(run.session_id)
        outcome: State | BaseException = state
        try:
            try:
                if hooks is not None:
                    tell(hooks.start, run)
                    tell(hooks.enter, frame, state)
                work = execute(run, frame, address, state, _NO_MIDDLEWARE)
                outcome = state = await self._in_time(work)
            except Abort as abort:
                raise abort.error from abort.error.__cause__
            except Suspend as suspension:
                outcome = suspension
                return suspended(run, *await self._durable().suspend(suspension))
            if self._lifecycle is not None:
                await self._complete(state)
            return result_of(run, state)
        except BaseException as ending:
            outcome = ending
            raise
        finally:
            run.has_ended = True
            if hooks is not None:
                self._finish(outcome)

    async def _complete(self, state: State) -> None:
        await self._durable().complete(state)

    def _in_time(self, work: Awaitable[T]) -> Awaitable[T]:
        return self._until_deadline(work) if self.run.has_loop else work

    async def _until_deadline(self, work: Awaitable[T]) -> T:
        """Turn a cancellation that is not the caller's into the failure of the node in flight."""
        import asyncio

        run, task, expired = self.run, asyncio.current_task(), False
        assert task is not None

        def expire() -> None:
            nonlocal expired
            if not run.is_cancelled:
                expired, run.is_cancelled, run.stopped_at = True, True, None
                task.cancel()

        timer = None if self._timeout is None else task.get_loop().call_at(self._deadline, expire)
        try:
            return await work
        except asyncio.CancelledError as cancellation:
            if expired and not task.uncancel():
                raise self._failure(self._timed_out()) from None
            if run.is_cancelled or run.stopped_at is None:
                raise
            task.uncancel()
            raise self._failure(located(cancellation, run, *run.stopped_at)) from cancellation
        finally:
            if timer is not None:
                timer.cancel()

    def _timed_out(self) -> RunError:
        run, message = self.run, f"the run has not ended in {self._timeout:g} s"
        help = "if it needs longer, raise `--timeout` or `timeout=`"
        if run.stopped_at is None:
            return RunError("timeout", f"{message}, waiting for its store", run_id=run.run_id)
        return error_at(run, *run.stopped_at, "timeout", message, help)

    def _failure(self, error: RunError) -> RunError:
        """Tell watchers of an error that the interpreter has not seen, from the inside out."""
        if self.run.hooks is not None and self.run.stopped_at is not None:
            frame: Frame | None = self.run.stopped_at[0]
            while frame is not None:
                tell(self.run.hooks.fail, frame, error, True)
                frame = frame.parent
        return error

    def _finish(self, outcome: State | BaseException) -> None:
        """Tell every watcher, even if one raises."""
        with ExitStack() as calls:
            for hook in reversed(self.run.hooks.finish if self.run.hooks else ()):
                calls.callback(hook, outcome)
