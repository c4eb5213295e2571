"""A resume gives what an unbroken run would, or is refused."""

import asyncio
import enum
import random

import msgpack
import pytest

import fixir
from fixir import MemoryStore, RunError, Sessions
from support import appended, diagnose, graph, link
from support.crashes import FrailStore, crashed, to_the_end

ASK = {"suspend_with_descriptor": {"signal_id": "go"}}
TRANSLATE = graph(
    {
        "draft": {"set": {"text": "'in ' + lang"}},
        "check": {"handler": "check"},
        "polish": {"set": {"out": "[text]"}},
    },
    {"lang": "", "text": "", "out": []},
)
TWICE = [{"handler": "both"}]
FIELDS = {"inputs": {"lang": "lang"}, "outputs": {"out": "out"}}
EACH = {"subgraph": "translate", "count": 1, "inputs": {"lang": "lang"}, "on_suspend": "wait"}
EACH |= {"collect_field": "out", "target_field": "out"}


def branch(**more):
    return {"branches": {"b": {"subgraph": "translate", **FIELDS, **more}}, "on_suspend": "wait"}


async def both(state, next):
    first, second = [await next({**state, "lang": lang}) for lang in ("fr", "de")]
    return {"out": first["out"] + second["out"]}


@pytest.mark.parametrize("pauses", [False, True])
@pytest.mark.parametrize(
    "node",
    [
        {"subgraph": "translate", **FIELDS, "middleware": TWICE},
        {"parallel_branches": branch(), "middleware": TWICE},
        {"parallel_branches": branch(middleware=TWICE)},
        {"fan_out": EACH, "middleware": TWICE},
        {"fan_out": EACH | {"instance_middleware": TWICE}},
    ],
)
def test_middleware_may_call_next_twice_around_a_graph(node, pauses):
    source = graph({"t": node}, {"lang": "", "out": []}, subgraphs={"translate": TRANSLATE})
    expected = link(source, {"both": both, "check": lambda _: None}).run().state
    asked = []

    def check(state, ctx):
        if pauses:
            ctx.suspend("go", state["lang"])

    def answer(pause):
        asked.append(pause["metadata"])
        return {}

    flow = link(source, {"both": both, "check": check})
    assert to_the_end(flow, FrailStore(), random.Random(0), answer, record=True).state == expected
    assert asked == ["fr", "de"] * pauses


def test_middleware_that_falls_back_is_told_of_the_first_failure_again():
    async def fallback(state, next):
        try:
            return await next({**state, "lang": "xx"})
        except RunError:
            return await next({**state, "lang": "de"})

    def check(state, ctx):
        assert state["lang"] != "xx"
        ctx.suspend("go")

    node = {"subgraph": "translate", **FIELDS, "middleware": TWICE}
    source = graph({"t": node}, {"lang": "", "out": []}, subgraphs={"translate": TRANSLATE})
    flow = link(source, {"both": fallback, "check": check})
    assert flow.resume(flow.run().run_id, {}).state["out"] == ["in de"]


def fanning(subgraph, name="f", **more):
    each = {
        "subgraph": subgraph,
        "count": 3,
        "collect_field": "n",
        "target_field": "out",
        "concurrency": 1,
    }
    subgraphs = {
        name: graph({"a": {"update": {"n": n}}}) for n, name in enumerate(("one", "two"), 1)
    }
    return link(graph({name: {"fan_out": each, **more}}, {"out": []}, subgraphs=subgraphs))


def test_a_fan_out_that_now_names_another_subgraph_is_refused():
    with pytest.raises(RunError, match="saved work of the subgraph `one`, and now runs `two`"):
        fanning("two").resume("r", store=crashed(fanning("one"), 2))


def test_a_renamed_node_takes_up_what_was_saved_under_its_old_name():
    store = crashed(fanning("one"), 2)
    with pytest.raises(RunError) as raised:
        fanning("one", "g").resume("r", store=store)
    assert "`renamed_from: f`" in raised.value.help
    assert fanning("one", "g", renamed_from="f").resume("r", store=store).state == {
        "out": [1, 1, 1]
    }


def test_a_case_of_another_name_is_warned_of():
    store = MemoryStore()
    link(graph({"ask": ASK}, name="refund")).run(store=store, run_id="r")
    with pytest.warns(RuntimeWarning, match="`refund`, and `erase`"):
        link(graph({"ask": ASK}, name="erase")).resume("r", {}, store=store)


def making(value):
    nodes = {"a": {"handler": "make"}, "b": {"handler": "make"}}
    return link(graph(nodes, {"v": appended()}), {"make": lambda _: {"v": [value]}})


def test_an_enum_is_warned_of_once_and_an_extension_type_fails_the_save():
    with pytest.warns(RuntimeWarning, match="`v` holds a `Level`") as caught:
        making(enum.StrEnum("Level", "HIGH").HIGH).run(store=MemoryStore())
    assert len(caught) == 1
    with pytest.raises(RunError, match=r"checkpoint_save_failed.*`v` cannot be stored"):
        making(msgpack.ExtType(5, b"x")).run(store=MemoryStore())


