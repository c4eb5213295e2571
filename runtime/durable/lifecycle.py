"""One invocation of a durable run: how it begins or resumes, and how each ending is stored."""

import warnings
from collections.abc import Awaitable, Iterator, Mapping
from contextlib import AsyncExitStack, suppress
from functools import partial
from time import time
from typing import Any
from uuid import uuid4

from attrs import evolve, frozen

from ...ir.errors import FixirError
from ..errors import RunError
from ..interceptors import tape
from ..machine.forks import conclude
from ..machine.run import Run
from ..machine.suspension import Suspend
from ..machine.watcher import Hold, watch
from ..values import State, detached
from .canvas import CanvasRecorder, CanvasSession, flattened, resume_canvas
from .errors import RECORD_INVALID, SAVE_FAILED, caused_by
from .journal.entries import ROOT_FRAME
from .journal.middleware import save_calls
from .journal.progress import Progress, SavedFrame, SavedPause
from .journal.recorder import Recorder
from .journal.writer import Writer
from .resume import checks
from .resume.answers import answer, change
from .resume.checks import Request
from .resume.fit import check_counts, fit
from .resume.migrations import chain_for, noting
from .runs import progress_in
from .sessions import Session, Sessions, failure_category
from .stores.access import Access
from .stores.protocol import RunSummary, Store, StoreError, StorePath

_SECONDS_TO_CLOSE = 0.25

Start = tuple[int | None, State]
"""The address to run from, or None if the run has completed; and the outermost state."""


@frozen
class Storage:
    """The options of a run that say how it is kept."""

    store: Store | StorePath | None = None
    sessions: Sessions | None = None
    flush_every: int = 1
    record: bool = False
    may_block: bool = True
    """False where others share the run's loop."""


