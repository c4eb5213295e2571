"""The requests that the canvas's own editor makes, with `--editor` and without."""

import json
import shutil

import pytest

from support import corpus, write
from support.library_graphs import canvas, chain, looping, node
from support.library_server import serving

API = "/api/graphs"


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("plain") / "work") as server:
        yield server


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("editor") / "work", "--editor") as server:
        yield server


@pytest.fixture(params=["plain", "editor"])
def server(request):
    return request.getfixturevalue(request.param)


def test_a_graph_in_a_folder_has_a_path_for_its_id(server):
    status, saved = server.said("POST", API, chain(name="Deep one", kind="graph", folder="/a/b c/"))
    assert (status, saved["id"], saved["_id"], saved["folder"]) == (
        201,
        *["a/b c/deep_one"] * 2,
        "a/b c",
    )
    path = f"{API}/a/b%20c/deep_one"
    fetched = server.get(path)
    [listed] = (entry for entry in server.get(API) if entry["_id"] == saved["id"])
    assert listed == fetched | {"id": saved["id"], "group": "", "error": None}
    assert server.ask("PUT", path, fetched).status == 200
    with open(saved["path"]) as file:
        assert json.load(file) == chain(name="Deep one", kind="graph")
    assert server.ask("GET", f"{path}/bundle").status == 200


def test_moving(server):
    id, other = (server.post(chain(name=name)) for name in ("Mover", "In the way"))
    moved = server.said("POST", f"{API}/{id}/move", {"dest_folder": "to/here", "new_name": None})[1]
    assert moved["id"] == "to/here/mover"
    path = f"{API}/to/here/mover/move"
    assert server.refusal("POST", path, {"new_name": "In the-way"}) == (409, "path_taken")
    assert server.said("POST", path, {"dest_folder": "to/here"})[1] == moved
    assert server.said("POST", path, {"new_name": "Moved Up"})[1]["id"] == "moved_up"
    assert server.refusal("POST", path, {}) == (404, "unknown_graph")
    assert server.get(f"{API}/{other}")["name"] == "In the way"


def test_folders(server):
    base, node = f"{API}/folders", {"kind": "node"}
    assert server.said("POST", base, node | {"path": "f/g"}) == (200, {"created": "f/g"})
    server.post(chain(folder="f/g", **node))
    renaming = node | {"path": "f", "new_path": "h/i"}
    assert server.said("POST", f"{base}/rename", renaming) == (200, {"path": "h/i"})
    assert server.get(f"{base}?kind=node") == ["h", "h/i", "h/i/g"]
    assert "h" not in server.get(f"{base}?kind=graph")
    assert server.get("/api/graph-nodes/h/i/g/sample")["kind"] == "node"
    for body, refusal in (
        (renaming, (404, "unknown_folder")),
        (node | {"path": "h/i", "new_path": "h"}, (409, "path_taken")),
        (node | {"path": "h", "new_path": "h/j"}, (400, "invalid_path")),
        (node | {"path": "h"}, (400, "invalid_request")),
        (b"[]", (400, "invalid_request")),
    ):
        assert server.refusal("POST", f"{base}/rename", body) == refusal
    assert server.refusal("DELETE", f"{base}?kind=node&path=h") == (409, "folder_not_empty")
    assert server.refusal("DELETE", f"{base}?kind=node&path=/&recursive=true") == (
        400,
        "invalid_path",
    )
    assert server.said("DELETE", f"{base}?kind=node&path=h&recursive=true") == (
        200,
        {"deleted": "h"},
    )
    assert server.get(f"{base}?kind=node") == []


@pytest.mark.parametrize(
    "folder",
    ["..", "a/../..", "..\\..", "out", "out/in", "x" * 300, "d/" * 40, "\0"],
    ids=lambda f: ascii(f[:8]),
)
def test_no_folder_leads_out_of_the_workspace(server, folder):
    outside, id = (
        server.workspace.parent / "outside",
        server.post(chain(name="Stays", folder="kept")),
    )
    if not outside.exists():
        (outside / "in").mkdir(parents=True)
        write(outside / "private.json", chain())
        (server.workspace / "graphs" / "out").symlink_to(outside)
    for path, body in (
        ("", chain(folder=folder)),
        ("/folders", {"path": folder}),
        ("/folders/rename", {"path": "kept", "new_path": f"{folder}/new"}),
        (f"/{id}/move", {"dest_folder": folder}),
        (f"/{id}/move", {"new_name": f"{folder}/new"}),
    ):
        assert server.refusal("POST", API + path, body) == (400, "invalid_path")
    assert server.refusal("DELETE", f"{API}/folders?path=out&recursive=true")[0] == 404
    assert server.refusal("GET", f"{API}/out/private")[0] == 404
    assert not any(entry["_id"].startswith("out") for entry in server.get(API))
    assert sorted(path.name for path in outside.rglob("*")) == ["in", "private.json"]


