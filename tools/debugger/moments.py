"""The points of a run at which a debugger can stand.

States never change, so a moment holds references only, and one that is past looks just as it did.
"""

from collections.abc import Container, Iterator
from typing import Literal

from attrs import Factory, define, frozen

from ...runtime.errors import RunError
from ...runtime.machine.frames import Frame
from ...runtime.values import State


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
