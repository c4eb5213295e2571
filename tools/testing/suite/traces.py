"""The assertions of the observability suite: on traces, Langfuse, metrics and typed events."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from attrs import asdict

from ....compiler.fixture.suite.assertions import LINEAGE
from ....runtime.errors import RunError
from ....runtime.events.calls import CallEvent
from ....runtime.events.event import Event, NodeEvent
from ..evidence import Evidence, Invocation
from ..matchers import Absent, Fields, Incidental, Judged, Matcher, Unordered, among
from ..scenario import Written
from .views import event_view

INVOCATION, MODEL_CALL = "openarmature.invocation", "openarmature.llm.complete"

DRIVING = (
    *("mock_llm", "mock_llm_stream", "provider", "typed_observers", "queryable_observers"),
    *("disable_llm_spans", "disable_provider_payload", "disable_genai_semconv", "enable_metrics"),
    *("detached_subgraphs", "detached_fan_outs", "langfuse_observer", "langfuse_observer_config"),
    *("caller_global_otel_active", "sequential_invocations"),
)
"""The keys that say how to run such a case."""

_MARKER = re.compile(r"…\[truncated, [0-9]+ bytes total\]$")


def named(spans: list[Fields], name: str) -> list[Fields]:
    return [span for span in spans if span["name"] == name]


def _only(items: list[Any], noun: str) -> Any:
    return items[0] if len(items) == 1 else Absent(f"{len(items)} {noun}s")


# Spans


def _parsed(text: Any) -> Any:
    with suppress(TypeError, ValueError):
        return json.loads(text)
    return text


def payload_views(attributes: Mapping[str, Any]) -> dict[str, Fields]:
    """Return the other ways in which fixtures speak of a span's texts."""
    texts = {key: value for key, value in attributes.items() if isinstance(value, str)}
    parsed = Fields({key: _parsed(text) for key, text in texts.items()})
    return {
        "attribute_parses_as_messages": parsed,
        "attribute_parses_as_object": parsed,
        "attribute_truncation": Fields({key: _truncation(text) for key, text in texts.items()}),
        "attribute_does_not_contain": Fields(
            {
                key: {
                    "forbidden_substring_kind": None
                    if "A" * 64 in text
                    else "synthetic_base64_prefix"
                }
                for key, text in texts.items()
            }
        ),
    }


def _truncation(text: str) -> Fields:
    size, kept = len(text.encode(errors="replace")), _MARKER.sub("", text)
    try:
        json.loads(kept)
        is_prefix = False
    except json.JSONDecodeError as error:  # The start of a JSON text has no fault before its end.
        is_prefix = error.msg.startswith("Unterminated") or error.pos >= len(kept) - 5
    return Fields(
        {
            "max_bytes": Judged(size, "at most 3 less than", lambda e: 0 <= e.number() - size <= 3),
            "marker_pattern": Judged(
                text[-40:], "like", lambda e: bool(re.search(e.of(str), text))
            ),
            "utf8_valid": "\ufffd" not in text,
            "prefix_of_full_serialization": is_prefix,
        }
    )


def _traces(seen: Evidence) -> list[Fields]:
    return [Fields({"trace_id": root["trace_id"], "span_tree": [root]}) for root in seen.run.roots]


def _model_attributes(seen: Evidence) -> Any:
    span = _only(named(seen.run.spans, MODEL_CALL), "model span")
    return span if isinstance(span, Absent) else span["attributes"]


def _without_model_attributes(seen: Evidence) -> Any:
    if isinstance(has := _model_attributes(seen), Absent):
        return has
    return Judged(list(has), "none of", lambda names: has.keys().isdisjoint(names.of(list)))


def _only_spans_of_places(seen: Evidence) -> bool:
    own = (s for s in seen.run.spans if not s["name"].startswith("openarmature."))
    return bool(seen.run.spans) and all("openarmature.node.name" in s["attributes"] for s in own)


def _determinism(seen: Evidence) -> Fields:
    """All that `compare` can name is compared."""
    ignored = [pattern.of(str) for pattern in seen.written["ignore_attributes"].items()]

    def content(span: Fields) -> Any:
        kept = {
            k: v
            for k, v in span["attributes"].items()
            if not any(fnmatchcase(k, p) for p in ignored)
        }
        return span["name"], span["status"], kept, list(map(content, span["children"]))

    trees = [list(map(content, run.roots)) for run in seen.runs]
    aspects = (
        "span_tree_structure",
        "span_names",
        "span_status",
        "span_attributes_excluding_ignored",
    )
    return Fields(
        {
            "compare_runs": list(range(len(trees))),
            "ignore_attributes": ignored,
            "compare": Judged(aspects, "all of", lambda e: all(a in aspects for a in e.of(list))),
            "require_equal": all(tree == trees[0] for tree in trees),
        }
    )


