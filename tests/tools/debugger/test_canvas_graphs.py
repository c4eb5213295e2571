"""Debugging canvas graphs, whose composites have no code and no frames of their own."""

import json

import fixir
from support import corpus, write
from support.debugger import Session, adapter


def wires(*pairs):
    ends = [[end.split(".") for end in pair.split(">")] for pair in pairs]
    return [
        {"id": f"e{n}", "source": a, "sourceHandle": out, "target": b, "targetHandle": into}
        for n, ((a, out), (b, into)) in enumerate(ends)
    ]


def node(id, type="add", **config):
    return {"id": id, "type": type, "config": config}


def composite(id):
    inner = {
        "nodes": [
            node("in", "graphIn", portName="x"),
            node("one"),
            node("two"),
            node("out", "graphOut", portName="y"),
        ],
        "edges": wires("in.value>one.x", "one.y>two.x", "two.y>out.value"),
    }
    return node(id, "compositeNode") | {"subgraph": inner}


# The schedule runs `a > one`, `b > one`, `a > two` and `b > two` in turn.
SIDE_BY_SIDE = {
    "name": "side_by_side",
    "nodes": [
        node("seed"),
        composite("a"),
        composite("b"),
        node("sum"),
        node("end", "graphOut", portName="total"),
    ],
    "edges": wires("seed.y>a.x", "seed.y>b.x", "a.y>sum.x", "b.y>sum.z", "sum.y>end.value"),
}


def add(inputs):
    return {"y": sum(inputs.values()) + 1}


def debug(*commands, handler=add):
    return Session(SIDE_BY_SIDE, commands, {"add": handler})


def test_step_enters_each_composite_once():
    assert debug(*"s" * 9).stops == [
        *("a", "a > one", "b", "b > one", "a > two", "b > two", "sum", "end", "END")
    ]


def test_next_keeps_to_its_graph_though_composites_interleave():
    assert debug(*"nnnn").stops == ["a", "b", "sum", "end"]
    assert debug(*"ssnn").stops == ["a", "a > one", "a > two", "sum"]
    assert debug(*"ssr").stops == ["a", "a > one", "sum"]


def test_a_node_shows_its_ports_and_a_composite_what_waits_within():
    replies = debug(
        "n", "p", "b b > two, x == 2", "c", "where", "p", "s", "back", "p inputs.x"
    ).replies
    assert replies[1].startswith("seed changed outputs.y = 1\n")
    assert replies[2] == 'inboxes = {"a__one": {"x": 1}}'
    assert [line[2:].split("  ")[0] for line in replies[5].split("\n")] == ["b", "b > two"]
    assert replies[6] == 'inputs = {"x": 2}\noutputs = {}'
    assert replies[9] == "2"


def test_breakpoints_on_lines_composites_and_ports():
    lines = json.dumps(SIDE_BY_SIDE, indent=1).split("\n")
    type_of_two = next(number for number, line in enumerate(lines, 2) if '"id": "two"' in line)
    session = debug(f"b flow.json:{type_of_two}", "b b", "watch y, y > 5", "watch total", *"ccccc")
    assert session.stops == ["b", "a > two", "sum", "end", "END"]


def test_a_failure_within_a_composite():
    session = debug("c", "p x", "up", handler=lambda inputs: {"y": 2 // (2 - inputs.get("x", 0))})
    assert session.stops == ["a > two", "a"]
    assert "ZeroDivisionError" in session.replies[1] and session.replies[2] == "2"


def test_in_an_editor(tmp_path):
    program = write(tmp_path / "flow.json", SIDE_BY_SIDE)
    handlers = write(tmp_path / "adding.py", "def add(inputs): return {'y': 1}")
    with adapter() as client:
        client.ask("launch", program=str(program), handlers=str(handlers))
        client.ask("setFunctionBreakpoints", breakpoints=[{"name": "a__two"}])
        client.ask("configurationDone")
        client.event("stopped")
        frames = client.ask("stackTrace", threadId=1)["stackFrames"]
        assert [frame["name"] for frame in frames] == ["a > two", "a"]
        assert client.ask("evaluate", expression="x", frameId=frames[0]["id"])["result"] == "1"
        assert client.move("stepOut")[1]["name"] == "sum"


def test_stepping_through_nested_loops_and_back_is_a_round_trip():
    bundle = fixir.compile(corpus("canvas", "nested", "loop_in_composite_in_loop.json"))
    handlers = {"*": lambda inputs: {"out": 1}}
    forwards = Session(bundle, "s" * 200, handlers)
    backwards = Session(bundle, ["c", *["back"] * len(forwards.stops)], handlers)
    assert backwards.stops[:-1] == forwards.stops[::-1]
    assert (forwards.stops.count("a"), forwards.stops.count("a > p")) == (3, 6)
