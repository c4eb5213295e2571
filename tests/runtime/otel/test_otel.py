import asyncio
import json
import logging
import subprocess
import sys
from contextlib import suppress

import pytest
from opentelemetry import trace
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.sampling import Decision, StaticSampler

import fixir
from fixir.runtime.otel import LogBridge, Telemetry, correlate
from support import appended, graph, link
from support.library_graphs import looping
from support.library_graphs import nested as composites
from support.random_graphs import HANDLERS, random_fixture

# Telemetry turns its own faults into warnings, so none may pass unseen.
pytestmark = pytest.mark.usefixtures("no_warnings")


@pytest.fixture
def no_warnings(recwarn):
    yield
    assert [str(w.message) for w in recwarn if "telemetry" in str(w.message)] == []


class Spans(SpanProcessor):
    def __init__(self, sampler=None, **options):
        self.started, self.ended = [], []
        self.provider = TracerProvider(sampler, shutdown_on_exit=False)
        self.provider.add_span_processor(self)
        self.watchers = [Telemetry(self.provider, **options)]

    def on_start(self, span, parent_context=None):
        self.started.append(span)

    def on_end(self, span):
        self.ended.append(span)

    def named(self, name):
        return [span for span in self.started if span.name == name]

    def outline(self, parent=None):
        """Return `name(children)` for each span, with a mark unless its status is OK."""
        assert len(self.ended) == len(self.started)
        return " ".join(
            span.name.replace("openarmature.invocation", "run")
            + {"OK": "", "ERROR": "!", "UNSET": "?"}[span.status.status_code.name]
            + (f"({inner})" if (inner := self.outline(span.context.span_id)) else "")
            for span in self.started
            if (span.parent and span.parent.span_id) == parent
        )


def traced(source, handlers=None, **options):
    spans = Spans()
    with suppress(fixir.RunError):
        link(source, handlers).run(watchers=spans.watchers, **options)
    assert not trace.get_current_span().get_span_context().is_valid
    return spans


def broken(state):
    raise fixir.TransientError("no reply")


STEP = {"update": {"n": 1}}
WORK = {"handler": "work"}
RETRY = {"type": "retry", "max_attempts": 3, "backoff": {"type": "deterministic", "seconds": 0}}
ISOLATE = {"type": "failure_isolation", "event_name": "gave_up", "degraded_update": {"n": 9}}


def fan_out(body, count=2, **options):
    node = {"subgraph": "body", "count": count, "collect_field": "n", "target_field": "all"}
    nodes = {"each": {"fan_out": node | options}}
    return graph(nodes, {"all": appended()}, subgraphs={"body": graph(body)})


def nested(leaf, **options):
    subgraphs = {"mid": graph({"inner": {"subgraph": "low"}}), "low": graph({"leaf": leaf})}
    return graph({"outer": {"subgraph": "mid"} | options, "last": STEP}, subgraphs=subgraphs)


def test_spans_follow_the_inlining_tree_and_say_where_each_node_is():
    spans = traced(nested(STEP), run_id="r1", correlation_id="c1")

    assert spans.outline() == "run(outer(inner(leaf)) last)"
    root, outer, _, leaf, last = (span.attributes for span in spans.started)
    lines = json.dumps(nested(STEP), indent=1).split("\n")
    assert lines[leaf["code.line.number"] - 1].strip() == '"leaf": {'
    assert leaf["code.file.path"] == "flow.json"
    assert leaf["openarmature.node.namespace"] == ("outer", "inner", "leaf")
    assert leaf["fixir.node.id"] == "outer__inner__leaf"
    assert (leaf["openarmature.node.step"], last["openarmature.node.step"]) == (0, 1)
    assert outer["openarmature.subgraph.name"] == "mid"
    assert root["openarmature.invocation_id"] == "r1"
    assert root["openarmature.graph.entry_node"] == "outer"
    assert {span.attributes["openarmature.correlation_id"] for span in spans.started} == {"c1"}
    assert "openarmature.session_id" not in root


