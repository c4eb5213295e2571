"""One invocation of a durable run: how it begins or resumes, and how each ending is stored."""

from collections.abc import Awaitable, Iterable, Iterator, Mapping
from contextlib import suppress
from time import time
from typing import Any
from uuid import uuid4

from attrs import evolve, frozen

from ...ir.errors import FixirError
from ...ir.program import ROOT
from ..errors import Fault, RunError
from ..machine.locations import located
from ..machine.run import Run
from ..machine.suspension import Suspend
from ..machine.watcher import Hold, watch
from ..values import State, detached
from .errors import RECORD_INVALID, SAVE_FAILED, caused_by
from .journal.entries import ROOT_FRAME, STEP
from .journal.places import node_at, place_of, retry_around
from .journal.progress import Progress, SavedFrame
from .journal.recorder import Recorder
from .journal.writer import Writer
from .resume.checks import Signal, already_running, check_case, check_signal, not_found
from .resume.fit import Graph, fit, overlay
from .resume.migrations import Migration, declared, registered, shortest_chain
from .runs import progress_in
from .sessions import SESSION_SAVE_FAILED, Session, Sessions
from .stores.access import Access
from .stores.protocol import RunSummary, Store, StoreError, StorePath

_SECONDS_TO_CLOSE = 0.25


@frozen
class Storage:
    """The options of a run that say how it is kept."""

    store: Store | StorePath | None = None
    sessions: Sessions | None = None
    flush_every: int = 1
    may_block: bool = True
    """False where others share the run's loop."""


