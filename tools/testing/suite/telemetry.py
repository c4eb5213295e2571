"""Captures the spans and log records of a run, through the real OpenTelemetry SDK."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from ....ir.text import listed
from ....runtime.machine.watcher import Watcher
from ....runtime.otel import Langfuse, LogBridge, Telemetry
from ..evidence import Invocation
from ..matchers import Fields, Incidental, Outline
from ..scenario import Malformed, Written
from .traces import payload_views

_SUMMARIES: dict[str, Callable[[Any], Any]] = {
    "returns_job_input_summary": lambda _: {"summary": "job-input"},
    "returns_job_output_summary": lambda _: {"summary": "job-output"},
    "returns_null": lambda _: None,
    "returns_state_snapshot": dict,
}


@contextmanager
def captured(run: Invocation, scenario: Written, for_langfuse: bool) -> Iterator[Watcher]:
    """Yield the watcher that traces `run`, and afterwards note what it exported."""
    spans, tracers = _exporting()
    others, run.other_tracers = _exporting()
    logs, loggers = InMemoryLogRecordExporter(), LoggerProvider(shutdown_on_exit=False)
    loggers.add_log_record_processor(SimpleLogRecordProcessor(logs))
    reader = InMemoryMetricReader()
    meters = MeterProvider([reader], shutdown_on_exit=False)
    try:
        telemetry = Telemetry(tracers, meter_provider=meters, **_options(scenario, for_langfuse))
    except ValueError as error:
        raise Malformed(scenario["langfuse_observer"], f"is refused: {error}") from None

    logger, bridge = logging.getLogger("fixir.node"), LogBridge(loggers)
    level = logger.level
    logger.setLevel(logging.DEBUG)
    logger.addHandler(bridge)
    try:
        yield telemetry
    finally:
        logger.removeHandler(bridge)
        logger.setLevel(level)
    run.spans = _views(spans.get_finished_spans())
    run.logs = [_log(exported.log_record) for exported in logs.get_finished_logs()]
    run.other_spans = _views(others.get_finished_spans())
    run.metrics = list(_measurements(reader.get_metrics_data()))


def _exporting() -> tuple[InMemorySpanExporter, TracerProvider]:
    spans, tracers = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    tracers.add_span_processor(SimpleSpanProcessor(spans))
    return spans, tracers


def _options(scenario: Written, for_langfuse: bool) -> dict[str, Any]:
    observer = scenario["langfuse_observer"] or scenario["langfuse_observer_config"]
    flags = "disable_llm_spans", "disable_provider_payload", "disable_genai_semconv"
    options: dict[str, Any] = {
        key: given.of(bool)
        for key in (*flags, "enable_metrics")
        if (given := observer[key] or scenario[key])
    }
    for key in ("detached_subgraphs", "detached_fan_outs"):
        options[key] = [name.of(str) for name in scenario[key].items()]
    if cap := observer["payload_byte_cap"]:
        options["payload_max_bytes"] = cap.of(int)
    if for_langfuse:
        hooks = {
            key: observer[key] for key in ("trace_input_from_state", "trace_output_from_state")
        }
        for hook in (hook for hook in hooks.values() if hook and hook.of(str) not in _SUMMARIES):
            raise Malformed(hook, f"must be one of {listed(_SUMMARIES)}")
        options["langfuse"] = Langfuse(
            disable_state_payload=observer["disable_state_payload"].of(bool, True),
            **{key: _SUMMARIES[hook.value] for key, hook in hooks.items() if hook},
        )
    return options


def _measurements(data: Any) -> Iterator[Fields]:
    """A histogram keeps only the sum of what has the same dimensions."""
    for resource in data.resource_metrics if data else ():
        for metric in (metric for scope in resource.scope_metrics for metric in scope.metrics):
            for point in metric.data.data_points:
                dimensions = dict(point.attributes)
                yield Fields(
                    {"instrument": metric.name, "value": point.sum, "dimensions": dimensions}
                )


def _views(spans: Sequence[ReadableSpan]) -> list[Fields]:
    started = sorted(spans, key=lambda span: span.start_time or 0)
    views = {span.context.span_id: _span(span) for span in started}
    for span in started:
        parent = views.get(span.parent.span_id) if span.parent else None
        view = views[span.context.span_id]
        view["is_root"] = parent is None
        if parent is not None and _failed_fast(parent) and view["status"] != "ERROR":
            view = Incidental(view)
        if parent is not None:
            parent["children"].append(view)
    return list(views.values())


def _failed_fast(span: Fields) -> bool:
    """Whether the other branches of such a node start at all is not determined."""
    policy = span["attributes"].get("openarmature.parallel_branches.error_policy")
    return bool(span["status"] == "ERROR" and policy == "fail_fast")


def _span(span: ReadableSpan) -> Fields:
    return Fields(
        {
            "name": span.name,
            "status": span.status.status_code.name,
            "status_description": span.status.description,
            "exception_recorded": any(event.name == "exception" for event in span.events),
            "attributes": Fields(span.attributes or {}),
            "trace_id": f"{span.context.trace_id:032x}",
            "span_id": f"{span.context.span_id:016x}",
            "links": [
                Fields({"target_trace_id": f"{k.context.trace_id:032x}"}) for k in span.links
            ],
            "link_count": len(span.links),
            "ended": span.end_time,
            **payload_views(span.attributes or {}),
            "children": Outline(),
        }
    )


def _log(record: Any) -> Fields:
    """Fixtures list the ids of a record's span among its attributes."""
    ids = {"trace_id": f"{record.trace_id:032x}", "span_id": f"{record.span_id:016x}"}
    return Fields(
        {
            "body": record.body,
            "severity": record.severity_text,
            "attributes": Fields({**(record.attributes or {}), **ids}),
        }
    )
