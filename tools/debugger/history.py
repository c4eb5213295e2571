"""The watcher that turns a run into moments, and keeps the latest of them."""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import count, dropwhile, takewhile
from typing import Literal

from attrs import evolve

from ...ir.program import ROOT, Program
from ...runtime.errors import RunError, TraceFrame
from ...runtime.flow import Result
from ...runtime.machine.forks import Group
from ...runtime.machine.frames import Frame, Strand
from ...runtime.machine.suspension import Suspend
from ...runtime.machine.watcher import Watcher
from ...runtime.values import State
from .moments import Moment, Thread

DEFAULT_HISTORY = 10_000
"""How many steps of a run are kept."""


class History(Watcher):
    """Tells `listener` of each moment as it happens. The whole run waits while it listens."""

    def __init__(self, program: Program, history: int, listener: Callable[[Moment], None]) -> None:
        self.moments: deque[Moment] = deque(maxlen=2 * history + 1)  # Before and after each step.
        self.threads: dict[Strand, Thread] = {}
        self._program = program
        self._listener = listener
        self._serial = 0
        self._numbers = count(1)
        self._composites = Composites(program) if program.dialect == "canvas" else None
        self._suspended_at: Moment | None = None
        self._failures: dict[tuple[TraceFrame, ...], tuple[Moment, int]] = {}
        """The latest failure of each node in each instance, with its attempt."""

    def after(self, serial: int) -> list[Moment]:
        """Return the later moments, in order."""
        return list(takewhile(lambda moment: moment.serial > serial, reversed(self.moments)))[::-1]

    def before(self, serial: int) -> list[Moment]:
        """Return the earlier moments, latest first."""
        return list(dropwhile(lambda moment: moment.serial >= serial, reversed(self.moments)))

    def positions(self, now: Moment) -> list[Moment]:
        """Return where each thread stood at `now`, oldest thread first."""
        unmoved = (thread.latest for thread in self.threads.values())
        found = {thread.fork.thread: thread.fork for thread in now.thread.ancestry() if thread.fork}
        found[now.thread] = now
        for moment in (*self.before(now.serial), *filter(None, unmoved)):
            if moment.serial < now.serial and moment.thread.lives_at(now.serial):
                found.setdefault(moment.thread, moment)
        return sorted(found.values(), key=lambda moment: moment.thread.number)

    def conclude(self, outcome: Result | RunError) -> None:
        """Add the last moment. A run that has not completed stands where it was cut short."""
        last = self.moments[-1]
        if isinstance(outcome, RunError):
            last = evolve(self._failures.get(outcome.frames, (last, 0))[0], error=outcome)
        elif outcome.outcome != "completed":
            last = self._suspended_at or last
        else:
            *_, root = last.thread.ancestry()
            self._cross_composites(root.frame, None, last.state)
            last = Moment(0, "end", root, root.frame, ROOT, outcome.state)
        self._add(evolve(last, serial=self._serial, kind="end"))

    def enter(self, frame: Frame, state: State) -> None:
        if frame.parent is None and self.threads:  # A replay goes on as one thread, past a resume.
            main, self._suspended_at = next(iter(self.threads.values())), None
            self._end(list(main.children))
            self.threads, main.frame = {frame.strand: main}, frame
        if frame.strand not in self.threads:
            fork = self.threads[frame.parent.strand].latest if frame.parent else None
            thread = self.threads[frame.strand] = Thread(next(self._numbers), frame, fork)
            if fork is not None:
                fork.thread.children.add(thread)
        if self._program.places[frame.place].kind == "branch":  # It has a line, but is no node.
            self._happen("before", frame, frame.place, frame.outer)

    def reach(self, frame: Frame, state: State) -> None:
        self._cross_composites(frame, frame.node, state)
        self._resumed(frame).reached[frame] = state
        self._happen("before", frame, frame.node, state)

    def commit(self, frame: Frame, state: State) -> None:
        prior = self._resumed(frame).reached.pop(frame, state)
        self._happen("after", frame, frame.node, state, prior)

    def fail(self, frame: Frame, error: RunError, final: bool) -> None:
        thread = self._resumed(frame)
        if self._is_news(frame, error):
            place = frame.place if frame.node == ROOT else frame.node
            state = error.recoverable_state or {}
            moment = Moment(self._serial, "failed", thread, frame, place, state, error=error)
            self._failures[error.frames] = moment, frame.attempt
            self._add(moment)

    def suspend(self, frame: Frame, suspension: Suspend) -> None:
        self._suspended_at = self._suspended_at or self.threads[frame.strand].latest

    def fork(self, group: Group) -> None:
        self._resumed(group.frame)

    def settle(self, group: Group, index: int, frame: Frame) -> None:
        if frame.strand in self.threads:
            self._end([self.threads[frame.strand]])

    def _cross_composites(self, frame: Frame, node: int | None, state: State) -> None:
        if self._composites is not None:
            state = self.moments[-1].state if self.moments else state  # The inputs still wait.
            for kind, place, prior in self._composites.move_to(node, state):
                self._happen(kind, frame, place, state, prior)

    def _is_news(self, frame: Frame, error: RunError) -> bool:
        """A failure is told again by each middleware and each fork that it passes through."""
        if error.frames not in self._failures:
            return True
        known, attempt = self._failures[error.frames]
        retried = known.frame is frame and attempt != frame.attempt
        return retried or _first_cause(known.error) is not _first_cause(error)

    def _resumed(self, frame: Frame) -> Thread:
        """Return the thread of `frame`. It is running, so whatever it had forked is over."""
        thread = self.threads[frame.strand]
        self._end(list(thread.children))
        return thread

    def _end(self, threads: list[Thread]) -> None:
        for thread in threads:
            threads += thread.children
            thread.ended = self._serial
            del self.threads[thread.frame.strand]
            if thread.fork is not None:
                thread.fork.thread.children.discard(thread)

    def _happen(
        self,
        kind: Literal["before", "after"],
        frame: Frame,
        place: int,
        state: State,
        prior: State | None = None,
    ) -> None:
        thread = self.threads[frame.strand]
        under_way = self._composites.under_way if self._composites else ()
        self._add(Moment(self._serial, kind, thread, frame, place, state, prior, under_way))

    def _add(self, moment: Moment) -> None:
        self._serial += 1
        self.moments.append(moment)
        moment.thread.latest = moment
        self._listener(moment)


