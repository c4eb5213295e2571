import asyncio

import pytest

import fixir
from support import appended, graph, link

RETRY = {"type": "retry", "backoff": {"type": "deterministic", "seconds": 0}}
FIELDS = {"n": 0, "trace": appended(), "note": ""}


class FakeClock(fixir.Clock):
    def __init__(self):
        self.sleeps = []

    def monotonic(self):
        return sum(self.sleeps)

    async def sleep(self, seconds):
        self.sleeps.append(seconds)


class Marked(Exception):
    transient = True


class Categorised(Exception):
    category = "provider_rate_limit"


def failing(*errors):
    """Return a handler that raises each of `errors`, and then reports its attempt."""
    remaining = list(errors)

    def handler(state, ctx):
        if remaining:
            raise remaining.pop(0)
        return {"n": ctx.attempt_index}

    return handler


def wrapped(*layers, handler, **handlers):
    node = {"handler": "work", "middleware": list(layers)}
    return link(graph({"a": node}, FIELDS), {"work": handler, **handlers})


def isolation(**options):
    return {"type": "failure_isolation", "event_name": "e", "degraded_update": {"n": -1}} | options


def placed(where, layers, handler):
    """Put `layers` around a subgraph whose one node is `handler`, in each way there is."""
    fan_out = {"subgraph": "s", "count": 1, "collect_field": "n", "target_field": "trace"}
    fan_out["extra_outputs"] = {"n": "n"}
    branch = {"subgraph": "s", "outputs": {"n": "n"}}
    node = {
        "subgraph": {"subgraph": "s", "middleware": layers},
        "instance": {"fan_out": fan_out | {"instance_middleware": layers}},
        "fan_out": {"fan_out": fan_out, "middleware": layers},
        "branch": {"parallel_branches": {"branches": {"b": branch | {"middleware": layers}}}},
        "branches": {"parallel_branches": {"branches": {"b": branch}}, "middleware": layers},
    }[where]
    inner = graph({"x": {"handler": "work"}})
    return link(graph({"a": node}, FIELDS, subgraphs={"s": inner}), {"work": handler})


PLACEMENTS = ["subgraph", "instance", "fan_out", "branch", "branches"]


@pytest.mark.parametrize(
    ("error", "classifier", "retried"),
    [
        (fixir.TransientError(), None, True),
        (Marked(), None, True),
        (Categorised(), None, True),
        (ValueError(), None, False),
        (ConnectionResetError(), {"exceptions": ["ConnectionError"]}, True),
        (Marked(), {"exceptions": ["ConnectionError"]}, False),
        (Categorised(), {"transient_categories": ["provider_unavailable"]}, False),
        (ValueError("again"), {"handler": "judge"}, True),
        (ValueError("stop"), {"handler": "judge"}, False),
    ],
)
def test_what_is_retried(error, classifier, retried):
    layers = isolation(), RETRY | ({"classifier": classifier} if classifier else {})
    flow = wrapped(
        *layers, handler=failing(error), judge=lambda error, state: str(error) == "again"
    )
    assert flow.run().state["n"] == (1 if retried else -1)


@pytest.mark.parametrize("where", PLACEMENTS)
def test_a_retry_around_a_subgraph_runs_it_again(where):
    assert placed(where, [RETRY], failing(Marked(), Marked())).run().state["n"] == 2
    with pytest.raises(fixir.RunError, match="third"):
        placed(where, [RETRY], failing(Marked(), Marked(), Marked("third"))).run()


def test_the_default_backoff_is_exponential_with_full_jitter():
    clock, told = FakeClock(), []
    layer = {"type": "retry", "max_attempts": 40, "on_retry": {"handler": "note"}}
    flow = wrapped(layer, handler=failing(*[Marked()] * 39), note=lambda error, n: told.append(n))
    flow.run(clock=clock)
    assert all(0 <= pause <= min(30, 2**attempt) for attempt, pause in enumerate(clock.sleeps))
    assert len(set(clock.sleeps)) == 39
    assert max(clock.sleeps) > 4
    assert told == [*range(39)]


