"""The debugger: it runs a flow, and hands each stop to a front end, which answers with a motion.

A motion looks through the history first, and lets the run go on only if it gets to the present.
So going back and forth calls no handler again, and works just as the live run does.
"""

from contextlib import suppress
from typing import Any, Literal, Protocol

from attrs import frozen

from ...runtime.errors import RunError
from ...runtime.flow import Result, Runnable
from ..terminal import FAILURE, SUCCESS, SUSPENDED
from .breakpoints import Breakpoint, Breakpoints
from .history import History
from .moments import Moment, Motion

Reason = Literal["entry", "step", "breakpoint", "pause", "oldest", "end"]
"""`oldest` is as far back as the history goes."""


@frozen
class Stop:
    """`steps` are the `after` moments that a step went over, or that it went back over."""

    reason: Reason
    moment: Moment
    hits: tuple[Breakpoint, ...] = ()
    steps: tuple[Moment, ...] = ()
    backwards: bool = False


class FrontEnd(Protocol):
    def stopped(self, stop: Stop) -> Motion | None:
        """Wait for the user's next move. None abandons the run, as does going on from its end."""

    def warn(self, message: str) -> None: ...


def exit_status(outcome: Result | RunError | None) -> int:
    """To abandon a run is no failure."""
    if isinstance(outcome, RunError) or (outcome and outcome.outcome == "crashed"):
        return FAILURE
    return SUSPENDED if outcome and outcome.outcome == "suspended" else SUCCESS


class _Abandoned(BaseException):
    """Unwinds the run, past any middleware."""


class Debugger:
    """One run. Unless it is stopped, one may only pause it, abandon it or set breakpoints."""

    def __init__(self, flow: Runnable, front_end: FrontEnd, history: int) -> None:
        self.selection = flow.linked.selection
        self.limits = flow.linked.limits
        self.breakpoints = Breakpoints(self.selection, front_end.warn)
        self.history = History(self.selection.program, history, self._happened)
        self.outcome: Result | RunError | None = None
        self.postponed: dict[int, Moment] = {}
        """Breakpoints that other instances hit during a step, by serial. `continue` visits them."""
        self._flow = flow
        self._front_end = front_end
        self._motion: Motion | None = None
        self._interruption: Reason | None = None
        self._abandoned = False
        self._visited: set[int] = set()  # A breakpoint stops at each of these serials only once.

    def run(self, input: dict[str, Any] | None, max_steps: int | None, stop_on_entry: bool) -> None:
        """Return when the front end has had enough. An input that does not fit is raised."""
        if stop_on_entry:
            self._interruption = "entry"
        with suppress(_Abandoned):
            try:
                self.outcome = self._flow.run(input, watchers=[self.history], max_steps=max_steps)
            except RunError as error:
                if not self.history.moments:
                    raise
                self.outcome = error
            if self.history.moments:
                self.history.conclude(self.outcome)

    def pause(self) -> None:
        """Stop before the next node."""
        self._interruption = self._interruption or "pause"

    @property
    def pausing(self) -> bool:
        return self._interruption == "pause"

    def abandon(self) -> None:
        self._abandoned = True

    def is_past(self, moment: Moment) -> bool:
        return moment is not self.history.moments[-1]

    def _happened(self, moment: Moment) -> None:
        stop = None if self._abandoned else self._examine(moment)
        while stop is not None:
            self._interruption = None
            self.postponed.pop(stop.moment.serial, None)
            self._visited.add(stop.moment.serial)
            self._motion = motion = self._front_end.stopped(stop)
            if motion is None or (stop.reason == "end" and not motion.backwards):
                self._abandoned = True
                break
            if stop.reason == "entry" and not stop.hits and motion.kind == "continue":
                # This was the first chance to set a breakpoint on the first node.
                self._visited.clear()
                self.postponed[stop.moment.serial] = stop.moment
            move = self._retreat if motion.backwards else self._advance
            stop = move(motion, stop.moment)
        if self._abandoned:
            raise _Abandoned

    def _advance(self, motion: Motion, start: Moment) -> Stop | None:
        """Return the next stop within the history, if there is one."""
        owed = {} if motion.stepping else self.postponed
        later = self.history.after(min([start.serial, *owed]))
        ahead = owed | {moment.serial: moment for moment in later}
        return next(filter(None, (self._examine(ahead[at]) for at in sorted(ahead))), None)

    def _examine(self, moment: Moment) -> Stop | None:
        motion = self._motion
        if moment.kind == "end" and self.postponed:
            self._motion = Motion("continue", moment, moment.place)
            return self._advance(self._motion, moment)
        if moment.kind == "end":
            return self._stop("end", moment)
        self.postponed.pop(moment.serial, None)
        hits = () if moment.serial in self._visited else self.breakpoints.hit_by(moment)
        if hits and motion and motion.leaves_aside(moment):
            self.postponed[moment.serial], hits = moment, ()
        if self._interruption and moment.kind == "before":
            return self._stop(self._interruption, moment, hits)
        if hits:
            return self._stop("breakpoint", moment, hits)
        if motion and motion.arrives(self.selection.program, moment):
            return self._stop("step", moment)
        return None

    def _retreat(self, motion: Motion, start: Moment) -> Stop:
        stop = Stop("oldest", start, backwards=True)
        for moment in self.history.before(motion.origin.serial):
            if motion.arrives(self.selection.program, moment):
                stop = self._stop("step", moment)
            elif not motion.stepping and (hits := self.breakpoints.hit_by(moment)):
                stop = self._stop("breakpoint", moment, hits)
            elif not motion.stepping and moment.kind == "before":
                stop = self._stop("oldest", moment)
            if stop.reason != "oldest":
                break
        now = stop.moment.serial
        self._visited = {serial for serial in self._visited if serial < now}
        self.postponed = {serial: owed for serial, owed in self.postponed.items() if serial < now}
        return stop

    def _stop(self, reason: Reason, moment: Moment, hits: tuple[Breakpoint, ...] = ()) -> Stop:
        motion = self._motion
        if motion is None or not motion.stepping:
            return Stop(reason, moment, hits, backwards=bool(motion and motion.backwards))
        first, last = sorted((motion.origin.serial, moment.serial))
        way = Motion("step", moment, moment.place) if motion.backwards else motion
        steps = tuple(
            passed
            for passed in self.history.after(first)
            if passed.kind == "after"
            and passed.serial < last + motion.backwards
            and way.sees(self.selection.program, passed)
        )
        return Stop(reason, moment, hits, steps, motion.backwards)
