import asyncio
import functools
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

import fixir
from support import appended, build, cli, graph, link, write

STEP = {"set": {"n": "n + 1"}}


def loop(test, *names):
    edges = [{"from": a, "to": b} for a, b in pairwise(names)]
    edges.append({"from": names[-1], "condition": {"if": test, "then": names[0], "else": "END"}})
    return graph(dict.fromkeys(names, STEP), edges=edges)


def failure(flow, **options):
    with pytest.raises(fixir.RunError) as raised:
        flow.run(**options)
    return raised.value


async def later(state, by=1):
    await asyncio.sleep(0)
    return {"n": state["n"] + by}


class Callable:
    async def __call__(self, state, ctx):
        return await later(state, ctx.config["by"])


@pytest.mark.parametrize(
    "handler",
    [
        lambda state: {"n": state["n"] + 1},
        lambda state, context: {**state, "n": context.config["by"]},
        lambda state, ctx=None: state | {"n": ctx.config["by"]},
        lambda state, by=1: {"n": by},
        lambda state: later(state),
        later,
        functools.partial(later, by=1),
        Callable(),
    ],
)
def test_every_style_of_handler_runs_in_every_setting(handler):
    flow = link(graph({"a": {"handler": "h", "with": {"by": 1}}}), {"h": handler})

    async def inside_a_loop():
        return flow.run().state, (await flow.arun()).state

    assert (flow.run().state, *asyncio.run(inside_a_loop())) == ({"n": 1},) * 3


def test_missing_handlers_are_reported_together_and_a_star_serves_the_rest():
    source = graph({"a": {"handler": "fetch"}, "b": {"calls_llm": {"x": 1}}, "c": {"sleep_ms": 0}})
    with pytest.raises(fixir.LinkError) as raised:
        link(source, {"fetch_": print})
    assert raised.value.missing == ("fetch", "calls_llm")
    assert "did you mean `fetch_`?" in raised.value.render()
    seen = []
    link(source, {"*": lambda state, ctx: seen.append((ctx.node_id, ctx.config))}).run()
    assert seen == [("a", {}), ("b", {"x": 1})]


def test_one_flow_serves_many_runs_at_once():
    flow = link(graph({name: {"handler": "h"} for name in "abc"}), {"h": later})

    async def many():
        return await asyncio.gather(*(flow.arun({"n": n}) for n in range(50)))

    with ThreadPoolExecutor(8) as threads:
        results = [*asyncio.run(many()), *threads.map(flow.run, ({"n": n} for n in range(50)))]
    assert [result.state["n"] for result in results] == [*range(3, 53)] * 2


def test_the_step_limit_is_exact_and_names_the_loop():
    assert link(loop("n < 100000", "a")).run().state == {"n": 100_000}
    assert link(loop("n < 100001", "a")).run(max_steps=100_001).state == {"n": 100_001}
    error = failure(link(loop("true", "ping", "pong")), max_steps=10)
    assert (error.category, error.recoverable_state) == ("step_limit", {"n": 10})
    assert "`ping` -> `pong` -> `ping`" in error.message


def test_the_step_limit_names_the_loops_around_too_and_passes_middleware():
    outer = loop("true", "again") | {"subgraphs": {"s": loop("n < 50", "inner")}}
    isolation = {"type": "failure_isolation", "event_name": "e", "degraded_update": {}}
    outer["nodes"] = {"again": {"subgraph": "s", "middleware": [isolation]}}
    shown = failure(link(outer), max_steps=120).render()
    assert "`inner` -> `inner`" in shown
    assert "within the loop `again` -> `again`" in shown


def test_only_a_loop_trips_the_step_limit():
    fan_out = {"subgraph": "s", "count": 50, "collect_field": "n", "target_field": "out"}
    nodes = {**dict.fromkeys("abcdef", STEP), "z": {"fan_out": fan_out}}
    source = graph(nodes, {"n": 0, "out": appended()}, subgraphs={"s": loop("n < 3", "x")})
    assert link(source).run(max_steps=4).state == {"n": 6, "out": [3] * 50}


def test_a_run_that_never_waits_can_still_be_cancelled():
    async def main():
        task = asyncio.create_task(link(loop("true", "a")).arun(max_steps=10**12))
        await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        return task.cancelled()

    assert asyncio.run(main())


