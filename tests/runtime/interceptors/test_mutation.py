"""`copy="check"` finds the handler that `copy=False` would let spoil a run."""

import pytest

from fixir import RunError, TransientError
from support import appended, graph, link

AGAIN = [{"from": "a", "condition": {"if": "len(log) < 50", "then": "a", "else": "END"}}]
CHAT = graph({"a": {"handler": "a"}}, {"log": appended("list<dict>")}, AGAIN)


def test_a_check_names_the_node_and_the_field_that_it_changed():
    def careless(state):
        for earlier in state["log"]:
            earlier["calls"].clear()
        return {"log": [{"calls": [1]}]}

    with pytest.raises(RunError, match="has changed `log`") as failure:
        link(CHAT, {"a": careless}, copy="check").run()
    assert (failure.value.code, failure.value.node_id) == ("state_mutated", "a")
    assert (
        len(link(CHAT, {"a": lambda state: {"log": [{}]}}, copy="check").run().state["log"]) == 50
    )


def test_a_check_sees_a_change_before_a_failure_and_undoes_it():
    def careless(state):
        if state["n"]:
            state["log"][0].append("x")
            raise TransientError("again")

    node = {"handler": "a", "middleware": [{"type": "retry"}]}
    flow = link(graph({"a": node}, {"n": 0, "log": [[]]}), {"a": careless}, copy="check")
    with pytest.raises(RunError, match="has changed `log`"):
        flow.run({"n": 1})
    assert flow.run().state["log"] == [[]]


@pytest.mark.parametrize("value", [{1, 2}, [{"k": bytearray(b"b")}], [float("nan")]])
def test_a_check_blames_no_handler_that_only_reads(value):
    source = graph({"a": {"handler": "a"}}, {"n": 0, "v": {"type": "any"}})
    flow = link(source, {"a": lambda state: {"n": len(state["v"])}}, copy="check")
    assert flow.run({"v": value}).state["n"] == len(value)
