"""Runs the members of a group concurrently, on this machine's event loop.

Members are not tasks. A few worker tasks take them in order, and a second worker starts only once
the first has really waited. So members that never wait cost no task, only `width` are ever alive,
and each runs wholly within one task, as `asyncio.timeout` and its kin require. A worker whose
member has set a context variable makes way for a new one, so that no other member sees it.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from contextvars import Context, copy_context
from operator import is_not

from ..errors import RunError
from .coroutines import pause
from .forks import Group
from .run import Execute, Stop

_MEMBERS_BETWEEN_PAUSES = 1_024
_CROWD = 300


def _is_crowded_out(group: Group, live_groups: int) -> bool:
    """Nested widths multiply, so among many live groups a deep fan-out keeps to one worker."""
    if group.simultaneous or live_groups <= _CROWD:
        return False
    around = group.frame.instance()
    return bool(around and around.parent and around.parent.instance())


class Workers:
    def __init__(self, group: Group, members: list[int], execute: Execute) -> None:
        self.group = group
        self.execute = execute
        self.queue = deque(members)
        self.tasks: set[asyncio.Task[None]] = set()
        self.context = copy_context()
        self.stop: Stop | None = None
        self.cancelled = False

    async def run(self, live_groups: Callable[[], int]) -> Stop | None:
        try:
            if not self.group.simultaneous:
                self.spawn(1)
                await pause()
            if self.stop is None and not _is_crowded_out(self.group, live_groups()):
                self.spawn(self.group.width - len(self.tasks))
            await self.idle()
        except asyncio.CancelledError:
            self.cancel()
            await self.idle()  # Members get to clean up.
            raise
        return self.stop

    def spawn(self, count: int) -> None:
        for _ in range(min(count, len(self.queue))):
            context = self.context.copy()
            self.tasks.add(asyncio.create_task(self.work(context), context=context))

    async def idle(self) -> None:
        while busy := [task for task in self.tasks if not task.done()]:
            await asyncio.wait(busy)

    async def work(self, context: Context) -> None:
        owed_a_start = self.group.simultaneous and (self.stop is None or _is_failure(self.stop))
        queue, run_member, execute = self.queue, self.group.run_member, self.execute
        values = [*context.values()]
        while queue and (owed_a_start or not (self.stop or self.cancelled)):
            index, owed_a_start = queue.popleft(), False
            try:
                await run_member(index, execute)
            except BaseException as raised:
                self.halt((index, raised))
                return
            if not (index + 1) % _MEMBERS_BETWEEN_PAUSES:
                await pause()
            if (values or context) and queue and _differ(context, values):
                self.tasks.discard(asyncio.current_task())
                self.spawn(1)
                return

    def halt(self, stop: Stop) -> None:
        if self.stop is not None or self.cancelled:
            return
        self.stop = stop
        if self.group.simultaneous and _is_failure(stop):
            asyncio.get_running_loop().call_soon(self.cancel)
        else:
            self.cancel()

    def cancel(self) -> None:
        if not self.cancelled:
            self.cancelled = True
            for task in self.tasks - {asyncio.current_task()}:
                task.cancel()


def _differ(context: Context, values: list[object]) -> bool:
    return len(context) != len(values) or any(map(is_not, context.values(), values))


def _is_failure(stop: Stop) -> bool:
    return isinstance(stop[1], RunError)