def test_a_failure_marks_every_span_that_it_leaves():
    spans = traced(nested(WORK), {"work": broken})

    assert spans.outline() == "run!(outer!(inner!(leaf!)))"
    (leaf,) = spans.named("leaf")
    assert leaf.status.description == "node_exception"
    assert leaf.attributes["openarmature.error.category"] == "node_exception"
    exception = leaf.events[0].attributes
    assert exception["exception.type"] == "TransientError"
    assert exception["exception.message"] == "no reply"
    assert "in broken" in exception["exception.stacktrace"]


@pytest.mark.parametrize(
    ("source", "outline"),
    [
        (graph({"a": WORK | {"middleware": [RETRY]}}), "run!(a! a! a!)"),
        (graph({"a": WORK | {"middleware": [ISOLATE]}}), "run(a)"),
        (nested(WORK, middleware=[RETRY]), "run!(" + " ".join(["outer!(inner!(leaf!))"] * 3) + ")"),
        (nested(WORK, middleware=[ISOLATE]), "run(outer(inner!(leaf!)) last)"),
        (fan_out({"a": WORK}, error_policy="collect"), "run(each(each!(a!) each!(a!)))"),
        (fan_out({"a": WORK}, concurrency=1), "run!(each!(each!(a!)))"),
        (fan_out({"a": WORK}, 1, instance_middleware=[RETRY]), "run!(each!(each!(a! a! a!)))"),
        (fan_out({"a": WORK}, 1, instance_middleware=[ISOLATE]), "run(each(each(a!)))"),
        (fan_out({"a": WORK}, 0), "run!(each!)"),
    ],
)
def test_failures_under_middleware_and_policies(source, outline):
    assert traced(source, {"work": broken}).outline() == outline


def test_attempts_are_numbered():
    def work(state, ctx):
        return broken(state) if ctx.attempt_index < 2 else {}

    spans = traced(graph({"a": WORK | {"middleware": [RETRY]}}), {"work": work})

    assert spans.outline() == "run(a! a! a)"
    assert [s.attributes["openarmature.node.attempt_index"] for s in spans.named("a")] == [0, 1, 2]


def test_a_retried_attempt_has_the_category_that_its_retry_saw():
    def work(state):
        error = fixir.TransientError()
        error.category = "provider_rate_limit"
        raise error

    spans = traced(graph({"a": WORK | {"middleware": [RETRY]}}), {"work": work})
    run, *attempts = (span.status.description for span in spans.started)
    assert (run, attempts) == ("node_exception", ["provider_rate_limit"] * 3)
    assert traced(nested(WORK), {"work": work}).named("leaf")[0].status.description == run


def test_input_that_does_not_fit_is_an_error_of_the_run():
    spans = traced(graph({"a": STEP}), input={"n": "one"})

    assert spans.outline() == "run!"
    assert spans.started[0].status.description == "state_validation_error"


def test_a_resumed_run_has_spans_for_what_is_left():
    spans, flow = Spans(), link(nested(WORK), {"work": lambda state, ctx: ctx.suspend("go")})
    flow.attach(*spans.watchers)
    run_id = flow.run().run_id
    flow.resume(run_id, {})

    assert spans.outline() == "run(outer(inner(leaf))) run(outer(inner) last)"
    roots = spans.named("openarmature.invocation")
    assert {root.attributes["openarmature.invocation_id"] for root in roots} == {run_id}


def test_the_step_limit_is_an_error_of_the_run():
    spans = traced(graph({"a": STEP}, edges=[{"from": "a", "to": "a"}]), max_steps=2)

    assert spans.outline() == "run!(a a)"
    assert spans.started[0].status.description == "step_limit"


def test_a_fan_out_has_a_span_for_each_instance():
    spans = traced(fan_out({"a": STEP}, concurrency=5))

    assert spans.outline() == "run(each(each(a) each(a)))"
    node, *instances = (span.attributes for span in spans.named("each"))
    described = [node[f"openarmature.fan_out.{key}"] for key in ("item_count", "concurrency")]
    assert described == [2, 5]
    assert node["openarmature.fan_out.error_policy"] == "fail_fast"
    assert {each["openarmature.fan_out.parent_node_name"] for each in instances} == {"each"}
    assert [s.attributes["openarmature.node.fan_out_index"] for s in spans.named("a")] == [0, 1]


