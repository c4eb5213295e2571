"""What observers receive: the events that an engine which does not inline would emit.

An event holds references and works its fields out when they are read, so that it is cheap to make.
"""

from typing import Any, ClassVar, Literal

from attrs import define

from ...ir.instructions import FanOut, Fork
from ...ir.text import brief
from ..errors import RunError
from ..errors.chains import CauseChain
from ..machine.forks import branch_places, dispatched, resolve
from ..machine.frames import Frame
from ..machine.locations import Position
from ..machine.run import Run
from ..machine.suspension import Descriptor
from ..values import State, Update, detached

Phase = Literal["started", "completed", "suspended", "emitted"]


@define(eq=False, repr=False)
class Event(Position):
    """Where an event comes from."""

    run: Run
    frame: Frame
    place: int
    attempt_index: int
    _pre_state: State

    @property
    def namespace(self) -> tuple[str, ...]:
        """The names of the enclosing nodes and then this one's. Branch names are not among them."""
        if self._is_canvas:
            return self.run.program.path(self.place)
        places = self.run.program.places
        opened = (places[frame.place] for frame in self._boundaries())
        nodes = (places[place.parent] if place.kind == "branch" else place for place in opened)
        return (*(node.name for node in nodes), self.node_name)

    @property
    def pre_state(self) -> State:
        """For a canvas node, its inputs by port."""
        state: State = detached(self._pre_state["inputs"] if self._is_canvas else self._pre_state)
        return state

    @property
    def parent_states(self) -> tuple[State, ...]:
        return tuple(detached(frame.outer) for frame in self._boundaries())

    @property
    def branch_name(self) -> str | None:
        return next(filter(None, map(self._branch_name, reversed(self.frame.lineage()))), None)

    @property
    def fan_out_index_chain(self) -> tuple[int | None, ...]:
        return tuple(frame.index for frame in self._boundaries())

    @property
    def branch_name_chain(self) -> tuple[str | None, ...]:
        return tuple(map(self._branch_name, self._boundaries()))

    @property
    def _is_canvas(self) -> bool:
        return self.run.program.dialect == "canvas"

    def _boundaries(self) -> list[Frame]:
        """A `call`, or middleware around a whole instance or branch, is outside that frame."""
        frames, places = self.frame.lineage(), self.run.program.places
        own = self.place in (self.frame.place, places[self.frame.place].parent)
        return frames[:-1] if own else frames

    def _branch_name(self, frame: Frame) -> str | None:
        place = self.run.program.places[frame.place]
        return place.name if place.kind in ("branch", "call") else None


@define(eq=False, repr=False)
class NodeEvent(Event):
    """The start or the end of one attempt at a node.

    A completed event has either a `post_state` or an `error`, and a suspended one a `descriptor`.
    `time` is in seconds since the epoch.
    """

    phase: Phase
    step: int
    time: float
    _post_state: State | None = None
    error: RunError | None = None
    descriptor: Descriptor | None = None
    _update: Update | tuple[str, ...] | None = None
    """A tuple names fields that the update has simply replaced."""

    @property
    def update(self) -> Update | None:
        """What a node that completed gave to the reducers; for a canvas node, its outputs."""
        update, after = self._update, self._post_state or {}
        copy: Update | None = detached(
            {k: after[k] for k in update} if type(update) is tuple else update
        )
        return copy

    @property
    def post_state(self) -> State | None:
        """For a canvas node, its outputs by port."""
        after = self._post_state
        state: State | None = detached(after["outputs"] if after and self._is_canvas else after)
        return state

    @property
    def fan_out_config(self) -> dict[str, Any] | None:
        """None unless this is a fan-out node whose count and concurrency could be worked out."""
        if self.run.program.places[self.place].kind != "fan_out":
            return None
        _, fan_out = self._fork()
        try:
            _, count, concurrency = resolve(fan_out, self._pre_state)
        except Exception:  # The completed event carries that error.
            return None
        return {"item_count": count, "concurrency": concurrency} | self._policy(fan_out)

    @property
    def parallel_branches_config(self) -> dict[str, Any] | None:
        if self.run.program.places[self.place].kind != "branches":
            return None
        pc, fork = self._fork()
        names = [self.run.program.places[p].name for p in branch_places(self.run, pc, fork.op)]
        try:
            count = len(dispatched(fork, self._pre_state))
        except Exception:  # The completed event carries that error.
            count = 0
        return {"branch_names": names, "branch_count": count} | self._policy(fork)

    def _fork(self) -> tuple[int, Any]:
        program = self.run.program
        pc = program.starts[self.place]
        while type(program.code[pc]) not in (FanOut, Fork):
            pc += 1
        return pc, self.run.linked.code[pc]

    def _policy(self, fork: Any) -> dict[str, Any]:
        return {"error_policy": fork.op.error_policy, "parent_node_name": self.node_name}

    def __repr__(self) -> str:
        return f"<NodeEvent {self.phase} {self.trace}, step {self.step}>"


@define(eq=False, repr=False)
class IsolationEvent(Event):
    """Failure isolation has caught an error. `post_state` is the degraded update."""

    event_name: str
    _update: Update
    caught_exception: CauseChain

    @property
    def post_state(self) -> Update:
        update: Update = detached(self._update)
        return update

    def __repr__(self) -> str:
        return f"<IsolationEvent {self.event_name} at {self.trace}>"


@define(eq=False, repr=False)
class Emitted(Event):
    """A `value` that a handler gave to `ctx.emit`."""

    value: Any
    time: float
    phase: ClassVar[Phase] = "emitted"

    def __repr__(self) -> str:
        return f"<Emitted {brief(self.value)} at {self.trace}>"
