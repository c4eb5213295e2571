"""A value that a handler has edited is taken in, compared and saved at the cost of the edit."""

from copy import deepcopy
from functools import reduce
from random import Random

import pytest

from fixir import RunError
from fixir.ir.messagepack import pack, unpack
from fixir.runtime.state.difference import difference, patch
from fixir.runtime.state.revisions import revision
from fixir.runtime.values import detached, settled
from support import appended, graph, link
from support.crashes import MortalStore, crashed, resumed


def item(random):
    return random.choice([0, 1, 1.0, True, "a", {"n": random.randrange(50)}, [random.random()]])


def edit(random, value):
    """Change a list or a mapping in place, at one position."""
    keys = list(range(len(value)) if type(value) is list else value)
    key, choice = random.choice(keys) if keys else None, random.randrange(5)
    if key is None or choice == 0:
        if type(value) is list:
            value.insert(random.randint(0, len(value)), item(random))
        else:
            value[f"k{random.randrange(99)}"] = item(random)
    elif choice == 1:
        del value[key]
    elif choice == 2 and type(value) is dict:
        value[key] = value.pop(key)
    elif choice == 3 or type(value[key]) not in (list, dict):
        value[key] = item(random)
    else:
        edit(random, value[key])


@pytest.mark.parametrize("seed", range(30))
def test_a_stored_difference_gives_back_any_edit_exactly(seed):
    random = Random(seed)
    long = [item(random) for _ in range(random.choice([3, 40, 150]))]
    stored = random.choice([long, {"log": long, "more": {"log": long[:20]}, "n": 1}])
    read_back = {"v": deepcopy(stored)}
    for _ in range(60):
        before, edited = repr(stored), detached(stored)
        for _ in range(random.choice([1, 1, 2, 6])):
            edit(random, edited)
        revised, _ = revision(edited, stored, detached)
        patch(read_back, *unpack(pack(difference({"v": stored}, {"v": revised}))))
        assert repr(settled(read_back["v"])) == repr(revised) == repr(edited)
        assert repr(stored) == before
        stored = revised


def messages(count, start=0):
    return [{"id": at, "content": "word " * 10} for at in range(start, start + count)]


AGAIN = [{"from": "a", "condition": {"if": "n < 5", "then": "a", "else": "END"}}]
EDITS = {
    "window after the first": (messages(300), lambda v, new: v[:1] + v[2:] + new),
    "prepend": (messages(300), lambda v, new: new + v),
    "filter": (messages(300), lambda v, _: [each for at, each in enumerate(v) if at % 100 != 7]),
    "insert": (messages(300), lambda v, new: v[:150] + new + v[150:]),
    "drop a key": ({str(at): messages(1) for at in range(300)}, lambda v, _: dict([*v.items()][1:])),
    "nested": ({"chat": {"log": messages(300)}}, lambda v, new: {"chat": {"log": v["chat"]["log"] + new}}),
}  # fmt: skip


@pytest.mark.parametrize("name", EDITS)
def test_a_save_holds_little_more_than_the_edit(name):
    first, change = EDITS[name]

    def step(state):
        return {"n": state["n"] + 1, "v": change(state["v"], messages(1, 1_000 + state["n"]))}

    fields = {"n": 0, "v": {"type": "any", "default": first}}
    flow, store = link(graph({"a": {"handler": "a"}}, fields, AGAIN), {"a": step}), MortalStore()
    final = flow.run(store=store).state
    assert max(store.sizes) < 300 < len(pack(first)) / 50
    assert resumed(flow, crashed(flow, 3))[0] == final == flow.run().state


def test_a_branch_does_not_save_its_long_output_again():
    def talking(name):
        return {"subgraph": "inner", "inputs": {"log": "log"}, "outputs": {name: "log"}}

    node = {"parallel_branches": {"branches": {"x": talking("x"), "y": talking("y")}}}
    inner = graph({"say": {"update": {"log": messages(1)}}}, {"log": appended()})
    flow = link(graph({"p": node}, {"log": messages(300), "x": [], "y": []}, subgraphs={"inner": inner}))  # fmt: skip
    store = MortalStore()
    final = flow.run(store=store).state
    assert final["x"] == final["y"] == messages(300) + messages(1)
    assert max(store.sizes[:4]) < 400
    assert [resumed(flow, crashed(flow, saves))[0] for saves in (2, 4)] == [final, final]


@pytest.mark.parametrize(
    ("kind", "first", "update"),
    [
        ("dict<int,string>", {1: "a"}, {1.0: "a"}),
        ("dict<string,list<int>>", {"k": [1] * 20}, {"k": [1] * 10 + ["x"] + [1] * 10}),
        ("list<int>", list(range(20)), [*range(1, 10), 10.0, *range(11, 20)]),
    ],
)
def test_the_edited_part_is_checked(kind, first, update):
    source = graph({"a": {"handler": "a"}}, {"v": {"type": kind}})
    with pytest.raises(RunError, match="`v` has the wrong type"):
        link(source, {"a": lambda _: {"v": update}}).run({"v": first})


def test_items_that_have_twins_further_on_are_replaced_in_place():
    before = [str(at) for at in range(300)]
    after = [*before[:3], *before[100:102], *before[5:]]
    assert difference({"v": before}, {"v": after})[1]["v"]["new"] == ["100", "101"]


def test_an_edit_deep_within_mappings_is_saved():
    def nested(leaf):
        return reduce(lambda inner, _: {"k": inner}, range(350), leaf)

    source = graph({"a": {"handler": "a"}, "b": {"noop": True}}, {"v": {"type": "dict"}})
    flow = link(source, {"a": lambda _: {"v": nested(2)}})
    assert resumed(flow, crashed(flow, 1, {"v": nested(1)}))[0] == {"v": nested(2)}


def test_a_value_that_contains_itself_fails_the_merge_even_after_a_wait():
    (circle := []).append(circle)
    node = {"handler": "a", "middleware": [{"type": "retry"}]}
    branches = {"branches": {"x": {"call": {"handler": "a"}}}, "error_policy": "collect"}
    for each in (node, {"parallel_branches": branches}):
        with pytest.raises(RunError, match=r"state_validation_error.*contains itself"):
            link(graph({"a": each}, {"v": []}), {"a": lambda _: {"v": circle}}).run()
