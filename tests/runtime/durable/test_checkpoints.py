"""Resuming after a crash or a failure."""

import asyncio
import enum

import pytest

from fixir import MemoryStore, RunError, list_runs, read_record, write_record
from support import appended, graph, link
from support.crashes import Attempts, Death, MortalStore, crashed, resumed

ADD = {"set": {"n": "n + 1"}}
CHAIN = graph({"a": ADD, "b": ADD, "c": ADD})
FIRST_TIME_FAILS = {"flaky": {"fail_first_invocation_only": True, "on_success": {}}}


def including(name="inner", **more):
    return {"subgraph": name, "inputs": {"n": "n"}, "outputs": {"n": "n"}, **more}


def fanning(name="inner", **more):
    fields = {"items_field": "items", "item_field": "n", "collect_field": "n"}
    return {"fan_out": {"subgraph": name, "target_field": "out", "concurrency": 1} | fields | more}


def with_items(nodes, items=(1, 2, 3), edges=None, **more):
    return graph(nodes, {"n": 0, "items": list(items), "out": appended()}, edges, **more)


def loop(body, laps, fields=None, **more):
    again = {"if": f"n < {laps}", "then": next(iter(body)), "else": "END"}
    source = graph(body | {"count": ADD}, {"n": 0} | (fields or {}), **more)
    source["edges"][-1] = {"from": "count", "condition": again}
    return source


def refusal(flow, store, **options):
    """Return why a resume is refused, having checked that the store is as it was."""
    before = store.runs(), store.journal("r")
    with pytest.raises(RunError) as raised:
        flow.resume("r", store=store, **options)
    assert (store.runs(), store.journal("r")) == before
    assert not store.is_claimed("r")
    return raised.value


def test_a_resume_goes_on_after_the_last_saved_node():
    flow = link(CHAIN)
    assert resumed(flow, crashed(flow, 1)) == ({"n": 3}, ["b", "c"])
    assert resumed(flow, crashed(flow, 3)) == ({"n": 3}, [])


def test_a_run_that_fails_before_any_save_keeps_its_input():
    flow, store = link(graph({"a": FIRST_TIME_FAILS, "b": ADD})), MemoryStore()
    with pytest.raises(RunError):
        flow.run({"n": 7}, store=store, run_id="r")
    [summary] = list_runs(store)
    assert (summary.status, summary.trace) == ("failed", "a")
    assert resumed(flow, store) == ({"n": 8}, ["a", "b"])


def test_a_run_is_listed_at_its_entry_until_a_node_is_saved():
    store, listed = MemoryStore(), []
    flow = link(graph({"a": {"handler": "h"}}), {"h": lambda _: listed.extend(list_runs(store))})
    flow.run(store=store)
    assert [(run.status, run.trace) for run in listed] == [("running", "a")]
    assert listed[0].location.startswith("flow.json:")


def test_every_id_of_a_run_leads_to_its_newest_save():
    flow = link(CHAIN)
    store = crashed(flow, 1, correlation_id="c")
    store.saves_left = 1
    with pytest.raises(Death):
        flow.resume("r", store=store)
    store.saves_left = None
    [summary] = list_runs(store)
    assert (summary.id, summary.status, summary.trace) == ("r", "crashed", "b")
    attempts = Attempts()
    result = asyncio.run(flow.aresume(summary.invocation_id, store=store, watchers=[attempts]))
    assert (attempts.log, result.correlation_id) == (["c"], "c")
    assert len({"r", summary.invocation_id, result.run_id}) == 3
    assert [(run.id, run.status) for run in list_runs(store)] == [("r", "completed")]
    assert resumed(flow, store) == ({"n": 3}, [])


