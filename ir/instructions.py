"""The instruction set.

The machine has a program counter, a stack of frames that each hold a state, and one pending
update. A node is some instructions that add to the pending update, and then a `Commit`.

A canvas node is a guard (`Take`, `Loop` or `Repeat`), perhaps a `Call`, and a `Send`. Its values
travel on wires to the inboxes of other nodes, and its outputs are the pending update.

Jumps are relative, so an instruction means the same wherever it stands, and all the inlined
copies of a subgraph share their instructions.
"""

from collections.abc import Iterator
from typing import Any, Literal, NewType, get_args

from attrs import frozen

from .expressions import Expr
from .reprs import SharedRepr

Offset = NewType("Offset", int)
"""A distance from the instruction that holds it."""

Copies = tuple[tuple[str, str], ...]
"""Pairs of a destination field and the field that it is copied from."""

ErrorPolicy = Literal["fail_fast", "collect"]

OnSuspend = Literal["cancel", "wait"]
"""Whether a member that suspends stops the others, or waits while they go on."""

VariableReducer = Literal["lastWrite", "accumulator", "counter"]


@frozen(repr=False)
class Call(SharedRepr):
    """Call the import `name` with the state, and add its result to the pending update."""

    name: str
    config: Any = None


@frozen(repr=False)
class Update(SharedRepr):
    """Add constant values to the pending update."""

    values: dict[str, Any]


@frozen(repr=False)
class Compute(SharedRepr):
    """Add the values of expressions, all over the same state, to the pending update."""

    values: dict[str, Expr]


@frozen(repr=False)
class Arm(SharedRepr):
    test: Expr
    target: Offset


@frozen(repr=False)
class Commit(SharedRepr):
    """End a node: merge the pending update through the reducers, then follow the node's edge.

    The edge leads to the first arm whose test holds for the merged state, else to `otherwise`.
    """

    otherwise: Offset
    arms: tuple[Arm, ...] = ()


@frozen(repr=False)
class Trap(SharedRepr):
    """Fail the node whose edge leads here. A `value` is shown after the message."""

    category: str
    message: str
    value: Expr | None = None


@frozen(repr=False)
class Enter(SharedRepr):
    """Open a frame whose state is the schema's defaults and `inputs` from the current state."""

    schema: int
    inputs: Copies = ()


@frozen(repr=False)
class Leave(SharedRepr):
    """Close the frame of the matching `Enter`, and add `outputs` to the pending update."""

    outputs: Copies = ()


@frozen(repr=False)
class FanOut(SharedRepr):
    """Run the range that follows once per instance, each in its own frame, then go to `end`.

    There is an instance for each of `items`, or there are `count` of them. Each returns an
    update in its own fields. For each pair of `collect`, the list of the instances' values, in
    index order, joins the pending update. For each pair of `fold`, the values join it one by one.
    """

    end: Offset
    schema: int
    items: Expr | None = None
    count: Expr | None = None
    item_field: str | None = None
    inputs: Copies = ()
    collect: Copies = ()
    fold: Copies = ()
    concurrency: Expr | None = None
    error_policy: ErrorPolicy = "fail_fast"
    errors_field: str | None = None
    count_field: str | None = None
    allow_empty: bool = False
    on_suspend: OnSuspend = "cancel"


@frozen(repr=False)
class Branch(SharedRepr):
    """One range of a `Fork`. With no schema it reads the parent's state and writes its fields."""

    start: Offset
    schema: int | None = None
    inputs: Copies = ()
    outputs: Copies = ()
    when: Expr | None = None


@frozen(repr=False)
class Fork(SharedRepr):
    """Run the branches at once, add their updates in order to the pending one, and go to `end`."""

    end: Offset
    branches: tuple[Branch, ...]
    error_policy: ErrorPolicy = "fail_fast"
    errors_field: str | None = None
    on_suspend: OnSuspend = "cancel"


@frozen(repr=False)
class Wrap(SharedRepr):
    """Call the middleware `name`, whose `next` runs the range that follows, then go to `end`.

    Its result joins the pending update. `uses` names the imports that it calls back.
    """

    end: Offset
    name: str
    config: Any = None
    uses: tuple[str, ...] = ()


@frozen(repr=False)
class Return(SharedRepr):
    """End the range of a `FanOut`, a `Branch` or a `Wrap`, whose result is the pending update."""


@frozen(repr=False)
class Halt(SharedRepr):
    """End the run, whose result is the state."""


@frozen(repr=False)
class Wire(SharedRepr):
    """From an `output` to an `input` of the node at place `target`. Place 0 is the run's result."""

    output: str
    target: int
    input: str


