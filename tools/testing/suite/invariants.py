"""The table of named invariants. A name that is not here is reported as unchecked."""

import re
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from ....ir.program import Program
from ..evidence import Evidence
from . import rules, trace_rules
from .rules import Rule, every, of_first, the_one, values_of

_SESSION_ID = "openarmature.session_id"


def rule_for(name: str, program: Program) -> Callable[[Evidence], Any] | None:
    """A name with a `{node}` or a `{branch}` in it counts only if the program has one so called."""
    if name in RULES:
        return RULES[name]
    known = {place.name for place in program.places}
    for template, rule in TEMPLATES.items():
        pattern = template.format(
            node="(?P<node>.+)", branch="(?P<branch>.+)", i="(?P<i>[0-9]{1,9})"
        )
        if found := re.fullmatch(pattern, name):
            parts = found.groupdict()
            if all(key == "i" or part in known for key, part in parts.items()):
                return partial(rule, **{k: int(p) if k == "i" else p for k, p in parts.items()})
    return None


TEMPLATES: dict[str, Rule] = {
    "{node}_node_events_count": lambda seen, node: len(seen.events_of(node)),
    "{node}_node_fan_out_index_absent": lambda seen, node: every(
        event.fan_out_index is None for event in seen.events_of(node)
    ),
    "{node}_started_present": lambda seen, node: (
        "started" in values_of("phase", seen.events_of(node))
    ),
    "{node}_completed_present": lambda seen, node: (
        "completed" in values_of("phase", seen.events_of(node))
    ),
    "{branch}_inner_attempt_indices_seen": lambda seen, branch: values_of(
        "attempt_index", (event for event in seen.events if event.branch_name == branch)
    ),
    "resume_re_enters_at_{node}": lambda seen, node: of_first("node_name", seen.starts) == node,
    "instance_{i}_executes_{node}_on_resume": lambda seen, i, node: (
        node in values_of("node_name", rules.instance_starts(seen, i))
    ),
    "instance_{i}_attempt_index_on_resume": lambda seen, i: of_first(
        "attempt_index", rules.instance_starts(seen, i)
    ),
    "instance_{i}_resume_attempt_count": lambda seen, i: len(rules.instance_starts(seen, i)),
}

