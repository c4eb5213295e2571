"""The lines of `--trace`."""

from ...ir.text import counted
from ...runtime.events.calls import CallEvent, LlmTokenEvent
from ...runtime.events.event import Event, IsolationEvent, NodeEvent
from ...runtime.reports import ModelCall, Report, ToolRun
from ..terminal import say
from ..values import changed_keys, shown


def print_event(event: Event) -> None:
    if type(event) is not LlmTokenEvent:
        say(describe(event))


def describe(event: Event) -> str:
    where = event.run.program.trace(event.place, event.frame.instances())
    where += f" (attempt {event.attempt_index + 1})" if event.attempt_index else ""
    if isinstance(event, IsolationEvent):
        return f"{'':>4} isolated  {where}  {event.event_name}: {event.caught_exception.message}"
    if isinstance(event, CallEvent):
        return f"{'':>4} called    {where}  {_called(event.report)}"
    assert isinstance(event, NodeEvent)
    phase = "failed" if event.error else event.phase
    return f"{event.step:>4} {phase:<9} {where}  {_detail(event)}".rstrip()


def _called(report: Report) -> str:
    if isinstance(report, ModelCall):
        tokens = report.usage and report.usage.total_tokens
        ending = report.error_category or report.finish_reason
        return f"{report.model}: {ending}" + (f", {counted(tokens, 'token')}" if tokens else "")
    assert isinstance(report, ToolRun)
    return f"{report.tool_name}: {report.error_type or 'done'}"


def _detail(event: NodeEvent) -> str:
    if event.error:
        return f"{event.error.category}: {event.error.message}"
    if event.descriptor:
        return f"signal {event.descriptor.signal_id}"
    # The run's own states: a copy of each would cost as much as the history is long.
    program, before, after = event.run.program, event._pre_state, event._post_state
    if after is None:
        is_news = event.node_id != program.trace(event.place)  # An outermost node's is its name.
        return f"{event.location or ''} {f'({event.node_id})' * is_news}".strip()
    changed = after = after["outputs"] if program.dialect == "canvas" else after
    if program.dialect == "fixture":
        changed = changed_keys(before, after)
    return ", ".join(f"{name} = {shown(after[name])}" for name in after if name in changed)
