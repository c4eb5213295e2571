"""A run that nothing watches takes a shorter way in and out of subgraphs, to the same end."""

import pytest

from fixir import RunError
from fixir.runtime.machine.code import Enter, Leave
from fixir.runtime.machine.watcher import Watcher
from support import appended, graph, link

LIST = {"type": "list<int>", "default": []}
ANYTHING = {"type": "list", "default": []}


def nested(outer, inner, work, edges=None):
    use = {"subgraph": "inner", "inputs": {"own": "v"}, "outputs": {"v": "own"}}
    source = graph({"a": use, "b": use}, {"v": outer}, edges)
    source["subgraphs"] = {"inner": graph({"work": {"handler": "work"}}, {"own": inner})}
    return link(source, {"work": work})


@pytest.fixture(params=["unwatched", "watched"])
def watchers(request):
    return [Watcher()] if request.param == "watched" else []


def test_only_fields_of_one_type_cross_unchecked():
    def shortcuts(outer, inner):
        code = nested(outer, inner, dict).linked.code
        enter, leave = (next(op for op in code if type(op) is kind) for kind in (Enter, Leave))
        return enter.fit, bool(leave.onward)

    assert shortcuts(LIST, LIST) == (True, True)
    assert shortcuts(appended("list<int>"), LIST) == (True, False)
    assert shortcuts(LIST, ANYTHING) == (False, False)


@pytest.mark.parametrize(
    ("outer", "inner", "expected"),
    [
        (LIST, LIST, [1]),
        (LIST, appended("list<int>"), [7, 1, 2]),
        (appended("list<int>"), LIST, [7, 1, 2]),
        (LIST, ANYTHING, [1]),
    ],
)
def test_each_side_keeps_its_reducer(outer, inner, expected, watchers):
    flow = nested(outer, inner, lambda state: {"own": [len(state["own"])]})
    assert flow.run({"v": [7]}, watchers=watchers).state == {"v": expected}


def test_an_output_of_a_wider_type_is_checked(watchers):
    with pytest.raises(RunError, match="`v` has the wrong type") as caught:
        nested(LIST, ANYTHING, lambda _: {"own": ["x"]}).run(watchers=watchers)
    assert caught.value.raised_from == "a"


def test_an_input_of_a_wider_type_is_checked(watchers):
    with pytest.raises(RunError, match="`own` has the wrong type"):
        nested(ANYTHING, LIST, dict).run({"v": ["x"]}, watchers=watchers)


@pytest.mark.parametrize(("limit", "calls"), [(4, 2), (5, 4), (8, 4), (9, 6)])
def test_subgraphs_count_towards_the_step_limit(limit, calls, watchers):
    seen = []
    again = {"from": "b", "condition": {"if": "len(v) == 0", "then": "a", "else": "END"}}
    flow = nested(LIST, LIST, seen.append, [{"from": "a", "to": "b"}, again])
    with pytest.raises(RunError, match="limit"):
        flow.run(max_steps=limit, watchers=watchers)
    assert len(seen) == calls


def test_a_grown_mapping_that_meets_append_is_refused():
    def field(reducer, default):
        return {"v": {"type": "any", "default": default, "reducer": reducer}}

    nodes = {"m": {"update": {"v": {"k": 1}}}, "s": {"subgraph": "inner", "inputs": {"v": "v"}}}
    inner = graph({"a": {"update": {"v": []}}}, field("append", []))
    with pytest.raises(RunError, match="the field must be a list"):
        link(graph(nodes, field("merge", {}), subgraphs={"inner": inner})).run()
