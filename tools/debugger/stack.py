"""The call stack that the source suggests, rebuilt from the inlining tree."""

from attrs import Factory, frozen

from ...ir.bundle import Selection
from ...ir.program import ROOT, Program
from ...ir.source import Location
from ...runtime.values import State
from ..traces import indexed_trace, instances
from .moments import Moment, Thread
from .views import shorthands, visible


@frozen
class SourceFrame:
    """A node under way, with the state of the graph that holds it.

    `fan_out_index` is that of the innermost instance around the node.
    """

    place: int
    trace: str
    location: Location | None
    state: State
    fan_out_index: int | None = None
    shorthands: State = Factory(dict)


def backtrace(selection: Selection, moment: Moment) -> list[SourceFrame]:
    """Return a frame for the node of `moment`, and then one for each node that inlined it."""
    program = selection.program
    if moment.place == ROOT:
        return [SourceFrame(ROOT, "END", None, moment.state)]
    opened = {frame.place: frame for frame in moment.frame.lineage()}
    lineage = program.lineage(moment.place)
    states, state = {}, moment.state
    for place in reversed(lineage):  # A place that opens no frame shares the state within it.
        states[place] = state = opened[place].outer if place in opened else state
    frames, prefix, index = [], "", None
    for place in lineage:
        trace = prefix + program.places[place].name
        state, location = visible(program, place, states[place]), selection.location(place)
        frames.append(SourceFrame(place, trace, location, state, index, shorthands(program, state)))
        own = opened[place].index if place in opened else None
        prefix, index = (f"{trace} > ", index) if own is None else (f"{trace}[{own}] > ", own)
    return frames[::-1]


def thread_name(program: Program, thread: Thread) -> str:
    return indexed_trace(program, thread.frame.place, instances(thread.frame)) or "main"
