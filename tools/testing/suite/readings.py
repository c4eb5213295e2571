"""For each assertion key, what really happened, in the form in which a fixture writes it."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from attrs import asdict

from ....compiler.fixture.suite.assertions import ERROR_ASSERTIONS, LOADED_FIELD
from ....runtime.events.delivery import Observer
from ....runtime.events.event import NodeEvent
from ....runtime.llm.errors import LLMError
from ..evidence import Drain, Evidence
from ..matchers import Absent, Fields, Matcher, Unordered
from . import traces
from .traces import likest
from .views import caught_view, descriptor_view, error_view, event_view, isolation_view

Reading = Callable[[Evidence], Any]

_LENGTH = "_list_length"


def actual(key: str, seen: Evidence) -> Any:
    if key.startswith(LOADED_FIELD):
        return (seen.run.first_state or {}).get(key.removeprefix(LOADED_FIELD), Absent("missing"))
    return READINGS[key](seen)


# The outcome


def _other_outcome(seen: Evidence) -> Absent:
    return Absent(f"nothing, since the outcome is `{seen.run.outcome}`")


def _state(outcome: str) -> Reading:
    def read(seen: Evidence) -> Any:
        result = seen.run.result
        if result is None or result.outcome != outcome:
            return _other_outcome(seen)
        # `errors_list_length` stands for the field `errors`, of which it gives only the length.
        state = dict(result.state)
        for key, _ in seen.written.entries():
            if key not in state and isinstance(items := state.get(key.removesuffix(_LENGTH)), list):
                state[key] = len(items)
                if key.removesuffix(_LENGTH) not in seen.written:
                    del state[key.removesuffix(_LENGTH)]
        return state

    return read


def _included(seen: Evidence) -> Any:
    """A suspended run's state will do only if the case says that it expects that outcome."""
    result, keys = seen.run.result, [key for key, _ in seen.run.step.assertions]
    if result is None or (result.outcome != "completed" and "outcome" not in keys):
        return _other_outcome(seen)
    return Fields(result.state)


def _error(seen: Evidence) -> Any:
    """Where a model call has failed, fixtures name its category in place of `node_exception`."""
    if seen.run.error is None:
        return _other_outcome(seen)
    view, original = error_view(seen.run.error, seen.run), getattr(seen.run.error, "original", None)
    written = seen.written["category"] if isinstance(seen.written.value, dict) else seen.written
    if isinstance(original, LLMError) and written.value == original.category:
        view["category"] = original.category
    return view


def _state_at_error(seen: Evidence) -> Any:
    return _error(seen)["recoverable_state"] if seen.run.error else _other_outcome(seen)


def _descriptor(seen: Evidence) -> Any:
    descriptor = seen.run.result and seen.run.result.descriptor
    return descriptor_view(descriptor) if descriptor else _other_outcome(seen)


def _suspending_node(seen: Evidence) -> Any:
    """Fixtures name the outermost node around the one that suspended."""
    namespace = seen.run.result and seen.run.result.namespace
    return namespace[0] if namespace else _other_outcome(seen)


# Events


def _views(events: Iterable[NodeEvent]) -> list[Fields]:
    return list(map(event_view, events))


def _by_observer(seen: Evidence) -> Any:
    if isinstance(seen.written.value, list):
        return _views(seen.events)
    names = (observer["name"].of(str) for observer in seen.observers)
    return Fields({name: _views(seen.run.received(name)) for name in names})


def _deliveries(seen: Evidence) -> list[Fields]:
    return [Fields({"observer": name} | event_view(event)) for name, event in seen.run.deliveries]


def _drained(drain: Drain | None) -> Any:
    return Fields(asdict(drain.summary)) if drain else Absent("no drain")


def _snapshots(seen: Evidence) -> Fields:
    return Fields(
        {
            node: Fields({name: _views(events) for name, events in snapshot.items()})
            for node, snapshot in seen.run.snapshots.items()
        }
    )


def _empty_phases_raise(_: Evidence) -> bool:
    try:
        Observer(print, phases=())
    except ValueError:
        return True
    return False


