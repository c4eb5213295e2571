"""The run's side: sends a fan-out's instances out in batches, and takes in what comes back.

Batches start at one instance and grow while they come back within their slice of time. So slow
instances spread over the workers and are settled one by one, and cheap ones travel by thousands.
"""

import asyncio
import os
import tempfile
from collections import deque
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from ..errors import Abort, RunError
from ..machine.code import Wrap
from ..machine.coroutines import awaited
from ..machine.forks import Instances
from ..machine.frames import metadata_at
from ..machine.hooks import tell
from ..machine.host import LocalHost
from ..machine.locations import error_at
from ..machine.run import Execute, Run, Stop
from ..values import settled
from .channel import Channel
from .moments import framed, replay
from .payload import Unsendable, users
from .worker import SLICE_SECONDS, Batch, Report

_GROWTH = 8
_LARGEST_BATCH = 4_096
_BATCHES_LEFT_PER_LANE = 4
"""Batches shrink towards the end, so that the workers finish together."""
_IDLE, _BUSY = 0.1, 0.8
"""Shares of time spent computing. Within an idle worker instances overlap, until it is busy."""
_SECONDS_TO_STOP = 0.5

_RUN_FIELDS = ("run_id", "correlation_id", "session_id", "max_steps", "clock", "resumed")

_channels: WeakKeyDictionary[Run, Channel] = WeakKeyDictionary()


async def dispatch(
    group: Instances, executor: Executor, host: LocalHost, execute: Execute
) -> Stop | None:
    """Give every wanted instance its outcome, or stop the rest when one raises."""
    run = group.run
    if group.waits and _has_hosts_middleware(group):
        return await host.schedule(group, execute, group.wanted())
    # Only this process has the saved work.
    if group.begun and (stop := await host.schedule(group, execute, sorted(group.begun))):
        return stop
    try:
        channel = _channels.setdefault(run, Channel(executor, run.linked))
        return await _Dispatcher(group, channel).run()
    except (Unsendable, BrokenExecutor) as trouble:
        # No instance is to blame, so no error policy or middleware may take this for a result.
        error = _explained(group, trouble)
        error.__cause__ = trouble.__cause__ and trouble.__cause__.with_traceback(None)
        if run.hooks is not None:
            tell(run.hooks.fail, group.frame, error, True)
        raise Abort(error) from None


def _has_hosts_middleware(group: Instances) -> bool:
    """Around a graph that may pause, its calls of `next` are saved, which a worker cannot do."""
    program, code = group.run.program, group.run.linked.code
    return any(
        isinstance(op := code[address], Wrap)
        and not op.middleware.is_intrinsic
        and program.places[program.place_at[address]].kind not in ("node", "call")
        for address in range(group.pc + 1, group.pc + group.op.end)
    )


