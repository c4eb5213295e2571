import pytest

import fixir
from support import appended, graph, link

FIELDS = {
    "n": 7,
    "name": "né",
    "größe": 2.5,
    "two words": 1,
    "not_done": True,
    "log": appended(),
    "info": {"type": "dict", "default": {"in": [1, {"b": 2}], "none": None}},
    "out": {"type": "any", "default": None},
}


def value_of(expression):
    nodes = {"fill": {"update": {"log": [4, 5]}}, "a": {"set": {"out": expression}}}
    return link(graph(nodes, FIELDS)).run().state["out"]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("1 + 2 * 3 - 4", 3),
        ("(1 + 2) * -n", -21),
        ("10 - 3 - 2", 5),
        ("[n / 2, n // 2, n % 2, 1e2]", [3.5, 3, 1, 100.0]),
        ("größe * 2", 5.0),
        ("`two words` + 1", 2),
        ("name + '!' + \"\\n\\u00e9\"", "né!\né"),
        ("log + [6]", [4, 5, 6]),
        ("[len(log), len(name), log[-1], name[0]]", [2, 2, 5, "n"]),
        ("info.in[1].b + info['in'][0]", 3),
        ("[4 in log, 4 not in log, 'in' in info, 'é' in name]", [True, False, True, True]),
        ("[1 < n < 9, 1 < n < 5, n != 7, n >= 7]", [True, False, False, True]),
        ("not_done and not n == 1", True),
        ("n > 9 and log[9]", False),
        ("info.none or 'fallback'", "fallback"),
        ("[true, False, null, info.none == None]", [True, False, None, True]),
        ("{'k': n, name: [],}", {"k": 7, "né": []}),
        (5, 5),
    ],
)
def test_value(expression, expected):
    assert repr(value_of(expression)) == repr(expected)


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("n / 0", "division by zero"),
        ("log[2]", "outside a length of 2"),
        ("info.missing", "has no key 'missing'"),
        ("info.none % 3", "cannot be applied to null"),
        ("name * 1000000000000", "larger than the limit"),
        ("1000000000000 * log", "larger than the limit"),
    ],
)
def test_failure(expression, words):
    with pytest.raises(fixir.RunError, match=words):
        value_of(expression)


@pytest.mark.parametrize(
    ("start", "growth"),
    [
        (3, "x * x"),
        ("ab", "x + x"),
        (b"ab", "x + x"),
        ([1], "x + x"),
        ([""], "x * 2"),
        ([], "[x, x]"),
        ({}, "{1: x, 2: x}"),
    ],
)
def test_a_value_that_doubles_in_a_loop_meets_a_limit(start, growth):
    fields = {"x": {"type": "any", "default": None}}
    source = graph({"a": {"set": {"x": growth}}}, fields, [{"from": "a", "to": "a"}])
    with pytest.raises(fixir.RunError, match="than the limit of"):
        link(source, limits=fixir.Limits(value_size=100_000)).run({"x": start})


@pytest.mark.parametrize(
    ("x", "size"),
    [
        ("abc", 3),
        ([1, None], 16),
        (["abc"], 11),
        ([2**640], 88),
        ([[1]], 80),
        ([{"key": "ab"}], 85),
    ],
)
def test_the_size_of_a_value(x, size):
    source = graph({"a": {"set": {"x": "x * 10"}}}, {"x": {"type": "any", "default": x}})
    assert link(source, limits=fixir.Limits(value_size=10 * size)).run().state == {"x": x * 10}
    with pytest.raises(fixir.RunError, match="larger than the limit"):
        link(source, limits=fixir.Limits(value_size=10 * size - 1)).run()


def test_a_template_that_doubles_meets_a_limit():
    derived = {"callable": "state_derived", "target_field": "s", "template": "{{ state.s }}" * 2}
    layer = {"type": "failure_isolation", "event_name": "e", "degraded_update": derived}
    nodes = {"a": {"raises": "boom", "middleware": [layer]}}
    source = graph(nodes, {"s": "ab"}, [{"from": "a", "to": "a"}])
    with pytest.raises(fixir.RunError, match="larger than the limit"):
        link(source).run()


@pytest.mark.parametrize("reducer", ["append", {"bounded_append": {"max_len": 10**9}}])
def test_an_appended_list_meets_a_limit(reducer):
    fields = {"log": appended() | {"reducer": reducer}}
    source = graph({"a": {"set": {"log": "log"}}}, fields, [{"from": "a", "to": "a"}])
    with pytest.raises(fixir.RunError, match="more than the limit of 100 items") as raised:
        link(source, limits=fixir.Limits(list_length=100)).run({"log": [1]})
    assert len(raised.value.recoverable_state["log"]) == 64
