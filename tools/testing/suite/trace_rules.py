"""The named invariants that speak of spans, logs and the events of model calls."""

from collections.abc import Iterator
from typing import Any

from ....runtime.events.calls import LlmCompletionEvent, LlmFailedEvent, LlmTokenEvent
from ..evidence import Evidence
from ..matchers import Fields
from .rules import Rule, distinct, every, the_one
from .traces import INVOCATION, MODEL_CALL, named, under

_INDEX, _BRANCH = "openarmature.node.fan_out_index", "openarmature.node.branch_name"
_IMPLEMENTATION = "openarmature.implementation."


def _values(key: str, spans: list[Fields]) -> list[Any]:
    return [span["attributes"].get(key) for span in spans]


def _spans(seen: Evidence) -> list[Fields]:
    return [span for run in seen.runs for span in run.spans]


def _below(span: Fields) -> Iterator[Fields]:
    for child in span["children"]:
        yield child
        yield from _below(child)


def _has(span: Fields, *keys: str) -> bool:
    return any(f"openarmature.{key}" in span["attributes"] for key in keys)


def _forks(seen: Evidence) -> list[Fields]:
    counts = "fan_out.item_count", "parallel_branches.branch_count"
    return [span for span in seen.run.spans if _has(span, *counts)]


def _labels(span: Fields) -> Fields:
    return under("openarmature.user.", span)


def _added(span: Fields, seen: Evidence) -> dict[str, Any]:
    given = seen.run.step.setting("caller_metadata").mapping()
    return {key: value for key, value in _labels(span).items() if given.get(key) != value}


def _one_correlation_id(seen: Evidence) -> Any:
    return the_one(_values("openarmature.correlation_id", _spans(seen)))


def _traces_differ(seen: Evidence) -> bool:
    ids = [root["trace_id"] for run in seen.runs for root in run.roots]
    return len(ids) > 1 and distinct(ids)


def _roots_name_the_run(seen: Evidence) -> bool:
    ids = _values("openarmature.invocation_id", named(seen.run.roots, INVOCATION))
    return len(ids) > 1 and ids == [seen.run.run_id] * len(seen.run.roots)


def _linking(seen: Evidence) -> list[Fields]:
    return [span for span in seen.run.spans if span["links"]]


def _baseline_everywhere(seen: Evidence) -> bool:
    given = seen.run.step.setting("caller_metadata").mapping()
    return bool(given) and every(given.items() <= _labels(s).items() for s in seen.run.spans)


def _members_isolated(seen: Evidence) -> bool:
    """What a member's span was given is on all its leaves, and on no sibling's."""
    groups = [[m for m in fork["children"] if _added(m, seen)] for fork in _forks(seen)]
    return every(
        distinct([_added(member, seen) for member in members])
        and all(
            _added(span, seen) in ({}, _added(member, seen))
            for member in members
            for span in _below(member)
        )
        for members in groups
        if members
    )


def _members_carry_additions(seen: Evidence) -> bool:
    holders = [s for s in seen.run.spans if not s["is_root"] and s not in _forks(seen)]
    return every(
        _added(inner, seen).keys() <= _added(span, seen).keys()
        for span in holders
        for inner in _below(span)
        if _added(inner, seen)
    )


def _calls_beside_nodes(seen: Evidence) -> bool:
    parents = [span for span in seen.run.spans if named(span["children"], MODEL_CALL)]
    return every(
        _has(parent, "fan_out.parent_node_name", "parallel_branches.parent_node_name")
        and len(named(parent["children"], MODEL_CALL)) == 1
        and any(_has(child, "node.step") for child in parent["children"])
        for parent in parents
    )


def _calls_within_nodes(seen: Evidence) -> bool:
    parents = [span for span in seen.run.spans if named(span["children"], MODEL_CALL)]
    return every(_has(parent, "node.step") and len(parent["children"]) == 1 for parent in parents)


def _attribution(on_roots: bool) -> Rule:
    return lambda seen: every(
        len([value for value in under(_IMPLEMENTATION, span).values() if value]) == 2 * on_roots
        for span in seen.run.spans
        if span["is_root"] is on_roots
    )


