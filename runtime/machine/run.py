"""One run: what all its strands share, and what it asks of its host."""

from collections.abc import Awaitable, Callable, Coroutine
from contextvars import ContextVar
from time import monotonic
from typing import Any, Protocol
from uuid import uuid4

from attrs import Factory, define, field, frozen, setters

from ...ir.limits import Limits
from ...ir.program import Program
from ...ir.reprs import SharedRepr
from ..metadata import Metadata, checked_metadata
from ..state.copies import Copier
from ..values import Lend, State, Update, settled
from .clock import Clock
from .code import Interceptor, Linked
from .frames import STEPS_BETWEEN_PAUSES, Frame, Scope, Strand
from .hooks import Hooks

DEFAULT_MAX_STEPS = {"fixture": 100_000, "canvas": 10_000_000}
"""Budgets end a canvas graph's loops, so its limit is only for those that are absurd."""

_REAL_CLOCK = Clock()

SESSION_ID: ContextVar[str | None] = ContextVar("fixir.session_id", default=None)

Execute = Callable[["Run", Frame, int, State, Scope], Coroutine[Any, Any, Update]]
"""The interpreter's type. It hands itself to middleware and forks, for them to run their ranges."""

Stop = tuple[int, BaseException]
"""The member that ended a group early, and what it raised."""


def current_session_id() -> str | None:
    """Return the session of the run whose handler, middleware or observer is calling."""
    return SESSION_ID.get()


@frozen(repr=False)
class DrainSummary(SharedRepr):
    undelivered_count: int
    timeout_reached: bool


class Host(Protocol):
    """What a run can ask of the world outside it. `save_session` is None if it has no session."""

    save_session: Callable[[State], Any] | None

    @property
    def context(self) -> Any:
        """The object that the host gave to this run."""

    def is_on_loop(self) -> bool:
        """Tell whether this is the thread where the run's watchers are."""

    def on_loop(self, function: Callable[[], None]) -> None:
        """From any thread, have a function called where the run's watchers are."""

    def wait_for(self, work: Coroutine[Any, Any, None], strand: Strand) -> None:
        """Wait for `work` on the loop: at once from a thread, and else when the handler returns."""

    def drain_events(self, timeout: float | None) -> Awaitable[DrainSummary]: ...

    def in_thread(self, function: Callable[..., Any], *arguments: Any) -> Awaitable[Any]:
        """Call a function that may block, while other strands go on."""

    def schedule(self, group: Any, execute: Execute) -> Awaitable[Stop | None]:
        """Give each wanted member of a `Group` its outcome, or stop the rest when one raises."""


@define(eq=False, repr=False, on_setattr=setters.NO_OP)
class Run:
    """`memory` is scratch for intrinsics, and `records` what they collect for the result."""

    linked: Linked
    host: Host
    run_id: str = Factory(lambda: str(uuid4()))
    correlation_id: str = Factory(lambda: str(uuid4()))
    session_id: str | None = None
    max_steps: int | None = None
    clock: Clock = _REAL_CLOCK
    memory: dict[Any, Any] = Factory(dict)
    records: dict[str, list[Any]] = Factory(dict)
    resumed: bool = False
    metadata: Metadata = field(default=None, converter=checked_metadata)

    hooks: Hooks | None = field(default=None, init=False)
    lend: Lend = field(init=False)
    around_calls: tuple[Interceptor, ...] = field(init=False)
    around_wraps: tuple[Interceptor, ...] = field(init=False)
    first_attempts: dict[tuple[int, ...], int] = field(factory=dict, init=False)
    """By a retry's address and instances, the attempt that a suspension cut short."""
    last_turn: float = field(factory=monotonic, init=False)
    """When the event loop last got a turn after a handler."""
    stopped_at: tuple[Frame, int, State] | None = field(default=None, init=False)
    """The innermost address that a cancellation has unwound."""
    is_cancelled: bool = field(default=False, init=False)
    has_ended: bool = field(default=False, init=False)
    has_loop: bool = field(default=True, init=False)

    def __attrs_post_init__(self) -> None:
        linked = self.linked
        self.lend = Copier().copy if linked.options.copy is True else settled
        self.around_calls, self.around_wraps = linked.around_calls, linked.around_wraps

    @property
    def program(self) -> Program:
        return self.linked.selection.program

    @property
    def limits(self) -> Limits:
        return self.linked.limits

    @property
    def step_limit(self) -> int:
        return self.max_steps or DEFAULT_MAX_STEPS[self.program.dialect]

    def strand(self, concurrent: bool = False, collecting: bool = False, copies: int = 1) -> Strand:
        return Strand(min(STEPS_BETWEEN_PAUSES, self.step_limit), concurrent, collecting, copies)
