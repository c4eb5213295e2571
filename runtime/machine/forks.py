"""The members of a fan-out or of parallel branches: how each starts, and how they add up."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import partial
from typing import Any

from attrs import evolve, frozen

from ...ir.instructions import FanOut, Fork
from ...ir.reprs import SharedRepr
from ...ir.text import brief, listed, printable
from ..errors import Abort, Fault, RunError
from ..values import State, Update, detached
from . import code
from .frames import Frame, Scope, Strand, new_frame
from .hooks import tell, tell_and_wait
from .locations import located
from .run import Execute, Run
from .suspension import Descriptor, Suspend


@frozen(repr=False)
class Failed(SharedRepr):
    """The outcome of a member whose error was collected."""

    category: str


@frozen(repr=False)
class Waiting(SharedRepr):
    """The outcome, for now, of a member that has paused."""

    descriptor: Descriptor


Outcome = Update | Failed | Waiting


class Group(ABC):
    """The members that one visit to a fork starts. At most `width` of them run at once.

    `outcomes` has None for each member that has yet to finish, or that is skipped. `begun` has
    those within which a watcher holds saved work.
    """

    simultaneous = False
    """Whether every member starts even if an earlier one fails at once."""

    doubtful = False
    """Whether `admit` might refuse a member."""

    def __init__(
        self, run: Run, frame: Frame, pc: int, state: State, scope: Scope, op: FanOut | Fork
    ) -> None:
        self.run, self.frame, self.pc, self.state = run, frame, pc, state
        self.place = run.program.place_at[pc]
        self.scope = Scope(scope.attempt)
        self.collects = op.error_policy == "collect"
        self.waits = op.on_suspend == "wait"
        self.outcomes: list[Outcome | None] = []
        self.begun: set[int] = set()
        self.section: Any = None
        self.width = 1
        self._errors_field = op.errors_field

    @abstractmethod
    def launch(self, index: int) -> tuple[Frame, int, State]:
        """Return the frame of a member, with the address and the state that it starts from."""

    @abstractmethod
    def identity(self, index: int) -> tuple[str, Any]:
        """Return how errors and signals name a member."""

    @abstractmethod
    def contribution(self) -> Update:
        """Return what the members that have succeeded add to the parent's state."""

    def wanted(self) -> list[int]:
        return [index for index, outcome in enumerate(self.outcomes) if outcome is None]

    async def run_all(self, execute: Execute) -> Update:
        if self.run.hooks is not None:
            tell(self.run.hooks.fork, self)
        if stop := await self.run.host.schedule(self, execute):
            if self.run.hooks is not None:
                tell(self.run.hooks.halt, self, stop[0])
            raise self._escalated(*stop)
        for outcome in self.outcomes if self.waits else ():
            if type(outcome) is Waiting:
                here = self.frame, self.place, self.state
                raise Suspend(outcome.descriptor, False, *here, {}, 0, stands_for_members=True)
        update = self.contribution()
        if self.collects and self._errors_field is not None:
            errors = [
                {key: str(value), "category": outcome.category}
                for index, outcome in enumerate(self.outcomes)
                if type(outcome) is Failed
                for key, value in [self.identity(index)]
            ]
            update = self.frame.schema.combine(update, {self._errors_field: errors})
        return update

    async def run_member(self, index: int, execute: Execute) -> None:
        run, hooks = self.run, self.run.hooks
        frame, pc, state = self.launch(index)
        try:
            if self.doubtful:
                self.admit(frame, pc, state)
            if hooks is not None:
                frame.strand.section = self.section
                tell(hooks.enter, frame, state)
            try:
                update = await execute(run, frame, pc, state, self.scope)
            except Suspend as suspension:
                if not self.waits:
                    raise
                self.outcomes[index] = self._paused(suspension)
            else:
                signalled = frame.pending
                self.outcomes[index] = (
                    frame.schema.combine(signalled, update) if signalled else update
                )
        except RunError as error:
            if not self.collects:
                raise
            self.outcomes[index] = Failed(error.category)
        if hooks is not None:
            await tell_and_wait(hooks.settle, self, index, frame)

    def _paused(self, suspension: Suspend) -> Waiting:
        if not suspension.stands_for_members:
            conclude(self.run, suspension)
            if self.run.hooks is not None:
                tell(self.run.hooks.pause, suspension.frame, suspension)
        return Waiting(suspension.descriptor)

    def admit(self, frame: Frame, pc: int, state: State) -> None:  # noqa: B027
        """Raise a `RunError` if a member may not start from `state`."""

    def strand_flags(self) -> tuple[bool, bool, int]:
        outer = self.frame.strand
        overlap = self.width > 1 and len(self.outcomes) > 1
        collecting = outer.collecting or (self.collects and not self.waits)
        return outer.concurrent or overlap, collecting, outer.copies

    def _warn_of_dropping(self, suspended: int) -> None:
        import logging

        is_done = self.run.program.places[self.launch(suspended)[0].place].kind == "call"
        dropped = [index for index in self.wanted() if not (is_done and index == suspended)]
        if dropped:
            kind = "branches" if self.simultaneous else "instances"
            names = listed(str(self.identity(index)[1]) for index in dropped)
            message = (
                f"`{self.run.program.trace(self.place)}` has suspended, and drops its unfinished"
                f" {kind} {names}; to keep them, give it `on_suspend: wait`"
            )
            logging.getLogger("fixir").warning("%s", printable(message))

    def _escalated(self, index: int, stop: BaseException) -> BaseException:
        """Return what the fork's own node raises, now that a member has raised `stop`."""
        key, value = self.identity(index)
        if isinstance(stop, Suspend):
            if stop.completes:
                self._warn_of_dropping(index)
            metadata = stop.descriptor.metadata
            if not isinstance(metadata, Mapping):
                metadata = {} if metadata is None else {"value": metadata}
            stop.descriptor = evolve(stop.descriptor, metadata={key: value, **metadata})
            stop.frame, stop.place, stop.update = self.frame, self.place, self.contribution()
        if not isinstance(stop, RunError):
            return stop
        error = RunError(
            "parallel_branches_branch_failed" if key == "branch_name" else "node_exception",
            stop.message,
            help=stop.help,
            frames=stop.frames,
            raised_from=self.run.program.places[self.place].name,
            state=self.state,
            details=stop.details | {key: value},
            run_id=stop.run_id,
            source=stop.source,
            span=stop.span,
            notes=stop.notes,
        )
        error.__cause__ = stop
        return error


