"""What a handler tells watchers beside its update: its model calls, its tools and its metadata.

Reports are plain data with their own times, so they can come from another thread or process.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import time_ns
from typing import Any
from uuid import uuid4

from attrs import Factory, define, evolve, frozen

from .errors.causes import message_of
from .metadata import Metadata
from .values import State, detached


@frozen
class Usage:
    """A count is None if the endpoint left it out, or gave something that is no count."""

    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    cached_tokens: int | None = None
    cache_creation_tokens: int | None = None


@frozen(kw_only=True)
class ModelCall:
    """One request to a model, once it has ended. Times are nanoseconds since the epoch.

    A call with `retry` makes several, of which the last is `final`. Inline images are left out of
    `input_messages`.
    """

    call_id: str
    provider: str
    model: str
    input_messages: list[Any]
    request_params: dict[str, Any]
    request_extras: dict[str, Any]
    call_started: int
    started: int
    ended: int = 0
    request_index: int = 0
    final: bool = True
    cancelled: bool = False

    response_id: str | None = None
    response_model: str | None = None
    finish_reason: str | None = None
    usage: Usage | None = None
    output_content: str | None = None
    output_tool_calls: list[dict[str, Any]] | None = None

    error_category: str | None = None
    error_type: str | None = None
    error_message: str | None = None

    @property
    def latency_ms(self) -> float:
        return (self.ended - self.call_started) / 1e6


@frozen
class Token:
    """A piece of a streamed reply. `delta_kind` is `content` or `reasoning`."""

    call_id: str
    provider: str
    model: str
    chunk_index: int
    delta_kind: str
    delta: str


@define
class ToolRun:
    """One use of a tool. The code that runs it sets `result`."""

    tool_name: str
    arguments: Any
    tool_call_id: str | None
    result: Any = None
    error_type: str | None = None
    error_message: str | None = None
    call_id: str = Factory(lambda: str(uuid4()))
    started: int = Factory(time_ns)
    ended: int = 0

    @property
    def latency_ms(self) -> float:
        return (self.ended - self.started) / 1e6


@frozen
class MetadataChange:
    """Nothing is `added` if a retry took entries back."""

    added: Metadata


Report = ModelCall | Token | ToolRun | MetadataChange


@frozen
class Reported:
    """A report as watchers get it, with what its handler or middleware could see."""

    report: Report
    attempt_index: int
    in_middleware: bool
    state: State
    metadata: Metadata


@contextmanager
def tool_run(run: ToolRun, report: Callable[[Report], None]) -> Iterator[ToolRun]:
    try:
        yield run
    except Exception as error:
        failure = {"error_type": type(error).__name__, "error_message": message_of(error)}
        report(evolve(run, ended=time_ns(), result=None, **failure))  # type: ignore[arg-type]
        raise
    report(evolve(run, ended=time_ns(), result=detached(run.result)))
