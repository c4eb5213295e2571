"""The line that `--trace` prints for an event."""

from ...runtime.events import Event, IsolationEvent, NodeEvent
from ..traces import indexed_trace, instances
from ..values import differs, shown


def describe(event: Event) -> str:
    where = indexed_trace(event.run.program, event.place, instances(event.frame))
    where += f" (attempt {event.attempt_index + 1})" if event.attempt_index else ""
    if isinstance(event, IsolationEvent):
        return f"{'':>4} isolated  {where}  {event.event_name}: {event.caught_exception.message}"
    assert isinstance(event, NodeEvent)
    phase = "failed" if event.error else event.phase
    return f"{event.step:>4} {phase:<9} {where}  {_detail(event)}".rstrip()


def _detail(event: NodeEvent) -> str:
    if event.error:
        return f"{event.error.category}: {event.error.message}"
    if event.descriptor:
        return f"signal {event.descriptor.signal_id}"
    program, before, after = event.run.program, event.pre_state, event.post_state
    if after is None:
        is_news = event.node_id != program.trace(event.place)  # An outermost node's is its name.
        return f"{event.location or ''} {f'({event.node_id})' * is_news}".strip()
    by_port = program.dialect == "canvas"  # Its outputs are no change to its inputs.
    return ", ".join(
        f"{name} = {shown(value)}"
        for name, value in after.items()
        if by_port or name not in before or differs(before[name], value)
    )
