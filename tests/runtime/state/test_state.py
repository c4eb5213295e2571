import pytest

import fixir
from support import appended, graph, link


def merged(reducer, prior, *updates, kind="any"):
    nodes = {f"n{i}": {"update": {"x": update}} for i, update in enumerate(updates)}
    field = {"type": kind, "default": prior, "reducer": reducer}
    return link(graph(nodes, {"x": field})).run().state["x"]


def failure(source, handlers=None, given=None, **options):
    with pytest.raises(fixir.RunError) as raised:
        link(source, handlers).run(given, **options)
    return raised.value


BY_ID = {"merge_by_key": {"key": "id"}}
REDUCTIONS = [
    ("last_write_wins", 1, [2, 3], 3),
    ("append", [1], [[2], [], [3, 4]], [1, 2, 3, 4]),
    ("merge", {"a": 1, "b": {"c": 1}}, [{"b": {"d": 2}}], {"a": 1, "b": {"d": 2}}),
    ("concat_flatten", [1], [[[2], [], [[3]]]], [1, 2, [3]]),
    ("merge_all", {"a": 1}, [[{"a": 2}, {"a": 3, "b": 1}]], {"a": 3, "b": 1}),
    ({"bounded_append": {"max_len": 2}}, [1], [[2, 3]], [2, 3]),
    ({"bounded_append": {"max_len": 2}}, [1, 2, 3], [[]], [1, 2, 3]),
    ("dedupe_append", [1, 1], [[2, 1, 2]], [1, 1, 2]),
    ({"dedupe_append": {"key": "id"}}, [{"id": 1}], [[{"id": 1, "v": 2}]], [{"id": 1}]),
    (BY_ID, [{"id": 1}, {"id": 1}], [[{"id": 2}, {"id": 1, "v": 1}]], [{"id": 1}, {"id": 1, "v": 1}, {"id": 2}]),
]  # fmt: skip


@pytest.mark.parametrize(("reducer", "prior", "updates", "expected"), REDUCTIONS)
def test_reducers(reducer, prior, updates, expected):
    assert merged(reducer, prior, *updates) == expected


@pytest.mark.parametrize(("reducer", "prior", "updates", "_"), REDUCTIONS)
def test_branches_that_write_one_field_merge_as_if_in_sequence(reducer, prior, updates, _):
    updates = updates * 2
    branches = {f"b{i}": {"call": {"update": {"x": update}}} for i, update in enumerate(updates)}
    field = {"type": "any", "default": prior, "reducer": reducer}
    source = graph({"p": {"parallel_branches": {"branches": branches}}}, {"x": field})
    assert link(source).run().state["x"] == merged(reducer, prior, *updates)


@pytest.mark.parametrize(
    ("reducer", "prior", "update"),
    [
        ("append", [], "ab"),
        ("append", 1, [2]),
        ("merge", {}, [1]),
        ("concat_flatten", [], [1]),
        ("merge_all", {}, {"a": 1}),
        ({"bounded_append": {"max_len": 2}}, [], "ab"),
        ("dedupe_append", [], [[1]]),
        (BY_ID, [], [{"other": 1}]),
    ],
)
def test_a_reducer_error_names_field_reducer_and_node_and_keeps_the_state(reducer, prior, update):
    fields = {"n": 0, "x": {"type": "any", "default": prior, "reducer": reducer}}
    error = failure(graph({"a": {"update": {"n": 1, "x": update}}}, fields))
    assert (error.category, error.raised_from, error.details["field"]) == (
        "reducer_error",
        "a",
        "x",
    )
    assert error.details["reducer"] in str(reducer)
    assert error.recoverable_state == {"n": 0, "x": prior}
    assert isinstance(error.__cause__, TypeError | LookupError)


FIELDS = {
    "n": 0,
    "ratio": 0.5,
    "log": appended("list<int>"),
    "deep": {"type": "dict<string,list<int>>", "default": {"k": [1]}, "reducer": "merge"},
}
CYCLE = []
CYCLE.append(CYCLE)