@pytest.mark.parametrize("in_child", [False, True])
def test_a_handler_may_suspend_within_a_task_group(in_child):
    async def work(state, ctx):
        async def ask():
            ctx.suspend("go")

        async with asyncio.TaskGroup() as group:
            await (group.create_task(ask()) if in_child else ask())

    assert link(graph({"a": {"handler": "work"}}), {"work": work}).run().outcome == "suspended"


def test_a_path_serves_wherever_a_store_does(tmp_path):
    flow, path = link(graph({"a": {"update": {"n": 1}}})), str(tmp_path / "runs.db")
    run_id = fixir.write_record(flow, path, {"state": {"n": 5}})
    assert fixir.read_record(flow, path, run_id)["state"] == {"n": 5}
    assert [run.id for run in fixir.list_runs(path)] == [run_id]
    fixir.delete_run(path, run_id)
    assert fixir.list_runs(path) == []


def chat(reducer, default):
    def turn(state, ctx):
        if state["wait"]:
            ctx.suspend("go")

    fields = {
        "v": {"type": "any", "default": default, "reducer": reducer},
        "wait": False,
        "mood": "",
    }
    nodes = {"turn": {"handler": "turn"}, "reply": {"handler": "reply"}}
    return link(graph(nodes, fields), {"turn": turn, "reply": lambda _, ctx: ctx.context})


@pytest.mark.parametrize(
    ("reducer", "updates", "expected"),
    [
        ("append", [["a"], ["b"], ["c"]], ["a", "b", "c"]),
        ("append", [["a"], ["a"], ["a"]], ["a", "a", "a"]),
        ({"bounded_append": {"max_len": 2}}, [["a", "b"], ["c"], ["d"]], ["c", "d"]),
        ("dedupe_append", [["a"], ["b"], ["b", "c"]], ["a", "b", "c"]),
        ("merge", [{"a": 1}, {"a": 2}, {"c": 3}], {"a": 2, "c": 3}),
        ("last_write_wins", [["a"], ["b"], ["c"]], ["c"]),
    ],
)
def test_a_resumed_run_writes_only_its_own_changes_to_its_session(reducer, updates, expected):
    flow, store = chat(reducer, type(expected)()), MemoryStore()
    options = {"store": store, "session_id": "s"}
    paused = flow.run({"v": updates[0], "wait": True}, **options)
    flow.run({"v": updates[1], "wait": False, "mood": "glad"}, **options)
    flow.resume(paused.run_id, {}, store=store, context={"v": updates[2]})
    assert store.load_session("s").state == {"v": expected, "wait": False, "mood": "glad"}


def test_no_crash_makes_a_run_add_to_its_session_twice():
    for death in range(1, 12):
        writes = iter(range(1, 99))
        flow, store = chat("append", []), FrailStore(lambda: next(writes) == death)  # noqa: B023
        given, options = {"v": ["a"], "wait": True}, {"session_id": "s", "context": {"v": ["b"]}}
        to_the_end(flow, store, random.Random(0), lambda _: {}, given, **options)
        assert store.load_session("s").state["v"] == ["a", "b"], death


class AsyncSessions:
    def __init__(self, failure=None):
        self.records, self.failure = {}, failure

    async def load_session(self, session_id):
        return self.records.get(session_id)

    async def save_session(self, record):
        if self.failure:
            raise self.failure
        self.records[record.session_id] = record


def test_a_session_store_may_be_async_and_may_report_a_conflict():
    flow, sessions = link(graph({"a": {"set": {"n": "n + 1"}}})), Sessions(AsyncSessions())
    assert [flow.run(session_id="s", sessions=sessions).state["n"] for _ in range(2)] == [1, 2]
    conflict = fixir.StoreError("session_write_conflict", "another writer came first")
    with pytest.raises(RunError) as raised:
        flow.run(session_id="s", sessions=Sessions(AsyncSessions(conflict)))
    assert raised.value.category == "session_write_conflict"


def test_retry_looks_at_the_immediate_cause():
    def work(state, ctx):
        if ctx.attempt_index < 2:
            raise RuntimeError("wrapped") from fixir.TransientError()
        return {"n": ctx.attempt_index}

    retry = {"type": "retry", "backoff": {"type": "deterministic", "seconds": 0}}
    flow = link(graph({"a": {"handler": "work", "middleware": [retry]}}), {"work": work})
    assert flow.run().state == {"n": 2}


@pytest.mark.parametrize(
    ("reducer", "severities"),
    [("append", []), ("last_write_wins", []), ("merge", ["error"]), ("concat_flatten", ["note"])],
)
def test_the_reducer_of_an_errors_field_must_take_a_list(reducer, severities):
    fork = {
        "branches": {"b": {"call": {"noop": True}}},
        "error_policy": "collect",
        "errors_field": "e",
    }
    source = graph({"p": {"parallel_branches": fork}}, {"e": appended() | {"reducer": reducer}})
    assert [found.severity for found in diagnose(source, strict=True)] == severities


def test_a_migration_that_is_given_twice_is_noted_at_compile_time():
    migration = {"from_version": "1", "to_version": "2", "migrate": "up"}
    [found] = diagnose(graph({"a": {"noop": True}}, migrations=[migration] * 2), strict=True)
    assert (found.severity, found.code) == ("note", "checkpoint_state_migration_chain_ambiguous")
