"""From an address and a frame to the source's terms: for errors, handlers and observers."""

from collections.abc import Iterator, Mapping
from typing import Any

from ...ir.diagnostics import Note
from ...ir.instructions import Commit, Trap, successors
from ...ir.program import Program
from ...ir.source import Location, Span
from ..errors import Fault, RunError, TraceFrame
from ..errors.causes import describe
from ..values import State
from .frames import Frame
from .run import Run


def located(error: BaseException, run: Run, frame: Frame, pc: int, state: State) -> RunError:
    """Return `error` as the failure of the instruction at `pc`, unless it is located already."""
    if isinstance(error, RunError) and error.run_id == run.run_id and error.frames:
        return error
    if isinstance(error, Fault):
        result = error_at(
            run, frame, pc, state, error.category, str(error), error.help, error.details
        )
        result.__cause__ = error.__cause__
        return result
    category = "edge_exception" if type(run.program.code[pc]) is Commit else "node_exception"
    result = error_at(run, frame, pc, state, category, describe(error))
    result.__cause__ = error
    return result


def error_at(
    run: Run,
    frame: Frame | Mapping[int, int],
    pc: int,
    state: State | None,
    category: str,
    message: str,
    help: str | None = None,
    details: dict[str, Any] | None = None,
    notes: tuple[Note, ...] = (),
) -> RunError:
    """For a node that is not running, its instances stand for `frame`."""
    instances = frame.instances() if isinstance(frame, Frame) else frame
    frames = trace_frames(run, run.program.place_at[pc], instances)
    source, spans = run.linked.selection.source, run.linked.selection.map
    span = frames[-1].span if frames else None
    if source and spans and span and run.program.dialect == "fixture":
        own, op = spans.instructions[pc], run.program.code[pc]
        if type(op) is Trap or (
            type(op) is Commit and category in ("edge_exception", "step_limit")
        ):
            span, notes = own, (*notes, Note(f"the edge leaves `{frames[-1].name}`", span))
        elif (
            type(op) is not Commit and source.location(own[0]).line != source.location(span[0]).line
        ):
            notes = (*notes, Note("it failed", own))
    return RunError(
        category,
        message,
        help=help,
        frames=frames,
        raised_from=frames[-1].name if frames else None,
        state=state,
        details=details,
        run_id=run.run_id,
        source=source,
        span=span,
        notes=notes,
        address=pc,
    )


def trace_frames(run: Run, place: int, instances: Mapping[int, int]) -> tuple[TraceFrame, ...]:
    """Return the way from the outermost node to `place`."""
    program, source = run.program, run.linked.selection.source

    def describe(index: int) -> TraceFrame:
        node, span = program.places[index], _name_span(run, index)
        location = source.location(span[0]) if source and span else None
        flat_id = program.flat_ids[index]
        return TraceFrame(node.name, flat_id, node.kind, instances.get(index), span, location)

    return tuple(map(describe, program.lineage(place)))


def step_limit_error(run: Run, frame: Frame, pc: int, state: State, limit: int) -> RunError:
    """Name the loop that `pc` closes, and those around it, since any of them may be endless."""
    program = run.program
    *outer, place = program.lineage(program.place_at[pc])
    notes = tuple(
        Note(f"it runs within the loop {loop}", _name_span(run, around))
        for around in reversed(outer)
        if (loop := _loop_through(program, around))
    )
    loop = _loop_through(program, place) or f"of `{program.places[place].name}`"
    message = f"the loop {loop} has not ended in {limit:,} steps"
    help = "if it needs more, raise the limit with `--max-steps` or `max_steps=`"
    return error_at(run, frame, pc, state, "step_limit", message, help, notes=notes)


def _name_span(run: Run, place: int) -> Span | None:
    spans = run.linked.selection.map
    return spans.names[place] if spans else None


def _loop_through(program: Program, start: int) -> str:
    """Return the shortest cycle of nodes through `start`, as `a -> b -> a`, or "" if none."""

    def followers(place: int) -> Iterator[int]:
        if (commit := program.commits.get(place)) is not None:
            for target in (commit + offset for offset in successors(program.code[commit])):
                follower = program.place_at[target]
                if program.starts[follower] == target and follower != program.places[start].parent:
                    yield follower

    came_from: dict[int, int] = {}
    queue = [start]
    for place in queue:
        for follower in followers(place):
            if follower not in came_from:
                came_from[follower] = place
                queue.append(follower)
    if start not in came_from:
        return ""
    cycle = [start]
    while came_from[cycle[-1]] != start:
        cycle.append(came_from[cycle[-1]])
    names = [f"`{program.places[place].name}`" for place in reversed(cycle)]
    return " -> ".join([*(names if len(names) < 12 else [*names[:8], "...", names[-1]]), names[0]])


class Position:
    """A node in one of its frames. `run`, `frame` and `place` are the engine's own."""

    __slots__ = ()
    run: Run
    frame: Frame
    place: int

    @property
    def run_id(self) -> str:
        return self.run.run_id

    @property
    def node_name(self) -> str:
        return self.run.program.places[self.place].name

    @property
    def node_id(self) -> str:
        """The flat id, such as `outer__inner__node`."""
        return self.run.program.flat_ids[self.place]

    @property
    def trace(self) -> str:
        """The way to this node, such as `outer > inner > node`."""
        return self.run.program.trace(self.place)

    @property
    def location(self) -> Location | None:
        return self.run.linked.selection.location(self.place)

    @property
    def fan_out_index(self) -> int | None:
        """The index of the innermost instance around this node."""
        instance = self.frame.instance()
        return instance.index if instance else None
