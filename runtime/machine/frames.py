"""The interpreter's stack: a chain of frames, of which concurrent strands share the outer part."""

from collections.abc import Awaitable
from typing import Any

from attrs import define, frozen

from ...ir.program import ROOT
from ..metadata import Metadata
from ..state.schema import LinkedSchema
from ..values import State, Update

STEPS_BETWEEN_PAUSES = 200  # Few enough that queued events die before the collector sees them.


@define(eq=False, repr=False)
class Strand:
    """One sequential line of execution: the run's own, a fan-out instance's or a branch's.

    `concurrent` says that it must not block the loop, and `collecting` that it is within a fork
    that collects errors and cannot wait. When `steps` reaches `next_check`, the step limit is
    checked and the loop gets a turn.
    """

    next_check: int
    concurrent: bool = False
    collecting: bool = False
    copies: int = 1
    """The sizes of the fan-outs around it, multiplied."""
    steps: int = 0
    unfinished: tuple[Awaitable[None], ...] = ()
    """What the current handler has begun through `ctx`, and could not wait for."""
    metadata: Metadata | None = None
    """All that is in scope, once a handler has added to what the strand around it has."""
    section: Any = None
    """Its part of the run's record. A member's strand starts with that of its fork."""


@define(eq=False, repr=False, init=False)
class Frame:
    """One activation of a graph, opened by the node or branch at `place`. `new_frame` makes one.

    `outer` is the parent's state at that moment. A fan-out instance has an `index` and an `item`.
    The frame's own state is not here: it changes at every step, so the interpreter holds it.
    """

    parent: "Frame | None"
    place: int
    schema: LinkedSchema
    outer: State
    strand: Strand
    index: int | None
    item: Any
    pending: Update | None
    """What the parent's node had added to its update before it opened this frame. For a `call`
    branch, that is what signals have given it."""

    # Kept only while something watches the run: where the current node is, its step and attempt.
    pc: int
    node: int
    step: int
    attempt: int
    resume_at: tuple[int, State] | None
    """An address and a state to go on from instead of the frame's first node, as in a resume."""
    update: Update | None
    """At a commit, what the node has merged."""
    track: Any
    """What the run's checkpoints know of this frame."""

    def lineage(self) -> list["Frame"]:
        """Return the frames from the outermost down to this one, leaving out the root."""
        frames, frame = [], self
        while frame.parent is not None:
            frames.append(frame)
            frame = frame.parent
        return frames[::-1]

    def instances(self) -> dict[int, int]:
        """Return, for the place of each fan-out around this frame, the instance that it is in."""
        return {frame.place: frame.index for frame in self.lineage() if frame.index is not None}

    def instance(self) -> "Frame | None":
        """Return the frame of the innermost fan-out instance that holds this one."""
        frame: Frame | None = self
        while frame is not None and frame.index is None:
            frame = frame.parent
        return frame


def new_frame(
    parent: Frame | None,
    place: int,
    schema: LinkedSchema,
    outer: State,
    strand: Strand,
    index: int | None = None,
    item: Any = None,
    pending: Update | None = None,
) -> Frame:
    frame = Frame()  # Python calls an `__init__` by a slower way, and this is half of an `Enter`.
    frame.parent, frame.place, frame.schema = parent, place, schema
    frame.outer, frame.strand = outer, strand
    frame.index, frame.item, frame.pending = index, item, pending
    frame.pc, frame.node = 0, ROOT
    frame.step = frame.attempt = 0
    frame.resume_at = frame.update = frame.track = None
    return frame


def metadata_at(frame: Frame | None, given: Metadata) -> Metadata:
    """A strand sees what the one around it does, until it adds to that."""
    while frame is not None and frame.strand.metadata is None:
        frame = frame.parent
    return given if frame is None or frame.strand.metadata is None else frame.strand.metadata


@frozen(repr=False)
class Scope:
    """What the middleware around a range has settled for it.

    `owner` is the place of the innermost one, and `depth` counts those on Python's stack.
    """

    attempt: int = 0
    owner: int = -1
    depth: int = 0