@pytest.mark.parametrize(
    ("update", "words"),
    [
        ({"n": "1"}, "expected int, found string '1'"),
        ({"n": True}, "found bool"),
        ({"n": None}, "found null"),
        ({"ratio": "x"}, "expected float"),
        ({"log": [1, "x"]}, "expected int, found string 'x'"),
        ({"deep": {"k": [1.5]}}, "at deep['k'][0]"),
        ({"deep": {1: []}}, "a key"),
        ({"log": CYCLE}, "contains itself"),
        ({"nn": 1}, "no field `nn`"),
        ({1: 1}, "no field `1`"),
        ([1], "must return a mapping"),
    ],
)
def test_an_update_is_checked(update, words):
    error = failure(graph({"a": {"handler": "h"}}, FIELDS), {"h": lambda state: update})
    assert error.category == "state_validation_error"
    assert words in error.message


def test_the_input_is_checked_and_replaces_the_cases_initial_state():
    source = graph({"a": {"noop": True}}, {"n": 0, "m": 0}, initial_state={"n": 1})
    assert link(source).run().state == {"n": 1, "m": 0}
    assert link(source).run({"m": 2}).state == {"n": 0, "m": 2}
    assert failure(source, given={"n": "x"}).category == "state_validation_error"
    assert failure(source, given={"nn": 1}).help == "did you mean `n`?"
    assert "`url`" in failure(graph({"a": {"noop": True}}, {"url": {"type": "string"}})).message


def test_a_value_that_enters_a_subgraph_is_checked():
    inner = graph({"x": {"noop": True}}, {"text": ""})
    source = graph({"a": {"subgraph": "s", "inputs": {"text": "n"}}}, subgraphs={"s": inner})
    assert failure(source).category == "state_validation_error"


def test_a_handler_cannot_corrupt_anything():
    kept = []

    def vandal(state, ctx):
        assert type(state["log"]) is list
        assert (state["deep"]["k"], ctx.config) == ([1], {"limits": [1]})
        for victim in (state["log"], state["deep"]["k"], ctx.config["limits"], *kept):
            victim.append(99)
        state["n"] = 99
        kept.append([len(kept)])
        return {"log": kept[-1]}

    node = {"handler": "vandal", "with": {"limits": [1]}}
    flow, given = link(graph({"a": node, "b": node}, FIELDS), {"vandal": vandal}), {"log": [7]}
    for _ in range(2):
        kept.clear()
        result = flow.run(given)
        assert result.state == {"n": 0, "ratio": 0.5, "log": [7, 0, 1], "deep": {"k": [1]}}
        result.state["deep"]["k"].append(99)
    assert given == {"log": [7]}


def test_states_that_a_handler_keeps_do_not_change_later():
    seen = []

    def step(state):
        seen.append(state)
        return {"log": [state["n"]], "n": state["n"] + 1}

    link(graph({name: {"handler": "step"} for name in "abc"}, FIELDS), {"step": step}).run()
    assert [(state["n"], state["log"]) for state in seen] == [(0, []), (1, [0]), (2, [0, 1])]


def test_copies_of_a_growing_list_grow_apart():
    fields = {"log": appended("list<int>"), "out": {"type": "list<int>", "default": []}}
    nodes = {
        "a": {"update": {"log": [1]}},
        "s": {"subgraph": "s", "inputs": {"log": "log"}, "outputs": {"out": "log"}},
        "b": {"update": {"log": [3]}},
    }
    source = graph(nodes, fields, subgraphs={"s": graph({"x": {"update": {"log": [2]}}}, fields)})
    assert link(source).run().state == {"log": [1, 3], "out": [1, 2]}


def test_the_directives_of_one_node_add_up_in_order():
    node = {"update": {"log": [1], "n": 5}, "subgraph": "s", "set": {"log": "[n + 3]"}}
    inner = graph({"x": {"update": {"log": [2]}}}, {"log": appended()})
    state = link(graph({"a": node}, FIELDS, subgraphs={"s": inner})).run().state
    assert (state["log"], state["n"]) == ([1, 2, 3], 5)
