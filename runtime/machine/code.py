"""Linked code: a program's instructions, with every name and expression resolved.

Targets and ends are relative, as in the IR, so inlined copies share their operations.
"""

import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import cached_property, partial
from hashlib import sha256
from typing import Any, Literal

from attrs import frozen

from ...ir import instructions
from ...ir.bundle import Bundle, Selection
from ...ir.instructions import Copies, Halt, Return
from ...ir.limits import DEFAULT_LIMITS, Limits
from ..state.expressions import Evaluate
from ..state.schema import LinkedSchema
from ..values import Lend, State, Update
from .hooks import mark

Handler = Callable[..., Any]

FALLBACK = "*"
"""The name of the handler that stands for all that are missing."""

_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


@frozen(eq=False, repr=False)
class Callee:
    """A handler. One that is `blocking` gets a thread in a `concurrent` strand."""

    name: str
    function: Handler
    wants_context: bool
    waits: bool
    blocking: bool
    is_intrinsic: bool = False


def callee(function: Handler, arguments: int, intrinsic: bool = False, name: str = "") -> Callee:
    """Describe a function that takes that many `arguments`, and perhaps a context after them."""
    candidates = (function, inspect.unwrap(function), type(function).__call__)
    waits = any(map(inspect.iscoroutinefunction, candidates))
    blocking = not waits and not intrinsic
    return Callee(name, function, _wants_context(function, arguments), waits, blocking, intrinsic)


def _wants_context(function: Handler, arguments: int) -> bool:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return False
    extra = [parameter for parameter in parameters if parameter.kind in _POSITIONAL][arguments:]
    # In `lambda state, n=n: ...` the second parameter is not for a context.
    return bool(extra) and (
        extra[0].default is extra[0].empty or extra[0].name in ("ctx", "context")
    )


Proceed = Callable[..., Awaitable[Any]]
Interceptor = Callable[[Any, Callee, tuple[Any, ...], Proceed], Awaitable[Any]]
"""Stands between the interpreter and a callee. It is given the context, the callee, the arguments
other than the context, and a function of such arguments that goes on with the call."""


def intercepted(
    layers: Sequence[Interceptor], context: Any, callee: Callee, last: Proceed, *arguments: Any
) -> Awaitable[Any]:
    if not layers:
        return last(*arguments)
    proceed = partial(intercepted, layers[1:], context, callee, last) if layers[1:] else last
    return layers[0](context, callee, arguments, proceed)


@frozen(eq=False, repr=False)
class Call:
    """`function` is the callee's, if that takes the state alone and its update is merged at once.

    An update that `is_held` until a later `Commit` is taken in first: other code runs meanwhile.
    """

    callee: Callee
    function: Handler | None
    is_held: bool


@frozen(eq=False, repr=False)
class Commit:
    """Merge the update, and go to the first arm whose test holds."""

    arms: tuple[tuple[Evaluate, int], ...]
    otherwise: int


@frozen(eq=False, repr=False)
class Compute:
    update: Evaluate


@frozen(eq=False, repr=False)
class Enter:
    """The inputs `fit` if they need no check."""

    schema: LinkedSchema
    inputs: Copies
    fit: bool = False


@frozen(eq=False, repr=False)
class Leave:
    """With `onward`, the next `Commit` would only copy the outputs, and go that far from here."""

    outputs: Copies
    onward: int = 0


@frozen(eq=False, repr=False)
class Wrap:
    middleware: Callee
    end: int


@frozen(eq=False, repr=False)
class FanOut:
    """`size` gives the items, or the count."""

    op: instructions.FanOut
    schema: LinkedSchema
    size: Evaluate
    concurrency: Evaluate | None


@frozen(eq=False, repr=False)
class Fork:
    op: instructions.Fork
    schemas: tuple[LinkedSchema | None, ...]
    guards: tuple[Evaluate | None, ...]


@frozen(eq=False, repr=False)
class Trap:
    op: instructions.Trap
    value: Evaluate | None


@frozen(eq=False, repr=False)
class Guard:
    """Given the run and the state, `decide` gives an offset, a state and perhaps the outputs."""

    decide: Callable[..., tuple[int, State, Update | None]]


@frozen(eq=False, repr=False)
class Fire:
    """`call` runs a canvas node's handler, and gives the state and the outputs."""

    call: Callable[..., Awaitable[tuple[State, Update]]]


@frozen(eq=False, repr=False)
class Send:
    """`deliver` puts a canvas node's outputs on its wires."""

    deliver: Callable[..., State]
    then: int


Operation = (
    Call | Commit | Compute | Enter | Leave | Return | Wrap | FanOut | Fork | Trap | Halt
) | (Guard | Fire | Send)
"""`Return` and `Halt` have nothing to link, and stay the IR's own."""


@frozen(kw_only=True, repr=False)
class LinkOptions:
    """What the host gave to `link`, other than handlers. A worker links with the same."""

    limits: Limits = DEFAULT_LIMITS
    ports: Mapping[str, Mapping[str, Any]] | None = None
    copy: bool | Literal["check"] = True
    types: Mapping[str, type] | None = None
    llm: Any = None


@frozen(eq=False, repr=False, slots=False)
class Linked:
    """A program that is ready to run. Nothing in it changes, so any number of runs can share it.

    `outputs` gives a result's `state`, and its other fields that come from the run's state.
    """

    bundle: Bundle
    selection: Selection
    options: LinkOptions
    handlers: Mapping[str, Handler]
    code: Sequence[Operation]
    place_at: Sequence[int]
    schemas: Sequence[LinkedSchema]
    callees: Mapping[str, Callee]
    middleware: Mapping[str, Callee]
    needs_loop: bool
    waits: bool
    """Whether it has a fork whose members wait."""
    initial_state: Callable[[Mapping[str, Any] | None], State]
    outputs: Callable[[State, Lend], tuple[State, dict[str, Any]]]
    ports: Mapping[str, Mapping[str, Any]]
    """By flat id, the ports of canvas nodes, wherever they were declared."""
    around_calls: tuple[Interceptor, ...]
    around_wraps: tuple[Interceptor, ...]
    classes: Any
    """What turns the host's instances into `plain` data and back, if it has bound any types."""

    def plain(self, value: Any) -> Any:
        return value if self.classes is None else self.classes.plain(value)

    @property
    def limits(self) -> Limits:
        return self.options.limits

    @cached_property
    def build(self) -> tuple[str, bytes]:
        """The digest of the bundle's bytes, and those bytes."""
        data = self.bundle.to_bytes()
        return sha256(data).hexdigest(), data

    @cached_property
    def marks(self) -> bytearray:
        return mark(self.selection.program)
