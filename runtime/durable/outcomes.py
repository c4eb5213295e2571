"""Matches the saved results of instances and branches to the program at hand."""

from collections.abc import Iterator

from ...ir.instructions import Copies
from ..errors import Fault, RunError
from ..groups import Outcome, branch_places
from ..linker import FAN_OUT, FORK, WRAP
from ..run import Run
from ..schema import LinkedSchema
from .failures import RECORD_INVALID, SAME_PROGRAM
from .places import operation, place_of
from .progress import Member, SavedFork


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
    kind, what = (FORK, "parallel node") if fork.count is None else (FAN_OUT, "fan-out")
    found = operation(run.linked, place_of(run.program, fork.node.path), kind)
    if found is None:
        message = f"the run has results of `{fork.node.trace}`, and the program has no such {what}"
        raise RunError(RECORD_INVALID, message, help=SAME_PROGRAM)
    pc, (_, linked, _) = found
    op = linked.op

    def has_middleware(start: int, place: int) -> bool:
        return run.linked.code[start][0] == WRAP and run.program.place_at[start] == place

    if kind == FAN_OUT:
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