class Lifecycle:
    """It holds the claim on the run until `close`.

    A run with no store of its own is saved only if it suspends, and then to `fallback`.
    """

    def __init__(self, run: Run, storage: Storage, fallback: Store) -> None:
        if run.program.dialect == "canvas" and (
            storage.store is not None or storage.sessions is not None
        ):
            message = "a canvas graph cannot use a store: it has no checkpoints and no sessions"
            raise FixirError("store_unsupported", message)
        if type(storage.flush_every) is not int or storage.flush_every < 1:
            raise ValueError(f"`flush_every` must be at least 1, not {storage.flush_every!r}")
        self._run = run
        self._storage = storage
        self._is_attached = False
        self._session: Session | None = None
        self._recorder: Recorder | None = None
        store = fallback if storage.store is None else storage.store
        self._store = Access(store, storage.may_block, create=not run.resumed)

    async def close(self, ending: BaseException | None) -> None:
        """Store how the run ended, unless that is stored already, and give up the claim."""
        writes: list[Awaitable[Any] | None] = []
        with suppress(Exception):  # The error that ended the run is the one to report.
            writes += self._ending_writes(ending) if ending is not None else ()
        waits: list[Awaitable[Any]] = [*filter(None, writes), self._store.close()]
        if not self._store.is_inline:
            import asyncio

            # Whoever gave up on the run does not wait for a busy store. The writes go on.
            is_hurried = self._run.is_cancelled or not isinstance(ending, Exception | None)
            together = asyncio.gather(*waits, return_exceptions=True)
            waits = [asyncio.wait_for(together, _SECONDS_TO_CLOSE if is_hurried else None)]
        for wait in waits:
            with suppress(Exception):
                await wait

    async def begin(self, given: Mapping[str, Any] | None) -> State:
        """Return the state to start from, which is in the store by then."""
        run = self._run
        await self._store.open()
        self._bind_session()
        session = self._session
        state = await session.initial_state(given) if session else run.linked.initial_state(given)
        if self._storage.store is not None:
            try:
                recorder = await self._create(state)
                await recorder.writer.open()
            except Exception as error:
                raise caused_by(error, SAVE_FAILED, "the run cannot be saved") from error
            self._attach(recorder, 0)
        return state

    async def resume(
        self,
        run_id: str,
        signal: Signal,
        changes: Mapping[str, Any] | None,
        migrations: Iterable[Migration] | None,
    ) -> tuple[State, bool]:
        """Return the outermost state, and whether there is anything left to run.

        Nothing is written until all is known to fit, and after a crash not until the first save.
        """
        run, version = self._run, self._run.linked.schemas[0].declared.version
        known = None if migrations is None else registered(migrations, "checkpoint")
        summary = await self._claim(run_id, signal)
        progress, chain = progress_in(await self._store.call("journal", summary.id), summary), []
        if summary.schema_version != version:
            known = declared(run.linked, "checkpoint") if known is None else known
            chain = shortest_chain(known, summary.schema_version, version, "checkpoint")
        graphs = fit(progress, run, chain)
        waking = summary.status == "suspended"
        if waking:
            _overlay(graphs, signal, "suspension_resume_payload_invalid", "the signal does")
            self._keep_attempt(progress, summary.attempt_index)
            summary = evolve(
                summary, signal=detached(signal), signal_id=None, metadata=None, attempt_index=0
            )
        _overlay(graphs[:1], changes, RECORD_INVALID, "the changes do")

        ended = summary.status == "completed"
        run.run_id = summary.invocation_id if waking or ended else str(uuid4())
        run.correlation_id = summary.correlation_id
        if run.session_id is None:
            run.session_id = summary.session_id
        state = progress.root.state or {}
        if ended:
            return state, False
        self._bind_session()
        summary = evolve(
            summary,
            status="running",
            invocation_id=run.run_id,
            session_id=run.session_id,
            schema_version=version,
            error=None,
        )
        try:
            recorder = self._record(summary, progress)
            if waking:
                await recorder.writer.open()
        except Exception as error:
            raise caused_by(error, SAVE_FAILED, "the run cannot be saved") from error
        self._attach(recorder, progress.next_step)
        return state, True

    async def complete(self, state: State) -> None:
        more = {"state": state, "run_id": self._run.run_id}
        try:
            if self._session is not None and self._session.auto_save:
                await self._session.save(state)
        except Exception as error:
            what = "the run has ended, but its session cannot be saved"
            raise caused_by(error, SESSION_SAVE_FAILED, what, **more) from error
        if (recorder := self._recorder) is None:
            return
        try:
            if self._storage.store is None:  # Nobody would ever clear out the fallback.
                await self._store.call("delete", recorder.writer.summary.id)
            else:
                await recorder.writer.amend(status="completed", **self._position(recorder.latest))
        except Exception as error:
            what = "the run has ended, but that cannot be saved"
            raise caused_by(error, SAVE_FAILED, what, **more) from error

    async def suspend(self, suspension: Suspend) -> State:
        """Save the session and then the paused run, and return the outermost state."""
        run, frame, state = self._run, suspension.frame, suspension.state
        if run.program.dialect == "canvas":
            message = "a node of a canvas graph cannot suspend"
            fault = Fault("suspension_in_unsupported_context", message)
            raise located(fault, run, frame, run.program.starts[suspension.place], state)
        if suspension.completes:
            try:
                state = frame.schema.merge(state, suspension.update)
            except Fault as fault:
                pc = run.program.commits[suspension.place]
                raise located(fault, run, frame, pc, state) from fault.__cause__
        outer_states = [suspension.state_around(inner) for inner in frame.lineage()]
        outermost = outer_states[0] if outer_states else state
        try:
            if self._session is not None and self._session.auto_save:
                await self._session.save(outermost)
            await self._pause(suspension, [*outer_states, state])
        except Exception as error:
            category, what = "suspension_persistence_failed", "the suspended run cannot be saved"
            raise caused_by(error, category, what, state=state, run_id=run.run_id) from error
        return outermost

    async def _pause(self, suspension: Suspend, states: list[State]) -> None:
        frame, place, descriptor = suspension.frame, suspension.place, suspension.descriptor
        if (recorder := self._recorder) is None:
            recorder = await self._create(states[0])
            recorder.catch_up(frame, states)
        writer = recorder.writer
        recorder.move(frame, place, suspension.completes, states[-1])
        if suspension.completes:
            writer.pending.append([STEP, None, place, frame.step, frame.attempt, None])
        runs_again = not suspension.completes and place == suspension.origin
        await writer.fold(
            status="suspended",
            signal_id=descriptor.signal_id,
            metadata=descriptor.metadata,
            signal=None,
            attempt_index=suspension.attempt if runs_again else 0,
            **self._position(suspension.origin),
        )

    def _keep_attempt(self, progress: Progress, attempt: int) -> None:
        """A node that runs again after its signal is not being retried."""
        program, node = self._run.program, progress.chain()[-1].node
        place = place_of(program, node.path) if attempt and node else None
        if place is not None and (retry := retry_around(program, place)) is not None:
            self._run.first_attempts[retry] = attempt

    def _ending_writes(self, ending: BaseException) -> Iterator[Hold]:
        if (recorder := self._recorder) is None or not self._is_attached:
            return
        writer, position = recorder.writer, self._position(recorder.latest)
        if not isinstance(ending, RunError):
            # An interruption may have come at any point of a save, so nothing pending is trusted.
            yield writer.amend(status="interrupted", **position)
        elif writer.is_open or ending.category != RECORD_INVALID:
            is_sound = writer.failure is None and writer.summary.status == "running"
            if writer.pending and is_sound and not recorder.buffered:
                yield writer.save()
            if ending.frames:
                position = {"trace": ending.trace, "location": _text(ending.location)}
            error = f"{ending.category}: {ending.message}"
            yield writer.amend(status="failed", error=error, **position)

    async def _create(self, state: State) -> Recorder:
        run, now = self._run, time()
        if not await self._store.claim(run.run_id) or await self._summary(run.run_id):
            raise StoreError("run_exists", f"the store already has a run {run.run_id}")
        summary = RunSummary(
            id=run.run_id,
            invocation_id=run.run_id,
            correlation_id=run.correlation_id,
            status="running",
            started_at=now,
            saved_at=now,
            case=run.linked.selection.case.name,
            schema_version=run.linked.schemas[0].declared.version,
            session_id=run.session_id,
        )
        summary = evolve(summary, **self._position(run.program.place_at[0]))
        return self._record(summary, Progress(SavedFrame(ROOT_FRAME, state)))

    def _record(self, summary: RunSummary, start: Progress) -> Recorder:
        writer = Writer(self._run.linked, self._store, summary, start)
        self._recorder = Recorder(self._run, writer, start, self._storage.flush_every)
        return self._recorder

    def _attach(self, recorder: Recorder, next_step: int) -> None:
        """The recorder comes first, so that other watchers hear of a node once it is saved."""
        watch(self._run, [recorder]).next_step = next_step
        self._is_attached = True

    async def _claim(self, run_id: str, signal: Signal) -> RunSummary:
        """Return the summary of the run, once this invocation is the one that may resume it."""
        summary = await self._summary(run_id)
        if summary is not None:
            if not await self._store.claim(summary.id):
                raise already_running(run_id, signal)
            summary = await self._summary(run_id)  # It may have changed since.
        if summary is None:
            raise not_found(run_id, signal, has_store=self._storage.store is not None)
        check_signal(summary, run_id, signal)
        check_case(summary, run_id, self._run.linked)
        return summary

    def _summary(self, run_id: str) -> Awaitable[RunSummary | None]:
        return self._store.call("summary", run_id)

    def _bind_session(self) -> None:
        run, options = self._run, self._storage.sessions or Sessions()
        if run.session_id is None or (options.store is None and self._storage.store is None):
            return
        store = (
            self._store if options.store is None else Access(options.store, self._storage.may_block)
        )
        self._session = Session(run, run.session_id, store, options)
        run.host.save_session = self._session.save_from_node

    def _position(self, place: int) -> dict[str, Any]:
        if place == ROOT:
            return {}
        node = node_at(self._run.linked, place)
        return {"trace": node.trace, "location": node.location}


def _overlay(
    graphs: list[Graph], fields: Mapping[str, Any] | None, category: str, subject: str
) -> None:
    try:
        overlay(graphs, {} if fields is None else fields)
    except Fault as fault:
        message = f"{subject} not fit: {fault}"
        raise RunError(category, message, help=fault.help, details=fault.details) from None


def _text(value: object) -> str | None:
    return None if value is None else str(value)
