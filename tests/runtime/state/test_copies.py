"""A handler's lists and dicts are its own, unless the host has said that it changes none."""

import asyncio
from random import Random

import pytest

from fixir import RunError
from fixir.runtime.state.copies import Copier
from fixir.runtime.state.reducers import append, merge
from fixir.runtime.values import settled
from support import appended, graph, link

AGAIN = [{"from": "a", "condition": {"if": "len(log) < 50", "then": "a", "else": "END"}}]
CHAT = graph({"a": {"handler": "a"}}, {"log": appended("list<dict>")}, AGAIN)


def message(n):
    return {"n": n, "calls": [{"args": {"on": True}}]}


def test_changing_or_keeping_what_was_read_or_returned_harms_nothing():
    kept = []

    def vandal(state):
        log = state["log"]
        assert (type(log), log) == (list, [message(n) for n in range(len(log))])
        for earlier in (*log, *kept):
            earlier["calls"][0]["args"]["on"] = 1
            earlier["n"] = -1
        kept.extend([new := message(len(log)), *log[:1]])
        log.clear()
        return {"log": [new]}

    log = link(CHAT, {"a": vandal}).run().state["log"]
    assert repr(log) == repr([message(n) for n in range(50)])


def test_without_copies_values_are_shared_and_updates_are_still_checked():
    seen = []

    def share(state):
        seen.extend(state["log"][:1])
        return {"log": [message(0), {"pair": (1, 2)}]}

    assert link(CHAT, {"a": share}, copy=False).run().state["log"][-1] == {"pair": [1, 2]}
    assert seen[0] is seen[-1]
    with pytest.raises(RunError, match=r"log\[3\]"):
        link(CHAT, {"a": lambda s: {"log": [7 if s["log"][2:] else {}]}}, copy=False).run()


def test_without_copies_the_input_is_left_as_it_was_and_the_result_is_ones_own():
    given = {"log": [message(0)]}
    result = link(CHAT, {"a": lambda state: {"log": [{}]}}, copy=False).run(given)
    assert len(result.state["log"]) == 50
    result.state["log"][0].clear()
    assert given == {"log": [message(0)]}


def reusing():
    """Return a handler that fills one list again and again, and a graph that calls it in branches."""
    buffer = []

    async def fill(_, ctx):
        buffer[:] = [ctx.config]
        return {"log": buffer}

    branches = {name: {"call": {"handler": "a", "with": name}} for name in "xy"}
    return graph({"p": {"parallel_branches": {"branches": branches}}}, {"log": appended()}), fill


def test_an_update_that_waits_for_its_merge_is_safe_from_its_handler():
    source, fill = reusing()
    assert link(source, {"a": fill}).run().state == {"log": ["x", "y"]}
    with pytest.raises(RunError, match="has changed `log`"):
        link(source, {"a": fill}, copy="check").run()


def test_so_is_the_update_of_a_middleware():
    _, fill = reusing()

    async def around(state, _, ctx):
        return await fill(state, ctx)

    def branch(name):
        layer = {"handler": "around", "with": name}
        return {"subgraph": "inner", "outputs": {"log": "log"}, "middleware": [layer]}

    node = {"parallel_branches": {"branches": {name: branch(name) for name in "xy"}}}
    inner = graph({"a": {"noop": True}}, {"log": []})
    source = graph({"p": node}, {"log": appended()}, subgraphs={"inner": inner})
    assert link(source, {"around": around}).run().state == {"log": ["x", "y"]}


def test_runs_at_once_do_not_see_each_others_updates():
    buffer = []

    def fill(_, ctx):
        buffer[:] = [ctx.context]
        return {"log": buffer}

    async def both():
        return await asyncio.gather(flow.arun(context="A"), flow.arun(context="B"))

    flow = link(graph({"a": {"handler": "a", "sleep_ms": 1}}, {"log": appended()}), {"a": fill})
    assert [result.state["log"] for result in asyncio.run(both())] == [["A"], ["B"]]


def tree(random, depth):
    if not depth or random.random() < 0.15:
        return random.choice([1, True, 1.0, "text", None, {7}, bytearray(b"b")])
    items = [tree(random, depth - 1) for _ in range(random.choice([0, 1, 1, 1, 1, 2, 3]))]
    return items if random.random() < 0.5 else dict(zip("zyx", items, strict=False))


def containers(value):
    if isinstance(value, list | dict | set | bytearray):
        yield value
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from containers(item)


@pytest.mark.parametrize("seed", range(40))
def test_copies_of_every_version_of_a_value_are_exact_and_share_nothing(seed):
    random, copier, kept = Random(seed), Copier(), []
    versions = [[tree(random, 7)] if seed % 2 else {"first": tree(random, 7)}]
    for step in range(40):
        prior = random.choice([versions[-1]] * 4 + versions)
        new = [tree(random, 7) for _ in range(random.choice([0, 1, 1, 9]))]
        if seed % 2:
            prior = prior if step % 7 else settled(prior)[: random.randrange(1, 9)]
            versions.append(append(prior, new))
        else:
            versions.append(merge(prior, {f"key{random.randrange(90)}": item for item in new}))
        copy, stored = copier.copy(versions[-1]), settled(versions[-1])
        assert repr(copy) == repr(stored)
        own = list(containers(copy))
        assert set(map(id, own)).isdisjoint(map(id, [*kept, *containers(stored)]))
        kept += own
        for container in own:
            container.clear()
