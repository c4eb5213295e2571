import json
import random
from collections import Counter

import pytest

from fixir import FixirError
from fixir.tools.library.documents import parse, serialise
from fixir.tools.library.freeze import collapse, freeze
from fixir.tools.library.graphs import loop_bodies, ports
from fixir.tools.library.insert import insert
from fixir.tools.library.workspace import Workspace
from support import corpus, corpus_files
from support.library_graphs import (
    canvas,
    chain,
    container,
    flat,
    grants,
    graph_in,
    graph_out,
    looping,
    nested,
    random_canvas,
)

BLOCK = {"name": "Block"}


def essence(graph):
    """Return the flat nodes, wires and grants by tag. Untagged boundary nodes are spliced out."""
    graph = flat(graph)
    tags = {each["id"]: each.get("tag") for each in graph["nodes"]}
    held = {each["id"]: each["tag"] for each in graph["containers"]}
    wires = [
        (e["source"], e.get("sourceHandle"), e["target"], e.get("targetHandle"))
        for e in graph["edges"]
    ]
    for id in (id for id, tag in tags.items() if tag is None):
        entering, leaving = [w for w in wires if w[2] == id], [w for w in wires if w[0] == id]
        wires = [w for w in wires if id not in (w[0], w[2])]
        wires += [(*first[:2], *second[2:]) for first in entering for second in leaving]
    return (
        sorted(tag for tag in tags.values() if tag is not None),
        Counter((tags[a], output or "", tags[b], input or "") for a, output, b, input in wires),
        sorted(held.values()),
        Counter(
            (tags.get(g["node_id"]), held.get(g["container_id"])) for g in graph["access_grants"]
        ),
    )


def random_selection(graph, rng):
    """Return some nodes, with the whole of each loop that has an end among them."""
    ids = [each["id"] for each in graph["nodes"] if each.get("type") not in ("graphIn", "graphOut")]
    chosen = set(rng.sample(ids, rng.randint(1, min(len(ids), 6))))
    for start, body in 3 * list(loop_bodies(graph).items()):
        if {start, body[0]} & chosen:
            chosen |= {start, *body}
    return sorted(chosen)


@pytest.mark.parametrize("seed", range(120))
def test_a_selection_put_back_as_a_composite_gives_the_same_wires(seed):
    graph, rng = random_canvas(seed), random.Random(seed)
    expected = essence(graph)
    for _ in range(2):  # The second selection may hold the first composite.
        selection, before = random_selection(graph, rng), serialise(graph)
        assert flat(freeze(graph, BLOCK, selection))["kind"] == "node"
        collapsed = collapse(graph, BLOCK, selection)

        assert serialise(graph) == before
        assert not set(selection) & {each["id"] for each in collapsed["nodes"]}
        assert essence(collapsed) == expected
        graph = collapsed


@pytest.mark.parametrize("path", corpus_files("canvas/graphs/*.json"))
def test_real_graphs_keep_their_wires(path, tmp_path):
    graph, workspace = json.loads(corpus(path).read_bytes()), Workspace(tmp_path)
    inner = [each for node in graph["nodes"] for each in node.get("subgraph", {}).get("nodes", [])]
    for tag, each in enumerate([*graph["nodes"], *inner, *graph.get("containers", [])]):
        each["tag"] = tag
    id = workspace.save(workspace.graphs, graph).id

    workspace.freeze(id, BLOCK, random_selection(graph, random.Random(path)), replace=True)

    assert essence(json.loads(workspace.graphs.read(id))) == essence(graph)


def test_cut_wires_share_a_port_only_if_they_leave_the_same_output():
    graph = canvas(
        ["p", "q", "a", "b", "r", graph_out("end", "answer")],
        [
            "p.out a.in",
            "p.out b.left",
            "q.out a.in",
            "a.out r.in",
            "a.out r.more",
            "b.out end.value",
        ],
    )
    block = freeze(graph, BLOCK, ["a", "b"])

    assert (ports(block, "graphIn"), ports(block, "graphOut")) == (
        ["in", "in_2"],
        ["out", "answer"],
    )


def test_a_graph_keeps_its_own_boundary_nodes_and_lends_their_names():
    collapsed = collapse(chain(), BLOCK, ["start", "a", "b", "end"])

    start, composite, end = collapsed["nodes"]
    assert (start["id"], composite["id"], end["id"]) == ("start", "block", "end")
    assert [ports(composite["subgraph"], way) for way in ("graphIn", "graphOut")] == [
        ["text"],
        ["result"],
    ]


@pytest.mark.parametrize(
    ("selection", "code", "help"),
    [
        (["loop_in", "body", "viewer"], "loop_cut", "`loop_out`"),
        (["body", "loop_out"], "loop_cut", "`loop_in`"),
        (["loop_in", "loop_out", "viewer"], "loop_cut", "`body`"),
        (["loop_in", "loop_out", "body"], "loop_cut", "`viewer`"),
        (["bodi"], "unknown_node", "`body`"),
        (["end"], "empty_selection", ""),
    ],
)
def test_selections_that_are_refused(selection, code, help):
    with pytest.raises(FixirError) as caught:
        freeze(looping(), BLOCK, selection)
    assert caught.value.code == code
    assert help in (caught.value.help or "")