def test_each_attempt_has_its_own_pair_of_events_in_one_step():
    events = []
    wrapped(RETRY, handler=failing(Marked())).run(observers=[events.append])
    assert [(e.step, e.attempt_index, e.phase, bool(e.error)) for e in events] == [
        (0, 0, "started", False),
        (0, 0, "completed", True),
        (0, 1, "started", False),
        (0, 1, "completed", False),
    ]


def test_timing_outside_retry_sees_the_total_and_inside_each_attempt():
    outer, inner = ({"type": "timing", "on_complete": {"capture_to": name}} for name in "ab")
    retry = {"type": "retry", "backoff": {"type": "deterministic", "seconds": 2}}
    records = (
        wrapped(outer, retry, inner, handler=failing(Categorised())).run(clock=FakeClock()).records
    )
    assert [list(record.values()) for record in records["a"] + records["b"]] == [
        ["a", 2000, "success", None],
        ["a", 0, "exception", "provider_rate_limit"],
        ["a", 0, "success", None],
    ]


@pytest.mark.parametrize("where", PLACEMENTS)
def test_isolation_classifies_through_carriers(where):
    error, events = Categorised("slow down"), []
    error.__cause__ = OSError("socket")
    flow = placed(where, [isolation(catch=["provider_rate_limit"])], failing(error, ValueError()))
    assert flow.run(observers=[events.append]).state["n"] == -1
    [caught] = [e.caught_exception for e in events if isinstance(e, fixir.IsolationEvent)]
    assert (caught.category, caught.message) == ("provider_rate_limit", "slow down")
    assert caught.chain[0].carrier
    [event] = [e for e in events if isinstance(e, fixir.IsolationEvent)]
    assert (event.namespace, event.parent_states) == (("a",), ())
    assert [link.message for link in caught.chain if not link.carrier] == ["slow down", "socket"]
    with pytest.raises(fixir.RunError, match="ValueError"):
        flow.run()


def test_a_recovered_node_completes_with_its_degraded_update():
    derived = {
        "callable": "state_derived",
        "template": "n was {{ state.n }}",
        "target_field": "note",
    }
    events = []
    flow = wrapped(isolation(degraded_update=derived), handler=failing(ValueError()))
    assert flow.run({"n": 4}, observers=[events.append]).state["note"] == "n was 4"
    assert (events[-1].error, events[-1].post_state["note"]) == (None, "n was 4")


def test_a_cyclic_cause_chain_ends():
    first, second = ValueError("first"), ValueError("second")
    first.__cause__, second.__cause__ = second, first
    assert [link.message for link in fixir.cause_chain(first).chain] == ["first", "second"]


def test_graph_middleware_is_outside_node_middleware_and_stays_in_its_graph():
    def marking(name):
        return [
            {"type": "trace_recorder", "name": name, "pre_marker": name, "post_marker": f"/{name}"}
        ]

    inner = graph({name: {"update": {"trace": [name]}} for name in "xy"}, FIELDS)
    middleware = {"per_graph": marking("g"), "per_node": {"a": marking("n")}}
    node = {"subgraph": "s", "middleware": marking("own")}
    source = graph({"a": node}, FIELDS, middleware=middleware, subgraphs={"s": inner})
    assert " ".join(link(source).run().state["trace"]) == "g n own x y /own /n /g"


def test_a_hosts_middleware_sees_raw_errors_and_may_change_state_and_update():
    async def shift(state, next, ctx):
        with pytest.raises(ZeroDivisionError):
            await next(state)
        update = await next({**state, "n": ctx.config["by"]})
        return {"trace": [*update["trace"], state["n"]]}

    layer = {"handler": "shift", "with": {"by": 5}}
    flow = wrapped(layer, handler=lambda state: {"trace": [10 // state["n"]]}, shift=shift)
    assert flow.run().state == {"n": 0, "trace": [2, 0], "note": ""}


def test_a_hosts_middleware_can_time_a_node_out():
    async def deadline(state, next):
        return await asyncio.wait_for(next(state), 0)

    async def endless(state):
        await asyncio.Event().wait()

    with pytest.raises(fixir.RunError, match="TimeoutError"):
        wrapped({"handler": "deadline"}, handler=endless, deadline=deadline).run()