RULES: dict[str, Rule] = {
    # Counts of events
    "inner_event_count": lambda seen: len(seen.inner),
    "inner_event_pair_count_per_instance": lambda seen: the_one(
        Counter(event.fan_out_index for event in rules.in_instances(seen)).values()
    ),
    "no_events_for_node": rules.no_events_for,
    "node_never_invoked": rules.nothing_starts,
    "wrapped_node_does_not_execute_after_middleware_suspend_attempt": rules.nothing_starts,
    "skipped_branch_emits_no_event": lambda seen: every(
        name not in values_of("branch_name", seen.events) for name in seen.run.skipped_branches
    ),
    "no_completed_event_for_suspending_node": lambda seen: (
        rules.suspender_phases(seen)[-1:] == ["suspended"]
    ),
    # Values and fields of events
    "inner_fan_out_indices_seen": rules.inner_indices,
    "fan_out_indices_seen": rules.inner_indices,
    "fan_out_inner_fan_out_indices_seen": rules.inner_indices,
    "inner_attempt_indices_seen": rules.inner_attempts,
    "inner_events_attempt_indices_seen": rules.inner_attempts,
    "inner_branch_names_seen": lambda seen: values_of("branch_name", seen.inner),
    "inner_event_identities_unique": rules.identities_unique,
    "inner_events_have_fan_out_index": lambda seen: every(
        event.fan_out_index is not None for event in seen.inner
    ),
    "inner_events_carry_correct_branch_name": rules.branch_by_node,
    "outermost_events_have_no_branch_name": rules.no_branch_name,
    "fan_out_inner_branch_name_seen": lambda seen: the_one(
        event.branch_name for event in rules.in_instances(seen)
    ),
    "plain_inner_branch_name_seen": lambda seen: the_one(
        event.branch_name for event in rules.beside_instances(seen)
    ),
    "fan_out_inner_events_carry_both_branch_name_and_fan_out_index": lambda seen: every(
        event.branch_name and event.fan_out_index is not None for event in rules.in_instances(seen)
    ),
    "plain_inner_events_carry_branch_name_but_no_fan_out_index": lambda seen: every(
        event.branch_name and event.fan_out_index is None for event in rules.beside_instances(seen)
    ),
    "attempt_index_reset_to_zero_on_resume": lambda seen: (
        of_first("attempt_index", seen.starts) == 0
    ),
    "node_event_does_not_carry_session_id_field": lambda seen: every(
        not hasattr(event, "session_id") for event in seen.events
    ),
    "subgraph_state_fields_match_subgraph_schema": rules.states_fit_schema,
    "fan_out_instance_state_fields_match_subgraph_schema": rules.states_fit_schema,
    "subgraph_re_entry_uses_parent_states": rules.parents_restored,
    # Order and overlap
    "branch_started_event_order": lambda seen: list(values_of("branch_name", seen.starts)),
    "started_followed_by_suspended_in_order": lambda seen: (
        rules.suspender_phases(seen)[-2:] == ["started", "suspended"]
    ),
    "retry_exhausts_before_isolation_catches": rules.isolated_last,
    "max_in_flight": rules.peak_in_flight,
    # Drains
    "drain_returned_within_timeout": rules.drains_in_time,
    "drain_waited_for_all_events": lambda seen: rules.all_delivered(seen, [seen.run]),
    "workers_not_cancelled_on_per_invocation_drain_timeout": lambda seen: rules.all_delivered(
        seen, seen.runs
    ),
    "drain_scopes_strictly_to_supplied_invocation_id": rules.snapshots_are_own,
    # Identities
    "first_run_invocation_id": lambda seen: seen.runs[0].run_id,
    "first_run_correlation_id": lambda seen: seen.runs[0].correlation_id,
    "resumed_run_correlation_id": lambda seen: seen.runs[-1].correlation_id,
    "saved_record_correlation_id": lambda seen: the_one(
        save["correlation_id"] for save in seen.runs[0].storage.saves
    ),
    "first_run_correlation_id_is_uuidv4": lambda seen: rules.is_uuid(seen.runs[0].correlation_id),
    "invocation_id_is_uuidv4": rules.run_id_is_uuid,
    "resumed_run_invocation_id_is_fresh_uuidv4": rules.run_id_is_uuid,
    "resumed_run_invocation_id_not_caller_supplied": rules.id_not_supplied,
    "each_invocation_has_unique_invocation_id": rules.ids_differ,
    "first_and_resumed_invocation_ids_differ": rules.ids_differ,
    "resumed_invocation_id_differs_from_original": rules.ids_differ,
    "correlation_id_uniform_across_both_runs": rules.one_correlation_id,
    "no_new_correlation_id_generated_on_resume": rules.one_correlation_id,
    "resumed_correlation_id_matches_original": rules.one_correlation_id,
    "resumed_run_correlation_id_matches_first": rules.one_correlation_id,
    # Saves and resumed work
    "save_count": lambda seen: seen.run.storage.save_count,
    "save_order_matches_completed_event_order": rules.saves_follow_events,
    "completed_positions_step_monotonic": rules.steps_rise,
    "last_saved_at_monotonic_across_saves": lambda seen: rules.rising(
        [save["last_saved_at"] for save in seen.run.storage.saves]
    ),
    "batching_scoped_to_fan_out_internal_saves_only": lambda seen: every(
        inside for run in seen.runs for inside in run.storage.held_back_in_instance
    ),
    "inner_fan_out_progress_matched_per_enclosing_lineage": rules.resumed_work,
    "each_outer_instance_skips_only_its_own_completed_inner_instances": rules.resumed_work,
    "no_inner_instance_skipped_across_enclosing_instances": rules.resumed_work,
    "legacy_unlineaged_entry_not_applied_to_nested_fan_out": rules.resumed_work,
    "all_inner_instances_re_run_in_every_outer_instance": lambda seen: every(
        len(visit.started) == visit.count for visit in seen.run.fan_outs if visit.lineage
    ),
    "results_list_length": rules.final_list("results", len),
    "no_duplicate_results": rules.final_list("results", rules.distinct),
    "no_duplicate_error_entries": rules.final_list("errors", rules.distinct),
    # Migrations, sessions and errors
    "migration_count": rules.migration_count,
    "migration_invocation_count": rules.migration_count,
    "single_migration_invocation": lambda seen: len(seen.run.storage.migrations) == 1,
    "no_inner_session_load_or_save": rules.one_load_and_save,
    "no_per_instance_session_load_or_save": rules.one_load_and_save,
    "scratch_field_never_persisted": rules.only_projection_saved,
    "error_category_not": rules.category_not,
    # Telemetry
    **trace_rules.RULES,
    "session_id_uniform_across_span_tree": lambda seen: the_one(
        span["attributes"].get(_SESSION_ID) for span in seen.run.spans
    ),
    "all_logs_carry_session_id": lambda seen: the_one(
        record["attributes"].get(_SESSION_ID) for record in seen.run.logs
    ),
}
TRACED = ("session_id_uniform_across_span_tree", "all_logs_carry_session_id", *trace_rules.RULES)
"""The names whose rules need the run to be traced."""