def test_validating(server):
    nodes = [
        node("t", "textParse"),
        node("v", "textViewer"),
        node("m", "llmCall"),
        node("e", "env"),
    ]
    wires = [
        "t.index v.text",
        "t.value m.image_labels",
        "m.responses v.text",
        "e.out t.text",
        "t.rest gone.x",
    ]
    for body in (graph := canvas(nodes, wires), {"graph": graph}):
        status, report = server.said("POST", f"{API}/validate?ensure=true", body)
        assert (status, [error.split("'")[1] for error in report["wire_errors"]]) == (
            200,
            ["e0", "e2"],
        )
        assert report["coverage"] == {
            "checked": 3,
            "skipped": 1,
            "total_edges": 5,
            "unresolved_node_types": ["env"],
        }
        assert "dangling_edge" in [found["code"] for found in report["diagnostics"]]


def test_the_editor_finds_graph_nodes_among_graphs(editor):
    ids = [editor.post(chain(name="Twin", kind=kind)) for kind in ("graph", "node")]
    assert ids == ["twin", "twin_2"]
    assert editor.ask("PUT", f"{API}/twin_2", chain(name="Changed")).status == 200
    [listed] = (entry for entry in editor.get(API) if entry["_id"] == "twin_2")
    assert (listed["kind"], listed["name"]) == ("node", "Changed")
    assert editor.said("DELETE", f"{API}/twin_2") == (200, {"deleted": "twin_2"})
    assert editor.get(f"{API}/twin")["kind"] == "graph"


def test_the_editor_saves_unfinished_graphs(editor, plain):
    unfinished = canvas([node("loop", "iterIn")], ["loop.step gone.x"])
    status, saved = editor.said("POST", API, unfinished)
    assert status == 201
    assert {(each["code"], each["severity"]) for each in saved["diagnostics"]} == {
        ("unpaired_loop", "error"),
        ("dangling_edge", "error"),
    }
    assert editor.get(f"{API}/{saved['id']}")["edges"] == unfinished["edges"]
    assert editor.refusal("POST", API, unfinished | {"nodes": [{}]}) == (
        400,
        "canvas_schema_invalid",
    )
    assert plain.refusal("POST", API, unfinished)[0] == 400


def test_the_editor_gets_the_slots_of_each_loop(editor):
    nodes = editor.get(f"{API}/{editor.post(looping())}")["nodes"]
    assert nodes[1]["config"]["ports"] == [
        {
            "name": "init_v",
            "wire_type": "ANY",
            "persist": False,
            "origin": "init",
            "writer_name": "v",
        },
        {
            "name": "iterout_v",
            "wire_type": "ANY",
            "persist": True,
            "origin": "iterOut",
            "writer_name": "v",
        },
    ]


def test_ids_that_are_also_routes(plain, editor):
    assert (plain.post(chain(name="folders")), editor.post(chain(name="folders"))) == (
        "folders",
        "folders_2",
    )
    assert plain.get(f"{API}/folders")["name"] == "folders"
    assert plain.ask("DELETE", f"{API}/folders").status == 204
    assert plain.get(f"{API}/{plain.post(chain(name='bundle', folder='z'))}")["name"] == "bundle"


@pytest.mark.slow
def test_a_workspace_of_the_real_graphs(tmp_path):
    shutil.copytree(corpus("canvas/graphs"), tmp_path / "graphs/real/ones")
    with serving(tmp_path, "--editor") as server:
        listed = server.get(API)
        assert len(listed) == len(list(tmp_path.rglob("*.json")))
        for entry in listed:
            graph = server.get(path := f"{API}/{entry['_id']}")
            assert server.ask("POST", f"{API}/validate", graph).status == 200
            assert server.ask("PUT", path, graph).status == 200
            assert server.ask("GET", f"{path}/bundle").status == 200
