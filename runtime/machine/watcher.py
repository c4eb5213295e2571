"""How events, checkpoints and debuggers attach to a run."""

from collections.abc import Awaitable, Sequence
from typing import TYPE_CHECKING, Any

from attrs import frozen

from ...ir.reprs import SharedRepr
from ..errors import RunError
from ..values import State, Update
from .frames import Frame
from .hooks import Hooks
from .run import Run
from .suspension import Suspend

if TYPE_CHECKING:
    from ..errors.chains import CauseChain
    from .forks import Group

Hold = Awaitable[Any] | None
"""What a strand must wait for before later watchers are told, and before it goes on."""


@frozen(repr=False)
class Isolation(SharedRepr):
    """An error that the node at `place` survived, with `update` in place of its own."""

    place: int
    state: State
    name: str
    update: Update
    caught: "CauseChain"


class Watcher:
    """Override the moments of interest. Each is called in line, so the run waits for it.

    `frame.node`, `frame.step` and `frame.attempt` describe the current node. States are the
    interpreter's own: keep them at will, but pass them through `detached` before showing them.
    To end the run with an error, raise `Abort`.

    A canvas run has one frame, and its composites have no moments. `canvas/guards.py` describes
    its state.
    """

    def start(self, run: Run) -> None:
        """The run begins."""

    def enter(self, frame: Frame, state: State) -> None:
        """A frame opens: the root, a subgraph, an instance or a branch. Set its `resume_at`."""

    def reach(self, frame: Frame, state: State) -> None:
        """A node of any kind is next. Its middleware has not begun."""

    def attempt(self, frame: Frame, state: State) -> None:
        """A node's body is about to run. A subgraph node has no attempts; its inner nodes do."""

    def commit(self, frame: Frame, state: State) -> Hold:
        """A node is done: its update is merged into `state`, and its edge has been resolved."""
        return None

    def fail(self, frame: Frame, error: RunError, final: bool) -> None:
        """A node failed. Unless that is `final`, its own middleware may yet recover.

        One failure may be told several times, as it passes through middleware and outer nodes.
        """

    def suspend(self, frame: Frame, suspension: Suspend) -> None:
        """A suspension leaves a node."""

    def isolate(self, frame: Frame, event: Isolation) -> None:
        """Failure isolation has caught an error."""

    def fork(self, group: "Group") -> None:
        """Instances or branches are about to start. Those given an outcome here do not run."""

    def pause(self, frame: Frame, suspension: Suspend) -> None:
        """A member that waits will go on from `frame`, once it has its signal."""

    def settle(self, group: "Group", index: int, frame: Frame) -> Hold:
        """An instance or a branch has its outcome, which may be that it waits."""
        return None

    def halt(self, group: "Group", index: int) -> None:
        """A member has failed or suspended, and the others have been stopped."""

    def emit(self, frame: Frame, place: int, value: Any) -> None:
        """The handler or middleware at `place` has called `ctx.emit`."""

    def report(self, frame: Frame, place: int, fact: Any) -> None:
        """A service, such as the model client, tells what it does for the handler at `place`."""

    def finish(self, outcome: State | BaseException) -> None:
        """The run has ended: with its final state, a `RunError`, a `Suspend` or an interruption."""


MOMENTS = tuple(name for name in vars(Watcher) if not name.startswith("_"))


def watch(run: Run, watchers: Sequence[Watcher]) -> Hooks:
    """Have `watchers` told of each moment that they override, before those that watch already."""
    run.hooks = hooks = run.hooks or Hooks(run.program, run.linked.marks)
    for moment in MOMENTS:
        idle = getattr(Watcher, moment)
        keen = (watcher for watcher in watchers if getattr(type(watcher), moment) is not idle)
        getattr(hooks, moment)[:0] = [getattr(watcher, moment) for watcher in keen]
    return hooks
