"""The rules behind named invariants.

A rule returns what is so, which the fixture's value must then match; so `false` asserts the
opposite of `true`. A claim about all of something is false if there is none of it.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ....runtime.events.event import NodeEvent
from ..evidence import Evidence, FanOutVisit, Invocation
from ..matchers import UUID4, Absent, Judged, Unordered, among
from .views import error_view

Rule = Callable[..., Any]


# Generic rules


def every(claims: Iterable[object]) -> bool:
    return set(map(bool, claims)) == {True}


def distinct(values: Sequence[object]) -> bool:
    return len(set(map(repr, values))) == len(values) > 0


def rising(values: Sequence[Any]) -> bool:
    return bool(values) and list(values) == sorted(values)


def the_one(values: Iterable[Any]) -> Any:
    """Return the value that all share, or else all the different ones."""
    kinds = Unordered(dict.fromkeys(values))
    return kinds[0] if len(kinds) == 1 else kinds


def values_of(field: str, events: Iterable[NodeEvent]) -> Unordered:
    values = dict.fromkeys(getattr(event, field) for event in events)
    return Unordered(value for value in values if value is not None)


def is_uuid(value: str | None) -> bool:
    return bool(UUID4.fullmatch(value or ""))


# Events


def nothing_starts(seen: Evidence) -> bool:
    return not seen.starts


def inner_indices(seen: Evidence) -> Unordered:
    return values_of("fan_out_index", seen.inner)


def inner_attempts(seen: Evidence) -> Unordered:
    return values_of("attempt_index", seen.inner)


def _is_in_fan_out(seen: Evidence, event: NodeEvent) -> bool:
    """By the program, and not by the very field that a rule is to judge."""
    around = seen.program.lineage(event.place)[:-1]
    return any(seen.program.places[place].kind == "fan_out" for place in around)


def in_instances(seen: Evidence) -> list[NodeEvent]:
    return [event for event in seen.inner if _is_in_fan_out(seen, event)]


def beside_instances(seen: Evidence) -> list[NodeEvent]:
    """A fan-out node's own events are in neither group."""
    return [e for e in seen.inner if not _is_in_fan_out(seen, e) and e.fan_out_config is None]


def instance_starts(seen: Evidence, i: int) -> list[NodeEvent]:
    return [event for event in seen.starts if event.fan_out_index == i]


def of_first(field: str, events: list[NodeEvent]) -> Any:
    return getattr(events[0], field) if events else Absent("no such event")


def identities_unique(seen: Evidence) -> bool:
    """Where forks nest, only the chains tell one outer instance's events from another's."""
    fields = ("namespace", "fan_out_index_chain", "branch_name_chain", "attempt_index", "phase")
    return distinct([[getattr(event, field) for field in fields] for event in seen.inner])


def no_events_for(seen: Evidence) -> Judged:
    silent = [place.name for place in seen.program.places[1:] if not seen.events_of(place.name)]
    return among(silent)


def no_branch_name(seen: Evidence) -> Any:
    def outside(events: list[NodeEvent]) -> bool:
        return every(event.branch_name is None for event in events)

    if isinstance(seen.written.value, bool):
        return outside([event for event in seen.events if len(event.namespace) == 1])
    nodes = [node for node in values_of("node_name", seen.events) if outside(seen.events_of(node))]
    return {"nodes": Judged(nodes, "all of", lambda e: every(n in nodes for n in e.of(list)))}


def branch_by_node(seen: Evidence) -> dict[str, Any]:
    nodes = values_of("node_name", seen.inner)
    return {
        node: the_one(e.branch_name for e in seen.inner if e.node_name == node) for node in nodes
    }


def suspender_phases(seen: Evidence) -> list[str]:
    """Return the phases of the step at which the case's latest suspension began."""
    for run in reversed(seen.runs[: seen.runs.index(seen.run) + 1]):
        if steps := [event.step for event in run.events if event.phase == "suspended"]:
            return [event.phase for event in run.events if event.step == steps[0]]
    return []


def isolated_last(seen: Evidence) -> bool:
    last = {(event.frame, event.place): event for event in seen.run.emitted}
    return every(last[caught.frame, caught.place] is caught for caught in seen.run.isolations)


def states_fit_schema(seen: Evidence) -> bool:
    return every(
        event.pre_state.keys() == {field.name for field in event.frame.schema.declared.fields}
        for event in seen.inner
    )