def test_a_live_run_cannot_be_resumed_nor_its_id_reused():
    def intrude(state):
        assert list_runs(store)[0].status == "running"
        with pytest.raises(RunError) as raised:
            flow.resume("r", store=store)
        return {"why": raised.value.category}

    flow, store = link(graph({"a": {"handler": "h"}}, {"why": ""}), {"h": intrude}), MemoryStore()
    assert flow.run(store=store, run_id="r").state == {"why": "run_in_progress"}
    with pytest.raises(RunError, match="already has a run r"):
        flow.run(store=store, run_id="r")
    assert list_runs(store)[0].status == "completed"


def test_an_unknown_run_is_not_found():
    assert refusal(link(CHAIN), MemoryStore()).category == "checkpoint_not_found"


def test_subgraphs_resume_a_thousand_deep():
    subgraphs = {f"g{depth}": graph({"s": including(f"g{depth + 1}")}) for depth in range(1_000)}
    flow = link(graph({"s": including("g0")}, subgraphs=subgraphs | {"g1000": CHAIN}))
    state, attempts = resumed(flow, crashed(flow, 2))
    assert (state, [trace[-5:] for trace in attempts]) == ({"n": 3}, ["s > c"])


def test_the_outer_state_is_saved_as_it_was_before_middleware():
    async def shifted(state, call_next):
        return {"m": (await call_next(state | {"n": state["n"] + 100}))["n"]}

    node = including(middleware=[{"handler": "shifted"}])
    source = graph({"s": node}, {"n": 1, "m": 0}, subgraphs={"inner": CHAIN})
    flow = link(source, {"shifted": shifted})
    assert resumed(flow, crashed(flow, 2)) == ({"n": 1, "m": 104}, ["s > c"])


def test_a_retry_after_a_resume_starts_its_subgraph_afresh():
    async def twice(state, call_next):
        await call_next(state)
        return await call_next(state)

    source = graph({"s": including(middleware=[{"handler": "twice"}])}, subgraphs={"inner": CHAIN})
    flow = link(source, {"twice": twice})
    assert resumed(flow, crashed(flow, 2)) == ({"n": 3}, ["s > c", "s > a", "s > b", "s > c"])


def test_finished_instances_are_skipped_and_the_one_in_flight_restarts():
    flow = link(with_items({"f": fanning()}, subgraphs={"inner": graph({"a": ADD, "b": ADD})}))
    store = crashed(flow, 4)
    [entry] = read_record(flow, store, "r")["fan_out_progress"]
    assert [(each["state"], each["result"]) for each in entry["instances"]] == [
        ("completed", 3),
        ("in_flight", None),
        ("not_started", None),
    ]
    state, attempts = resumed(flow, store)
    assert state["out"] == [3, 4, 5]
    assert attempts == ["f", "f[1] > a", "f[1] > b", "f[2] > a", "f[2] > b"]


