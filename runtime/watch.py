"""How events, checkpoints and debuggers attach to a run. An unwatched run pays for none of it."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from ..ir.instructions import Loop, Repeat, Take, Wrap
from ..ir.program import Program
from .errors import RunError
from .frames import Frame, Scope
from .suspension import Suspend
from .values import State

if TYPE_CHECKING:
    from .events import IsolationEvent
    from .groups import Group
    from .run import Run

_REACH, _STEP, _ATTEMPT = 1, 2, 4


class Watcher:
    """Override the moments of interest. Each is called in line, so the run waits for it.

    `frame.node`, `frame.step` and `frame.attempt` describe the current node. States are the
    interpreter's own: keep them at will, but pass them through `detached` before showing them.
    To end the run with an error, raise `Abort`.

    A canvas run has one frame, and its composites have no moments. `canvas/firing.py` describes
    its state.
    """

    def start(self, run: "Run") -> None:
        """The run begins."""

    def enter(self, frame: Frame, state: State) -> None:
        """A frame opens: the root, a subgraph, an instance or a branch. Set its `detour` here."""

    def reach(self, frame: Frame, state: State) -> None:
        """A node of any kind is next. Its middleware has not begun."""

    def attempt(self, frame: Frame, state: State) -> None:
        """A node's body is about to run. A subgraph node has no attempts; its inner nodes do."""

    def commit(self, frame: Frame, state: State) -> None:
        """A node is done: its update is merged into `state`, and its edge has been resolved."""

    def fail(self, frame: Frame, error: RunError, final: bool) -> None:
        """A node failed. Unless that is `final`, its own middleware may yet recover.

        One failure may be told several times, as it passes through middleware and outer nodes.
        """

    def suspend(self, frame: Frame, suspension: Suspend) -> None:
        """A suspension leaves a node."""

    def isolate(self, frame: Frame, event: "IsolationEvent") -> None:
        """Failure isolation has caught an error."""

    def fork(self, group: "Group") -> None:
        """Instances or branches are about to start. Those given an outcome here do not run."""

    def settle(self, group: "Group", index: int, frame: Frame) -> None:
        """An instance or a branch has its outcome."""

    def finish(self, outcome: State | BaseException) -> None:
        """The run has ended: with its final state, a `RunError`, a `Suspend` or an interruption."""


class Hooks:
    """For each moment, the methods of those watchers that override it."""

    def __init__(self, run: "Run", watchers: Sequence[Watcher]) -> None:
        def overriding(moment: str) -> list[Callable[..., None]]:
            idle = getattr(Watcher, moment)
            return [getattr(w, moment) for w in watchers if getattr(type(w), moment) is not idle]

        self.start, self.finish = overriding("start"), overriding("finish")
        self.enter, self.reach = overriding("enter"), overriding("reach")
        self.attempt, self.commit = overriding("attempt"), overriding("commit")
        self.fail, self.suspend = overriding("fail"), overriding("suspend")
        self.fork, self.settle = overriding("fork"), overriding("settle")
        self.isolate = overriding("isolate")
        self.marks = run.linked.marks
        self.next_step = 0
        self._place_at = run.program.place_at

    def arrive(self, frame: Frame, pc: int, state: State, scope: Scope) -> tuple[int, State]:
        """Announce a marked address, and return where to go on: there, unless there is a detour."""
        if frame.detour is not None and self.marks[pc] & _REACH:
            (pc, state), frame.detour = frame.detour, None
        mark = self.marks[pc]
        frame.node, frame.attempt = self._place_at[pc], scope.attempt
        if mark & _STEP:
            frame.step = self.next_step
            self.next_step += 1
        if mark & _REACH:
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


def tell(hooks: list[Callable[..., None]], *arguments: object) -> None:
    for hook in hooks:
        hook(*arguments)