def _first_cause(error: BaseException | None) -> BaseException | None:
    while isinstance(error, RunError) and error.__cause__ is not None:
        error = error.__cause__
    return error


Crossing = tuple[Literal["before", "after"], int, State | None]
"""A composite begins or ends. One that ends comes with the state that it began with."""


class Composites:
    """Tells when the composites of a canvas graph begin and end.

    They have no code, and the schedule may interleave their nodes with others. So one is under way
    from its first node that fires until the run leaves the stretch of code that has its nodes.
    """

    def __init__(self, program: Program) -> None:
        self.under_way: frozenset[int] = frozenset()
        self._program = program
        self._began_with: dict[int, State] = {}
        self._stretches = {place: (start, start) for place, start in program.starts.items()}
        for place in reversed(range(ROOT + 1, len(program.places))):
            if (own := self._stretches.get(place)) is not None:
                parent = program.places[place].parent
                first, last = self._stretches.get(parent, own)
                self._stretches[parent] = min(first, own[0]), max(last, own[1])

    def move_to(self, node: int | None, state: State) -> Iterator[Crossing]:
        """Yield what happens before `node` fires, or with None before the run ends."""
        address = -1 if node is None else self._program.starts[node]
        for place in list(reversed(self._began_with)):
            first, last = self._stretches[place]
            if not first <= address <= last:
                self.under_way -= {place}
                yield "after", place, self._began_with.pop(place)
        for place in self._program.lineage(node or ROOT)[:-1]:
            if place not in self.under_way:
                self.under_way |= {place}
                self._began_with[place] = state
                yield "before", place, None
