"""The worker's side: runs a batch of instances on the ordinary interpreter."""

import asyncio
import os
import pickle
import secrets
import threading
import time
from typing import Any

from attrs import frozen

from ...ir.program import ROOT
from ..errors import Abort, Fault, RunError
from ..errors.causes import describe
from ..errors.portable import Pickler, Portable, dumps
from ..interceptors.tape import Tape
from ..machine.code import FanOut, Linked
from ..machine.coroutines import on_new_loop
from ..machine.forks import Group, Instances, Outcome
from ..machine.frames import Frame, Scope, new_frame
from ..machine.host import LocalHost
from ..machine.interpreter import execute
from ..machine.run import SESSION_ID, Execute, Run, Stop
from ..machine.suspension import Suspend
from ..machine.watcher import Watcher, watch
from ..values import State
from .moments import Entry, MomentLog, frameless
from .payload import Payload, Unsendable

SLICE_SECONDS = 0.2
"""A batch starts no instance after this long, so that results come back often."""
_POLL_SECONDS = 0.02
_PROGRAMS_KEPT = 16

_programs: dict[bytes, Linked] = {}
_linking = threading.Lock()


@frozen
class Batch:
    """Some instances of the fan-out at `pc`, of which at most `width` may run at once."""

    pc: int
    lineage: tuple[tuple[int, int, int | None], ...]
    """The place, the schema and the index of each frame around the fan-out."""
    attempt: int
    collecting: bool
    shared: State
    indices: list[int]
    items: list[Any]
    width: int
    run: dict[str, Any]
    """The arguments of the worker's `Run`."""
    watched: bool
    section: int | None
    """The fan-out's number in the run's record, if it has one."""
    stop_file: str
    """Appears once the instances are no longer wanted: an executor cannot stop a running call."""


@frozen
class Report:
    """`outcomes` match the batch's `indices`, with None for those that have not finished."""

    outcomes: list[Outcome | None]
    stop: tuple[int, Any] | None
    """The instance that ended the batch, and its exception or `frameless` suspension."""
    moments: list[Entry]
    steps: int
    records: dict[str, list[Any]]
    memory: dict[Any, Any]
    """The entries of the run's memory that have changed."""
    saved_session: bool
    seconds: float
    cpu_seconds: float


def serve(
    key: bytes, payload: bytes | None, batch: bytes, pickler: Pickler
) -> bytes | Unsendable | None:
    """Return a pickled report, or None to ask for the payload whose digest is `key`."""
    try:
        linked = _program(key, payload)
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
        return dumps(report, _carrying_errors(pickler))
    except Exception as error:
        return Unsendable(f"what an instance made cannot be sent back: {describe(error)}")


def _program(key: bytes, payload: bytes | None) -> Linked | None:
    with _linking:
        if key not in _programs and payload is not None:
            unpacked: Payload = pickle.loads(payload)
            _programs[key] = unpacked.link()
            if len(_programs) > _PROGRAMS_KEPT:
                del _programs[next(iter(_programs))]
        return _programs.get(key)


class _WorkerHost(LocalHost):
    @property
    def context(self) -> Any:
        message = "`ctx.context` stays in the process of its run, and this is an executor's worker"
        raise Fault("context_unavailable", message, "pass what the instance needs in its state")


def run_batch(linked: Linked, batch: Batch) -> Report:
    started, cpu_started = time.monotonic(), time.process_time()
    host, sessions = _WorkerHost(), list[State]()
    run = Run(linked, host, **batch.run)
    run.memory, host.save_session = dict(run.memory), sessions.append
    share, stopper = _Share(run, batch), _StopWatcher(run, batch.stop_file)
    log = MomentLog(share.frame, linked.schemas)
    hooks = watch(run, [stopper, log] if batch.watched else [stopper])
    if batch.section is not None:
        share.section = batch.section
        Tape(run, log.note, first=secrets.randbits(32) + 1 << 31).attach()
    session = SESSION_ID.set(run.session_id)
    try:
        stop = on_new_loop(stopper.hold(share, host))
    finally:
        SESSION_ID.reset(session)
        run.has_ended = True
    before = batch.run["memory"]
    return Report(
        share.outcomes,
        stop
        and (
            batch.indices[stop[0]],
            frameless(stop[1]) if isinstance(stop[1], Suspend) else stop[1],
        ),
        log.entries,
        hooks.next_step,
        run.records,
        {key: value for key, value in run.memory.items() if before.get(key) is not value},
        bool(sessions),
        time.monotonic() - started,
        time.process_time() - cpu_started,
    )


class _Share(Instances):
    """The instances of one batch. As members, they are numbered by their position in it."""

    def __init__(self, run: Run, batch: Batch) -> None:
        schemas, fan_out = run.linked.schemas, run.linked.code[batch.pc]
        assert isinstance(fan_out, FanOut)
        strand = run.strand(collecting=batch.collecting)
        frame = new_frame(None, ROOT, schemas[0], {}, strand)
        for place, schema, index in batch.lineage:
            frame = new_frame(frame, place, schemas[schema], {}, strand, index)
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


class _StopWatcher(Watcher):
    """Cancels a batch when its stop file appears: between two nodes, or while one waits."""

    def __init__(self, run: Run, stop_file: str) -> None:
        self._run = run
        self._stop_file = stop_file
        self._next_look = 0.0

    def reach(self, frame: Frame, state: State) -> None:
        if time.monotonic() >= self._next_look:
            if os.path.exists(self._stop_file):
                self._run.is_cancelled = True
                raise asyncio.CancelledError
            self._next_look = time.monotonic() + _POLL_SECONDS

    async def hold(self, share: _Share, host: LocalHost) -> Stop | None:
        host.bind_loop()
        task = asyncio.ensure_future(host.schedule(share, execute))
        while not task.done() and not os.path.exists(self._stop_file):
            await asyncio.wait([task], timeout=_POLL_SECONDS)
        task.cancel()
        await asyncio.wait([task])
        return None if task.cancelled() else task.result()


def _carrying_errors(pickler: Pickler) -> Pickler:
    """Return a pickler that no exception can fail. Dask registers reducers for them that can."""

    def reducer_override(self: pickle.Pickler, value: object) -> Any:
        match value:
            case Portable():
                return Portable(value.error, RunError, pickler).__reduce__()
            case RunError():
                return value.__reduce__()
            case Abort():
                return Abort, (value.error,)
            case BaseException():
                return Portable(value, RunError, pickler).__reduce__()
        inherited = getattr(pickler, "reducer_override", None)
        return inherited(self, value) if inherited else NotImplemented

    return type("CarryingPickler", (pickler,), {"reducer_override": reducer_override})