# Langfuse, as it reads exported spans


def under(prefix: str, span: Fields) -> Fields:
    attributes = span["attributes"]
    return Fields(
        {k.removeprefix(prefix): v for k, v in attributes.items() if k.startswith(prefix)}
    )


def _observation(span: Fields) -> Fields:
    own = under("langfuse.observation.", span)
    given = own.get("input")
    return Fields(
        {
            "type": own.get("type"),
            "name": span["name"],
            "metadata": under("langfuse.observation.metadata.", span),
            "level": own.get("level", "DEFAULT"),
            "statusMessage": own.get("status_message"),
            "model": own.get("model.name"),
            "modelParameters": _parsed(own.get("model.parameters")),
            "usage": _parsed(own.get("usage_details")),
            "input": _parsed(given),
            "input_parses_as_messages": _parsed(given),
            "input_is_raw_string_with_marker": bool(given and _MARKER.search(given)),
            "output": own.get("output")
            if span["name"] == MODEL_CALL
            else _parsed(own.get("output")),
            "children": list(map(_observation, span["children"])),
        }
    )


def langfuse_trace(root: Fields) -> Fields:
    own = under("langfuse.trace.", root)
    return Fields(
        {
            "id": root["trace_id"],
            "name": own.get("name"),
            "metadata": under("langfuse.trace.metadata.", root),
            "sessionId": root["attributes"].get("session.id"),
            "userId": root["attributes"].get("user.id"),
            "input": _parsed(own.get("input")),
            "output": _parsed(own.get("output")),
            "observations": list(map(_observation, root["children"])),
        }
    )


def _langfuse_traces(seen: Evidence) -> list[Fields]:
    """Detached traces that a fixture counts need not be listed."""
    counted = any(key == "detached_trace_count" for key, _ in seen.run.step.assertions)
    return [
        Incidental(langfuse_trace(root)) if counted and index else langfuse_trace(root)
        for run in seen.runs
        for index, root in enumerate(run.roots)
    ]


def _first_trace_unchanged(seen: Evidence) -> bool:
    first = {span["trace_id"] for span in seen.runs[0].spans}
    return bool(first) and first.isdisjoint(span["trace_id"] for span in seen.run.spans)


# Typed events


def typed_view(event: Event, with_metadata: bool = False) -> Fields:
    own: dict[str, Any] = event_view(event) if isinstance(event, NodeEvent) else {}
    if isinstance(event, CallEvent):
        own = asdict(event.report) | {name: getattr(event, name) for name in LINEAGE}
        own["usage"] = own.get("usage") and Fields(own["usage"])
        own |= dict.fromkeys(("active_prompt", "active_prompt_group"))  # fixir manages no prompts.
        own["caller_invocation_metadata"] = event.metadata if with_metadata else None
    return Fields(own | {"event_type": type(event).__name__})


def _collector(declared: Written, expected: Written, run: Invocation) -> Fields:
    shown, kind = declared["include_caller_metadata"].of(bool, False), declared["filter_event_type"]
    events = [typed_view(event, shown) for event in run.collected]
    events = [event for event in events if kind.value in (None, event["event_type"])]
    kinds = [event["event_type"] for event in events]

    def of_kind(holder: Written) -> list[Fields]:
        return [event for event in events if event["event_type"] == holder["event_type"].value]

    def count(holder: Written) -> Fields:
        return Fields({"event_type": holder["event_type"].value, "count": len(of_kind(holder))})

    def candidates(holder: Written) -> Iterator[Fields]:
        for event in of_kind(holder):
            lacks = {
                key: _lacking(event.get(key)) for key in holder["fields_absent_keys"].mapping()
            }
            yield Fields(event | {"fields": event, "fields_absent_keys": lacks})

    one, order = expected["contains_event"], expected["contains_events_in_order"]
    cover, relative = (
        expected["captured_event_field_values_cover"],
        expected["relative_order_of_events_matching"],
    )
    unlike = (e for e in events if not Matcher().matches(expected["every_captured_event_has"], e))
    filtered = [e for e in events if relative and Matcher().matches(relative["filter"], e)]
    field = cover["field"].of(str, None)
    return Fields(
        {
            "contains_event": likest(one, list(candidates(one))),
            "contains_event_of_type": among(kinds),
            "contains_exactly_one_event_of_type": among([k for k in kinds if kinds.count(k) == 1]),
            "does_not_contain_event_of_type": Judged(kinds, "no", lambda e: e.value not in kinds),
            **{
                key: count(expected[key])
                for key in ("event_count", "contains_exactly_n_events_of_type")
            },
            "event_counts": list(map(count, expected["event_counts"].items())),
            "contains_events_in_order": Fields(count(order) | {"events": of_kind(order)}),
            "captured_event_field_values_cover": {
                "field": field,
                "values": Unordered(event.get(field) for event in events),
            },
            "every_captured_event_has": next(unlike, events[0]) if events else Absent("no event"),
            "relative_order_of_events_matching": {
                "filter": relative["filter"].value,
                "expected_order": filtered,
            },
            "sentinel_node_event_emission_is_impl_defined": True,  # It claims nothing of a run.
        }
    )


