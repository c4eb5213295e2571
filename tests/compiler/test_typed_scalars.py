"""An unquoted `no`, a number or a date means what the type of its field says, wherever it stands."""

import pytest

from support import build, diagnose, graph, link

INNER = """
subgraphs:
  inner:
    state: {fields: {ok: {type: bool, default: true}}}
    entry: x
    nodes: {x: {raises: boom}}
    edges: [{from: x, to: END}]
state: {fields: {all: {type: list, default: []}, fine: {type: bool, default: true}}}
entry: a
edges: [{from: a, to: END}]
"""
LAYERS = [
    "{type: failure_isolation, event_name: e, degraded_update: {%s: no}}",
    "{type: error_recovery, partial_update: {%s: no}}",
]


@pytest.mark.parametrize("layer", LAYERS)
def test_an_update_around_an_instance(layer):
    options = f"collect_field: ok, target_field: all, instance_middleware: [{layer % 'ok'}]"
    flow = link(INNER + "nodes: {a: {fan_out: {subgraph: inner, count: 1, " + options + "}}}")
    assert repr(flow.run().state["all"]) == "[False]"


@pytest.mark.parametrize("name", ["ok", "fine"])
def test_an_update_around_a_branch_by_either_name(name):
    branch = "{subgraph: inner, outputs: {fine: ok}, middleware: [" + LAYERS[0] % name + "]}"
    flow = link(INNER + "nodes: {a: {parallel_branches: {branches: {b: " + branch + "}}}}")
    assert flow.run().state["fine"] is False


def test_a_signal_for_a_field_of_a_subgraph():
    source = INNER + "nodes: {a: {subgraph: inner}}\ninvoke: {signal_payload: {ok: no}}"
    assert build(source).cases[0].scenario["invoke"]["signal_payload"]["ok"] is False


def test_an_update_for_a_reducer_that_takes_many():
    flow = link("""
        state:
          fields:
            flags: {type: list<bool>, default: [], reducer: concat_flatten}
            named: {type: "dict<string,bool>", default: {}, reducer: merge_all}
        entry: a
        nodes: {a: {update: {flags: [[yes, no]], named: [{1: yes}]}}}
        edges: [{from: a, to: END}]
    """)
    assert flow.run().state == {"flags": [True, False], "named": {"1": True}}


def test_a_date_under_set_is_no_subtraction():
    nodes = {"a": {"set": {"day": "2024-10-12", "n": "2024 - 10 - 12"}}}
    assert link(graph(nodes, {"day": "", "n": 0})).run().state == {"day": "2024-10-12", "n": 2002}


@pytest.mark.parametrize(
    ("test", "warned"),
    [
        ({"if_field": "text", "equals": 1.1}, True),
        ({"if_field": "flag", "equals": "true"}, True),
        ({"if": "flag and len(text) != '1'"}, True),
        ({"if_field": "text", "equals": "1.10"}, False),
        ({"if_field": "text", "equals": None}, False),
        ({"if": "len(text) == 4.0 and flag == 1"}, False),
    ],
)
def test_a_comparison_that_the_types_settle_is_a_warning(test, warned):
    edge = {"from": "a", "condition": test | {"then": "END", "else": "END"}}
    found = diagnose(graph({"a": {"noop": True}}, {"text": "1.10", "flag": True}, [edge]))
    assert [(d.severity, d.code) for d in found] == [
        ("warning", "expression_type_mismatch")
    ] * warned