@frozen(repr=False)
class Variable(SharedRepr):
    """One state of a container. It goes back to `initial` on each of the signals `reset_on`."""

    name: str
    reducer: VariableReducer = "lastWrite"
    initial: Any = None
    max_size: int | None = None
    reset_on: tuple[str, ...] = ()

    @property
    def misconfiguration(self) -> str | None:
        if self.reducer == "accumulator" and type(self.initial) is not list:
            return f"the accumulator `{self.name}` must start as a list"
        if self.reducer == "counter" and type(self.initial) not in (int, float):
            return f"the counter `{self.name}` must start as a number"
        if self.max_size is not None and self.max_size < 1:
            return f"the `max_size` of `{self.name}` must be at least 1"
        return None


@frozen(repr=False)
class Container(SharedRepr):
    """State that granted nodes share. `id` is flat, and `name` is the id in its own graph."""

    id: str
    name: str
    variables: tuple[Variable, ...] = ()


@frozen(repr=False)
class Start(SharedRepr):
    """Begin a canvas program: make its containers, and deliver the run's input along `wires`."""

    wires: tuple[Wire, ...] = ()
    containers: tuple[Container, ...] = ()


@frozen(repr=False)
class Take(SharedRepr):
    """Fire a node, whose inbox becomes its inputs; or go to `skip` if it is not ready.

    It is ready when the inbox has every `required` port and is not empty. An `entry` has no wire,
    so it needs only that nothing is required. Linking may add to `required` and to `lists`, the
    ports that collect. A `latch` keeps its inbox, and does not fire for null. `grants` index the
    containers. With no `Call` after it, a node's outputs are its inputs.
    """

    skip: Offset
    required: tuple[str, ...] = ()
    lists: tuple[str, ...] = ()
    grants: tuple[int, ...] = ()
    entry: bool = False
    latch: bool = False


@frozen(repr=False)
class Send(SharedRepr):
    """End a canvas node: deliver its outputs along `wires`, in order, and go to `then`."""

    wires: tuple[Wire, ...] = ()
    then: Offset = Offset(1)


@frozen(repr=False)
class Loop(SharedRepr):
    """Fire an iterIn, or go to its `Repeat` at `end` if no slot is filled.

    Its outputs are `step` and the slots that are not null. Only `persistent` slots stay filled.
    """

    end: Offset
    persistent: tuple[str, ...] = ()


@frozen(repr=False)
class Repeat(SharedRepr):
    """Fire an iterOut, and go on to the `Send` that leads back to its `Loop`.

    On `stop`, or after `budget` iterations, go to the `Send` at `done` with `final_` outputs. If
    it is not ready, go to `skip`; but the `root` loop is then done, with the last `ports` carried.
    """

    done: Offset
    skip: Offset
    budget: int
    ports: tuple[str, ...] = ()
    required: tuple[str, ...] = ()
    lists: tuple[str, ...] = ()
    root: bool = False


Instruction = (
    Call | Update | Compute | Commit | Trap | Enter | Leave | FanOut | Fork | Wrap | Return | Halt
) | (Start | Take | Send | Loop | Repeat)

OPERATIONS: tuple[type[Instruction], ...] = get_args(Instruction)
"""An operation's index here is its opcode in a bundle, so new ones go at the end."""


def successors(op: Instruction) -> tuple[int, ...]:
    """Return the offsets at which the strand that runs `op` may go on."""
    match op:
        case Commit() if not op.arms:
            return (op.otherwise,)
        case Commit():
            return (*(arm.target for arm in op.arms), op.otherwise)
        case FanOut() | Fork() | Wrap():
            return (op.end,)
        case Trap() | Return() | Halt():
            return ()
        case Take():
            return (1, op.skip)
        case Send():
            return (op.then,)
        case Loop():
            return (1, op.end)
        case Repeat():
            return (1, op.done, op.skip)
    return (1,)


def imports(op: Instruction) -> tuple[str, ...]:
    """Return the names that linking must resolve for `op`."""
    match op:
        case Call():
            return (op.name,)
        case Wrap():
            return (op.name, *op.uses)
    return ()


def expressions(op: Instruction) -> Iterator[Expr]:
    """Yield the expressions that `op` evaluates over the current state."""
    match op:
        case Compute():
            yield from op.values.values()
        case Commit():
            yield from (arm.test for arm in op.arms)
        case Trap():
            yield from filter(None, [op.value])
        case FanOut():
            yield from filter(None, [op.items, op.count, op.concurrency])
        case Fork():
            yield from filter(None, [branch.when for branch in op.branches])
