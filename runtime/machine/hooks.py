"""How the interpreter tells watchers of a run's moments. An unwatched run pays for none of it."""

from collections.abc import Callable
from time import time
from typing import Any

from ...ir.instructions import Loop, Repeat, Take, Wrap
from ...ir.program import Program
from ..values import State
from .frames import Frame, Scope

Hook = Callable[..., Any]

_REACH, _STEP, _ATTEMPT = 1, 2, 4


class Hooks:
    """For each moment, the methods of those watchers that override it."""

    def __init__(self, program: Program, marks: bytearray) -> None:
        self.start: list[Hook] = []
        self.enter: list[Hook] = []
        self.reach: list[Hook] = []
        self.attempt: list[Hook] = []
        self.commit: list[Hook] = []
        self.fail: list[Hook] = []
        self.suspend: list[Hook] = []
        self.isolate: list[Hook] = []
        self.fork: list[Hook] = []
        self.pause: list[Hook] = []
        self.settle: list[Hook] = []
        self.halt: list[Hook] = []
        self.emit: list[Hook] = []
        self.report: list[Hook] = []
        self.finish: list[Hook] = []
        self.time: int | None = None
        """When a moment that is told late took place, in nanoseconds since the epoch."""
        self.now: Callable[[], float] = time
        """Gives the time of the moment that is being told, in seconds since the epoch."""
        self.marks = marks
        self.next_step = 0
        self._place_at = program.place_at

    def tell_late(self, hook: Hook, past: int, *arguments: object) -> Any:
        """Tell a moment that took place elsewhere. Other strands may go on once this returns."""
        self.time, self.now = past, lambda: past / 1e9
        try:
            return hook(*arguments)
        finally:
            self.time, self.now = None, time

    def arrive(self, frame: Frame, pc: int, state: State, scope: Scope) -> tuple[int, State]:
        """Announce a marked address, and return where to go on: there, or at `frame.resume_at`."""
        if frame.resume_at is not None and self.marks[pc] & _REACH:
            (pc, state), frame.resume_at = frame.resume_at, None
        mark = self.marks[pc]
        frame.pc, frame.node, frame.attempt = pc, self._place_at[pc], scope.attempt
        if mark & _STEP:
            frame.step = self.next_step
            self.next_step += 1
        if self.reach and mark & _REACH:
            for hook in self.reach:
                hook(frame, state)
        if mark & _ATTEMPT:
            for hook in self.attempt:
                hook(frame, state)
        return pc, state


def mark(program: Program) -> bytearray:
    """Return, for each address, which moments begin there."""
    marks = bytearray(len(program.code))
    if program.dialect == "canvas":  # A node is reached once its guard has passed.
        for address, op in enumerate(program.code):
            if isinstance(op, Take | Loop | Repeat):
                marks[address + 1] = _REACH | _STEP | _ATTEMPT
            if isinstance(op, Repeat):
                marks[address + op.done] = _REACH | _STEP | _ATTEMPT
        return marks
    for place, address in program.starts.items():
        kind = program.places[place].kind
        if kind == "subgraph":
            marks[address] |= _REACH
        elif kind not in ("graph", "branch"):
            marks[address] |= _REACH | _STEP
            while type(program.code[address]) is Wrap:
                address += 1
            marks[address] |= _ATTEMPT
    return marks


def tell(hooks: list[Hook], *arguments: object) -> None:
    for hook in hooks:
        hook(*arguments)


async def tell_and_wait(hooks: list[Hook], *arguments: object) -> None:
    """Tell a moment at which a watcher may hold the strand back."""
    for hook in hooks:
        if (hold := hook(*arguments)) is not None:
            await hold
