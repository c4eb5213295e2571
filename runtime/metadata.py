"""The user's own labels for telemetry, which the observability spec calls invocation metadata."""

from collections.abc import Mapping
from typing import Any

from ..ir.text import brief
from .values import detached

Metadata = Mapping[str, Any]

_RESERVED_PREFIXES = ("openarmature.", "gen_ai.")
_RESERVED_KEYS = {
    *("correlation_id", "invocation_id", "entry_node", "spec_version", "namespace", "step"),
    *("attempt_index", "subgraph_name", "branch_name", "fan_out_index", "fan_out_item_count"),
    *("fan_out_concurrency", "fan_out_error_policy", "fan_out_parent_node_name"),
    *("parallel_branches_branch_count", "parallel_branches_error_policy"),
    *("parallel_branches_parent_node_name", "implementation_name", "implementation_version"),
    *("detached", "detached_child_trace_ids", "detached_from_invocation_id", "system", "prompt"),
    *("prompt_group_name", "request_extras", "finish_reason", "response_model", "response_id"),
}
"""What the observability spec puts beside a user's keys in Langfuse."""


def checked_metadata(entries: Metadata | None, *, strict: bool = True) -> Metadata:
    """Return a copy, or raise `ValueError`. Unless `strict`, only prefixes are reserved."""
    if not entries:
        return {}
    for key, value in entries.items():
        reserved = strict and key in _RESERVED_KEYS
        if not isinstance(key, str) or key.startswith(_RESERVED_PREFIXES) or reserved:
            raise ValueError(f"{brief(key)} is no string, or is reserved, and cannot name metadata")
        if not is_attribute(value):
            message = f"the metadata `{key}` must be a scalar, or a list of one kind of scalar"
            raise ValueError(message)
    copy: Metadata = detached(dict(entries))
    return copy


def is_attribute(value: object) -> bool:
    """Tell whether OpenTelemetry takes the value for an attribute."""
    kinds = set(map(type, value)) if isinstance(value, list | tuple) else {type(value)}
    return len(kinds) <= 1 and kinds <= {str, bool, int, float}
