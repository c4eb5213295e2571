"""A handler's lists and dicts are its own, unless the host has said that it changes none."""

import pytest

from fixir import RunError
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


def test_a_check_names_the_node_and_the_field_that_it_changed():
    def careless(state):
        for earlier in state["log"]:
            earlier["calls"].clear()
        return {"log": [message(0)]}

    with pytest.raises(RunError, match="has changed `log`") as failure:
        link(CHAT, {"a": careless}, copy="check").run()
    assert (failure.value.code, failure.value.node_id) == ("state_mutated", "a")
    assert (
        len(link(CHAT, {"a": lambda state: {"log": [{}]}}, copy="check").run().state["log"]) == 50
    )
