"""Files of format 2, with imports, types, waiting members and records. Never regenerate them."""

import shutil
from pathlib import Path

import pytest

import fixir
from support import cli

VERDICTS = ["paid", "paid", "declined"]
HANDLERS = {
    "review": lambda state: {"limit": 100},
    "ask": lambda state, ctx: ctx.suspend(state["claim"]["order"], accepts=["approved"]),
    "pay": lambda state: {"verdict": "paid"},
}


@pytest.fixture(autouse=True)
def format_2(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("2"), tmp_path / "2"))


def test_bundles_and_ir_text_run():
    for bundle in (fixir.load("flow.fxb"), fixir.load("stripped.fxb"), fixir.compile("flow.fxir")):
        assert bundle.digest == "d4f2163d830b085beb13130ba63d859b225f03068b5307808dd53882055569b8"
        flow = fixir.link(bundle, HANDLERS)
        run_id = flow.run().run_id
        flow.resume(run_id, {"approved": False}, pause="C")
        assert flow.resume(run_id, {"approved": True}, pause="A").state["verdicts"] == VERDICTS


def test_source_maps_locate_in_both_files():
    for bundle in (fixir.load("flow.fxb"), fixir.load("stripped.fxb", map="stripped.fxb.map")):
        with pytest.raises(fixir.RunError, match="wrong type") as raised:
            fixir.link(bundle, HANDLERS | {"pay": lambda state: {"verdict": "lost"}}).run()
        places = [str(frame.location) for frame in raised.value.frames]
        assert places == ["flow.yaml:10:3", "claims.yaml:16:7"]


def test_a_run_store_resumes():
    flow = fixir.link(fixir.load("flow.fxb"), HANDLERS)
    last = {"pause": "p9e913fe867ec", "store": "runs.db"}
    with pytest.raises(fixir.RunError) as raised:
        flow.resume("suspended", {"limit": 1000}, **last)
    assert raised.value.code == "suspension_resume_payload_invalid"
    assert flow.resume("suspended", {"approved": True}, **last).state["verdicts"] == VERDICTS


def test_records_replay():
    bundle = fixir.load("flow.fxb")
    assert fixir.replay(bundle, "runs.db", "completed").state["verdicts"] == VERDICTS
    waiting = fixir.replay(bundle, "runs.db", "suspended").pauses
    assert [pause.trace for pause in waiting] == ["each[0] > ask"]


def test_an_exported_run_replays():
    replayed = cli("run", "failed.fxrun")
    assert replayed.returncode == 1
    assert "found string 'lost'" in replayed.stderr
    assert "claims.yaml:16:7" in replayed.stderr


def test_saves_of_edited_values_and_of_a_finished_branch_resume():
    flow = fixir.link(fixir.compile("edits.yaml"), {"edit": pytest.fail, "late": lambda _: None})
    assert flow.resume("r", store="edits.db").state == {
        "log": [0, *range(2, 20), 20, "bye"],
        "notes": {"seen": [1, 2], "n": 1},
    }