class Instances(Group):
    def __init__(
        self, run: Run, frame: Frame, pc: int, state: State, scope: Scope, linked: code.FanOut
    ) -> None:
        super().__init__(run, frame, pc, state, scope, linked.op)
        items, count, limit = resolve(linked, state)
        if count > run.limits.fan_out_count:
            message = f"{brief(count)} instances are over the limit of {run.limits.fan_out_count:,}"
            raise _refusal("fan_out_invalid_count", message)
        if count * frame.strand.copies > (most := run.limits.nested_instances):
            message = f"with the fan-outs around it, this is over the limit of {most:,} instances"
            raise Abort(located(_refusal("fan_out_invalid_count", message), run, frame, pc, state))
        if count == 0 and not linked.op.allow_empty:
            help = "if that is in order, say `on_empty: noop`"
            raise _refusal("fan_out_empty", "the fan-out has no instances", help)
        shared = linked.schema.project(linked.op.inputs, state, frame.schema)
        self.hold(linked, items, count, limit or count, shared)

    def hold(
        self, linked: code.FanOut, items: list[Any], count: int, width: int, shared: State
    ) -> None:
        """Take on `count` instances, which start from `shared` and an item each."""
        self.op, self.schema = linked.op, linked.schema
        self.items, self.width, self.shared = items, width, shared
        self.outcomes = [None] * count
        # What can be settled once for all the instances is, since there may be a million.
        model = self.run.strand(*self.strand_flags())
        copies = model.copies * count
        self._strand = partial(Strand, model.next_check, model.concurrent, model.collecting, copies)
        field = self.op.item_field
        self.doubtful = field is not None and not self.schema.admits_all(field, items)

    def launch(self, index: int) -> tuple[Frame, int, State]:
        item, state = self.items[index] if self.items else None, self.shared
        if self.op.item_field is not None:
            state = state.copy()
            state[self.op.item_field] = item
        frame = new_frame(
            self.frame, self.place, self.schema, self.state, self._strand(), index, item
        )
        return frame, self.pc + 1, state

    def admit(self, frame: Frame, pc: int, state: State) -> None:
        if self.op.item_field is not None:
            try:
                self.schema.admit(self.op.item_field, frame.item)
            except Fault as fault:
                raise located(fault, self.run, frame, self.pc, state) from None

    def identity(self, index: int) -> tuple[str, Any]:
        return "fan_out_index", index

    def contribution(self) -> Update:
        results = [outcome for outcome in self.outcomes if type(outcome) is dict]
        parts = [{name: [r.get(field) for r in results]} for name, field in self.op.collect]
        parts += ({name: r[field]} for name, field in self.op.fold for r in results if field in r)
        update = self.frame.schema.combine(*parts)
        if self.op.count_field is not None:
            update[self.op.count_field] = len(self.outcomes)
        return update


