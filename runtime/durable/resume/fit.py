"""Matches saved progress to the program at hand, which may be a later build than saved it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ....ir.instructions import Copies
from ....ir.program import ROOT
from ....ir.text import brief, did_you_mean, listed
from ...errors import Fault, RunError
from ...machine.code import Enter, FanOut, Fork, Wrap
from ...machine.forks import Outcome, branch_places
from ...machine.run import Run
from ...state.schema import LinkedSchema
from ..errors import RECORD_INVALID, SAME_PROGRAM
from ..journal.places import Op, operation, place_of
from ..journal.progress import Member, Progress, SavedFork, SavedFrame
from .migrations import Migration, migrated

Graph = tuple[SavedFrame, int, LinkedSchema]
"""A saved frame, with the place that opens it and its schema in the current program."""


def fit(progress: Progress, run: Run, chain: Sequence[Migration]) -> list[Graph]:
    """Migrate and check all that is saved. Return the graphs, each after the one around it.

    A fork's count and inputs are left to be matched when, and if, the run comes to it.
    """
    graphs: list[Graph] = [(progress.root, ROOT, run.linked.schemas[0])]
    for graph in graphs:
        graphs += _opened(graph, run)
    for graph in graphs:
        _fit_state(graph, run, chain)
    for frame in progress.frames():
        frame.positions.clear()
        for fork in frame.forks.values():
            fit_outcomes(fork, run, migrating=bool(chain))
    return graphs


def overlay(graphs: Sequence[Graph], fields: Mapping[str, Any]) -> None:
    """Put each field into the innermost of `graphs` that declares it. Raises `Fault`."""
    if not isinstance(fields, Mapping):
        raise Fault(RECORD_INVALID, f"it must be a mapping of fields, not {brief(fields)}")
    owners = {field.name: graph for graph in graphs for field in graph[2].declared.fields}
    for name, value in fields.items():
        frame, _, schema = owners.get(name, graphs[-1])
        frame.state = schema.overlay(frame.state or {}, {name: value})


def _opened(graph: Graph, run: Run) -> Iterator[Graph]:
    frame, around, _ = graph
    if frame.node is None:
        return
    nodes, name = run.program.children[around], frame.node.path[-1]
    trace = frame.node.trace
    if name not in nodes:
        message = f"the run was saved at `{trace}`, and the program has no such node"
        raise RunError(RECORD_INVALID, message, help=did_you_mean(name, nodes) or SAME_PROGRAM)
    place = nodes[name]

    def opener(kind: type[Op], what: str) -> tuple[int, Op]:
        if found := operation(run.linked, place, kind):
            return found
        message = f"the run was saved within `{trace}`, which is no longer {what}"
        raise RunError(RECORD_INVALID, message, help=SAME_PROGRAM)

    if frame.inner is not None and frame.inner.node is None:
        frame.inner = None
    if frame.inner is not None:
        yield frame.inner, place, opener(Enter, "a subgraph")[1].schema
    for fork in frame.forks.values():
        if fork.count is not None:
            opener(FanOut, "a fan-out")
        else:
            yield from _branches(fork, *opener(Fork, "a parallel node"), run)


def _branches(fork: SavedFork, pc: int, op: Fork, run: Run) -> Iterator[Graph]:
    fork.under_way = {name: frame for name, frame in fork.under_way.items() if frame.node}
    places = branch_places(run, pc, op.op)
    known = set()
    for place, schema in zip(places, op.schemas, strict=True):
        name = run.program.places[place].name
        if name in fork.under_way and schema is not None:
            yield fork.under_way[name], place, schema
        if name not in fork.under_way or schema is not None:
            known.add(name)
    if gone := [str(name) for name in (*fork.outcomes, *fork.under_way) if name not in known]:
        message = f"`{fork.node.trace}` no longer has the saved branch {listed(gone)}"
        raise RunError(RECORD_INVALID, message, help=SAME_PROGRAM)


def _fit_state(graph: Graph, run: Run, chain: Sequence[Migration]) -> None:
    frame, place, schema = graph
    state = saved = frame.state or {}
    if chain:
        state = migrated(saved, chain, run.linked, "checkpoint", run.program.path(place))
    try:
        if place == ROOT:
            frame.state = schema.create(state)
            return
        # One migration serves all graphs, so it may add to a subgraph a field meant for another.
        own = saved.keys() | {field.name for field in schema.declared.fields}
        defaults = schema.project((), {}, schema)
        frame.state = schema.overlay(defaults, {name: state[name] for name in state if name in own})
    except Fault as fault:
        whose = "" if place == ROOT else f" of `{run.program.trace(place)}`"
        message = f"the {'migrated' if chain else 'saved'} state{whose} does not fit: {fault}"
        help = "give the state a new `schema_version`, and register a migration to it"
        raise RunError(
            RECORD_INVALID, message, help=None if chain else help, details=fault.details
        ) from None


def fit_outcomes(fork: SavedFork, run: Run, migrating: bool) -> None:
    """Refuse a result that the program cannot use. If `migrating`, let its member run again.

    A result is only a part of a state, so no migration can be given it.
    """
    if not fork.outcomes:
        return
    for member, schema, taken in list(_typed_members(fork, run)):
        if (reason := _misfit(fork.outcomes[member], schema, taken)) is None:
            continue
        if not migrating:
            whose = f"branch `{member}`" if fork.count is None else f"instance {member}"
            message = f"the saved result of {whose} of `{fork.node.trace}` does not fit: {reason}"
            raise RunError(RECORD_INVALID, message, help=SAME_PROGRAM)
        del fork.outcomes[member]


def _typed_members(fork: SavedFork, run: Run) -> Iterator[tuple[Member, LinkedSchema, Copies]]:
    """Yield the finished members whose results are fields of their states, and what is taken.

    The result of a member's middleware may be anything, and so may that of a written record.
    """
    kind: Any = Fork if fork.count is None else FanOut
    what = "parallel node" if kind is Fork else "fan-out"
    found = operation(run.linked, place_of(run.program, fork.node.path), kind)
    if found is None:
        message = f"the run has results of `{fork.node.trace}`, and the program has no such {what}"
        raise RunError(RECORD_INVALID, message, help=SAME_PROGRAM)
    pc, linked = found
    op = linked.op

    def has_middleware(start: int, place: int) -> bool:
        return type(run.linked.code[start]) is Wrap and run.program.place_at[start] == place

    if kind is FanOut:
        if fork.digest is not None and not has_middleware(pc + 1, run.program.place_at[pc]):
            yield from ((index, linked.schema, op.collect + op.fold) for index in fork.outcomes)
        return
    places = branch_places(run, pc, op)
    for place, branch, schema in zip(places, op.branches, linked.schemas, strict=True):
        name = run.program.places[place].name
        if name in fork.outcomes and schema and not has_middleware(pc + branch.start, place):
            yield name, schema, branch.outputs


def _misfit(outcome: Outcome, schema: LinkedSchema, taken: Copies) -> str | None:
    if not isinstance(outcome, dict):
        return None
    for _, name in taken:
        if outcome.get(name) is not None:
            try:
                schema.admit(name, outcome[name])
            except Fault as fault:
                return str(fault)
        elif name not in outcome and name in schema.project((), {}, schema):
            return f"it has no `{name}`"
    return None