class Lifecycle:
    """It holds the claim on the run until `close`.

    A run with no store of its own goes to `fallback`, which keeps it only if it suspends.
    """

    def __init__(self, run: Run, storage: Storage, fallback: Store) -> None:
        if type(storage.flush_every) is not int or storage.flush_every < 1:
            raise ValueError(f"`flush_every` must be at least 1, not {storage.flush_every!r}")
        self._run = run
        self._storage = storage
        self._is_canvas = run.program.dialect == "canvas"
        self._is_attached = self._records = False
        self._session: Session | None = None
        self._recorder: Recorder | None = None
        store = fallback if storage.store is None else storage.store
        self._store = Access(store, storage.may_block, create=not run.resumed)

    async def close(self, ending: BaseException | None) -> None:
        """Store how the run ended, unless that is stored already, and give up the claim."""
        writes: list[Awaitable[Any] | None] = []
        try:
            with suppress(Exception):  # The error that ended the run is the one to report.
                writes += self._ending_writes(ending) if ending is not None else ()
        finally:
            await self._finish([*filter(None, writes), self._store.close()], ending)

    async def _finish(self, waits: list[Awaitable[Any]], ending: BaseException | None) -> None:
        if not self._store.is_inline:
            import asyncio

            # Whoever gave up on the run does not wait for a busy store. The writes go on.
            is_hurried = self._run.is_cancelled or not isinstance(ending, Exception | None)
            together = asyncio.gather(*waits, return_exceptions=True)
            waits = [asyncio.wait_for(together, _SECONDS_TO_CLOSE if is_hurried else None)]
        async with AsyncExitStack() as steps:  # Not even a second Ctrl-C may keep the claim.
            for wait in reversed(waits):
                steps.push_async_callback(_quietly, wait)

    async def begin(self, given: Mapping[str, Any] | None, kept: State) -> State:
        """Return the state to start from, which is in the store by then.

        `kept` stands for a session, if the run has none.
        """
        run = self._run
        await self._store.open()
        self._records = self._storage.record
        if self._records and not self._store.has("record"):
            message = "this store cannot keep records: it lacks the methods of `fixir.RecordStore`"
            raise FixirError("store_unsupported", message)
        if session := self._bind_session():
            state, kept = await session.initial_state(given)
        else:
            state = (CanvasSession if self._is_canvas else Session).start(run, kept, given)
        if self._storage.store is not None or run.linked.waits:
            try:
                recorder = await self._create(state, input=given, session=kept)
                await recorder.writer.open()
            except Exception as error:
                raise caused_by(error, SAVE_FAILED, "the run cannot be saved") from error
            self._attach(recorder, 0)
        return state

    async def resume(self, request: Request) -> Start:
        """Nothing is written until all is known to fit, and after a crash not until a save."""
        run, migrated = self._run, list[Any]()
        summary = await self._claim(request)
        progress = progress_in(await self._store.call("journal", summary.id), summary)
        pause = checks.answered(summary, progress.pauses(), request)
        checks.check_case(summary, run.linked)
        chain = chain_for(summary.schema_version, run.linked, request.migrations)
        keeps_id = summary.status in ("suspended", "completed")
        run.run_id = summary.invocation_id if keeps_id else str(uuid4())
        run.correlation_id = summary.correlation_id
        if run.session_id is None:
            run.session_id = summary.session_id
        session = None if summary.status == "completed" else self._bind_session()
        if self._is_canvas:
            graphs = []
        else:
            graphs = fit(progress, run, noting(chain, migrated) if summary.is_recorded else chain)
        if session is not None and run.session_id == summary.session_id:
            session.take_up(progress, summary.status == "suspended")
        if self._is_canvas:
            address, state = resume_canvas(progress, run, pause, request)
        else:
            if pause is not None and request.signal is not None:
                answer(progress, graphs, run, pause.id, request.signal)
            change(graphs[0], {} if request.changes is None else request.changes)
            check_counts(graphs, run)
            address, state = 0, progress.root.state or {}
        checks.warn_of_another_case(summary, run.linked)
        if summary.status == "completed":
            return None, state

        self._records = summary.is_recorded
        if self._storage.record and not summary.is_recorded:
            message = f"run {summary.id} began without a record, so it gets none now"
            warnings.warn(message, RuntimeWarning, stacklevel=1)
        progress.resumes += 1
        summary = self._running(summary, progress, pause, request)
        given = {
            "changes": request.changes,
            "migrated": migrated,
            "signal": pause and request.signal,
        }
        try:
            recorder = self._record(summary, progress, pause=pause and pause.listed(), **given)
            if pause is not None:
                await recorder.writer.open()
        except Exception as error:
            raise caused_by(error, SAVE_FAILED, "the run cannot be saved") from error
        self._attach(recorder, progress.next_step)
        return address, state

    async def complete(self, state: State) -> None:
        more = {"state": state, "run_id": self._run.run_id}
        try:
            if self._session is not None and self._session.auto_save:
                await self._session.save(state)
        except Exception as error:
            what = "the run has ended, but its session cannot be saved"
            raise caused_by(error, failure_category(error), what, **more) from error
        if (recorder := self._recorder) is None:
            return
        try:
            if self._storage.store is None:  # Nobody would ever clear out the fallback.
                await self._store.call("delete", recorder.writer.summary.id)
            else:
                entries, position = recorder.writer.tape + self._end(None), self._position()
                await recorder.writer.amend(entries, status="completed", answers=[], **position)
        except Exception as error:
            what = "the run has ended, but that cannot be saved"
            raise caused_by(error, SAVE_FAILED, what, **more) from error

    async def suspend(self, suspension: Suspend) -> tuple[State, list[SavedPause]]:
        """Save the session and then the paused run. Return the outermost state, and the pauses."""
        run, frame = self._run, suspension.frame
        conclude(run, suspension)
        states = [*map(suspension.state_around, frame.lineage()), suspension.state]
        try:
            if self._session is not None and self._session.auto_save:
                await self._session.save(states[0])
            if (recorder := self._recorder) is None:
                recorder = await self._create(states[0])
                recorder.catch_up(frame, states)
            if not suspension.stands_for_members:
                recorder.pause(frame, suspension)
            recorder.writer.tape += self._end(None)
            progress = await recorder.writer.fold(status="suspended", signal=None, answers=[])
        except Exception as error:
            category = failure_category(error, "suspension_persistence_failed")
            more = {"state": suspension.state, "run_id": run.run_id}
            raise caused_by(error, category, "the suspended run cannot be saved", **more) from error
        return states[0], progress.pauses()

    def _ending_writes(self, ending: BaseException) -> Iterator[Hold]:
        if (recorder := self._recorder) is None or not self._is_attached:
            return
        writer, position = recorder.writer, self._position()
        if self._storage.store is None and not self._run.resumed:
            yield self._store.call("delete", writer.summary.id)
        elif not isinstance(ending, RunError):
            # An interruption may have come at any point of a save, so nothing pending is trusted.
            yield writer.amend([], status="interrupted", **position)
        elif writer.is_open or ending.category != RECORD_INVALID:
            is_sound = writer.failure is None and writer.summary.status == "running"
            has_more = writer.pending and (self._records or not recorder.buffered)
            if is_sound and (has_more or writer.tape):
                with suppress(Exception):
                    yield writer.save()
            if ending.frames:
                position = {"trace": ending.trace, "location": _text(ending.location)}
            error = f"{ending.category}: {ending.message}"
            yield writer.amend(self._end(ending), status="failed", error=error, **position)

    def _end(self, error: RunError | None) -> list[bytes]:
        return [tape.ending(self._run, error)] if self._records else []

    async def _create(self, state: State, **given: Any) -> Recorder:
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
            digest=self._digest(),
            is_recorded=self._records,
            **self._position(run.program.place_at[0]),
        )
        root = SavedFrame(
            ROOT_FRAME, flattened(state, with_inputs=True) if self._is_canvas else state
        )
        base = self._session.base if self._session else None
        return self._record(summary, Progress(root, session=base), **given)

    def _running(
        self, summary: RunSummary, progress: Progress, pause: SavedPause | None, request: Request
    ) -> RunSummary:
        run = self._run
        if pause is not None:
            signal = detached(request.signal)
            answers = [*summary.answers, [pause.id, pause.signal_id, signal]]
            summary = evolve(summary, signal=signal, answers=answers)
        return evolve(
            summary,
            status="running",
            invocation_id=run.run_id,
            session_id=run.session_id,
            case=run.linked.selection.case.name,
            schema_version=run.linked.schemas[0].declared.version,
            digest=self._digest(),
            pauses=[each.listed() for each in progress.pauses()],
            error=None,
            signal_id=None,
            metadata=None,
            attempt_index=0,
        )

    def _digest(self) -> str:
        return "" if self._store.keeps_objects else self._run.linked.bundle.digest

    def _record(self, summary: RunSummary, start: Progress, **given: Any) -> Recorder:
        run = self._run
        preamble = tape.beginning(run, given) if self._records else None
        writer = Writer(run.linked, self._store, summary, start, preamble)
        kind = CanvasRecorder if self._is_canvas else Recorder
        self._recorder = kind(run, writer, start, self._storage.flush_every)
        return self._recorder

    def _attach(self, recorder: Recorder, next_step: int) -> None:
        """Other watchers hear of a node once it is saved, and the tape just before."""
        run = self._run
        watch(run, [recorder]).next_step = next_step
        if self._records:
            tape.Tape(run, recorder.writer.tape.append).attach()
        run.around_wraps = (partial(save_calls, recorder), *run.around_wraps)
        if self._session is not None:
            self._session.recorder = recorder
        self._is_attached = True

    async def _claim(self, request: Request) -> RunSummary:
        """Return the summary of the run, once this invocation is the one that may resume it."""
        summary = await self._summary(request.run_id)
        if summary is not None:
            if not await self._store.claim(summary.id):
                await self._wait_for_turn(summary, request)
            summary = await self._summary(request.run_id)  # It may have changed since.
        if summary is None:
            raise checks.not_found(request, has_store=self._storage.store is not None)
        return summary

    async def _wait_for_turn(self, summary: RunSummary, request: Request) -> None:
        """The pause must be pending now. A later one with the same signal id is another pause."""
        if request.pause is None:
            raise checks.already_running(request)
        pauses = progress_in(await self._store.call("journal", summary.id), summary).pauses()
        request.pause = checks.named(summary, pauses, request).id
        await self._store.wait_for_claim(summary.id, not self._run.has_loop)

    def _summary(self, run_id: str) -> Awaitable[RunSummary | None]:
        return self._store.call("summary", run_id)

    def _bind_session(self) -> Session | None:
        run, options = self._run, self._storage.sessions or Sessions()
        if run.session_id is None or (options.store is None and self._storage.store is None):
            return None
        store = (
            self._store if options.store is None else Access(options.store, self._storage.may_block)
        )
        kind = CanvasSession if self._is_canvas else Session
        self._session = session = kind(run, run.session_id, store, options)
        run.host.save_session = session.save_from_node
        return session

    def _position(self, place: int | None = None) -> dict[str, Any]:
        if place is None:
            assert self._recorder is not None
            place = self._recorder.latest
        location = self._run.linked.selection.location(place) if place else None
        return {"trace": self._run.program.trace(place) or None, "location": _text(location)}


async def _quietly(wait: Awaitable[Any]) -> None:
    with suppress(Exception):
        await wait


def _text(value: object) -> str | None:
    return None if value is None else str(value)
