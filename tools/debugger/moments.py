"""The points of a run at which a debugger can stand, and the motions between them.

States never change, so a moment holds references only, and one that is past looks just as it did.
"""

from collections.abc import Container, Iterator
from typing import Literal

from attrs import Factory, define, frozen

from ...ir.program import Program
from ...runtime.errors import RunError
from ...runtime.machine.frames import Frame
from ...runtime.values import State

MotionKind = Literal["continue", "step", "next", "return", "back", "reverse"]


@define(eq=False, repr=False)
class Thread:
    """A strand of the run: its own, an instance's or a branch's. `frame` is its outermost one.

    `fork` is where its parent waits for it. `ended` is the serial of the first moment without it.
    """

    number: int
    frame: Frame
    fork: "Moment | None"
    latest: "Moment | None" = None
    ended: int | None = None
    children: set["Thread"] = Factory(set)
    reached: dict[Frame, State] = Factory(dict)
    """For each frame in which a node is under way, the state that the node began with."""

    def ancestry(self) -> Iterator["Thread"]:
        """Yield this thread, and then each one that waits for it."""
        thread = self
        yield thread
        while thread.fork is not None:
            thread = thread.fork.thread
            yield thread

    def within(self, other: "Thread") -> bool:
        return other in self.ancestry()

    def lives_at(self, serial: int) -> bool:
        return self.ended is None or serial < self.ended


@frozen(eq=False, repr=False)
class Moment:
    """The run is `before` or `after` the node at `place`, the node has `failed`, or all is over.

    Serials count the moments of all threads in order. `prior` is the state that `after` replaced.
    The `end` of a run that failed stands where the failure began.
    """

    serial: int
    kind: Literal["before", "after", "failed", "end"]
    thread: Thread
    frame: Frame
    place: int
    state: State
    prior: State | None = None
    composites_under_way: Container[int] = ()
    error: RunError | None = None


@frozen
class Motion:
    """A move from `origin`. `next` and `return` count from `place`, a node of its backtrace."""

    kind: MotionKind
    origin: Moment
    place: int

    @property
    def backwards(self) -> bool:
        return self.kind in ("back", "reverse")

    @property
    def stepping(self) -> bool:
        return self.kind not in ("continue", "reverse")

    def arrives(self, program: Program, moment: Moment) -> bool:
        if not self.stepping or moment.kind != "before":
            return False
        if self.kind in ("next", "return"):
            return self.sees(program, moment)
        return not self.leaves_aside(moment)

    def sees(self, program: Program, moment: Moment) -> bool:
        """Is `moment` in this line of execution, and at a level where the step may end?"""
        if not self.origin.thread.within(moment.thread):
            return False
        if self.kind not in ("next", "return"):
            return True
        ours, theirs = program.lineage(self.place)[:-1], program.lineage(moment.place)[:-1]
        if theirs == ours:
            return self.kind == "next"
        further_out = theirs == ours[: len(theirs)]
        return further_out and ours[len(theirs)] not in moment.composites_under_way

    def leaves_aside(self, moment: Moment) -> bool:
        """Is `moment` in an instance or a branch that runs beside the one being stepped through?"""
        if not self.stepping:
            return False
        followed = self._followed(moment.serial)
        return not (moment.thread.within(followed) or followed.within(moment.thread))

    def _followed(self, serial: int) -> Thread:
        """When an instance ends, stepping goes on with whatever else its parent has forked."""
        return next(each for each in self.origin.thread.ancestry() if each.lives_at(serial))
