"""The watcher that turns a run's moments into events: one pair for each attempt at a node."""

from collections.abc import Callable
from contextlib import suppress

from ..errors import Fault, RunError
from ..machine.forks import Group
from ..machine.frames import Frame
from ..machine.run import Run
from ..machine.suspension import Descriptor, Suspend
from ..machine.watcher import Isolation, Watcher
from ..values import State
from .event import Event, IsolationEvent, NodeEvent, Phase


class Emitter(Watcher):
    """An attempt stays open after its body fails, since middleware may still recover.

    It closes with the error once that is final: on reaching a retry, or on leaving the node.
    """

    def __init__(self, run: Run, post: Callable[[Event], None]) -> None:
        self._run = run
        self._post = post
        self._open: dict[Frame, NodeEvent] = {}
        self._unsettled: dict[Frame, RunError] = {}

    def attempt(self, frame: Frame, state: State) -> None:
        if frame in self._open:  # Middleware has called `next` again, so nothing was merged.
            error = self._unsettled.get(frame)
            self._close(frame, "completed", None if error else self._open[frame]._pre_state, error)
        event = NodeEvent(self._run, frame, frame.node, frame.attempt, state, "started", frame.step)
        self._open[frame] = event
        self._post(event)

    def commit(self, frame: Frame, state: State) -> None:
        self._close(frame, "completed", state)

    def fail(self, frame: Frame, error: RunError, final: bool) -> None:
        if final:
            self._close(frame, "completed", None, error)
        elif frame in self._open:
            self._unsettled[frame] = error

    def suspend(self, frame: Frame, suspension: Suspend) -> None:
        self._close(frame, "suspended", None, None, suspension.descriptor)

    def isolate(self, frame: Frame, isolation: Isolation) -> None:
        where = self._run, frame, isolation.place, frame.attempt, isolation.state
        self._post(IsolationEvent(*where, isolation.name, isolation.update, isolation.caught))

    def settle(self, group: Group, index: int, frame: Frame) -> None:
        """A `call` branch has no commit of its own."""
        outcome, state = group.outcomes[index], group.state
        if frame in self._open and isinstance(outcome, dict):
            with suppress(Fault):  # The parallel node's own commit reports it.
                state = frame.schema.merge(state, outcome)
            self._close(frame, "completed", state)

    def _close(
        self,
        frame: Frame,
        phase: Phase,
        state: State | None,
        error: RunError | None = None,
        descriptor: Descriptor | None = None,
    ) -> None:
        started = self._open.pop(frame, None)
        if self._unsettled:
            self._unsettled.pop(frame, None)
        if started is not None:
            self._post(
                NodeEvent(
                    self._run,
                    frame,
                    started.place,
                    started.attempt_index,
                    started._pre_state,
                    phase,
                    started.step,
                    state,
                    error,
                    descriptor,
                )
            )
