"""How a node pauses its run."""

from typing import Any

from attrs import Factory, define, frozen

from ...ir.reprs import SharedRepr
from ..values import State, Update
from .frames import Frame


@frozen(repr=False)
class Descriptor(SharedRepr):
    """What a suspended run waits for."""

    signal_id: str
    metadata: Any = None


@define(eq=False, repr=False, auto_exc=False, slots=False)
class Suspend(BaseException):
    """Unwinds a run from `ctx.suspend`. No `except Exception` can stop it.

    `frame`, `place`, `state` and `update` are those of the node that the run will go on from:
    the caller at `origin`, or else the outermost fork around it that cancels. If it `completes`,
    `update` is merged and the run goes on after it; if not, it runs again, as the same `attempt`.

    A fork whose members wait raises one that `stands_for_members`, which have paused by themselves.
    """

    descriptor: Descriptor
    completes: bool
    frame: Frame
    place: int
    state: State
    update: Update
    attempt: int
    accepts: tuple[str, ...] | None = None
    stands_for_members: bool = False
    instances: dict[int, int] = Factory(lambda self: self.frame.instances(), takes_self=True)
    origin: int = Factory(lambda self: self.place, takes_self=True)
    states: dict[Frame, State] = Factory(dict)
    """The states that frames had before their middleware, as noted on the way out."""

    def state_around(self, inner: Frame) -> State:
        """Return the state with which the node that opened `inner` was reached."""
        return self.states.get(inner.parent, inner.outer) if inner.parent else inner.outer