def test_a_branch_has_a_span_unless_it_is_skipped():
    branches = {
        "left": {"subgraph": "body"},
        "right": {"call": STEP},
        "never": {"subgraph": "body", "when": {"if": "n > 5"}},
    }
    nodes = {"both": {"parallel_branches": {"branches": branches}}}
    spans = traced(graph(nodes, subgraphs={"body": graph({"a": STEP})}))

    assert spans.outline() == "run(both(left(a) right))"
    _, both, left, a, right = (span.attributes for span in spans.started)
    assert both["openarmature.parallel_branches.branch_count"] == 2
    assert a["openarmature.node.branch_name"] == "left"
    assert right["openarmature.node.branch_name"] == "right"
    assert left["openarmature.parallel_branches.parent_node_name"] == "both"
    assert right["openarmature.parallel_branches.parent_node_name"] == "both"


def test_canvas_nodes_nest_under_their_composites():
    def work(inputs):
        return {"out": 1}

    spans = traced(composites(2), {"work": work}, input={"text": "go"})
    assert spans.outline() == "run(start c(c(a b)) end)"
    assert spans.started[0].attributes["openarmature.graph.entry_node"] == "start"
    assert traced(composites(2), {"work": broken}, input={"text": "go"}).outline() == (
        "run!(start c!(c!(a!)))"
    )
    spans = traced(looping(step_budget=2), {"work": work})
    assert (len(spans.named("body")), {"!", "?"} & set(spans.outline())) == (2, set())


def test_a_suspension_is_no_failure_and_says_what_it_waits_for():
    def work(state, ctx):
        ctx.suspend("approval", {"pool": "finance", "limits": {"most": 3}})

    spans = traced(nested(WORK), {"work": work}, session_id="s1")

    assert spans.outline() == "run(outer(inner(leaf)))"
    assert {span.attributes["openarmature.outcome"] for span in spans.started} == {"suspended"}
    assert {span.attributes["openarmature.session_id"] for span in spans.started} == {"s1"}
    root, *_, leaf = (span.attributes for span in spans.started)
    assert leaf["openarmature.suspension.signal_id"] == "approval"
    assert leaf["openarmature.suspension.metadata.pool"] == "finance"
    assert leaf["openarmature.suspension.metadata.limits"] == '{"most": 3}'
    assert "openarmature.suspension.signal_id" not in root


def test_instances_that_a_failure_cancels_are_marked_so():
    async def work(state, ctx):
        await (asyncio.sleep(0) if ctx.fan_out_index else asyncio.Event().wait())
        broken(state)

    spans = traced(fan_out({"a": WORK}), {"work": work})

    assert spans.outline() == "run!(each!(each?(a?) each!(a!)))"
    assert spans.named("a")[0].attributes["fixir.cancelled"] is True


def test_cancelling_a_run_leaves_no_span_open():
    async def main():
        both = asyncio.Barrier(3)

        async def work(state):
            await both.wait()
            await asyncio.Event().wait()

        flow = link(fan_out({"a": WORK}), {"work": work})
        task = asyncio.create_task(flow.arun(watchers=spans.watchers))
        await both.wait()
        task.cancel()
        await asyncio.wait([task])

    spans = Spans()
    asyncio.run(main())
    assert spans.outline() == "run?(each?(each?(a?) each?(a?)))"


@pytest.mark.parametrize("blocking", [False, True])
def test_runs_at_once_keep_their_own_spans_and_handlers_add_to_them(blocking):
    def plain(state, ctx):
        mine = {"run": ctx.correlation_id, "instance": ctx.fan_out_index}
        spans.provider.get_tracer("host").start_span("call", attributes=mine).end()

    async def waiting(state, ctx):
        await asyncio.sleep(0)
        plain(state, ctx)

    async def main():
        await asyncio.gather(*(flow.arun(watchers=spans.watchers) for _ in range(5)))

    spans, flow = Spans(), link(fan_out({"a": WORK}), {"work": plain if blocking else waiting})
    asyncio.run(main())

    assert spans.outline() == " ".join(["run(each(each(a(call?)) each(a(call?))))"] * 5)
    nodes = {span.context.span_id: span.attributes for span in spans.named("a")}
    for call in spans.named("call"):
        node = nodes[call.parent.span_id]
        assert node["openarmature.correlation_id"] == call.attributes["run"]
        assert node["openarmature.node.fan_out_index"] == call.attributes["instance"]


