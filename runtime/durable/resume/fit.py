"""Matches saved progress to the program at hand, which may be a later build than saved it."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from attrs import evolve

from ....ir.instructions import Copies
from ....ir.program import ROOT, is_waiting
from ....ir.text import did_you_mean, listed
from ...errors import Fault, RunError
from ...machine.code import Enter, FanOut, Fork, Linked, Wrap
from ...machine.forks import Outcome, branch_places, resolve
from ...machine.locations import error_at
from ...machine.run import Run
from ...state.schema import LinkedSchema
from ...values import detached
from ..errors import RECORD_INVALID, SAME_PROGRAM
from ..journal.places import Op, node_at, operation
from ..journal.progress import Member, Node, Progress, SavedFork, SavedFrame
from ..stores.encoding import fingerprint
from .migrations import Migration, migrated

Graph = tuple[SavedFrame, int, LinkedSchema]
"""A saved frame, with the place that opens it and its schema in the current program."""


def fit(progress: Progress, run: Run, chain: Sequence[Migration]) -> list[Graph]:
    """Migrate and check all that is saved. Return the graphs, each after the one around it.

    A fork's inputs are left to be matched when, and if, the run comes to it.
    """
    rename(progress, run.linked)
    graphs: list[Graph] = [(progress.root, ROOT, run.linked.schemas[0])]
    for graph in graphs:
        graphs += _opened(graph, run)
    checked: dict[Any, Any] = {}
    for graph in graphs:
        _fit_state(graph, run, chain, checked)
    for frame in progress.frames():
        frame.positions.clear()
        for fork in frame.forks.values():
            _check_subgraphs(fork.node, {*fork.outcomes, *fork.under_way}, run)
            fit_outcomes(fork, run, migrating=bool(chain))
    return graphs


def rename(progress: Progress, linked: Linked) -> None:
    """Give each node the name and the location that it has now."""
    program = linked.selection.program

    @cache
    def current(node: Node) -> Node:
        if (place := program.place_of(node.path)) is None:
            return node
        holds = tuple((str(member(node, name)), subgraph) for name, subgraph in node.holds)
        return evolve(node_at(linked, place), holds=holds)

    def member(fork: Node, name: Member) -> Member:
        place = program.place_of((*fork.path, name)) if name and isinstance(name, str) else None
        return name if place is None else program.places[place].name

    for frame in progress.frames():
        frame.node = frame.node and current(frame.node)
        frame.pause = frame.pause and evolve(frame.pause, node=current(frame.pause.node))
        for fork in frame.forks.values():
            fork.node = node = current(fork.node)
            fork.outcomes = {member(node, name): each for name, each in fork.outcomes.items()}
            fork.under_way = {member(node, name): each for name, each in fork.under_way.items()}
            fork.waiting = {member(node, name) for name in fork.waiting}
        frame.forks = {(fork.node.path, visit): fork for (_, visit), fork in frame.forks.items()}


def check_counts(graphs: Sequence[Graph], run: Run) -> None:
    """Refuse now, before anything is written, a fan-out whose saved work is sure not to fit."""
    for frame, _, _ in graphs:
        for fork in frame.forks.values():
            place = run.program.place_of(fork.node.path)
            found = operation(run.linked, place, FanOut)
            if found is None or place is None or found[0] != run.program.starts[place]:
                continue  # Middleware may give it another state.
            try:
                items, count, _ = resolve(found[1], frame.state or {})
            except Exception:  # The run itself reports it.
                continue
            message = f"the fan-out was saved with {fork.count} instances, and now has {count}"
            if count == fork.count:
                is_under_way = is_waiting(found[1].op) and any(
                    m.node for m in fork.under_way.values()
                )
                if not is_under_way or fork.digest in (None, fingerprint(items)):
                    continue
                message = "the fan-out was saved with other items, whose instances are under way"
            help = "its saved results would not line up; start a new run"
            raise error_at(run, {}, found[0], frame.state, RECORD_INVALID, message, help)


def gone(node: Node, siblings: Iterable[str]) -> RunError:
    message = f"the run was saved at `{node.trace}`, and the program has no such node"
    help = f"if it has another name now, give it `renamed_from: {node.path[-1]}`"
    guess = did_you_mean(node.path[-1], siblings)
    return RunError(RECORD_INVALID, message, help=f"{guess} {help}" if guess else help)


def _check_subgraphs(node: Node, members: set[Member], run: Run) -> None:
    place = run.program.place_of(node.path)
    now = dict(node_at(run.linked, place).holds) if place and members else {}
    for name, subgraph in node.holds:
        if now.get(name, subgraph) != subgraph and (not name or name in members):
            where = " > ".join(filter(None, [node.trace, name]))
            message = f"`{where}` has saved work of the subgraph `{subgraph}`"
            message += f", and now runs `{now[name]}`"
            raise RunError(RECORD_INVALID, message, help=SAME_PROGRAM)


def _opened(graph: Graph, run: Run) -> Iterator[Graph]:
    frame, around, _ = graph
    if frame.node is None:
        return
    nodes, name = run.program.children[around], frame.node.path[-1]
    trace = frame.node.trace
    if name not in nodes:
        raise gone(frame.node, nodes)
    place = nodes[name]

    def opener(kind: type[Op], what: str) -> tuple[int, Op]:
        if found := operation(run.linked, place, kind):
            return found
        message = f"the run was saved within `{trace}`, which is no longer {what}"
        raise RunError(RECORD_INVALID, message, help=SAME_PROGRAM)

    if frame.inner is not None and frame.inner.node is None:
        frame.inner = None
    if frame.inner is not None:
        _check_subgraphs(frame.node, {""}, run)
        yield frame.inner, place, opener(Enter, "a subgraph")[1].schema
    for fork in frame.forks.values():
        op: Any = opener(FanOut, "a fan-out") if fork.count is not None else None
        op = op or opener(Fork, "a parallel node")
        if fork.count is not None:
            _check_subgraphs(fork.node, {*fork.under_way}, run)
        was_waiting = any(
            member.pause or (fork.count is not None and member.node)
            for member in fork.under_way.values()
        )
        if (was_waiting or fork.waiting) and op[1].op.on_suspend != "wait":
            message = f"the members of `{trace}` were saved to wait, and now cannot"
            raise RunError(RECORD_INVALID, message, help="give it `on_suspend: wait` again")
        if fork.count is None:
            yield from _branches(fork, op[0], op[1], run)
        elif op[1].op.on_suspend == "wait":
            fork.under_way = {at: each for at, each in fork.under_way.items() if each.node}
            yield from ((member, place, op[1].schema) for member in fork.under_way.values())


def _branches(fork: SavedFork, pc: int, op: Fork, run: Run) -> Iterator[Graph]:
    fork.under_way = {name: frame for name, frame in fork.under_way.items() if frame.node}
    places = branch_places(run, pc, op.op)
    known = set()
    for place, schema in zip(places, op.schemas, strict=True):
        name = run.program.places[place].name
        saved = fork.under_way.get(name)
        was_call = saved and saved.node and saved.node.path == (*fork.node.path, name)
        if saved is None or was_call == (schema is None):
            known.add(name)
            if saved is not None and schema is not None:
                yield saved, place, schema
    if lost := [str(name) for name in (*fork.outcomes, *fork.under_way) if name not in known]:
        message = f"`{fork.node.trace}` no longer has the saved branch {listed(lost)}"
        raise RunError(RECORD_INVALID, message, help=SAME_PROGRAM)


def _fit_state(graph: Graph, run: Run, chain: Sequence[Migration], checked: dict[Any, Any]) -> None:
    """Many instances may share a large value, which is then `checked` once and stays shared."""
    frame, place, schema = graph
    state = saved = frame.state or {}
    if chain:
        state = detached(migrated(saved, chain, run.linked, "checkpoint", run.program.path(place)))
    try:
        # One migration serves all graphs, so it may add to a subgraph a field meant for another.
        own = saved.keys() | {field.name for field in schema.declared.fields}
        fitted = schema.project((), {}, schema)
        for name, value in state.items():
            if place == ROOT or name in own:
                if (key := (schema, name, id(value))) not in checked:
                    checked[key] = schema.admit(name, value)
                fitted[name] = value
        if place == ROOT:
            schema.require(fitted)
        frame.state = fitted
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
    found = operation(run.linked, run.program.place_of(fork.node.path), kind)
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