def peak_in_flight(seen: Evidence) -> Any:
    if not seen.run.fan_outs:
        return Absent("no fan-out ran")
    peak = max(visit.peak for visit in seen.run.fan_outs)
    return Judged(peak, "at most", lambda limit: peak <= limit.number())


# Drains


def all_delivered(seen: Evidence, runs: list[Invocation]) -> bool:
    unfiltered = [
        observer["name"].of(str)
        for observer in seen.observers
        if not observer["phases"] and observer["target"].value in (None, "outer")
    ]
    return every(len(run.received(name)) == len(run.events) for run in runs for name in unfiltered)


def drains_in_time(seen: Evidence) -> bool:
    drains = (drain for run in seen.runs for drain in (run.drain, *run.node_drains.values()))
    return every(drain.in_time for drain in drains if drain and drain.in_time is not None)


def snapshots_are_own(seen: Evidence) -> bool:
    snapshots = ((run, snapshot) for run in seen.runs for snapshot in run.snapshots.values())
    return every(
        event.run_id == run.run_id
        for run, snapshot in snapshots
        for events in snapshot.values()
        for event in events
    )


# Identities


def run_id_is_uuid(seen: Evidence) -> bool:
    return is_uuid(seen.run.run_id)


def ids_differ(seen: Evidence) -> bool:
    ids = [run.run_id for run in seen.runs]
    return len(ids) > 1 and None not in ids and distinct(ids)


def one_correlation_id(seen: Evidence) -> bool:
    first, last = seen.runs[0], seen.runs[-1]
    return first is not last and first.correlation_id == last.correlation_id is not None


def id_not_supplied(seen: Evidence) -> bool:
    supplied = seen.run.step.setting("caller_invocation_id").value
    return supplied is not None and seen.run.run_id not in (supplied, None)


# Stores


def saves_follow_events(seen: Evidence) -> bool:
    saved = [save["after_node"] for save in seen.run.storage.saves]
    return saved == [event.node_name for event in seen.events if event.phase == "completed"] != []


def steps_rise(seen: Evidence) -> bool:
    saves = seen.run.storage.saves
    return every(rising([at["step"] for at in save["completed_positions"]]) for save in saves)


def resumed_work(seen: Evidence) -> bool:
    """Each fan-out runs just the instances that its own entry in the record has not completed."""

    def done(visit: FanOutVisit) -> set[int]:
        return {
            index
            for entry in seen.scenario["seeded_record"]["fan_out_progress"].items()
            for around in [entry["enclosing_fan_out_lineage"].items()]
            if entry["fan_out_node_name"].value == visit.name
            and tuple(outer["fan_out_index"].value for outer in around) == visit.lineage
            for index, instance in enumerate(entry["instances"].items())
            if instance["state"].value == "completed"
        }

    nested = (visit for visit in seen.run.fan_outs if visit.lineage)
    return every(visit.started.keys() == set(range(visit.count)) - done(visit) for visit in nested)


def parents_restored(seen: Evidence) -> bool:
    loaded = seen.run.storage.loaded
    return bool(
        loaded and seen.inner and list(seen.inner[0].parent_states) == loaded["parent_states"]
    )


def migration_count(seen: Evidence) -> int:
    return len(seen.run.storage.migrations)


def one_load_and_save(seen: Evidence) -> bool:
    return len(seen.run.storage.session_loads) == len(seen.run.storage.session_saves) == 1


def only_projection_saved(seen: Evidence) -> bool:
    projected = {field.of(str) for field in seen.scenario["session_state"]["fields"].items()}
    saves = (save for run in seen.runs for save in run.storage.session_saves)
    return every(save["state"].keys() <= projected for save in saves)


def category_not(seen: Evidence) -> Any:
    if seen.run.error is None:
        return Absent("no error")
    category = error_view(seen.run.error)["category"]
    written = seen.written
    excluded = [written.value] if isinstance(written.value, str) else written.of(list)
    return Judged(category, "none of", lambda _: category not in excluded)


def final_list(field: str, judge: Callable[[list[Any]], Any]) -> Rule:
    def rule(seen: Evidence) -> Any:
        items = seen.run.result.state.get(field) if seen.run.result else None
        return judge(items) if isinstance(items, list) else Absent(f"no final list `{field}`")

    return rule
