"""The attributes that Langfuse reads, worked out from those that a span has anyway."""

import hashlib
import secrets
from typing import Any
from uuid import UUID

import opentelemetry.context as context
import opentelemetry.trace as trace

from ..reports import ModelCall, ToolRun
from .attributes import CATEGORY, USER, Attributes, as_json, prefixed, present
from .options import Options, Summary

_METADATA = {
    "correlation_id": "correlation_id",
    **{f"node.{key}": key for key in ("namespace", "step", "attempt_index")},
    **{f"node.{key}": key for key in ("fan_out_index", "branch_name")},
    **{f"graph.{key}": key for key in ("entry_node", "spec_version")},
    "invocation_id": "invocation_id",
    "llm.request.extras": "request_extras",
}
_FLATTENED = ("subgraph", "fan_out", "parallel_branches", "implementation")


def trace_scope(run_id: str, scope: context.Context) -> context.Context:
    """Return a scope whose spans are in the trace that is named after the run.

    OpenTelemetry lets one choose a trace's id only by naming a parent, which need not exist.
    """
    try:
        trace_id = UUID(run_id).int
    except ValueError:
        trace_id = int.from_bytes(hashlib.sha256(run_id.encode(errors="replace")).digest()[:16])
    sampled = trace.TraceFlags(trace.TraceFlags.SAMPLED)
    parent = trace.SpanContext(trace_id, secrets.randbits(64) or 1, True, sampled)
    return trace.set_span_in_context(trace.NonRecordingSpan(parent), scope)


def of_observation(attributes: Attributes, more: Attributes) -> Attributes:
    """`more` is metadata that no attribute holds."""
    metadata = _metadata(attributes) | more
    category = attributes.get(CATEGORY)
    fields = {"type": "span", "level": category and "ERROR", "status_message": category}
    own = prefixed("langfuse.observation", fields | prefixed("metadata", metadata))
    grouping = {
        "session.id": attributes.get("openarmature.session_id"),
        "user.id": str(metadata["userId"]) if "userId" in metadata else None,
    }
    return present(own | grouping)


def of_trace(attributes: Attributes, more: Attributes) -> Attributes:
    metadata = _metadata(attributes) | more
    fields = {"name": metadata["entry_node"]} | prefixed("metadata", metadata)
    return prefixed("langfuse.trace", fields) | {"langfuse.internal.as_root": True}


def of_state(state: Any, summary: Summary | None, stub: Attributes, options: Options) -> str:
    """Return a trace's input or output."""
    assert options.langfuse is not None
    shown = summary(state) if summary else None
    if shown is None:
        shown = stub if options.langfuse.disable_state_payload else state
    return options.payload(as_json(shown))


def of_call(call: ModelCall | ToolRun, attributes: Attributes) -> Attributes:
    fields: Attributes
    metadata: Attributes = {"error_type": call.error_type, "error_message": call.error_message}
    if isinstance(call, ToolRun):
        payload = "openarmature.tool.call.arguments", "openarmature.tool.call.result"
        fields = {"type": "tool"}
        metadata["openarmature_tool_name"] = call.tool_name
        metadata["openarmature_tool_call_id"] = call.tool_call_id
    else:
        payload = "openarmature.llm.input.messages", "openarmature.llm.output.content"
        usage = {"input": "prompt", "output": "completion", "total": "total"}
        counts = {key: getattr(call.usage, f"{name}_tokens", None) for key, name in usage.items()}
        fields = {"type": "generation", "model.name": call.model}
        fields["model.parameters"] = as_json(call.request_params)
        fields["usage_details"] = as_json(present(counts))
        metadata |= {"finish_reason": call.finish_reason, "system": call.provider}
        metadata |= {"response_model": call.response_model, "response_id": call.response_id}
    fields |= dict(zip(("input", "output"), map(attributes.get, payload), strict=True))
    return of_observation(attributes, metadata) | present(prefixed("langfuse.observation", fields))


def _metadata(attributes: Attributes) -> Attributes:
    found = {}
    for key, value in attributes.items():
        name = key.removeprefix("openarmature.")
        if key.startswith(USER):
            found[key.removeprefix(USER)] = value
        elif name in _METADATA:
            found[_METADATA[name]] = value
        elif name.partition(".")[0] in _FLATTENED:
            found[name.replace(".", "_")] = value
    return found
