"""The worker's side: runs a batch of instances on the ordinary interpreter."""

import asyncio
import os
import pickle
import threading
import time

from ...ir.program import ROOT
from ..frames import Execute, Frame, Scope
from ..groups import Group, Instances, Stop
from ..interpreter import execute
from ..linker import Linked
from ..run import SESSION_ID, Run
from ..scheduling import schedule
from ..suspension import Suspend
from ..values import State
from ..waiting import on_new_loop
from ..watch import Watcher
from .batch import SLICE_SECONDS, Batch, Report
from .exceptions import Pickler, carrying_errors, dumps
from .journal import Journal, frameless
from .parcel import Parcel, Unsendable, describe

_POLL_SECONDS = 0.02
_PROGRAMS_KEPT = 16

_programs: dict[bytes, Linked] = {}
_linking = threading.Lock()


def serve(
    key: bytes, parcel: bytes | None, batch: bytes, pickler: Pickler
) -> bytes | Unsendable | None:
    """Return a pickled report, or None to ask for the parcel whose digest is `key`."""
    try:
        linked = _program(key, parcel)
    except Unsendable as refusal:
        return refusal
    if linked is None:
        return None
    try:
        given = pickle.loads(batch)
    except Exception as error:
        return Unsendable(f"the worker cannot load an instance's input: {describe(error)}")
    report = run_batch(linked, given)
    try:
        return dumps(report, carrying_errors(pickler))
    except Exception as error:
        return Unsendable(f"what an instance made cannot be sent back: {describe(error)}")


def _program(key: bytes, parcel: bytes | None) -> Linked | None:
    with _linking:
        if key not in _programs and parcel is not None:
            unpacked: Parcel = pickle.loads(parcel)
            _programs[key] = unpacked.link()
            if len(_programs) > _PROGRAMS_KEPT:
                del _programs[next(iter(_programs))]
        return _programs.get(key)


def run_batch(linked: Linked, batch: Batch) -> Report:
    started, cpu_started = time.monotonic(), time.process_time()
    run, sessions = Run(linked, **batch.run), list[State]()
    run.memory, run.save_session = dict(run.memory), sessions.append
    share, leash = _Share(run, batch), _Leash(batch.stop_file)
    journal = Journal(share.frame, linked.schemas)
    run.watch([leash, journal] if batch.watched else [leash])
    session = SESSION_ID.set(run.session_id)
    try:
        stop = on_new_loop(leash.hold(share))
    finally:
        SESSION_ID.reset(session)
        run.close()
    assert run.hooks is not None
    before = batch.run["memory"]
    return Report(
        share.outcomes,
        stop and (batch.indices[stop[0]], _travelling(stop[1])),
        journal.entries,
        run.hooks.next_step,
        run.records,
        {key: value for key, value in run.memory.items() if before.get(key) is not value},
        bool(sessions),
        time.monotonic() - started,
        time.process_time() - cpu_started,
    )


def _travelling(raised: BaseException) -> object:
    return frameless(raised) if isinstance(raised, Suspend) else raised


class _Share(Instances):
    """The instances of one batch. As members, they are numbered by their position in it."""

    def __init__(self, run: Run, batch: Batch) -> None:
        schemas, (_, fan_out, _) = run.linked.schemas, run.linked.code[batch.pc]
        strand = run.strand(collecting=batch.collecting)
        frame = Frame(None, ROOT, schemas[0], {}, strand)
        for opening in batch.lineage:
            frame = Frame(frame, opening.place, schemas[opening.schema], {}, strand, opening.index)
        Group.__init__(self, run, frame, batch.pc, {}, Scope(batch.attempt), fan_out.op)
        self.hold(fan_out, batch.items, len(batch.indices), batch.width, batch.shared)
        self._indices = batch.indices
        self._deadline = time.monotonic() + SLICE_SECONDS

    def launch(self, index: int) -> tuple[Frame, int, State]:
        frame, pc, state = super().launch(index)
        frame.index = self._indices[index]
        return frame, pc, state

    async def run_member(self, index: int, execute: Execute) -> None:
        if index < self.width or time.monotonic() < self._deadline:
            await super().run_member(index, execute)


class _Leash(Watcher):
    """Cancels a batch when its stop file appears: between two nodes, or while one waits."""

    def __init__(self, stop_file: str) -> None:
        self._stop_file = stop_file
        self._next_look = 0.0

    def reach(self, frame: Frame, state: State) -> None:
        if time.monotonic() >= self._next_look:
            if os.path.exists(self._stop_file):
                raise asyncio.CancelledError
            self._next_look = time.monotonic() + _POLL_SECONDS

    async def hold(self, share: _Share) -> Stop | None:
        task = asyncio.create_task(schedule(share, share.wanted(), execute))
        while not task.done() and not os.path.exists(self._stop_file):
            await asyncio.wait([task], timeout=_POLL_SECONDS)
        task.cancel()
        await asyncio.wait([task])
        return None if task.cancelled() else task.result()