def _events(kind: type, seen: Evidence) -> list[Any]:
    return [event for event in seen.run.emitted if isinstance(event, kind)]


def _of_replies(field: str, seen: Evidence) -> list[Any]:
    return [getattr(event, field) for event in _events(LlmCompletionEvent, seen)]


def _replies_differ_in(field: str) -> Rule:
    return lambda seen: None not in (values := _of_replies(field, seen)) and distinct(values)


def _tokens_make_the_reply(seen: Evidence) -> bool:
    def holds(reply: Any) -> bool:
        own = [t for t in _events(LlmTokenEvent, seen) if t.call_id == reply.call_id]
        text = "".join(token.delta for token in own if token.delta_kind == "content")
        return [t.chunk_index for t in own] == list(
            range(len(own))
        ) and text == reply.output_content

    return every(map(holds, _events(LlmCompletionEvent, seen)))


_NAMES: dict[str, Rule] = {
    "correlation_id_uniform_across_tree": _one_correlation_id,
    "correlation_id_consistency correlation_id_consistent_across_traces": lambda seen: (
        _one_correlation_id(seen) == seen.run.correlation_id
    ),
    "all_logs_carry_correlation_id": lambda seen: the_one(
        _values("openarmature.correlation_id", seen.run.logs)
    ),
    "all_logs_same_trace_id": lambda seen: len(set(_values("trace_id", seen.run.logs))) == 1,
    "log_trace_ids_differ_when_detached": lambda seen: (
        len(set(_values("trace_id", seen.run.logs))) > 1
    ),
    "log_span_ids_match_active_span_at_emission": lambda seen: every(
        any(span["span_id"] == own and _has(span, "node.step") for span in seen.run.spans)
        for own in _values("span_id", seen.run.logs)
    ),
    # Detached traces
    "distinct_trace_ids all_instance_trace_ids_distinct "
    "each_invocation_distinct_trace_id": _traces_differ,
    "each_instance_trace_roots_in_invocation_span_sharing_parent_invocation_id "
    "detached_invocation_id_equals_parent": _roots_name_the_run,
    "dispatch_span_link_count fan_out_node_span_link_count "
    "dispatch_detached_child_trace_id_count": lambda seen: the_one(
        span["link_count"] for span in _linking(seen)
    ),
    "no_instance_spans_in_parent_trace": lambda seen: every(
        _INDEX not in span["attributes"] for root in seen.run.roots[:1] for span in _below(root)
    ),
    "all_instance_traces_carry_detached_from_invocation_id": lambda seen: the_one(
        _values("langfuse.trace.metadata.detached_from_invocation_id", seen.run.roots[1:])
    ),
    "error_status_on_parent_dispatch_span error_status_on_parent_fan_out_node_span "
    "error_status_on_detached_invocation_span error_status_on_detached_instance_invocation_span "
    "exception_event_on_both_error_spans": lambda seen: every(
        span["status"] == "ERROR" and span["exception_recorded"]
        for span in (*_linking(seen), *seen.run.roots[1:])
    ),
    "trace_id_equals_invocation_id_dashes_stripped "
    "langfuse_trace_id_is_uuid_hex_dashes_stripped": lambda seen: every(
        root["trace_id"] == str(seen.run.run_id).replace("-", "") for root in seen.run.roots[:1]
    ),
    # Forks
    "unique_fan_out_indices_under": lambda seen: the_one(
        fork["name"] for fork in _forks(seen) if distinct(_values(_INDEX, fork["children"]))
    ),
    "fan_out_index_range": lambda seen: [
        pick((i for i in _values(_INDEX, seen.run.spans) if i is not None), default=None)
        for pick in (min, max)
    ],
    "dispatch_spans_close_before_node_span": lambda seen: every(
        member["ended"] <= fork["ended"] for fork in _forks(seen) for member in fork["children"]
    ),
    "same_named_inner_spans_disambiguated_by_dispatch_parent "
    "per_branch_oa_emitted_branch_name_isolation": lambda seen: every(
        span["attributes"].get(_BRANCH) == member["name"]
        for fork in _forks(seen)
        for member in fork["children"]
        for span in _below(member)
    ),
    # Metadata
    "baseline_caller_metadata_universal caller_metadata_cross_cutting": _baseline_everywhere,
    "fan_out_per_instance_metadata_isolation parallel_branches_per_branch_metadata_isolation "
    "outer_dispatch_spans_isolated sibling_outer_instances_isolated "
    "sibling_fan_out_instances_isolated "
    "sibling_branch_isolated_from_probe_augmentation": _members_isolated,
    "outer_dispatch_span_carries_inner_augmentation "
    "serial_subgraph_wrapper_carries_inner_augmentation "
    "outer_fan_out_instance_carries_branch_augmentation": _members_carry_additions,
    "shared_parent_spans_not_augmented fan_out_node_shared_parent_not_augmented "
    "invocation_span_not_augmented": lambda seen: every(
        not _added(span, seen) for span in (*_forks(seen), *seen.run.roots[:1])
    ),
    "attribution_attrs_on_parent_invocation_span "
    "attribution_attrs_on_detached_child_invocation_span "
    "always_emit_invariant_applies_to_every_invocation_span implementation_name_non_empty "
    "implementation_version_non_empty": _attribution(on_roots=True),
    "attribution_attrs_absent_on_inner_spans_both_traces attributes_absent_on_inner_spans "
    "attributes_on_invocation_span_only": _attribution(on_roots=False),
    # Model calls
    "llm_provider_span_count generation_count": lambda seen: len(named(seen.run.spans, MODEL_CALL)),
    "generation_parents_under_own_lineage_calling_node_observation": _calls_within_nodes,
    "orphan_llm_span_parents_under_inner_fan_out_instance "
    "orphan_llm_span_sibling_of_guard_node_span "
    "orphan_llm_span_parents_under_innermost_fan_out_instance "
    "orphan_llm_span_sibling_of_calling_node_span "
    "orphan_llm_span_not_under_coincidentally_indexed_sibling "
    "orphan_llm_span_not_under_node_or_invocation "
    "orphan_llm_span_not_under_fan_out_node_or_invocation "
    "orphan_generation_not_under_fan_out_node_or_trace "
    "orphan_generation_parents_under_inner_fan_out_instance_observation "
    "orphan_generation_not_under_coincidentally_indexed_sibling "
    "orphan_llm_span_not_under_work_branch_dispatch_span "
    "orphan_generation_sibling_of_calling_node_observation": _calls_beside_nodes,
    "exactly_one_llm_completion_event_observed exactly_one_llm_completion_event "
    "exactly_one_terminal_llm_completion_event": lambda seen: (
        len(_events(LlmCompletionEvent, seen)) == 1
    ),
    "exactly_one_llm_failed_event_observed exactly_one_llm_failed_event_per_failed_call "
    "exactly_one_terminal_llm_failed_event": lambda seen: len(_events(LlmFailedEvent, seen)) == 1,
    "per_instance_fan_out_index_populated "
    "sibling_instances_have_distinct_fan_out_index": _replies_differ_in("fan_out_index"),
    "per_branch_branch_name_populated "
    "sibling_branches_have_distinct_branch_name": _replies_differ_in("branch_name"),
    "branch_name_null_outside_parallel_branches": lambda seen: (
        set(_of_replies("branch_name", seen)) == {None}
    ),
    "fan_out_index_null_outside_fan_out": lambda seen: (
        set(_of_replies("fan_out_index", seen)) == {None}
    ),
    "all_call_ids_present call_ids_pairwise_distinct "
    "two_call_ids_distinct_and_non_null": _replies_differ_in("call_id"),
    "ordered_deltas_concatenate_to_assembled_content chunk_index_monotonic_from_zero "
    "chunk_index_restarts_at_zero_per_call "
    "token_event_call_id_matches_terminal_completion_event "
    "all_token_event_call_ids_match_terminal_completion_event": _tokens_make_the_reply,
}
RULES = {name: rule for names, rule in _NAMES.items() for name in names.split()}
"""Fixtures have several names for one claim."""
