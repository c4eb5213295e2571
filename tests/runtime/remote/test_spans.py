"""Spans of instances that ran elsewhere."""

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from fixir.runtime.otel import Telemetry
from support import link
from support.remote_handlers import calling, fan_out, read_clock_twice


def test_a_span_covers_the_time_at_which_its_handler_ran(executor):
    provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    source = fan_out(calling("h"), {"n": {"type": "any", "default": 0}})
    result = link(source, {"h": read_clock_twice}).run(
        {"items": [1]}, executor=executor, watchers=[Telemetry(provider)]
    )
    [[began, ended]] = result.state["out"]
    [span] = [span for span in exporter.get_finished_spans() if span.name == "work"]
    assert span.start_time <= began < ended <= span.end_time