def with_containers():
    return chain(
        containers=[container(id) for id in ("private", "both", "graph_state", "theirs")],
        access_grants=grants(
            ("a", "private"), ("a", "both"), ("a", "graph_state"), ("b", "both"), ("b", "theirs")
        ),
    )


def held(graph):
    return [(grant["node_id"], grant["container_id"]) for grant in flat(graph)["access_grants"]]


def test_a_container_moves_only_if_the_selection_alone_uses_it():
    assert held(collapse(with_containers(), BLOCK, ["a"])) == [
        ("b", "both"),
        ("b", "theirs"),
        ("block__a", "block__private"),
        ("block__a", "both"),
        ("block__a", "graph_state"),
    ]


def test_inserting_brings_the_shared_containers_and_states_that_the_graph_lacks():
    own = {"id": "both", "label": "mine", "states": {"other": {"type": "counter"}}}
    graph = insert(chain(containers=[own]), freeze(with_containers(), BLOCK, ["a"]))

    both, graph_state = graph["containers"]
    assert (both["label"], list(both["states"])) == ("mine", ["other", "log"])
    assert graph_state == container("graph_state")


def test_grants_by_flat_id_follow_their_composite_or_are_refused():
    graph = collapse(with_containers(), {"name": "c"}, ["a"])
    graph["access_grants"] = grants(("c__a", "theirs"))
    assert ("block__c__a", "block__theirs") in held(collapse(graph, BLOCK, ["c"]))

    graph["access_grants"] = grants(("b", "c__private"))
    with pytest.raises(FixirError, match="no longer reach into `c`"):
        freeze(graph, BLOCK, ["c"])


def test_keys_that_fixir_does_not_use_are_kept():
    graph = chain(presetId="p", viewport={"zoom": 1.5})
    graph["nodes"][1] |= {"colour": "red", "position": {"x": 10, "y": 20}}
    graph["edges"] = [edge | {"animated": True} for edge in graph["edges"]]
    collapsed = collapse(graph, BLOCK, ["a"])

    composite = collapsed["nodes"][1]
    assert (collapsed["presetId"], collapsed["viewport"]) == ("p", {"zoom": 1.5})
    assert composite["position"] == {"x": 10, "y": 20}
    assert graph["nodes"][1] in composite["subgraph"]["nodes"]
    assert [edge["animated"] for edge in flat(collapsed)["edges"]] == [True] * 3


def test_an_inserted_node_shares_nothing_with_its_source():
    block = freeze(chain(), BLOCK)
    graph = insert(chain(), block)
    block["nodes"][1]["config"]["changed"] = True

    assert graph["nodes"][-1]["subgraph"]["nodes"][1]["config"] == {}


def test_a_new_composite_collides_with_no_id_flat_or_not():
    graph, block = canvas(["block__a", "block_2"], []), freeze(chain(), BLOCK)
    graph = insert(insert(graph, block), block)

    assert [each["id"] for each in graph["nodes"][2:]] == ["block_3", "block_4"]
    for id in ("block", "block_3", ""):
        with pytest.raises(FixirError) as caught:
            insert(graph, block, id=id)
        assert caught.value.code == "duplicate_id"


def test_inserting_wires_the_ports_that_it_is_given():
    graph, block = canvas([graph_in("i", "x"), graph_out("o", "y")], []), freeze(chain(), BLOCK)
    wired = insert(
        graph, block, inputs=[("text", "i", "value")], outputs=[("result", "o", "value")]
    )

    assert {(edge["source"], edge["target"]) for edge in flat(wired)["edges"]} == {
        ("i", "block__a"),
        ("block__a", "block__b"),
        ("block__b", "o"),
    }
    with pytest.raises(FixirError, match="no graphIn port `result`"):
        insert(graph, block, inputs=[("result", "i", "value")])


@pytest.mark.parametrize(("host", "pinned"), [({}, 3), ({"step_budget": 3}, None)])
def test_a_loop_keeps_its_budget_in_another_graph(host, pinned):
    graph = insert(chain(**host), freeze(looping(step_budget=3), BLOCK))

    (start,) = (each for each in flat(graph)["nodes"] if each["type"] == "iterIn")
    assert start["config"].get("step_budget") == pinned


@pytest.mark.slow
def test_depth_is_no_obstacle(tmp_path):
    workspace = Workspace(tmp_path)
    id = workspace.save(workspace.graphs, nested(400)).id
    workspace.freeze(id, BLOCK, ["c"], replace=True)

    deepest = flat(parse("graph.json", workspace.graphs.read(id)))["nodes"][1]
    assert deepest["id"] == "block__" + "c__" * 400 + "a"


def test_a_file_is_written_as_python_would_write_it():
    graph = chain(extra=[[], {}, None, True, -0.5, 10**30, 'é"\n', {"k": [1, [2]]}])
    assert serialise(graph).decode() == json.dumps(graph, indent=2, ensure_ascii=False) + "\n"
    assert parse("graph.json", serialise(graph | {"odd": "\ud800"})) == graph | {"odd": "\ud800"}
