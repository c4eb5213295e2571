"""The events of model calls and tools, under the names that the graph-engine spec gives them."""

from typing import Any

from attrs import define

from ..machine.frames import Frame
from ..machine.run import Run
from ..metadata import Metadata
from ..reports import ModelCall, Report, Reported, Token, ToolRun
from ..values import detached
from .event import Event


@define(eq=False, repr=False)
class CallEvent(Event):
    """It has each field of its `report` too. `metadata` is what `ctx.metadata` was at the time."""

    report: Report
    _metadata: Metadata

    @property
    def metadata(self) -> Metadata:
        metadata: Metadata = detached(self._metadata)
        return metadata

    def __getattr__(self, name: str) -> Any:
        if name == "report":  # It is unset while the event is being copied.
            raise AttributeError(name)
        return getattr(self.report, name)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} at {self.trace}>"


class LlmCompletionEvent(CallEvent):
    """A model call has its reply."""


class LlmFailedEvent(CallEvent):
    """A model call has failed, after any retries of its own."""


class LlmTokenEvent(CallEvent):
    """A piece of a streamed reply has come."""


class ToolCallEvent(CallEvent):
    """The block of a `ctx.tool_call` has ended."""


class ToolCallFailedEvent(CallEvent):
    """The block of a `ctx.tool_call` has raised."""


def event_of(run: Run, frame: Frame, place: int, fact: Reported) -> CallEvent | None:
    kind: type[CallEvent]
    match report := fact.report:
        case ModelCall(final=True, cancelled=False):
            kind = LlmFailedEvent if report.error_category else LlmCompletionEvent
        case Token():
            kind = LlmTokenEvent
        case ToolRun():
            kind = ToolCallFailedEvent if report.error_type else ToolCallEvent
        case _:
            return None
    where = run, frame, place, fact.attempt_index, fact.state
    return kind(*where, report, fact.metadata)