class Branches(Group):
    simultaneous = True

    def __init__(
        self, run: Run, frame: Frame, pc: int, state: State, scope: Scope, linked: code.Fork
    ) -> None:
        super().__init__(run, frame, pc, state, scope, linked.op)
        self.op, self.schemas = linked.op, linked.schemas
        self.places = branch_places(run, pc, linked.op)
        self.dispatched = dispatched(linked, state)
        self.outcomes = [None] * len(self.op.branches)
        self.width = len(self.dispatched)

    def wanted(self) -> list[int]:
        return [index for index in self.dispatched if self.outcomes[index] is None]

    def launch(self, index: int) -> tuple[Frame, int, State]:
        branch, schema, outer = self.op.branches[index], self.schemas[index], self.frame.schema
        state = schema.project(branch.inputs, self.state, outer) if schema else self.state
        strand = self.run.strand(*self.strand_flags())
        frame = new_frame(self.frame, self.places[index], schema or outer, self.state, strand)
        return frame, self.pc + branch.start, state

    def identity(self, index: int) -> tuple[str, Any]:
        return "branch_name", self.run.program.places[self.places[index]].name

    def contribution(self) -> Update:
        parts = []
        for branch, result in zip(self.op.branches, self.outcomes, strict=True):
            if type(result) is dict:
                projected = {
                    name: result[field] for name, field in branch.outputs if field in result
                }
                parts.append(result if branch.schema is None else projected)
        return self.frame.schema.combine(*parts)


def conclude(run: Run, suspension: Suspend) -> None:
    """Give a suspension the state that its node will go on from. A `call` branch has an update."""
    frame, place = suspension.frame, suspension.place
    update = suspension.update if suspension.completes else {}
    if run.program.dialect == "canvas":
        suspension.state = suspension.state | update
    elif place == frame.place:
        suspension.state = detached(frame.schema.combine(frame.pending or {}, update))
    elif update:
        try:
            suspension.state = frame.schema.merge(suspension.state, update)
        except Fault as fault:
            pc = run.program.commits[place]
            raise located(fault, run, frame, pc, suspension.state) from fault.__cause__


def group_of(
    run: Run, frame: Frame, pc: int, state: State, scope: Scope, op: code.FanOut | code.Fork
) -> Group:
    if isinstance(op, code.FanOut):
        return Instances(run, frame, pc, state, scope, op)
    return Branches(run, frame, pc, state, scope, op)


def resolve(fan_out: code.FanOut, state: State) -> tuple[list[Any], int, int | None]:
    """Return a fan-out's items, if it has any, its number of instances and its concurrency."""
    size = fan_out.size(state)
    if fan_out.op.items and not isinstance(size, list):
        raise _refusal("fan_out_field_not_list", f"the items must be a list, not {brief(size)}")
    if fan_out.op.count and (type(size) is not int or size < 0):
        message = f"`count` must be an integer of at least 0, not {brief(size)}"
        raise _refusal("fan_out_invalid_count", message)
    limit = fan_out.concurrency and fan_out.concurrency(state)
    if limit is not None and (type(limit) is not int or limit < 1):
        message = f"`concurrency` must be an integer of at least 1, not {brief(limit)}"
        raise _refusal("fan_out_invalid_concurrency", message)
    return (size, len(size), limit) if fan_out.op.items else ([], size, limit)


def dispatched(fork: code.Fork, state: State) -> list[int]:
    return [index for index, guard in enumerate(fork.guards) if guard is None or guard(state)]


def branch_places(run: Run, pc: int, op: Fork) -> list[int]:
    """A branch's place is that of its `Return`, since its range may start with an inner node."""
    ends = [*(branch.start for branch in op.branches[1:]), op.end]
    return [run.program.place_at[pc + end - 1] for end in ends]


def _refusal(kind: str, message: str, help: str | None = None) -> Fault:
    return Fault("node_exception", f"{message} ({kind})", help, fan_out_category=kind)
