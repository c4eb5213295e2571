import asyncio
import threading

import pytest

import fixir
from support import appended, diagnose, graph, link

WORKER = graph({"w": {"handler": "work"}}, {"n": 0, "base": 0, "tags": appended("list<string>")})
FIELDS = {
    "items": [1, 2, 3, 4],
    "n": 0,
    "out": appended(),
    "errors": appended(),
    "tags": appended("list<string>"),
}


def fan_out(work, **options):
    mode = {} if "count" in options else {"items_field": "items", "item_field": "n"}
    node = {"subgraph": "worker", "collect_field": "n", "target_field": "out", **mode, **options}
    source = graph({"each": {"fan_out": node}}, FIELDS, subgraphs={"worker": WORKER})
    return link(source, {"work": work})


def branches(handlers, **options):
    calls = {name: {"call": {"handler": name}} for name in handlers}
    return link(
        graph({"p": {"parallel_branches": {"branches": calls, **options}}}, FIELDS), handlers
    )


def failure(flow, given=None):
    with pytest.raises(fixir.RunError) as raised:
        flow.run(given)
    return raised.value


def from_field(field):
    return {"callable": "state_field_read", "field": field}


@pytest.mark.parametrize(
    ("options", "peak"),
    [
        ({}, 10),
        ({"concurrency": 3}, 3),
        ({"concurrency": None}, 25),
        ({"concurrency": from_field("n")}, 4),
        ({"concurrency": 5, "concurrent_mode": "serial"}, 1),
    ],
)
def test_instances_overlap_up_to_the_limit_and_keep_their_order(options, peak):
    running, levels, started = set(), [], []

    async def work(state):
        started.append(state["n"])
        running.add(state["n"])
        levels.append(len(running))
        for _ in range(40 - state["n"]):
            await asyncio.sleep(0)
        running.remove(state["n"])

    result = fan_out(work, **options).run({"items": [*range(25)], "n": 4})
    assert result.state["out"] == started == [*range(25)]
    assert max(levels) == peak


def test_blocking_handlers_overlap_on_threads():
    barrier = threading.Barrier(20, timeout=30)
    flow = fan_out(lambda state: {"n": barrier.wait()}, count=20, concurrency=20)
    assert sorted(flow.run().state["out"]) == [*range(20)]


def test_a_timeout_inside_one_instance_touches_no_other():
    async def work(state):
        try:
            async with asyncio.timeout(0 if state["n"] == 1 else None):
                await asyncio.sleep(0.01)
        except TimeoutError:
            return {"n": -1}

    assert fan_out(work).run().state["out"] == [-1, 2, 3, 4]


def test_a_failure_cancels_the_rest_and_lets_them_clean_up():
    cleaned = []

    async def work(state):
        if state["n"] == 3:
            raise ValueError("three")
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0)
            cleaned.append(state["n"])

    error = failure(fan_out(work, concurrency=3))
    assert (error.raised_from, error.fan_out_index, sorted(cleaned)) == ("each", 2, [1, 2])
    assert error.recoverable_state["out"] == []


def test_cancelling_the_run_cancels_its_instances():
    cancelled = []

    async def work(state):
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            cancelled.append(state["n"])
            raise

    async def main():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(fan_out(work).arun(), 0.2)
        return asyncio.all_tasks()

    assert len(asyncio.run(main())) == 1
    assert sorted(cancelled) == [1, 2, 3, 4]