def _one_event(seen: Evidence) -> Any:
    """Unless the fixture names a phase, it means an event that ends an attempt."""
    any_phase = "phase" in seen.written
    return likest(seen.written, _views(e for e in seen.events if any_phase or e.phase != "started"))


def _attempt_events(seen: Evidence) -> list[Fields]:
    """Events of nodes that the list never names are left out, if it names any."""
    named = [item["node_name"].value for item in seen.written.items() if "node_name" in item]
    return _views(event for event in seen.events if not named or event.node_name in named)


# Middleware


def _trace_records(seen: Evidence) -> Fields:
    """A recorder that the graph has but the run never reached has recorded nothing."""
    ops = (op for op in seen.program.code if getattr(op, "name", "") == "mock.trace_recorder")
    configs = (getattr(op, "config", None) for op in ops)
    names = (str(config.get("name")) for config in configs if isinstance(config, dict))
    return Fields({name: _records(seen, f"trace_records.{name}") for name in names})


def _timing_records(seen: Evidence) -> Any:
    if isinstance(seen.written.value, list):
        return _records(seen, "timing_records")
    return Fields({channel: _records(seen, channel) for channel in seen.run.records})


def _records(seen: Evidence, channel: str) -> list[Any]:
    records = seen.run.records.get(channel, [])
    return [Fields(record) if isinstance(record, Mapping) else record for record in records]


# Checkpoints and resume


def _latest_record(seen: Evidence) -> Any:
    return seen.run.storage.latest or Absent("no record")


def _every_save(seen: Evidence) -> Any:
    """Return the first save that does not fit, if there is one."""
    saves = seen.run.storage.saves
    unfit = (save for save in saves if not Matcher().matches(seen.written, save))
    return next(unfit, saves[0]) if saves else Absent("no save")


def _checkpointer(seen: Evidence) -> Fields:
    kind = (seen.run.storage.latest or Fields({})).get("record_type")
    return Fields({"paused_invocation_record_exists": kind == "suspended", "record_type": kind})


def _nodes_executed(seen: Evidence) -> list[str]:
    return [event.node_name for event in seen.starts if event.attempt_index == 0]


def _nodes_skipped(seen: Evidence) -> Unordered:
    loaded, started = seen.run.storage.loaded, _nodes_executed(seen)
    earlier = (
        [position["node_name"] for position in loaded["completed_positions"]] if loaded else []
    )
    return Unordered(name for name in dict.fromkeys(earlier) if name not in started)


def _instances(executed: bool) -> Reading:
    def read(seen: Evidence) -> Any:
        for visit in seen.run.fan_outs[:1]:
            return Unordered(i for i in range(visit.count) if (i in visit.started) is executed)
        return Absent("no fan-out ran")

    return read


def _successful_attempt(seen: Evidence) -> Any:
    """That of the first node that was retried, or else 0 if any node succeeded."""
    attempts = [e.attempt_index for e in seen.events if e.phase == "completed" and not e.error]
    return next(filter(None, attempts), 0) if attempts else Absent("no attempt succeeded")


# Sessions


def _loaded_session(seen: Evidence) -> Any:
    """A resume takes its state from its own record, so there it means the session that it finds."""
    storage = seen.run.storage
    record = next(iter(storage.session_loads), storage.session_at_resume)
    return record and record["state"]


def _saved_session(seen: Evidence) -> Any:
    if not (saves := seen.run.storage.session_saves):
        return Absent("no session was saved")
    declared = (field.name for field in seen.program.schemas[0].fields)
    excluded = Unordered(name for name in declared if name not in saves[-1]["state"])
    return Fields(saves[-1] | {"excludes_fields": excluded})


def _store_after(seen: Evidence) -> Fields:
    """Only the run's own session counts, since any other id would be missing for no reason."""
    session_id = seen.run.session_id
    record = seen.run.storage.session_after
    none = Absent(f"the store has {'a' if record else 'no'} record for `{session_id}`")
    return Fields(
        {
            "load_returns_for_session_id": session_id if record else none,
            "load_returns_none_for_session_id": none if record else session_id,
            "loaded_state": record["state"] if record else none,
            "loaded_schema_version": record["schema_version"] if record else none,
        }
    )