class _Dispatcher:
    """A lane holds one batch at a time, and its share of the fan-out's `concurrency`."""

    def __init__(self, group: Instances, channel: Channel) -> None:
        self.group = group
        self.channel = channel
        self.queue = deque(group.wanted())
        self.away: dict[asyncio.Task[Report], Batch] = {}
        self.running: set[Future[Any]] = set()
        self.stop_file = Path(tempfile.gettempdir(), f"fixir-stop-{os.urandom(12).hex()}")
        # An append extends a `Prefix` in place, which instances on other threads must not do.
        self.shared = {name: settled(value) for name, value in group.shared.items()}
        self.lineage = tuple(
            (frame.place, group.run.linked.schemas.index(frame.schema), frame.index)
            for frame in group.frame.lineage()
        )
        self.size = 1
        self.waiting = False

    async def run(self) -> Stop | None:
        try:
            while self.queue or self.away:
                lanes = min(self.group.width, await self.channel.workers())
                while self.queue and len(self.away) < lanes and self.room():
                    batch = self.next_batch(lanes)
                    self.away[asyncio.create_task(self.channel.send(batch, self.running))] = batch
                await asyncio.wait(self.away, return_when=asyncio.FIRST_COMPLETED)
                for task in [task for task in self.away if task.done()]:
                    if stop := await self.take(self.away.pop(task), task.result()):
                        return stop
            return None
        finally:
            if self.away:
                await self.recall()

    def room(self) -> int:
        return self.group.width - sum(batch.width for batch in self.away.values())

    def next_batch(self, lanes: int) -> Batch:
        group, run = self.group, self.group.run
        width = min(group.width // lanes, self.room()) if self.waiting else 1
        fair = len(self.queue) // (lanes * _BATCHES_LEFT_PER_LANE)
        size = min(max(self.size, width), max(fair, 1), _LARGEST_BATCH)
        indices = [self.queue.popleft() for _ in range(size)]
        return Batch(
            group.pc,
            self.lineage,
            group.scope.attempt,
            group.frame.strand.collecting,
            self.shared,
            indices,
            [group.items[index] for index in indices] if group.items else [],
            width,
            {name: getattr(run, name) for name in _RUN_FIELDS}
            | {"memory": dict(run.memory), "metadata": metadata_at(group.frame, run.metadata)},
            run.hooks is not None,
            group.section,
            str(self.stop_file),
        )

    async def take(self, batch: Batch, report: Report) -> Stop | None:
        group, run = self.group, self.group.run
        for channel, values in report.records.items():
            run.records.setdefault(channel, []).extend(values)
        run.memory.update(report.memory)
        if report.saved_session and run.host.save_session is not None:
            lineage = group.frame.lineage()
            await awaited(run.host.save_session(lineage[0].outer if lineage else group.state))
        if batch.watched:
            await replay(group, report.moments, report.steps)
        unfinished = []
        for index, outcome in zip(batch.indices, report.outcomes, strict=True):
            group.outcomes[index] = outcome
            if outcome is None:
                unfinished.append(index)
        self.queue.extendleft(reversed(unfinished))
        self.adapt(len(batch.indices) - len(unfinished), report)
        if report.stop is None:
            return None
        index, raised = report.stop
        return index, framed(raised, group.frame) if isinstance(raised, dict) else raised

    def adapt(self, finished: int, report: Report) -> None:
        seconds = max(report.seconds, SLICE_SECONDS / _GROWTH)
        self.size = max(int(finished * SLICE_SECONDS / seconds), 1)
        self.waiting = report.cpu_seconds < report.seconds * (_BUSY if self.waiting else _IDLE)

    async def recall(self) -> None:
        """Ask the batches that are away to stop, and keep what those that answer soon have done."""
        with suppress(OSError):
            self.stop_file.touch(exist_ok=False)
        try:
            await asyncio.wait(self.away, timeout=_SECONDS_TO_STOP)
        finally:
            answered = [task for task in self.away if not task.cancel() and not task.cancelled()]
            for future in list(self.running):
                future.add_done_callback(self.tidy)
            self.tidy()
        for task in [task for task in answered if task.exception() is None]:
            await self.take(self.away[task], task.result())

    def tidy(self, _: object = None) -> None:
        if not self.running:
            self.stop_file.unlink(missing_ok=True)


def _explained(group: Instances, trouble: Unsendable | BrokenExecutor) -> RunError:
    pc = group.pc
    if isinstance(trouble, BrokenExecutor):
        code, message = "executor_failed", f"the executor could not run the instances: {trouble}"
        help = "a run with a store can be resumed, and keeps the instances that have finished"
    elif trouble.handler is None:
        code, message = "value_not_sendable", trouble.reason
        help = "states and records must hold only what pickle can carry between processes"
    else:
        pc = users(group.run.linked)[trouble.handler]
        code = "handler_not_sendable"
        message = f"the handler `{trouble.handler}` cannot be sent to a worker: {trouble.reason}"
        help = "define it at the top level of a module, and install what it imports on the workers"
    return error_at(group.run, group.frame, pc, group.state, code, message, help)
