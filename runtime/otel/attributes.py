"""What a span says: the attributes and statuses of the observability spec."""

import json
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import opentelemetry.trace as trace

from ...ir.instructions import Wrap
from ...ir.program import ROOT, Program
from ...ir.text import brief
from ..errors import RunError
from ..errors.causes import category_of, is_carrier, message_of
from ..events.event import Event
from ..machine.frames import Frame
from ..machine.run import Run
from ..machine.suspension import Descriptor, Suspend
from ..metadata import is_attribute

SPEC_REVISION = "fa207cb"
CATEGORY = "openarmature.error.category"
USER = "openarmature.user."
_VERSION = version("fixir")

Attributes = dict[str, Any]
Ending = BaseException | None
"""What cut a span's work short: an error, a suspension or a cancellation."""


def of_invocation(run: Run, graph: int = ROOT) -> Attributes:
    """A detached trace's `graph` is the place of its subgraph or fan-out."""
    program = run.program
    within = (
        at for at in program.place_at if at != graph and graph in (ROOT, *program.lineage(at))
    )
    entry = program.path(next(within, ROOT))[len(program.path(graph)) :]
    return {
        "openarmature.invocation_id": run.run_id,
        "openarmature.graph.entry_node": "".join(entry[:1]),
        "openarmature.graph.spec_version": SPEC_REVISION,
        "fixir.bundle.digest": run.linked.bundle.digest,
        "openarmature.implementation.name": "fixir",
        "openarmature.implementation.version": _VERSION,
    }


def of_place(run: Run, frame: Frame, place: int) -> Attributes:
    """Return what the span of a node, a subgraph, an instance or a branch says of itself."""
    places, event = run.program.places, Event(run, frame, place, 0, {})
    location, member = event.location, frame.place == place != ROOT
    is_instance = member and frame.index is not None
    fork = places[places[place].parent].name if member and not is_instance else None
    attributes = {
        "openarmature.node.name": event.node_name,
        "openarmature.node.namespace": event.namespace,
        "openarmature.node.fan_out_index": event.fan_out_index,
        "openarmature.node.branch_name": event.branch_name,
        "openarmature.subgraph.name": places[place].subgraph or None,
        "openarmature.fan_out.parent_node_name": event.node_name if is_instance else None,
        "openarmature.parallel_branches.parent_node_name": fork,
        "fixir.node.id": event.node_id,
        "fixir.node.trace": event.trace,
        "code.file.path": location and location.file,
        "code.line.number": location and location.line,
        "code.column.number": location and location.column,
    }
    return present(attributes)


def is_retried(program: Program, place: int) -> bool:
    address = program.starts[place]
    while isinstance(op := program.code[address], Wrap) and op.name != "fixir.retry":
        address += 1
    return isinstance(op, Wrap)


def set_status(span: trace.Span, ending: Ending, retried: bool) -> str | None:
    """Return the category, if it is a failure."""
    if ending is None or isinstance(ending, Suspend):
        span.set_status(trace.StatusCode.OK)
        if ending is not None:
            span.set_attribute("openarmature.outcome", "suspended")
    elif isinstance(ending, Exception):
        return set_failed(span, _category(ending, retried), _exception(ending))
    else:
        span.set_attribute("fixir.cancelled", True)
    return None


def set_failed(span: trace.Span, category: str, exception: Attributes) -> str:
    span.set_status(trace.StatusCode.ERROR, category)
    span.set_attribute(CATEGORY, category)
    span.add_event("exception", prefixed("exception", present(exception)))
    return category


def _category(error: Exception, retried: bool) -> str:
    """A node's own retry sees what the handler raised, and all else sees a `node_exception`."""
    if not is_carrier(error):
        return getattr(error, "code", type(error).__name__)
    raised = error.__cause__ if retried and not is_carrier(error.__cause__) else None
    return category_of(raised) or "node_exception"


def _exception(error: Exception) -> Attributes:
    """Describe what the handler raised, or else the engine's own error."""
    original = (error.original if isinstance(error, RunError) else None) or error
    attributes = {"type": type(original).__qualname__, "message": message_of(original)}
    stack = error.python_traceback if isinstance(error, RunError) else ""
    return attributes | ({"stacktrace": stack} if stack else {})


def of_suspension(descriptor: Descriptor) -> Attributes:
    metadata = descriptor.metadata
    if not isinstance(metadata, Mapping):
        metadata = {"value": metadata}
    fields = {
        f"metadata.{key}": value if is_attribute(value) else json.dumps(value, default=brief)
        for key, value in metadata.items()
        if value is not None
    }
    return prefixed("openarmature.suspension", {"signal_id": descriptor.signal_id} | fields)


def prefixed(prefix: str, attributes: Mapping[str, Any]) -> Attributes:
    return {f"{prefix}.{key}": value for key, value in attributes.items()}


def present(attributes: Mapping[str, Any]) -> Attributes:
    return {key: value for key, value in attributes.items() if value is not None}


def as_json(value: Any) -> str:
    return json.dumps(
        value, ensure_ascii=False, separators=(",", ":"), default=brief, skipkeys=True
    )
