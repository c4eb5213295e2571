"""OpenTelemetry for runs, as the OpenArmature observability spec maps it."""

import logging
from collections.abc import Mapping
from typing import Any

from ...ir.errors import FixirError
from ...ir.text import brief
from ..machine.run import Run
from ..machine.watcher import Watcher

try:
    import opentelemetry.logs as logs
    import opentelemetry.trace as trace

    from .attributes import is_attribute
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
    "finish",
)
_LOG_RECORD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class Telemetry(Watcher):
    """Traces runs, any number at once, through `provider` or else the global tracer provider.

    Each entry of `metadata` goes on every span and log record, as `openarmature.user.<key>`.
    """

    def __init__(
        self,
        provider: trace.TracerProvider | None = None,
        *,
        metadata: Mapping[str, Any] | None = None,
    ) -> None:
        self._tracer = trace.get_tracer("fixir", tracer_provider=provider)
        self._metadata = {_user_key(key, value): value for key, value in (metadata or {}).items()}

    def start(self, run: Run) -> None:
        """Hand the rest of the run to a watcher of its own, whose faults cannot reach it."""
        spans = SpanTree(self._tracer, run, self._metadata)
        for moment in _MOMENTS:
            getattr(run.hooks, moment).append(contained()(getattr(spans, moment)))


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


def _user_key(key: object, value: object) -> str:
    if not isinstance(key, str) or key.startswith(("openarmature.", "gen_ai.")):
        raise ValueError(f"{brief(key)} is no string, or is reserved, and cannot name metadata")
    if not is_attribute(value):
        raise ValueError(f"the metadata `{key}` must be a scalar, or a list of one kind of scalar")
    return f"openarmature.user.{key}"
