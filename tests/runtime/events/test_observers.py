import asyncio

import pytest

import fixir
from support import appended, graph, link

STEP = {"set": {"n": "n + 1"}}
NESTED = graph({"a": STEP, "s": {"subgraph": "inner"}}, subgraphs={"inner": graph({"x": STEP})})


def test_an_event_has_its_flat_id_and_position():
    events = []
    link(NESTED).run(observers=[events.append])
    last = events[-1]
    assert (last.step, last.namespace, last.node_id, last.trace) == (1, ("s", "x"), "s__x", "s > x")
    assert (last.pre_state, last.post_state, last.parent_states) == (
        {"n": 0},
        {"n": 1},
        ({"n": 1},),
    )
    source = last.run.linked.selection.source
    assert source.line(last.location.line)[last.location.column - 1 :].startswith('"x"')


def test_fork_nodes_report_their_configuration():
    fan_out = {"subgraph": "inner", "count": 3, "collect_field": "n", "target_field": "out"}
    branches = {"on": {"call": STEP}, "off": {"call": STEP, "when": {"if": "false"}}}
    nodes = {"f": {"fan_out": fan_out}, "p": {"parallel_branches": {"branches": branches}}}
    events = []
    source = graph(nodes, {"n": 0, "out": appended()}, subgraphs=NESTED["subgraphs"])
    link(source).run(observers=[fixir.Observer(events.append, phases=["completed"])])
    *_, inner, fanned, call, forked = events
    assert (inner.fan_out_index, inner.fan_out_config) == (2, None)
    assert list(fanned.fan_out_config.values()) == [3, 10, "fail_fast", "f"]
    assert (call.namespace, call.branch_name, call.post_state["n"]) == (("on",), "on", 1)
    assert list(forked.parallel_branches_config.values()) == [["on", "off"], 1, "fail_fast", "p"]


def test_delivery_is_serial_and_outermost_first_and_survives_a_failing_observer():
    order = []

    def observer(name):
        async def receive(event):
            order.append(f"{name}:{event.node_name}")
            await asyncio.sleep(0)
            order.append("done")
            raise ValueError("ignored")

        return receive

    flow = link(NESTED)
    flow.attach(fixir.Observer(observer("inner"), ["started"], subgraph="inner"))
    flow.attach(fixir.Observer(observer("outer"), ["started"]))
    flow.attach(observer("detached"))()
    with pytest.warns(RuntimeWarning, match="ignored"):
        flow.run(observers=[fixir.Observer(observer("run"), ["started"])])
    assert order[::2] == ["outer:a", "run:a", "outer:x", "inner:x", "run:x"]
    assert set(order[1::2]) == {"done"}


def test_an_observer_cannot_change_the_run():
    flow = link(graph({"a": {"update": {"log": [1]}}, "b": {"noop": True}}, {"log": appended()}))
    assert flow.run(observers=[lambda event: event.pre_state["log"].clear()]).state == {"log": [1]}


def test_bad_registrations_are_refused():
    for phases in ([], ["finished"]):
        with pytest.raises(ValueError, match="phases"):
            fixir.Observer(print, phases)
    with pytest.raises(ValueError, match="did you mean `inner`"):
        link(NESTED).attach(fixir.Observer(print, subgraph="iner"))


def test_the_run_does_not_wait_and_each_drain_keeps_its_promise():
    async def main():
        gate, seen, flow = asyncio.Event(), [], link(NESTED)

        async def slow(event):
            await gate.wait()
            seen.append(event.run_id)

        flow.attach(slow)
        dropped = await flow.arun()
        assert await flow.drain(0.01) == fixir.DrainSummary(4, True)
        kept = await flow.arun()
        assert await flow.drain_events_for(dropped.run_id) == fixir.DrainSummary(0, False)
        assert await flow.drain_events_for(kept.run_id, timeout=0) == fixir.DrainSummary(4, True)
        gate.set()
        assert await flow.drain() == fixir.DrainSummary(0, False)
        assert seen == [kept.run_id] * 4
        for timeout in (-1, float("nan")):
            with pytest.raises(ValueError, match="timeout"):
                await flow.drain(timeout)

    asyncio.run(main())


def test_a_node_can_wait_for_the_events_before_it():
    seen = []

    async def observer(event):
        await asyncio.sleep(0)
        seen.append(event)

    async def count(state, ctx):
        await ctx.drain_events()
        return {"n": len(seen)}

    flow = link(graph({"a": STEP, "b": {"handler": "count"}}), {"count": count})
    assert flow.run(observers=[observer]).state == {"n": 3}
    assert len(seen) == 4
