"""Each fault of a canvas graph gives one diagnostic, at the right text, at any depth."""

import pytest

from support import diagnose
from support.canvas_graphs import (
    block,
    canvas,
    composite,
    counting,
    graph_in,
    graph_out,
    loop,
    node,
)


def changed(graph, *path, to):
    *parents, last = path
    part = graph
    for key in parents:
        part = part[key]
    part[last] = to
    return graph


def llm(id, **required):
    return node(id, "llmCall", ports=[{"name": k, "required": v} for k, v in required.items()])


def state(**declaration):
    return canvas([node("a")], containers=[{"id": "m", "states": {"s": declaration}}])


def two_loops(*wires):
    nodes = [node("s"), *loop("a"), node("p"), *loop("b"), node("q")]
    return canvas(nodes, "s.y a_in.init", "a_in.init p.x", "b_in.init q.x", *wires)


def late(*pivots, first, second, more=()):
    """`first` gets a value from `s` at once, and `second` one that is two nodes behind."""
    wires = [f"s.y {first}", "s.y t.x", "t.y u.x", f"u.y {second}", *more]
    return canvas([node("s"), node("t"), node("u"), *pivots], *wires)


def typed(given, taken):
    graph = counting()
    graph["nodes"][2]["config"]["ports"][0]["wire_type"] = given
    graph["nodes"][3] = node("p", "llmCall", ports=[{"name": "x", "wire_type": taken}])
    return graph


NESTED = ("p.y b_in.init", "q.y b_out.v", "b_out.final_v a_out.v")
ERRORS = [
    ("canvas_schema_invalid", "3", canvas([node("a"), 3])),
    ("canvas_schema_invalid", "{", canvas([node("a"), {"type": "work"}])),
    ("canvas_schema_invalid", "[", canvas([{"id": "a", "config": []}])),
    ("canvas_schema_invalid", "-1", counting(-1)),
    ("canvas_schema_invalid", '"x"', state(type="counter", config={"initial_value": "x"})),
    ("invalid_state_type", '"IMAGE"', state(value_type="IMAGE")),
    ("duplicate_id", '"a"', canvas([node("a"), node("a")])),
    ("duplicate_id", '"m"', canvas([node("a")], containers=[{"id": "m"}, {"id": "m"}])),
    ("removed_spelling", '"termination"', canvas([node("a", "termination")])),
    (
        "removed_spelling",
        '"loop_ports"',
        changed(counting(), "nodes", 1, "config", "loop_ports", to=[]),
    ),
    ("unwired_input", '"a"', canvas([node("a", "textParse")])),
    ("unwired_input", '"a"', canvas([llm("a", x=True)])),
    ("unpaired_loop", '"p"', changed(counting(), "nodes", 1, "config", "pairedWith", to="p")),
    ("unpaired_loop", '"a"', canvas([node("a", "iterIn")])),
    (
        "unpaired_loop",
        '"l_in"',
        canvas([*loop("l", required=False), loop("l", required=False)[1] | {"id": "z"}]),
    ),
    ("loop_without_ports", '"l_out"', canvas(loop("l", carried=()))),
    ("unknown_port", '"z"', canvas([node("a"), composite("k", block())], "a.y k.z")),
    ("unknown_port", '"z"', canvas([node("a"), composite("k", block())], "k.z a.x")),
    ("unknown_port", '"z"', changed(counting(), "edges", 1, "sourceHandle", to="z")),
    ("unknown_port", '"z"', changed(counting(), "edges", 3, "targetHandle", to="z")),
    ("unknown_port", '"v"', changed(counting(), "edges", 4, "sourceHandle", to="v")),
    ("wire_type_mismatch", '"x"', typed("TEXT", "IMAGE")),
    ("wire_type_mismatch", '"x"', typed("LIST[TEXT]", "TEXT")),
    (
        "overlapping_loops",
        '"b_in"',
        two_loops("s.y b_in.init", "p.y q.z", "q.y a_out.v", "q.y b_out.v"),
    ),
    ("wire_crosses_loops", '"e6"', two_loops(*NESTED, "p.y q.z")),
]
WARNINGS = [
    ("dangling_edge", '"b"', canvas([node("a")], "a.y b.x")),
    ("duplicate_id", '"e0"', changed(block(), "edges", 1, "id", to="e0")),
    ("unknown_option", '"count"', state(type="count")),
    ("unknown_port", '"z"', canvas([node("a", "nullSource"), node("b")], "a.z b.x")),
    ("hooks_ignored", '"hooks"', canvas([node("a")], hooks=[{"command": "true"}])),
    ("hooks_ignored", '"hooks"', canvas([node("a", hooks=[{"command": "true"}])])),
    ("dangling_grant", '"m"', canvas([node("a")], grants=["a m"])),
    ("dangling_grant", '"b"', canvas([node("a")], grants=["b m"], containers=[{"id": "m"}])),
    (
        "wire_cycle",
        '"e2"',
        canvas([node("s"), node("a"), node("b")], "s.y a.x", "a.y b.x", "b.y a.x"),
    ),
    (
        "loops_in_sequence",
        '"b_in"',
        two_loops("p.y a_out.v", "a_out.final_v b_in.init", "q.y b_out.v"),
    ),
    (
        "mixed_after_loop",
        '"e3"',
        canvas(
            [node("s"), *loop("l"), node("t")],
            "s.y l_in.init",
            "l_in.init l_out.v",
            "l_out.final_v t.x",
            "s.y t.z",
        ),
    ),
    (
        "race_early_start",
        '"l_in"',
        late(*loop("l"), first="l_in.a", second="l_in.b", more=["l_in.a l_out.v"]),
    ),
    ("race_overtaken_input", '"m"', late(llm("m", a=True, b=False), first="m.a", second="m.b")),
    (
        "race_early_close",
        '"l_out"',
        canvas(
            [node("s"), *loop("l", required=False), node("t"), node("u")],
            "s.y l_in.a",
            "l_in.a l_out.v",
            "l_in.a t.x",
            "t.y u.x",
            "u.y l_out.stop",
        ),
    ),
    (
        "never_fires",
        '"m"',
        canvas(
            [node("s"), *loop("l"), llm("m", a=True, b=True)],
            "s.y l_in.a",
            "l_in.a m.a",
            "l_in.iterout_v m.b",
            "m.y l_out.v",
        ),
    ),
    ("never_fires", '"l_in"', canvas(loop("l"), "l_in.step l_out.v")),
]


