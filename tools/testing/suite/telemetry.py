"""Captures the spans and log records of a run, through the real OpenTelemetry SDK."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from ....runtime.machine.watcher import Watcher
from ....runtime.otel import LogBridge, Telemetry
from ..evidence import Invocation
from ..matchers import Fields, Incidental
from ..scenario import Malformed


@contextmanager
def captured(run: Invocation) -> Iterator[Watcher]:
    """Yield the watcher that traces `run`, and afterwards note what it exported."""
    spans, tracers = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    tracers.add_span_processor(SimpleSpanProcessor(spans))
    logs, loggers = InMemoryLogRecordExporter(), LoggerProvider(shutdown_on_exit=False)
    loggers.add_log_record_processor(SimpleLogRecordProcessor(logs))
    metadata = run.step.setting("caller_metadata")
    try:
        telemetry = Telemetry(tracers, metadata=metadata.mapping())
    except ValueError as error:
        raise Malformed(metadata, f"is refused: {error}") from None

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


def _views(spans: Sequence[ReadableSpan]) -> list[Fields]:
    started = sorted(spans, key=lambda span: span.start_time or 0)
    views = {span.context.span_id: _span(span) for span in started}
    for span in started:
        parent = views.get(span.parent.span_id) if span.parent else None
        view = views[span.context.span_id]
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
            "is_root": span.parent is None,
            "children": [],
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