def test_a_run_joins_its_callers_trace_and_gives_the_context_back():
    spans = Spans()
    with spans.provider.get_tracer("host").start_as_current_span("request") as request:
        link(graph({"a": STEP})).run(watchers=spans.watchers)
        assert trace.get_current_span() is request
    assert spans.outline() == "request?(run(a))"


@pytest.mark.parametrize("seed", range(15))
def test_each_started_event_has_a_span(seed):
    events = []
    spans = traced(random_fixture(seed), HANDLERS, observers=[events.append])

    assert not {"!", "?"} & set(spans.outline())
    assert [(e.step, e.trace) for e in events if e.phase == "started"] == [
        (span.attributes["openarmature.node.step"], span.attributes["fixir.node.trace"])
        for span in spans.started
        if "openarmature.node.step" in span.attributes
    ]


def test_a_broken_sampler_costs_its_own_span_and_nothing_else():
    class Broken(StaticSampler):
        def should_sample(self, context, trace_id, name, *rest, **options):
            if name == "inner":
                raise LookupError("no rule")
            return super().should_sample(context, trace_id, name, *rest, **options)

    spans = Spans(Broken(Decision.RECORD_AND_SAMPLE))
    with pytest.warns(RuntimeWarning, match="no rule"):
        assert link(nested(STEP)).run(watchers=spans.watchers).state == {"n": 1}
    assert spans.outline() == "run(outer(leaf) last)"


@pytest.fixture
def exported_logs(caplog):
    exporter, provider = InMemoryLogRecordExporter(), LoggerProvider(shutdown_on_exit=False)
    provider.add_log_record_processor(SimpleLogRecordProcessor(exporter))
    logger, bridge = logging.getLogger("fixir.node"), LogBridge(provider)
    caplog.set_level(logging.INFO, logger.name)
    logger.addHandler(bridge)
    yield lambda: [each.log_record for each in exporter.get_finished_logs()]
    logger.removeHandler(bridge)


def test_log_records_carry_the_run_and_the_current_span(exported_logs, caplog):
    caplog.handler.addFilter(correlate)
    spans = Spans(metadata={"tenant": "north"})
    flow = link(nested(STEP | {"emits_log": {"message": "100% here", "level": "INFO"}}))
    flow.run(watchers=spans.watchers, correlation_id="c1")
    logging.getLogger("fixir.node").error("afterwards")
    caplog.handler.removeFilter(correlate)

    (leaf,), (inside, outside) = spans.named("leaf"), exported_logs()
    assert (inside.body, inside.severity_number.name) == ("100% here", "INFO")
    assert (inside.trace_id, inside.span_id) == (leaf.context.trace_id, leaf.context.span_id)
    assert dict(inside.attributes) == {
        "openarmature.correlation_id": "c1",
        "openarmature.user.tenant": "north",
    }
    assert leaf.attributes["openarmature.user.tenant"] == "north"
    assert (outside.severity_number.name, outside.span_id) == ("ERROR", 0)
    assert not outside.attributes
    assert caplog.records[0].span_id == f"{leaf.context.span_id:016x}"


@pytest.mark.parametrize("metadata", [{"gen_ai.x": 1}, {1: 1}, {"a": {}}, {"a": [1, "b"]}])
def test_metadata_that_cannot_be_an_attribute_is_refused(metadata):
    with pytest.raises(ValueError, match="metadata"):
        Telemetry(metadata=metadata)


def test_without_opentelemetry_the_error_names_the_extra():
    script = """
import sys, fixir
sys.modules["opentelemetry"] = None
try:
    import fixir.runtime.otel
except fixir.FixirError as error:
    print(error.render())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "error[missing_extra]" in done.stdout
    assert "pip install '.[otel]'" in done.stdout
