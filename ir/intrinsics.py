"""The configuration of each import that fixir itself provides.

An instruction holds it as plain data, as it was written, since a host's handler of the same name
gets it so. The class says what that data may be, and is what the intrinsic receives.
"""

from collections.abc import Container
from typing import Any, Literal

from attrs import astuple, frozen, has

from .converter import structure
from .instructions import Call, Wrap
from .reprs import SharedRepr


@frozen(repr=False)
class Callback(SharedRepr):
    """`handler` is an import, which the `uses` of the `Wrap` must name."""

    handler: str | None = None


@frozen(repr=False)
class Backoff(SharedRepr):
    """Exponential with full jitter, unless it is a fixed number of `seconds`."""

    type: Literal["deterministic", "exponential"] = "exponential"
    seconds: float | None = None
    base_seconds: float = 1
    cap_seconds: float = 30


@frozen(repr=False)
class Classifier(Callback):
    type: Literal["state_aware_max_retries_remaining"] | None = None
    transient_categories: tuple[str, ...] | None = None
    exceptions: tuple[str, ...] | None = None


@frozen(repr=False)
class Retry(SharedRepr):
    max_attempts: int = 3
    backoff: Backoff = Backoff()
    classifier: Classifier = Classifier()
    on_retry: Callback = Callback()


@frozen(repr=False)
class Timeout(SharedRepr):
    seconds: float


@frozen(repr=False)
class OnComplete(Callback):
    capture_to: str | None = None


@frozen(repr=False)
class Timing(SharedRepr):
    node_name: str | None = None
    on_complete: OnComplete = OnComplete()


@frozen(repr=False)
class Predicate(Callback):
    matches_category: str | None = None


@frozen(repr=False)
class OnCaught(Callback):
    kind: Literal["record_to_state_side_channel"] | None = None
    increment_field: str | None = None
    capture_message_field: str | None = None


@frozen(repr=False)
class Template(SharedRepr):
    """The `parts` alternate between text and the names of fields."""

    field: str
    parts: tuple[str, ...]


@frozen(repr=False)
class FailureIsolation(SharedRepr):
    event_name: str
    update: dict[str, Any] | None = None
    template: Template | None = None
    catch: tuple[str, ...] | None = None
    predicate: Predicate = Predicate()
    on_caught: OnCaught = OnCaught()
    renames: dict[str, str] | None = None


@frozen(repr=False)
class Beside(SharedRepr):
    handler: str
    with_: Any
    after: bool


@frozen(repr=False)
class Suspend(SharedRepr):
    signal_id: Any
    metadata: Any = None
    mark_node_completed: bool = True
    fan_out_index: int | None = None
    accepts: tuple[str, ...] | None = None


@frozen(repr=False)
class Log(SharedRepr):
    message: Any
    level: Literal["DEBUG", "INFO", "WARN", "WARNING", "ERROR", "CRITICAL"] = "INFO"


@frozen(repr=False)
class DrainEvents(SharedRepr):
    timeout_seconds: float | None = None
    snapshot_observer: str | None = None


@frozen(repr=False)
class CallsLlm(SharedRepr):
    """It is checked when it is called, since a host's own `calls_llm` may take any keys."""

    messages: tuple[dict[str, Any], ...] = ()
    messages_from: str | None = None
    tools: tuple[dict[str, Any], ...] | None = None
    tool_choice: Any = None
    config: dict[str, Any] | None = None
    response_schema: dict[str, Any] | None = None
    retry: dict[str, Any] | None = None
    stream: bool = False
    model: str | None = None
    stores_response_in: str | None = None
    stores_tool_calls_in: str | None = None
    appends_reply_to: str | None = None


# Only the OpenArmature suite needs the rest.


@frozen(repr=False)
class Failure(SharedRepr):
    """A source may give any scalar for the first three of a `cause`."""

    message: Any = None
    category: Any = None
    transient: Any = False
    exception_kind: str | None = None
    cause: "Failure | None" = None


@frozen(repr=False)
class Flaky(Failure):
    """Each of the five flaky mocks reads its own counts."""

    failure_sequence: tuple[Failure | None, ...] = ()
    fail_count: int = 0
    fail_first_invocation_only: bool = False
    fail_when_idx: int | None = None
    fail_count_per_idx: int = 0
    fail_first_run_indices: tuple[int, ...] = ()
    always_fail_indices: tuple[int, ...] = ()
    fail_count_per_instance: int = 0
    fail_first_invocation_count: int = 0
    fail_resumed_invocation_count: int = 0


@frozen(repr=False)
class TraceRecorder(SharedRepr):
    name: str
    pre_marker: str | None = None
    post_marker: str | None = None


@frozen(repr=False)
class Wrapper(SharedRepr):
    name: str | None = None
    pre_log: str | None = None
    post_log: str | None = None
    pre_next_calls_suspend_with_descriptor: Suspend | None = None


_FLAKY = ("", "_by_index", "_per_index", "_instance_only", "_resume_aware")
CONFIGURATIONS: dict[tuple[type, str], Any] = {
    (Call, "fixir.suspend"): Suspend,
    (Call, "fixir.save_session"): Any,
    (Call, "fixir.log"): Log,
    (Call, "fixir.drain_events"): DrainEvents,
    (Wrap, "fixir.retry"): Retry,
    (Wrap, "fixir.timeout"): Timeout,
    (Wrap, "fixir.timing"): Timing,
    (Wrap, "fixir.failure_isolation"): FailureIsolation,
    (Wrap, "fixir.beside"): Beside,
    (Call, "mock.raises"): Failure,
    (Call, "mock.sleep"): float,
    **{(Call, f"mock.flaky{variant}"): Flaky for variant in _FLAKY},
    (Wrap, "mock.trace_recorder"): TraceRecorder,
    (Wrap, "mock.short_circuit"): dict[str, Any],
    (Wrap, "mock.error_recovery"): dict[str, Any],
    (Wrap, "mock.wrap"): Wrapper,
}


def configuration(op: Call | Wrap, *, closed: bool = False) -> Any:
    """Return what the import receives. Raises ValueError, also for an unknown key if `closed`."""
    hint = CONFIGURATIONS.get((type(op), op.name), Any)
    try:
        return structure({} if op.config is None else op.config, hint, closed=closed)
    except ValueError as error:
        raise ValueError(f"in the configuration of `{op.name}`, {error}") from None


def check_configuration(op: Call | Wrap, imported: Container[str]) -> None:
    """Raises ValueError, also for an unknown key and for a callback that nothing imports."""
    config = configuration(op, closed=True)
    for part in (config, *astuple(config, recurse=False)) if has(type(config)) else ():
        if isinstance(part, Callback | Beside) and part.handler and part.handler not in imported:
            raise ValueError(f"`{op.name}` calls `{part.handler}`, so its `uses` must name that")
