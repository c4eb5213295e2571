"""Flattening: splicing, ids, the keys that are kept, its limits, and the command."""

import json

import pytest

import fixir
from fixir.compiler.canvas.export import flatten_bytes
from support import build, cli, diagnose, link, write
from support.canvas_graphs import (
    block,
    canvas,
    composite,
    counting,
    graph_in,
    graph_out,
    increment,
    nested,
    node,
    siblings,
)


def flattened(graph):
    flattening = flatten_bytes("g.json", json.dumps(graph).encode())
    assert flattening.graph, [str(found) for found in flattening.diagnostics]
    return flattening.graph


def wires(graph):
    edges = flattened(graph)["edges"]
    return [f"{e['source']}.{e['sourceHandle']} {e['target']}.{e['targetHandle']}" for e in edges]


def straight():
    return canvas([graph_in("x"), graph_out("y")], "in_x out_y")


def test_siblings_are_joined():
    assert wires(siblings(2)) == ["in_x.value c0__p.x", "c0__p.y c1__p.x", "c1__p.y out_y.value"]


def test_a_composite_may_feed_itself():
    two = [graph_in("a"), node("p"), graph_out("b"), graph_in("c"), node("q")]
    inner = canvas(two, "in_a p.x", "p.y out_b", "in_c q.x")
    graph = canvas([node("s"), composite("k", inner)], "s.y k.a", "k.b k.c")
    assert wires(graph) == ["s.y k__p.x", "k__p.y k__q.x"]


def test_a_ring_of_boundaries_alone_is_followed_once():
    graph = canvas(
        [node("s"), composite("k", straight()), node("t")], "s.y k.x", "k.y k.x", "k.y t.x"
    )
    assert wires(graph) == ["s.y t.x"]


def test_empty_handles_mean_the_default_ports():
    inner = canvas([node("i", "graphIn"), node("p"), node("o", "graphOut")], "i p.x", "p.y o")
    graph = canvas([node("s"), composite("k", inner), node("t")], "s.y k", "k t.x")
    del graph["edges"][0]["targetHandle"], graph["edges"][1]["sourceHandle"]
    assert wires(graph) == ["s.y k__p.x", "k__p.y t.x"]


def test_a_composite_with_a_loop_keeps_its_boundary_and_its_pairing():
    flat = flattened(block(composite("k", counting(2))))
    configs = {each["id"]: each["config"] for each in flat["nodes"]}
    assert list(configs) == ["in_x", "k__in_x", "k__l_in", "k__l_out", "k__p", "k__out_y", "out_y"]
    assert configs["k__l_in"]["pairedWith"] == "k__l_out"
    assert link(flat, {"work": increment}).run({"x": 0}).state == {"y": 2}


def test_keys_that_fixir_does_not_use_are_kept():
    inner = block(node("p") | {"label": "P", "position": {"x": 1, "y": 2}, "data": [None]})
    inner["edges"][1]["animated"] = True
    flat = flattened(block(composite("k", inner), name="n", viewport={"zoom": 2}))
    assert (flat["name"], flat["viewport"]) == ("n", {"zoom": 2})
    assert flat["nodes"][1] == inner["nodes"][1] | {"id": "k__p"}
    assert flat["edges"][1]["animated"]


def test_colliding_ids_are_told_apart_as_the_bundle_tells_them():
    memory = {"containers": [{"id": "m"}], "grants": ["p m"]}
    nodes = [composite("a", block(**memory)), node("a__p")]
    graph = canvas(nodes, "a__p.y a.x", containers=[{"id": "a__m"}])
    flat, program = flattened(graph), build(graph).select().program
    assert flat["traces"] == {"a__p~2": "a > p", "a__p": "a__p"}
    assert (
        flat["traces"].items()
        <= {id: program.trace(n) for n, id in enumerate(program.flat_ids)}.items()
    )
    assert flat["access_grants"] == [{"id": "a__g0", "node_id": "a__p~2", "container_id": "a__m~2"}]


def test_a_grant_finds_the_nearest_container():
    middle = block(composite("b", block(grants=["p m", "p far"])), containers=[{"id": "m"}])
    flat = flattened(block(composite("a", middle), containers=[{"id": "m"}, {"id": "far"}]))
    assert [grant["container_id"] for grant in flat["access_grants"]] == ["a__m", "far"]


def test_a_flat_graph_flattens_to_itself_and_serves_as_a_block():
    flat = flattened(block(composite("k", counting(2))))
    assert flattened(flat) == flat
    used = block(composite("again", flat))
    assert flattened(used)["traces"]["again__k__p"] == "again > k > p"
    assert [wire for wire in wires(used) if wire[:5] == "in_x."] == ["in_x.value again__in_x.value"]
    assert link(used, {"work": increment}).run({"x": 0}).state == {"y": 2}


def test_a_flat_graph_finds_its_containers_by_their_own_names():
    def work(inputs, ctx):
        ctx.graph_state.write("s", inputs["x"])

    inner = block(composite("b", block(grants=["p graph_state"])))
    inner["containers"] = [{"id": "graph_state", "states": {"s": {}}}]
    result = link(flattened(block(composite("a", inner))), {"work": work}).run({"x": 1})
    assert result.containers == {"a__graph_state": {"s": 1}}


def test_a_required_input_that_splicing_leaves_unwired_is_no_error_once_flat():
    inner = canvas([graph_in("x"), node("p", "textParse")], "in_x p.text")
    flat = flattened(canvas([composite("k", inner)]))
    assert {(found.severity, found.code) for found in diagnose(flat)} == {
        ("warning", "unwired_input"),
        ("warning", "never_fires"),
    }


def test_a_missing_source_stays_missing():
    inner = canvas([node("p")], "gone.y p.x", "p.y gone.x")
    assert wires(canvas([composite("k", inner), node("k__gone")])) == ["k__gone~.y k__p.x"]


@pytest.mark.slow
def test_depth_200():
    graph = nested(200)
    assert flattened(graph)["traces"]["c__" * 200 + "p"] == "c > " * 200 + "p"
    assert link(graph, {"work": increment}).run({"x": 1}).state == {"y": 2}


def test_wires_that_multiply_are_refused():
    doubling = canvas([graph_in("x"), graph_out("y")], "in_x out_y", "in_x out_y")
    graph = siblings(60)
    for each in graph["nodes"][1:-1]:
        each["subgraph"] = doubling
    [found] = diagnose(graph, limits=fixir.Limits(instructions=10_000))
    assert (found.code, bool(found.line)) == ("limit_exceeded", True)


@pytest.mark.parametrize("limit", ["inlining_depth", "flat_id_characters", "instructions"])
def test_limits(limit):
    [found] = diagnose(nested(9), limits=fixir.Limits(**{limit: 8}))
    assert (found.code, bool(found.line)) == ("limit_exceeded", True)


def test_the_commands(tmp_path):
    graph = write(tmp_path / "g.json", nested(2))
    fixir.compile(graph).save(bundle := tmp_path / "g.fxb")
    assert json.loads(cli("flatten", bundle).stdout) == flattened(nested(2))
    trace, *frames = cli("locate", bundle, "c__c__p").stdout.splitlines()
    lines = graph.read_text().splitlines()
    named = [lines[int(frame.split(":")[1]) - 1].strip() for frame in frames]
    assert (trace, named) == ("c > c > p", ['"id": "c",', '"id": "c",', '"id": "p",'])
    refused = cli("flatten", "-", stdin="entry: a\nnodes: {a: {}}")
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "not_a_canvas_graph" in refused.stderr
