"""The watcher that turns a run's moments into events: one pair for each attempt at a node."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol

from ..errors import Fault, RunError
from ..machine.forks import Group
from ..machine.frames import Frame
from ..machine.hooks import Hooks
from ..machine.run import Run
from ..machine.suspension import Descriptor, Suspend
from ..machine.watcher import Isolation, Watcher
from ..reports import Reported
from ..values import State, Update, detached
from .calls import event_of
from .event import Emitted, Event, IsolationEvent, NodeEvent, Phase

_blank = object.__new__  # Calls of `NodeEvent.__init__` would add a tenth to an observed step.


class Sink(Protocol):
    @property
    def post(self) -> Callable[[Event], None]: ...


class Emitter(Watcher):
    """An attempt stays open after its body fails, since middleware may still recover.

    It closes with the error once that is final: on reaching a retry, or on leaving the node.
    """

    def __init__(self, run: Run, sink: Sink) -> None:
        self._run = run
        self._sink = sink
        self._is_canvas = run.program.dialect == "canvas"
        self._hooks: Hooks
        self._open: dict[Frame, NodeEvent] = {}
        self._unsettled: dict[Frame, RunError] = {}

    def start(self, run: Run) -> None:
        assert run.hooks is not None
        self._hooks = run.hooks

    def attempt(self, frame: Frame, state: State) -> None:
        if frame in self._open:  # Middleware has called `next` again, so nothing was merged.
            error = self._unsettled.get(frame)
            self._close(frame, "completed", None if error else self._open[frame]._pre_state, error)
        self._open[frame] = event = _blank(NodeEvent)
        event.run, event.frame, event.place = self._run, frame, frame.node
        event.step, event.attempt_index, event._pre_state = frame.step, frame.attempt, state
        event.phase, event.time = "started", self._hooks.now()
        event._post_state = event.error = event.descriptor = event._update = None
        self._sink.post(event)

    def commit(self, frame: Frame, state: State) -> None:
        update: Any = frame.update or {}
        if not self._is_canvas:  # Its handler can still change it, but not the state's copies.
            reduced = frame.schema.reduced
            update = tuple(update) if reduced.isdisjoint(update) else _kept(update, reduced, state)
        self._close(frame, "completed", state, None, None, update)

    def fail(self, frame: Frame, error: RunError, final: bool) -> None:
        if final:
            self._close(frame, "completed", None, error)
        elif frame in self._open:
            self._unsettled[frame] = error

    def suspend(self, frame: Frame, suspension: Suspend) -> None:
        self._close(frame, "suspended", None, None, suspension.descriptor)

    def isolate(self, frame: Frame, isolation: Isolation) -> None:
        where = self._run, frame, isolation.place, frame.attempt, isolation.state
        self._sink.post(IsolationEvent(*where, isolation.name, isolation.update, isolation.caught))

    def settle(self, group: Group, index: int, frame: Frame) -> None:
        """A `call` branch has no commit of its own."""
        outcome, state = group.outcomes[index], group.state
        if frame in self._open and isinstance(outcome, dict):
            with suppress(Fault):  # The parallel node's own commit reports it.
                state = frame.schema.merge(state, outcome)
            self._close(frame, "completed", state, update=detached(outcome))

    def emit(self, frame: Frame, place: int, value: Any) -> None:
        state = self._open[frame]._pre_state if frame in self._open else {}
        self._sink.post(
            Emitted(self._run, frame, place, frame.attempt, state, value, self._hooks.now())
        )

    def report(self, frame: Frame, place: int, fact: Any) -> None:
        if type(fact) is Reported and (event := event_of(self._run, frame, place, fact)):
            self._sink.post(event)

    def _close(
        self,
        frame: Frame,
        phase: Phase,
        state: State | None,
        error: RunError | None = None,
        descriptor: Descriptor | None = None,
        update: Update | None = None,
    ) -> None:
        started = self._open.pop(frame, None)
        if self._unsettled:
            self._unsettled.pop(frame, None)
        if started is None:
            return
        event = _blank(NodeEvent)
        event.run, event.frame, event.place = self._run, frame, started.place
        event.step, event.attempt_index = started.step, started.attempt_index
        event._pre_state, event._post_state, event._update = started._pre_state, state, update
        event.phase, event.time = phase, self._hooks.now()
        event.error, event.descriptor = error, descriptor
        self._sink.post(event)


def _kept(update: Update, reduced: set[str], state: State) -> Update:
    return {name: detached(update[name]) if name in reduced else state[name] for name in update}
