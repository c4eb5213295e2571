"""The corpus's nested graphs give their expected flat form or error."""

import json

import pytest

from fixir.compiler.canvas.export import flatten_bytes
from support import corpus, corpus_files


@pytest.mark.parametrize("name", corpus_files("canvas/nested/*.expected.json"))
def test_flat_form(name):
    expected = json.loads(corpus(name).read_text())
    flattening = flatten_bytes("g.json", corpus(name.replace(".expected", "")).read_bytes())
    if error := expected.get("error"):
        [found] = flattening.diagnostics
        assert (found.code, flattening.graph) == (error["code"], None)
        assert all(f"`{error[part]}`" in str(found) for part in ("edge", "composite", "port"))
        return
    flat = flattening.graph
    wires = [
        [e["source"], e["sourceHandle"], e["target"], e["targetHandle"]] for e in flat["edges"]
    ]
    grants = [[g["id"], g["node_id"], g["container_id"]] for g in flat["access_grants"]]
    paired = {n["id"]: p for n in flat["nodes"] if (p := n["config"].get("pairedWith"))}
    assert [node["id"] for node in flat["nodes"]] == expected["nodes"]
    assert sorted(wires) == expected["wires"]
    assert [container["id"] for container in flat["containers"]] == expected["containers"]
    assert grants == expected["grants"]
    assert flat["traces"] == expected["traces"]
    assert paired == expected.get("paired", {})
    assert len({edge["id"] for edge in flat["edges"]}) == len(wires)
