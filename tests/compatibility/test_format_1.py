"""What fixir has ever written must open for good. Never regenerate these files: add a folder."""

import json
import shutil
from pathlib import Path

import pytest

import fixir
from support import cli

HANDLERS = {"multiply": lambda state: {"x": state["x"] * state["by"]}}
FINAL = {
    "laps": 2,
    "big": {1: 123456789012345678901234567890, None: [1.5]},
    "items": [1, 2, 3],
    "log": [1, 2, 3, 2, 4, 6],
    "notes": ["left"],
    "gated": False,
    "approved": False,
}


@pytest.fixture(autouse=True)
def format_1(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("1"), tmp_path / "1"))


def test_bundles_and_ir_text_run():
    for bundle in (fixir.load("flow.fxb"), fixir.load("stripped.fxb"), fixir.compile("flow.fxir")):
        assert fixir.link(bundle, HANDLERS).run().state == FINAL


def test_source_maps_locate():
    for bundle in (fixir.load("flow.fxb"), fixir.load("stripped.fxb", map="stripped.fxb.map")):
        with pytest.raises(fixir.RunError) as raised:
            fixir.link(bundle, {"multiply": lambda state: 1 / 0}).run()
        places = [str(frame.location) for frame in raised.value.frames]
        assert places == ["flow.yaml:25:3", "flow.yaml:5:13"]
        assert "{multiply: {handler: multiply" in raised.value.render()


def test_a_canvas_bundle_runs():
    def shorten(inputs, ctx):
        ctx.containers["graph_state"].write("sentences", 1)
        return {"text": inputs["text"][:-1], "fits": len(inputs["text"]) <= 3}

    handlers = {
        "split_words": lambda inputs: {"words": inputs["text"].split()},
        "drop_fillers": lambda inputs: {"text": "".join(inputs["words"])},
        "shorten": shorten,
        "report": lambda inputs, ctx: {"edits": ctx.containers["graph_state"].read("sentences")},
    }
    result = fixir.link(fixir.load("canvas.fxb"), handlers).run({"title": "a b", "text": "c d e f"})
    assert result.state == {"title": "ab", "teaser": "cd", "edits": 2}


def test_a_run_store_lists_and_resumes():
    runs = json.loads(cli("runs", "--store", "runs.db", "--format", "json").stdout)["runs"]
    assert [(run["id"], run["status"]) for run in runs] == [
        (s, s) for s in ("failed", "suspended", "completed")
    ]
    calls = []

    def multiply(state):
        calls.append((state["x"], state["by"]))
        return HANDLERS["multiply"](state)

    flow = fixir.link(fixir.load("flow.fxb"), {"multiply": multiply})
    assert flow.resume("failed", store="runs.db").state == FINAL
    assert calls == [(2, 2), (3, 2), (0, 1)]
    approved = flow.resume("suspended", {"approved": True}, store="runs.db")
    assert approved.state == FINAL | {"gated": True, "approved": True}
    session = flow.run(store="runs.db", session_id="alice").state
    assert (session["laps"], session["notes"]) == (3, ["left", "left"])


def test_a_workspace_opens():
    listing = cli("library", "list", "workspace").stdout
    assert [line.split()[-2:] for line in listing.splitlines()[1:]] == [
        ["teaser", "teaser"],
        ["block", "Block"],
    ]
    assert cli("library", "insert", "workspace", "block", "teaser").returncode == 0
    assert cli("check", "workspace").returncode == 0
