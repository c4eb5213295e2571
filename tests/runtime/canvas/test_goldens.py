"""The corpus's real graphs, run under the stub that their goldens were recorded with."""

import hashlib
import json
from collections import defaultdict

import pytest

import fixir
from fixir.compiler.canvas.export import flatten_bytes
from support import build, corpus, corpus_files

STRUCTURAL = ("graphIn", "graphOut", "iterIn", "iterOut")


def digest(value):
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def run_under_stub(graph, flat, ports):
    types = {node["id"]: node["type"] for node in flat["nodes"]}
    states = {container["id"]: container["states"] for container in flat["containers"]}
    stops, calls = defaultdict(dict), defaultdict(list)
    for edge in flat["edges"]:
        handles, handle = stops[edge["source"]], edge["sourceHandle"]
        is_stop = edge["targetHandle"] == "stop" and types[edge["target"]] == "iterOut"
        handles[handle] = handles.get(handle) or is_stop

    def stub(inputs, ctx):
        node = ctx.node_id
        calls[node].append(inputs)
        k = len(calls[node])
        for id, container in ctx.containers.items():
            for name, state in states[id].items():
                counts = state.get("type") == "counter"
                container.write(name, 1 if counts else digest([node, f"{id}.{name}", k, inputs]))
        return {
            handle: k % 3 == 0 if is_stop else digest([node, handle, k, inputs])
            for handle, is_stop in stops[node].items()
        }

    result = fixir.link(build(graph), {"*": stub}, ports=ports).run()
    return {
        "outputs": result.state,
        "containers": result.containers,
        "digests": {node: digest(inputs) for node, inputs in calls.items()},
        "fired": {id: len(calls[id]) for id, type in types.items() if type not in STRUCTURAL},
    }


@pytest.mark.parametrize("name", corpus_files("canvas/graphs/*.json"))
@pytest.mark.slow
def test_golden(name):
    golden = json.loads(corpus(name.replace("graphs", "goldens", 1)).read_text())
    expected = golden.get("static", golden["upstream"])
    del expected["iterations"]
    raw = corpus(name).read_bytes()
    graph, flat = json.loads(raw), flatten_bytes(name, raw).graph
    assert run_under_stub(graph, flat, golden["ports"]) == expected
    if any("subgraph" in node for node in graph["nodes"]):
        assert run_under_stub(flat, flat, golden["ports"]) == expected