def _lacking(has: Any) -> Judged:
    return Judged(has, "none of", lambda keys: all(key not in (has or ()) for key in keys.of(list)))


def likest(expected: Written, candidates: list[Fields]) -> Any:
    """Return the candidate that differs least from what is expected, and the latest of those."""

    def distance(candidate: Fields) -> int:
        return len(list(Matcher().differences(expected, candidate)))

    return min(reversed(candidates), key=distance) if candidates else Absent("no such event")


def _collectors(seen: Evidence) -> Fields:
    declared = {each["name"].of(str): each for each in seen.scenario["typed_observers"].items()}
    return Fields(
        {name: _collector(each, seen.written[name], seen.run) for name, each in declared.items()}
    )


def _usage(seen: Evidence) -> Any:
    views = map(typed_view, seen.run.emitted)
    return _only([view["usage"] for view in views if view.get("usage")], "reply")


def _bounds(seen: Evidence) -> Fields:
    def bounds(value: Any) -> Fields:
        least = Judged(value, "at least", lambda limit: value >= limit.number())
        return Fields(
            {"min": least, "max": Judged(value, "at most", lambda e: value <= e.number())}
        )

    state = seen.run.result.state if seen.run.result else {}
    return Fields(
        {key: bounds(value) for key, value in state.items() if type(value) in (int, float)}
    )


def _per_invocation(seen: Evidence) -> Fields:
    """A name such as `bucket_is_non_empty` or `bucket_disjoint_from_first` speaks of `bucket`."""
    states = {r.step.own["name"].value: r.result.state if r.result else {} for r in seen.runs}

    def facts(state: dict[str, Any]) -> Fields:
        found = state | {f"{key}_is_non_empty": bool(value) for key, value in state.items()}
        for key, items in ((k, v) for k, v in state.items() if isinstance(v, list | dict)):
            for name, other in states.items():
                found[f"{key}_disjoint_from_{name}"] = all(i not in other[key] for i in items)
        return Fields(found)

    return Fields({name: facts(state) for name, state in states.items()})


def _refused_in_a_handler(seen: Evidence) -> bool:
    return isinstance(error := seen.run.error, RunError) and isinstance(error.original, ValueError)


Reading = Callable[[Evidence], Any]

OF_LANGFUSE: dict[str, Reading] = {
    "langfuse_trace": lambda seen: _only(list(map(langfuse_trace, seen.run.roots[:1])), "trace"),
    "langfuse_traces": _langfuse_traces,
    "first_trace_unchanged": _first_trace_unchanged,
    "no_langfuse_observations_emitted": lambda seen: not seen.run.spans,
}
OF_TRACES: dict[str, Reading] = OF_LANGFUSE | {
    "traces": _traces,
    "parent_trace": lambda seen: _only(_traces(seen)[:1], "trace"),
    "detached_trace_count": lambda seen: len(seen.run.roots) - 1,
    "span_tree_private": lambda seen: seen.run.roots,
    "span_tree_global": lambda seen: [span for span in seen.run.other_spans if span["is_root"]],
    "no_openarmature_spans_on_global": lambda seen: (
        not any(under("openarmature.", span) for span in seen.run.other_spans)
    ),
    "no_spans_emitted": lambda seen: not seen.run.spans,
    "no_edge_spans": _only_spans_of_places,
    "no_llm_provider_span": lambda seen: not named(seen.run.spans, MODEL_CALL),
    "llm_span_attributes": _model_attributes,
    "llm_span_attributes_absent": _without_model_attributes,
    "determinism_check": _determinism,
    "metrics": lambda seen: seen.run.metrics,
}
READINGS: dict[str, Reading] = OF_TRACES | {
    "observers": _collectors,
    "response_usage": _usage,
    "invocation_id": lambda seen: seen.run.run_id,
    "invocation_count": lambda seen: len(seen.runs),
    "node_completed_event_carries_error": lambda seen: likest(
        seen.written, [event_view(event) for event in seen.events if event.error]
    ),
    "invoke_rejects_at_api_boundary": lambda seen: seen.run.refusal is not None,
    "augment_rejects_at_call_site": _refused_in_a_handler,
    "final_state_bounds": _bounds,
    "per_invocation": _per_invocation,
}
