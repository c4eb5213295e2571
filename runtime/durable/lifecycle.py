"""One invocation of a durable run: how it begins or resumes, and how each ending is stored."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from time import time
from typing import Any, Self
from uuid import uuid4

from attrs import evolve, frozen

from ...ir.errors import FixirError
from ...ir.program import ROOT
from ..errors import Fault, RunError
from ..machine.locations import located
from ..machine.run import Run
from ..machine.suspension import Suspend
from ..machine.watcher import watch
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
from .runs import progress_of
from .sessions import SESSION_SAVE_FAILED, Session, Sessions
from .stores.protocol import RunSummary, Store, StoreError, StorePath


@frozen
class Storage:
    """The options of a run that say how it is kept."""

    store: Store | StorePath | None = None
    sessions: Sessions | None = None
    flush_every: int = 1


class Lifecycle:
    """Use it in a `with` block, which holds the claim on the run.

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
        self._held = ExitStack()
        self._session: Session | None = None
        self._recorder: Recorder | None = None
        if isinstance(storage.store, str | os.PathLike):
            from .stores.sqlite import SQLiteStore

            opened = SQLiteStore(storage.store, create=not run.resumed)
            self._store: Store = self._held.enter_context(opened)
        else:
            self._store = fallback if storage.store is None else storage.store

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, ending: BaseException | None, __: object) -> None:
        with self._held, suppress(Exception):  # The error that ended the run is the one to report.
            if ending is not None:
                self._record_ending(ending)

    def begin(self, given: Mapping[str, Any] | None) -> State:
        """Return the state to start from, which is in the store by then."""
        run = self._run
        self._bind_session()
        state = (self._session or run.linked).initial_state(given)
        if self._storage.store is not None:
            try:
                recorder = self._create(state)
                recorder.writer.open()
            except Exception as error:
                raise caused_by(error, SAVE_FAILED, "the run cannot be saved") from error
            self._attach(recorder, 0)
        return state

    def resume(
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
        summary = self._claim(run_id, signal)
        progress, chain = progress_of(self._store, summary), []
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
                recorder.writer.open()
        except Exception as error:
            raise caused_by(error, SAVE_FAILED, "the run cannot be saved") from error
        self._attach(recorder, progress.next_step)
        return state, True

    def complete(self, state: State) -> None:
        more = {"state": state, "run_id": self._run.run_id}
        try:
            if self._session is not None and self._session.auto_save:
                self._session.save(state)
        except Exception as error:
            what = "the run has ended, but its session cannot be saved"
            raise caused_by(error, SESSION_SAVE_FAILED, what, **more) from error
        if (recorder := self._recorder) is None:
            return
        try:
            if self._storage.store is None:  # Nobody would ever clear out the fallback.
                self._store.delete(recorder.writer.summary.id)
            else:
                recorder.writer.amend(status="completed", **self._position(recorder.latest))
        except Exception as error:
            what = "the run has ended, but that cannot be saved"
            raise caused_by(error, SAVE_FAILED, what, **more) from error

    def suspend(self, suspension: Suspend) -> State:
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
                self._session.save(outermost)
            self._pause(suspension, [*outer_states, state])
        except Exception as error:
            category, what = "suspension_persistence_failed", "the suspended run cannot be saved"
            raise caused_by(error, category, what, state=state, run_id=run.run_id) from error
        return outermost

    def _pause(self, suspension: Suspend, states: list[State]) -> None:
        frame, place, descriptor = suspension.frame, suspension.place, suspension.descriptor
        if (recorder := self._recorder) is None:
            recorder = self._create(states[0])
            recorder.catch_up(frame, states)
        writer = recorder.writer
        recorder.move(frame, place, suspension.completes, states[-1])
        if suspension.completes:
            writer.pending.append([STEP, None, place, frame.step, frame.attempt, None])
        runs_again = not suspension.completes and place == suspension.origin
        writer.fold(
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

    def _record_ending(self, ending: BaseException) -> None:
        if (recorder := self._recorder) is None or not self._is_attached:
            return
        writer = recorder.writer
        if writer.summary.status != "running":
            return
        if not isinstance(ending, RunError):
            # An interruption may have come at any point of a save, so nothing pending is trusted.
            writer.amend(status="interrupted", **self._position(recorder.latest))
        elif writer.is_open or ending.category != RECORD_INVALID:
            if writer.pending and writer.failure is None and not recorder.buffered:
                writer.save()
            position = self._position(recorder.latest)
            if ending.frames:
                position = {"trace": ending.trace, "location": _text(ending.location)}
            writer.amend(status="failed", error=f"{ending.category}: {ending.message}", **position)

    def _create(self, state: State) -> Recorder:
        run, now = self._run, time()
        if not self._take(run.run_id) or self._store.summary(run.run_id) is not None:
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

    def _take(self, run_id: str) -> bool:
        if taken := self._store.claim(run_id):
            self._held.callback(self._store.release, run_id)
        return taken

    def _claim(self, run_id: str, signal: Signal) -> RunSummary:
        """Return the summary of the run, once this invocation is the one that may resume it."""
        summary = self._store.summary(run_id)
        if summary is not None:
            if not self._take(summary.id):
                raise already_running(run_id, signal)
            summary = self._store.summary(run_id)  # Until now, another could have changed it.
        if summary is None:
            raise not_found(run_id, signal, has_store=self._storage.store is not None)
        check_signal(summary, run_id, signal)
        check_case(summary, run_id, self._run.linked)
        return summary

    def _bind_session(self) -> None:
        run, options = self._run, self._storage.sessions or Sessions()
        store = (
            self._store
            if options.store is None and self._storage.store is not None
            else options.store
        )
        if run.session_id is not None and store is not None:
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
