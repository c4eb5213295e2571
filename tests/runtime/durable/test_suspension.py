"""Pausing a run, and waking it with a signal."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from fixir import MemoryStore, RunError, TransientError, list_runs
from support import appended, graph, link
from support.crashes import Death, MortalStore, resumed

ADD = {"set": {"n": "n + 1"}}
GATE = {"suspend_with_descriptor": {"signal_id": "go", "metadata": {"why": "test"}}}
GATED = graph({"a": ADD, "gate": GATE, "b": ADD})


@pytest.fixture(params=["a store", "no store"])
def store(request):
    return MemoryStore() if request.param == "a store" else None


def suspended(flow, store):
    result = flow.run(store=store, run_id="r")
    assert result.outcome == "suspended"
    return result


def test_a_signal_overlays_the_state_and_the_run_goes_on_under_its_id(store):
    flow = link(graph({"a": {"update": {"log": [1]}}, "gate": GATE}, {"log": appended()}))
    paused = suspended(flow, store)
    assert (paused.state, paused.node_name, paused.descriptor.metadata) == (
        {"log": [1]},
        "gate",
        {"why": "test"},
    )
    result = flow.resume("r", {"log": [2]}, store=store)
    assert (result.outcome, result.state) == ("completed", {"log": [2]})
    assert (result.run_id, result.correlation_id) == ("r", paused.correlation_id)
    with pytest.raises(RunError, match="suspension_record_invalid"):
        flow.resume("r", {"log": [2]}, store=store)


def test_the_edge_is_followed_after_the_signal(store):
    edges = [
        {"from": "gate", "condition": {"if": "n > 5", "then": "a", "else": "END"}},
        {"from": "a", "to": "END"},
    ]
    flow = link(graph({"gate": GATE, "a": ADD}, edges=edges))
    suspended(flow, store)
    assert resumed(flow, store, {"n": 9}) == ({"n": 10}, ["a"])


def test_a_node_may_run_again_and_suspend_again(store):
    def ask(state, ctx):
        if state["n"] < 2:
            ctx.suspend(f"more than {state['n']}", mark_node_completed=False)
        return {"n": state["n"] * 10}

    flow = link(graph({"ask": {"handler": "ask"}}), {"ask": ask})
    suspended(flow, store)
    assert flow.resume("r", {"n": 1}, store=store).descriptor.signal_id == "more than 1"
    assert resumed(flow, store, {"n": 2}) == ({"n": 20}, ["ask"])


@pytest.mark.parametrize("retried", ["the node", "its subgraph"])
def test_a_node_that_runs_again_keeps_its_attempt_and_its_budget(store, retried):
    attempts = []

    def ask(state, ctx):
        attempts.append(ctx.attempt_index)
        if ctx.attempt_index == 1 and not state["n"]:
            ctx.suspend("go", mark_node_completed=False)
        raise TransientError

    backoff = {"type": "deterministic", "seconds": 0}
    retry = {"middleware": [{"type": "retry", "max_attempts": 3, "backoff": backoff}]}
    source = graph({"ask": {"handler": "ask"} | retry})
    if retried == "its subgraph":
        inner = graph({"ask": {"handler": "ask"}})
        source = graph({"s": {"subgraph": "inner"} | retry}, subgraphs={"inner": inner})
    flow = link(source, {"ask": ask})
    suspended(flow, store)
    with pytest.raises(RunError, match="TransientError"):
        flow.resume("r", {"n": 1}, store=store)
    assert attempts == [0, 1, 1, 2]


def test_each_field_of_a_signal_goes_to_the_innermost_graph_that_has_it(store):
    async def shifted(state, call_next):
        return await call_next(state | {"kept": 99})

    node = {"subgraph": "inner", "outputs": {"n": "n"}, "middleware": [{"handler": "shifted"}]}
    source = graph({"s": node}, {"n": 0, "outer": 0, "kept": 1}, subgraphs={"inner": GATED})
    flow = link(source, {"shifted": shifted})
    assert suspended(flow, store).namespace == ("s", "gate")
    state = {"n": 6, "outer": 7, "kept": 1}
    assert resumed(flow, store, {"n": 5, "outer": 7}) == (state, ["s > b"])


@pytest.mark.parametrize(("completes", "out"), [(True, [0]), (False, [0, 5, 2])])
def test_an_instance_suspends_its_whole_fan_out(store, completes, out):
    def work(state, ctx):
        if state["n"] == 1:
            ctx.suspend("go", mark_node_completed=completes)

    fields = {"items_field": "items", "item_field": "n", "collect_field": "n"}
    node = {"fan_out": {"subgraph": "inner", "target_field": "out", "concurrency": 1} | fields}
    inner = graph({"work": {"handler": "work"}})
    source = graph({"f": node}, {"items": [0, 1, 2], "out": appended()}, subgraphs={"inner": inner})
    flow = link(source, {"work": work})
    assert suspended(flow, store).descriptor.metadata == {"fan_out_index": 1}
    assert resumed(flow, store, {"items": [0, 5, 2]})[0]["out"] == out


def test_a_branch_suspends_its_whole_node(store):
    branches = {"x": {"subgraph": "inner", "outputs": {"n": "n"}}}
    nodes = {"p": {"parallel_branches": {"branches": branches}}, "z": ADD}
    flow = link(graph(nodes, subgraphs={"inner": GATED}))
    paused = suspended(flow, store)
    assert (paused.namespace, paused.descriptor.metadata["branch_name"]) == (("p", "gate"), "x")
    assert resumed(flow, store, {}) == ({"n": 1}, ["z"])


@pytest.mark.parametrize(
    ("signal", "category"),
    [
        ({"n": "one"}, "suspension_resume_payload_invalid"),
        ({"typo": 1}, "suspension_resume_payload_invalid"),
        ([1], "suspension_resume_payload_invalid"),
        (None, "checkpoint_record_invalid"),
    ],
)
def test_a_bad_signal_leaves_the_run_suspended(store, signal, category):
    flow = link(GATED)
    suspended(flow, store)
    with pytest.raises(RunError, match=category):
        flow.resume("r", signal, store=store)
    assert resumed(flow, store, {}) == ({"n": 2}, ["b"])


def test_with_no_store_a_run_may_hold_any_object():
    thing = object()
    nodes = {"make": {"handler": "make"}, "ask": {"handler": "ask"}}
    handlers = {"make": lambda _: {"v": [thing]}, "ask": lambda _, ctx: ctx.suspend("go", thing)}
    flow = link(graph(nodes, {"v": []}), handlers)
    paused = flow.run()
    assert paused.descriptor.metadata is paused.pauses[0].metadata is thing
    assert flow.resume(paused.run_id, {}).state["v"][0] is thing


def test_metadata_that_cannot_be_stored_fails_the_run():
    store = MemoryStore()

    def ask(state, ctx):
        ctx.suspend("go", object() if not ctx.run.resumed else None)

    flow = link(graph({"a": ADD, "ask": {"handler": "ask"}}), {"ask": ask})
    with pytest.raises(RunError, match=r"suspension_persistence_failed.*`metadata` cannot be"):
        flow.run(store=store, run_id="r")
    with pytest.raises(RunError, match="suspension_record_invalid"):
        flow.resume("r", {}, store=store)
    assert flow.resume("r", store=store).state == {"n": 1}


@pytest.mark.parametrize("again", [None, {"n": 5}])
def test_a_signal_outlives_the_process_that_delivered_it(again):
    class DiesOnWaking(MortalStore):
        def write(self, summary, snapshot=None):
            super().write(summary, snapshot)
            if summary.signal and not self.sizes[1:] and self.saves_left == 9:
                self.saves_left = 0
                raise Death

    flow, store = link(GATED), DiesOnWaking(10)
    suspended(flow, store)
    with pytest.raises(Death):
        flow.resume("r", {"n": 5}, store=store)
    store.saves_left = None
    assert list_runs(store)[0].status == "crashed"
    with pytest.raises(RunError, match="suspension_record_invalid"):
        flow.resume("r", {"n": 6}, store=store)
    assert resumed(flow, store, again) == ({"n": 6}, ["b"])


def test_of_threads_that_signal_at_once_one_goes_ahead(tmp_path):
    calls, barrier, path = [], threading.Barrier(6), tmp_path / "runs.db"
    flow = link(graph({"gate": GATE, "b": {"handler": "h"}}), {"h": calls.append})
    suspended(flow, path)

    def signal(_):
        barrier.wait()
        try:
            return flow.resume("r", {}, store=path).outcome
        except RunError as error:
            return error.category

    with ThreadPoolExecutor(6) as threads:
        outcomes = sorted(threads.map(signal, range(6)))
    assert (outcomes, len(calls)) == (["completed", *["suspension_record_invalid"] * 5], 1)


def test_a_kept_context_cannot_suspend_a_run_that_has_ended(store):
    kept = []
    flow = link(graph({"a": {"handler": "keep"}}), {"keep": lambda _, ctx: kept.append(ctx)})
    assert flow.run(store=store).outcome == "completed"
    with pytest.raises(RunError, match="suspension_in_unsupported_context"):
        kept[0].suspend("late")