def fed(graph):
    """Return `graph` as a composite in a composite, with a value for its port `x` if it has one."""
    wires = ["s.y inner.x"] if graph_in("x") in graph["nodes"] else []
    return canvas([composite("outer", canvas([node("s"), composite("inner", graph)], *wires))])


@pytest.mark.parametrize("deep", [False, True])
@pytest.mark.parametrize(
    ("severity", "code", "text", "graph"),
    [("error", *row) for row in ERRORS] + [("warning", *row) for row in WARNINGS],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_fault_gives_one_diagnostic(severity, code, text, graph, deep):
    [found] = diagnose(fed(graph) if deep else graph)
    assert (found.severity, found.code) == (severity, code)
    assert found.source.text[found.span[0] :].startswith(text)
    assert ("in the composite `outer > inner`" in str(found)) == deep


@pytest.mark.parametrize(
    "graph",
    [
        counting(),
        two_loops(*NESTED),
        typed("TEXT", "LIST[TEXT]"),
        typed("TEXT", "A_TYPE_OF_A_PLUGIN"),
        typed("ACTION", "DISCRETE_ACTION"),
        late(llm("m", a=True, b=True), first="m.a", second="m.b"),
        late(node("m", "textViewer"), first="m.a", second="m.b"),
        canvas([{"id": "a", "config": None, "subgraph": {"nodes": []}}], hooks=[], state=1),
        canvas([node("a", "llmCall", ports=[{"name": "", "required": True}])]),
        state(type="counter", config={"initial_value": "", "max_size": ""}),
        block(entry="an unknown key"),
        {"eval_graph": False},
    ],
)
def test_sound_graphs_give_nothing(graph):
    assert diagnose(graph) == ()


def test_independent_errors_are_reported_together():
    graph = canvas([node("a"), node("a"), composite("k", block())], "a.y k.z", "a.y b.x")
    assert [found.code for found in diagnose(graph)] == [
        "duplicate_id",
        "unknown_port",
        "dangling_edge",
    ]


def test_a_node_that_bypasses_an_inner_loop_may_race():
    nodes = [node("s"), *loop("l"), composite("k", counting()), node("t")]
    graph = canvas(nodes, "s.y l_in.a", "l_in.a k.x", "k.y t.x", "l_in.a t.z", "t.y l_out.v")
    [found] = diagnose(graph)
    assert found.code == "race_overtaken_input"
    assert "`t` before its optional input `x` arrives, unless its handler requires" in found.message


def test_what_an_evaluation_needs_is_a_warning():
    assert [found.code for found in diagnose({"nodes": [node("a")]})] == ["no_output"]
    graph = canvas(
        [node("s"), *loop("l"), graph_out("success")],
        "s.y l_in.a",
        "l_in.a l_out.v",
        "l_in.a out_success",
        eval_graph=True,
    )
    assert [found.code for found in diagnose(graph)] == ["score_before_loop_ends"]
    assert diagnose(graph | {"kind": "node"}) == ()


@pytest.mark.parametrize("edges", [[], [{"from": "a", "to": "END"}]])
def test_a_fixture_whose_nodes_are_a_list_is_still_a_fixture(edges):
    graph = {"state": {"fields": {}}, "nodes": [{"a": {}}], "edges": edges}
    assert {found.code for found in diagnose(graph)} == {"fixture_schema_invalid"}
