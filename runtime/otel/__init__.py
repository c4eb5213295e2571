"""OpenTelemetry for runs, as the OpenArmature observability spec maps it."""

import logging
from collections.abc import Mapping
from typing import Any

from ...ir.errors import FixirError
from ...ir.text import brief
from ..machine.frames import Frame
from ..machine.run import Run
from ..machine.watcher import Watcher
from ..metadata import checked_metadata, is_attribute
from ..reports import ModelCall, Reported
from .options import Langfuse as Langfuse
from .options import Options

try:
    import opentelemetry.logs as logs
    import opentelemetry.metrics as metrics
    import opentelemetry.trace as trace

    from .attributes import USER
    from .calls import Meters
    from .spans import SpanTree, contained, current_identity
except ImportError as error:
    raise FixirError(
        "missing_extra",
        f"telemetry needs OpenTelemetry 1.46 or later: {error}",
        help="in a clone of fixir, run `pip install '.[otel]'`",
    ) from error

_MOMENTS = (
    "enter",
    "attempt",
    "commit",
    "fail",
    "suspend",
    "isolate",
    "fork",
    "pause",
    "settle",
    "report",
    "finish",
)
_LOG_RECORD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class Telemetry(Watcher):
    """Traces runs, any number at once, through `provider` or else the global tracer provider.

    Each entry of `metadata` goes on every span and log record, as `openarmature.user.<key>`. With
    `enable_metrics`, model calls are measured through `meter_provider`, or else the global one.
    The other `options` are those of `Options`.
    """

    def __init__(
        self,
        provider: trace.TracerProvider | None = None,
        *,
        metadata: Mapping[str, Any] | None = None,
        enable_metrics: bool = False,
        meter_provider: metrics.MeterProvider | None = None,
        **options: Any,
    ) -> None:
        self._options = Options(**options)
        self._meters = Meters(meter_provider) if enable_metrics else None
        self._tracer = trace.get_tracer("fixir", tracer_provider=provider)
        self._metadata = {
            USER + key: value for key, value in checked_metadata(metadata, strict=False).items()
        }

    def start(self, run: Run) -> None:
        """Hand the rest of the run to a watcher of its own, whose faults cannot reach it."""
        spans = SpanTree(self._tracer, run, self._metadata, self._options)
        for moment in _MOMENTS:
            getattr(run.hooks, moment).append(contained()(getattr(spans, moment)))

    def report(self, frame: Frame, place: int, fact: Any) -> None:
        if self._meters and type(fact) is Reported and type(fact.report) is ModelCall:
            with contained():
                self._meters.measure(fact.report)


class LogBridge(logging.Handler):
    """Sends Python's log records to `provider`, or else to the global logger provider.

    A record that is logged within a traced run carries that run's ids and the current span.
    """

    def __init__(self, provider: logs.LoggerProvider | None = None) -> None:
        super().__init__()
        self._provider = provider

    def emit(self, record: logging.LogRecord) -> None:
        if record.name.partition(".")[0] == "opentelemetry":  # An exporter's own would loop.
            return
        extra = {
            key: value if is_attribute(value) else brief(value)
            for key, value in vars(record).items()
            if key not in _LOG_RECORD_FIELDS
        }
        try:
            logs.get_logger(record.name, logger_provider=self._provider).emit(
                timestamp=int(record.created * 1e9),
                severity_number=_severity(record.levelno),
                severity_text=record.levelname,
                body=record.getMessage(),
                attributes=extra | current_identity(),
                exception=record.exc_info[1] if record.exc_info else None,
            )
        except Exception:
            self.handleError(record)


def correlate(record: logging.LogRecord) -> bool:
    """A filter for any other logging handler: add the run's ids and the current span's."""
    vars(record).update(current_identity())
    if (span := trace.get_current_span().get_span_context()).is_valid:
        record.trace_id = trace.format_trace_id(span.trace_id)
        record.span_id = trace.format_span_id(span.span_id)
    return True


def _severity(level: int) -> logs.SeverityNumber:
    """Python's levels go up in tens from DEBUG at 10, and OpenTelemetry's in fours from 5."""
    tens, rest = divmod(max(0, min(level, 59)), 10)
    return logs.SeverityNumber(1 + 4 * tens + min(rest, 3))