def test_collecting_leaves_failures_out_and_lists_them():
    flow = fan_out(
        lambda state: {"n": 6 // (state["n"] - 2)} if state["n"] < 4 else next(iter(())),
        error_policy="collect",
        errors_field="errors",
        count_field="n",
    )
    state = flow.run({"items": [1, 2, 3, 4, "five"]}).state
    assert (state["out"], state["n"]) == ([-6, 6], 5)
    assert state["errors"] == [
        {"fan_out_index": "1", "category": "node_exception"},
        {"fan_out_index": "3", "category": "node_exception"},
        {"fan_out_index": "4", "category": "state_validation_error"},
    ]


def test_inputs_and_extra_outputs():
    flow = fan_out(
        lambda state: {"base": state["base"] + state["n"], "tags": [f"t{state['n']}"]},
        inputs={"base": "n"},
        extra_outputs={"errors": "base", "tags": "tags", "n": "base"},
    )
    state = flow.run({"n": 10, "items": [1, 2]}).state
    assert (state["errors"], state["tags"], state["n"]) == ([11, 12], ["t1", "t2"], 12)


@pytest.mark.parametrize(
    ("options", "given", "kind"),
    [
        ({}, {"items": []}, "fan_out_empty"),
        ({"count": from_field("n")}, {"n": -1}, "fan_out_invalid_count"),
        ({"count": 10**7}, {}, "fan_out_invalid_count"),
        ({"concurrency": from_field("n")}, {}, "fan_out_invalid_concurrency"),
    ],
)
def test_a_fan_out_that_cannot_start(options, given, kind):
    error = failure(fan_out(print, **options), given)
    assert (error.category, error.details["fan_out_category"]) == ("node_exception", kind)


def nested_fan_outs(depth, **options):
    def over(level):
        fields = {"subgraph": f"g{level - 1}", "collect_field": "n", "target_field": "out"}
        return graph({"each": {"fan_out": fields | options}}, FIELDS)

    levels = {f"g{level}": over(level) for level in range(1, depth)}
    return over(depth) | {"subgraphs": levels | {"g0": WORKER}}


def test_nested_fan_outs_are_limited_together():
    source = nested_fan_outs(2, count=4, error_policy="collect")
    fits, too_many = (
        link(source, {"work": dict}, limits=fixir.Limits(nested_instances=n)) for n in (16, 15)
    )
    assert fits.run().state["out"] == [0] * 4
    assert "limit of 15 instances" in failure(too_many).message
    assert diagnose(source, limits=fixir.Limits(nested_instances=16)) == ()
    [error] = diagnose(source, limits=fixir.Limits(nested_instances=15))
    assert (error.code, "limit of 15 instances" in error.message) == ("limit_exceeded", True)


@pytest.mark.parametrize(("depth", "counts"), [(3, 10), (13, 2)])
def test_nested_fan_outs_overlap_in_full_until_there_is_a_crowd(depth, counts):
    alive = most = done = 0

    async def work(state):
        nonlocal alive, most, done
        alive += 1
        most = max(most, alive)
        for _ in range(30):
            await asyncio.sleep(0)
        alive, done = alive - 1, done + 1

    link(nested_fan_outs(depth, count=counts), {"work": work}).run()
    assert done == counts**depth
    assert most == done if depth == 3 else most < done // 4


def test_counts():
    state = fan_out(dict, on_empty="noop", count_field="n").run({"items": [], "n": 9}).state
    assert (state["out"], state["n"]) == ([], 0)
    chunks = fan_out(dict, count={"callable": "queue_chunk", "field": "items", "chunk_size": 2})
    assert [len(chunks.run({"items": [0] * n}).state["out"]) for n in (0, 5)] == [1, 2]


def test_branches_run_at_once_and_merge_in_written_order():
    second_done = threading.Event()

    def first(state):
        assert second_done.wait(30)
        return {"out": ["first"], "n": 1}

    def second(state):
        second_done.set()
        return {"out": ["second"], "n": 2}

    state = branches({"first": first, "second": second}).run().state
    assert (state["out"], state["n"]) == (["first", "second"], 2)


def test_a_failed_branch_cancels_the_others_or_is_collected():
    story = []

    async def bad(state):
        raise ValueError("boom")

    async def slow(state):
        try:
            await asyncio.sleep(0.05)
        except asyncio.CancelledError:
            story.append("cancelled")
            raise
        return {"n": 1}

    error = failure(branches({"bad": bad, "slow": slow}))
    assert (error.category, story) == ("parallel_branches_branch_failed", ["cancelled"])
    assert (error.details["branch_name"], error.trace) == ("bad", "p > bad")
    collecting = branches({"bad": bad, "slow": slow}, error_policy="collect", errors_field="errors")
    state = collecting.run().state
    assert (state["n"], state["errors"]) == (
        1,
        [{"branch_name": "bad", "category": "node_exception"}],
    )


def test_a_guard_skips_its_branch():
    guarded = {"only": {"call": {"update": {"out": [1]}}, "when": {"field": "n"}}}
    flow = link(graph({"p": {"parallel_branches": {"branches": guarded}}}, FIELDS))
    assert [flow.run({"n": n}).state["out"] for n in (0, 1)] == [[], [1]]


@pytest.mark.parametrize("items", [["junk", "bug"], ["bug", "junk"]])
def test_every_item_is_checked_against_an_enum(items):
    inner = graph({"a": {"noop": True}}, {"kind": {"type": "Kind", "default": "bug"}})
    each = {"subgraph": "inner", "items_field": "items", "item_field": "kind"}
    node = {"fan_out": each | {"collect_field": "kind", "target_field": "out"}}
    source = graph({"f": node}, {"items": items, "out": []}, subgraphs={"inner": inner})
    with pytest.raises(fixir.RunError, match="found string 'junk'"):
        link(source | {"types": {"Kind": {"enum": ["bill", "bug"]}}}).run()