@pytest.mark.parametrize(
    ("condition", "category"),
    [
        ({"if": "n == 1", "then": "ghost", "else": "END"}, "routing_error"),
        ({"callable": "state_field_read", "field": "n"}, "routing_error"),
        ({"callable": "edge_raises", "message": "no way"}, "edge_exception"),
        ({"if": "1 / (n - 1)", "then": "END", "else": "END"}, "edge_exception"),
    ],
)
def test_a_failing_edge_blames_its_node_and_keeps_the_merged_state(condition, category):
    events = []
    flow = link(graph({"a": STEP}, edges=[{"from": "a", "condition": condition}]))
    error = failure(flow, observers=[events.append])
    assert (error.category, error.raised_from, error.recoverable_state) == (category, "a", {"n": 1})
    assert [(e.phase, e.error, e.post_state) for e in events[1:]] == [("completed", error, None)]


def test_guards_and_field_reads_route():
    edges = [
        {"from": "a", "when": {"field": "n", "gt": 1}, "to": "END"},
        {"from": "a", "to": "b"},
        {"from": "b", "condition": {"callable": "state_field_read", "field": "next"}},
    ]
    source = graph({"a": STEP, "b": {"noop": True}}, {"n": 0, "next": "a"}, edges)
    assert link(source).run().state["n"] == 2
    assert link(source).run({"next": "END"}).state["n"] == 1


DEEP = """
    subgraphs:
      low:
        state: {fields: {n: {type: int, default: 0}}}
        entry: divide
        nodes:
          divide: {handler: divide}
        edges: [{from: divide, to: END}]
      mid:
        state: {fields: {items: {type: list, default: [2, 1, 0]}, out: {type: list, default: []}}}
        entry: each
        nodes:
          each:
            fan_out:
              {subgraph: low, items_field: items, item_field: n, collect_field: n, target_field: out}
        edges: [{from: each, to: END}]
      top:
        state: {fields: {}}
        entry: inner
        nodes:
          inner: {subgraph: mid}
        edges: [{from: inner, to: END}]
    state: {fields: {}}
    entry: outer
    nodes:
      outer: {subgraph: top}
    edges: [{from: outer, to: END}]
"""
DIVIDE = "def divide(state):\n    return {'n': 2 // state['n']}\n"


def test_a_deep_failure_is_explained_with_the_source_gone(tmp_path):
    source, handlers = write(tmp_path / "deep.yaml", DEEP), write(tmp_path / "work.py", DIVIDE)
    cli("compile", source, "-o", tmp_path / "deep.fxb")
    source.unlink()
    done = cli("run", tmp_path / "deep.fxb", "--handlers", handlers)
    assert (done.returncode, done.stdout) == (1, "")
    for part in (
        "error[node_exception]: ZeroDivisionError",
        "at outer > inner > each[2] > divide",
        "--> deep.yaml:6:7",
        "divide: {handler: divide}",
        "in instance 2 of `each`, inlined at deep.yaml:12:7",
        "in `inner`, inlined at deep.yaml:20:7",
        "in `outer`, inlined at deep.yaml:25:3",
        'work.py", line 2, in divide',
    ):
        assert part in done.stderr
    assert "interpreter.py" not in done.stderr


def test_a_run_error_carries_the_same_as_data():
    raised = failure(link(DEEP, {"divide": lambda state: {"n": 2 // state["n"]}}))
    assert isinstance(raised.original, ZeroDivisionError)
    for error in (raised, pickle.loads(pickle.dumps(raised))):
        assert (error.category, error.raised_from) == ("node_exception", "each")
        assert (error.node_id, error.fan_out_index) == ("outer__inner__each__divide", 2)
        assert error.trace == "outer > inner > each > divide"
        assert [frame.location.line for frame in error.frames] == [25, 20, 12, 6]
        assert error.recoverable_state == {"items": [2, 1, 0], "out": []}
        assert "<lambda>" in error.python_traceback


def test_the_failure_of_another_flow_is_a_cause_like_any_other():
    inner = link(graph({"bad": {"raises": "boom"}}))
    error = failure(link(graph({"a": {"handler": "h"}}), {"h": lambda state: inner.run().state}))
    assert (error.trace, error.original.trace) == ("a", "bad")


def test_running_a_bundle_loads_no_parser(tmp_path):
    build(loop("n < 3", "a")).save(tmp_path / "flow.fxb")
    script = (
        "import sys, fixir; from fixir.tools.cli.main import main;"
        "assert fixir.link(fixir.load('flow.fxb')).run().state == {'n': 3};"
        "main(['run', 'flow.fxb', '--input', '{}']);"
        "print({'lark', 'yaml', 'asyncio', 'sqlite3'} & sys.modules.keys())"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.endswith("set()\n"), done.stdout + done.stderr