def test_a_collected_failure_is_not_tried_again():
    node = fanning(error_policy="collect", errors_field="errors")
    source = with_items({"f": node}, [0, 1], subgraphs={"inner": graph({"a": {"handler": "h"}})})
    source["state"]["fields"]["errors"] = appended()
    flow = link(source, {"h": lambda state: {"n": 6 // state["n"]}})
    assert resumed(flow, crashed(flow, 1)) == (flow.run().state, ["f", "f[1] > a"])


def test_a_nested_fan_out_with_other_inputs_runs_again():
    draws = iter([[1, 2], [7, 8, 9]])
    middle = with_items({"draw": {"handler": "draw"}, "g": fanning()})
    subgraphs = {"middle": middle, "inner": graph({"a": ADD})}
    source = with_items({"f": fanning("middle", collect_field="out")}, [0], subgraphs=subgraphs)
    flow = link(source, {"draw": lambda _: {"items": next(draws)}})
    assert resumed(flow, crashed(flow, 3))[0]["out"] == [[8, 9, 10]]


def test_changed_items_are_run_anew_and_a_changed_count_is_refused():
    flow = link(with_items({"f": fanning()}, subgraphs={"inner": graph({"a": ADD})}))
    store = crashed(flow, 2)
    error = refusal(flow, store, changes={"items": [1, 2]})
    assert error.category == "checkpoint_record_invalid"
    assert "saved with 3 instances, and now has 2" in error.message
    assert resumed(flow, store, changes={"items": [4, 5, 6]})[0]["out"] == [5, 6, 7]


def test_batched_saves_lose_only_what_was_held_back():
    flow = link(with_items({"f": fanning()}, range(6), subgraphs={"inner": graph({"a": ADD})}))
    store = MortalStore()
    flow.run(store=store, flush_every=5)
    assert len(store.sizes) == 3
    state, attempts = resumed(flow, crashed(flow, 1, flush_every=8))
    assert (state["out"], attempts) == ([1, 2, 3, 4, 5, 6], ["f", "f[4] > a", "f[5] > a"])


def test_branches_resume_where_they_were():
    branches = {"x": including(outputs={"m": "n"}), "y": including()}
    node = {"parallel_branches": {"branches": branches}}
    flow = link(graph({"p": node}, {"n": 0, "m": 0}, subgraphs={"inner": CHAIN}))
    state, attempts = resumed(flow, crashed(flow, 5))
    assert (state, attempts) == ({"n": 3, "m": 3}, ["p", "p > y > b", "p > y > c"])


def test_a_recompiled_program_takes_the_run_up_by_names():
    later = graph({"new": ADD, "a": ADD, "added": ADD, "c": ADD}, {"extra": 5, "n": 0})
    store = crashed(link(CHAIN), 1)
    assert resumed(link(later), store) == ({"extra": 5, "n": 3}, ["added", "c"])


@pytest.mark.parametrize(
    ("outer", "inner", "cause"),
    [
        ({"t": including()}, CHAIN, "saved at `s`, and the program has no such node"),
        ({"s": ADD}, CHAIN, "within `s`, which is no longer a subgraph"),
        ({"s": including()}, graph({"b": ADD}), "saved at `s > a`"),
        ({"s": {"subgraph": "inner"}}, graph({"a": {"noop": True}}, {"k": 0}), "no field `n`"),
    ],
)
def test_a_record_that_no_longer_fits_is_refused(outer, inner, cause):
    store = crashed(link(graph({"s": including()}, subgraphs={"inner": CHAIN})), 1)
    error = refusal(link(graph(outer, subgraphs={"inner": inner})), store)
    assert error.category == "checkpoint_record_invalid"
    assert cause in error.message


def test_a_damaged_entry_is_noticed():
    flow = link(CHAIN)
    store = crashed(flow, 1)
    store.append("r", store.journal("r")[-1][:-1] + b"\x07")
    assert "is corrupt" in refusal(flow, store).message


@pytest.mark.parametrize("value", [object(), {1}, {(1, 2): 3}, [[lambda: 0]]])
def test_a_value_that_cannot_be_stored_is_named(value):
    source = graph({"a": ADD, "b": {"handler": "h"}}, {"n": 0, "v": {"type": "any", "default": 0}})
    store = MemoryStore()
    with pytest.raises(RunError, match=r"checkpoint_save_failed.*`v` cannot be stored.* at b "):
        link(source, {"h": lambda _: {"v": value}}).run(store=store, run_id="r")
    assert resumed(link(source, {"h": lambda _: {}}), store) == ({"n": 1, "v": 0}, ["b"])


def test_odd_values_come_back_equal():
    odd = [2**200, -(2**64), "\ud800", b"\0", {1: None}, 1e308, enum.StrEnum("Kind", "a").a]
    flow = link(graph({"a": ADD, "b": ADD}, {"n": 0, "v": []}))
    assert resumed(flow, crashed(flow, 1, {"v": odd}))[0]["v"] == odd


def test_a_mapping_is_restored_with_its_replaced_and_added_entries():
    notes = {"type": "dict", "default": {"a": 1, "b": 2}, "reducer": "merge"}
    flow = link(
        graph({"x": {"update": {"v": {"a": True, "c": 3}}}, "y": ADD}, {"n": 0, "v": notes})
    )
    assert repr(resumed(flow, crashed(flow, 1))[0]["v"]) == "{'a': True, 'b': 2, 'c': 3}"


def test_a_save_does_not_grow_with_the_run():
    inner = graph({"look": ADD}, {"n": 0, "log": {"type": "list", "default": []}})
    body = {
        "grow": {"handler": "grow"},
        "s": {"subgraph": "inner", "inputs": {"log": "log"}, "outputs": {"m": "n"}},
    }
    notes = {"type": "dict", "default": {}, "reducer": "merge"}
    source = loop(
        body, 500, {"m": 0, "log": appended(), "notes": notes}, subgraphs={"inner": inner}
    )
    flow = link(source, {"grow": lambda s: {"log": ["x" * 20], "notes": {str(s["n"]): 1}}})
    store = MortalStore()
    flow.run(store=store)
    assert max(store.sizes[-20:]) <= max(store.sizes[8:28]) + 10
    assert resumed(flow, crashed(flow, 1_502))[0] == flow.run().state


def test_a_long_run_keeps_its_journal_short():
    flow = link(loop(dict.fromkeys("ab", ADD), 30_000))
    store = crashed(flow, 29_000)
    assert sum(map(len, store.journal("r"))) < sum(store.sizes) / 3
    record = read_record(flow, store, "r")
    assert (record["completed_node_count"], len(record["completed_positions"])) == (29_000, 1_000)
    assert resumed(flow, store)[0] == {"n": 30_000}


def test_a_record_survives_being_read_and_written():
    middle = with_items({"a": ADD, "g": fanning()})
    subgraphs = {"middle": middle, "inner": graph({"a": ADD})}
    subgraphs["top"] = with_items({"f": fanning("middle", collect_field="out")})
    flow = link(with_items({"s": {"subgraph": "top"}}, subgraphs=subgraphs))
    record, copy = read_record(flow, crashed(flow, 12), "r"), MemoryStore()
    assert [len(e["enclosing_fan_out_lineage"]) for e in record["fan_out_progress"]] == [0, 1]
    assert write_record(flow, copy, record) == "r"
    state, attempts = resumed(flow, copy)
    assert state == flow.run().state
    assert attempts[:4] == ["s > f", "s > f[1] > a", "s > f[1] > g", "s > f[1] > g[1] > a"]


def test_an_item_of_the_wrong_type_is_collected_with_a_store():
    nodes = {"f": fanning(error_policy="collect")}
    flow = link(with_items(nodes, [1, "a", 2], subgraphs={"inner": graph({"a": ADD})}))
    assert flow.run(store=MemoryStore()).state["out"] == [2, 3]


def test_a_snapshot_amid_two_calls_of_next_leaves_the_journal_whole():
    """The first call's last instance starts after the second's, and its save brings a snapshot."""
    second_has_begun, has_folded = asyncio.Event(), asyncio.Event()

    async def both(state, next):
        async def first():
            await next({**state, "first": True})
            has_folded.set()

        return (await asyncio.gather(first(), next(state)))[1]

    async def work(state):
        if state["first"]:
            await second_has_begun.wait()
        elif state["n"]:
            second_has_begun.set()
            await has_folded.wait()
        return {"log": ["x" * 300_000 if state["first"] and state["n"] else "ok"]}

    inner = graph({"w": {"handler": "work"}}, {"n": 0, "first": False, "log": appended()})
    fan_out = fanning(on_suspend="wait", inputs={"first": "first"}, collect_field="log")
    nodes = {
        "f": fan_out | {"middleware": [{"handler": "both"}]},
        "ask": {"suspend_with_descriptor": {"signal_id": "go"}},
    }
    fields = {"items": [0, 1], "first": False, "out": appended()}
    flow = link(graph(nodes, fields, subgraphs={"inner": inner}), {"both": both, "work": work})
    flow.run(store=(store := MemoryStore()), run_id="r")
    assert flow.resume("r", {}, store=store).state["out"] == [["ok"], ["ok"]]