def _store_untouched(seen: Evidence) -> bool:
    return not seen.run.storage.session_loads and not seen.run.storage.session_saves


def _instance_states(seen: Evidence) -> Any:
    visit = next(iter(seen.run.fan_outs), None)
    return [visit.started[i] for i in sorted(visit.started)] if visit else Absent("no fan-out ran")


# Telemetry


def _spans_by_observer(seen: Evidence) -> Fields:
    roots = seen.run.roots
    traced = (o["name"].of(str) for o in seen.observers if o["behavior"].value == "otel")
    return Fields(dict.fromkeys(traced, roots[0] if len(roots) == 1 else roots))


READINGS: dict[str, Reading] = {
    "outcome": lambda seen: seen.run.outcome,
    "final_state": _state("completed"),
    "expected_final_state": _state("completed"),
    "final_state_includes": _included,
    "execution_order": lambda seen: seen.run.order,
    **dict.fromkeys(ERROR_ASSERTIONS, _error),
    "no_propagated_error": lambda seen: seen.run.error is None,
    "final_state_at_error": _state_at_error,
    "recoverable_state": _state_at_error,
    "flaky_call_count": lambda seen: seen.run.flaky_calls,
    "suspended_state": _state("suspended"),
    "descriptor": _descriptor,
    "suspending_node": _suspending_node,
    "observer_events": _by_observer,
    "final_accumulator_state": _by_observer,
    "delivery_order": _deliveries,
    "drain_summary": lambda seen: _drained(seen.run.drain),
    "node_drain_summaries": lambda seen: Fields(
        {node: _drained(drain) for node, drain in seen.run.node_drains.items()}
    ),
    "node_accumulator_snapshots": _snapshots,
    "empty_phases_raises_at_registration": _empty_phases_raise,
    "expected_observer_event": _one_event,
    "expected_attempt_events": _attempt_events,
    "expected_failure_isolation_event": lambda seen: likest(
        seen.written, list(map(isolation_view, seen.run.isolations))
    ),
    "caught_exception": lambda seen: likest(
        seen.written, [caught_view(event.caught_exception) for event in seen.run.isolations]
    ),
    "no_failure_isolation_event": lambda seen: not seen.run.isolations,
    "trace_records": _trace_records,
    "timing_records": _timing_records,
    "middleware_log_captured": lambda seen: _records(seen, "middleware_log"),
    "checkpoint_saves": lambda seen: seen.run.storage.saves,
    "latest_record_assertions": _latest_record,
    "saved_record_assertions": _latest_record,
    "every_save_assertions": _every_save,
    "checkpointer_assertions": _checkpointer,
    "nodes_executed_during_resume": _nodes_executed,
    "nodes_skipped_during_resume": _nodes_skipped,
    "instances_executed_during_resume": _instances(executed=True),
    "instances_skipped_during_resume": _instances(executed=False),
    "successful_attempt_index_during_resume": _successful_attempt,
    "migrations_run": lambda seen: [
        f"{entry['from_version'].value}->{entry['to_version'].value}"
        for entry in seen.run.storage.migrations
    ],
    "loaded_session_state": _loaded_session,
    "saved_session_assertions": _saved_session,
    "store_after": _store_after,
    "store_untouched": _store_untouched,
    "no_session_load": lambda seen: not seen.run.storage.session_loads,
    "no_session_save": lambda seen: not seen.run.storage.session_saves,
    "no_auto_save_on_end": lambda seen: (
        len(seen.run.storage.session_saves) == seen.run.storage.explicit_session_saves
    ),
    "inner_pre_state": lambda seen: (
        seen.inner[0].pre_state if seen.inner else Absent("no subgraph")
    ),
    "instance_pre_states": _instance_states,
    "span_tree": lambda seen: seen.run.roots,
    "otel_spans": _spans_by_observer,
    "log_records": lambda seen: seen.run.logs,
    **traces.READINGS,
}
