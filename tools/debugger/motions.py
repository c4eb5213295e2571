"""The ways to move through a run, each as a test of the moments that it meets."""

from typing import Literal

from attrs import frozen

from ...ir.program import Program
from .moments import Moment, Thread

MotionKind = Literal["continue", "step", "next", "return", "back", "reverse"]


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
