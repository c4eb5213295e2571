"""`inspect`, `diff`, and `check` against handlers and a store."""

import json
from copy import deepcopy

import pytest

import fixir
from fixir.tools.deploy.comparison import changes
from support import ROOT, build, cli, graph, link, write

WAIT = {"suspend_with_descriptor": {"signal_id": "go"}}
INNER = graph({"work": {"handler": "work"}, "wait": WAIT})
SOURCE = graph(
    {"a": {"subgraph": "inner"}, "b": {"subgraph": "inner"}},
    {"n": 0, "who": {"type": "string?"}},
    subgraphs={"inner": INNER},
)


def edited(edit):
    edit(source := deepcopy(SOURCE))
    return source


def test_inspect_says_what_a_stripped_bundle_needs(tmp_path):
    (bundle := build(SOURCE)).save(tmp_path / "flow.fxb", strip=True)
    facts = json.loads(cli("inspect", tmp_path / "flow.fxb", "--format", "json").stdout)
    inputs = {"n": {"type": "int", "required": False}, "who": {"type": "string?", "required": True}}
    case = {"name": "default", "handlers": ["work"], "inputs": inputs, "signals": ["go"]}
    assert facts == {"digest": bundle.digest, "format": 2, "sources": [], "cases": [case]}


@pytest.mark.parametrize(
    ("edit", "subjects"),
    [
        (
            lambda s: s["subgraphs"]["inner"]["nodes"]["work"].update(handler="toil"),
            ["handler `toil`", "handler `work`", "node `work` in the subgraph `inner`"],
        ),
        (
            lambda s: s["subgraphs"]["inner"]["nodes"]["work"].update(
                middleware=[{"type": "retry"}]
            ),
            ["middleware of node `work` in the subgraph `inner`"],
        ),
        (
            lambda s: s["subgraphs"]["inner"]["state"]["fields"]["n"].update(default=1),
            ["field `n` in the subgraph `inner`"],
        ),
        (
            lambda s: s["edges"][1].update(to="a"),
            ["edge from `b`"],
        ),
    ],
)
def test_a_change_is_told_once(edit, subjects):
    found = changes(build(SOURCE), build(edited(edit)))
    assert sorted(change.subject for change in found) == subjects


def test_diff_has_a_status_and_reads_canvas_graphs(tmp_path):
    old = ROOT / "examples" / "canvas" / "teaser.json"
    canvas = json.loads(old.read_text())
    assert cli("diff", old, write(tmp_path / "same.json", canvas)).returncode == 0
    canvas["edges"].pop()
    done = cli("diff", old, write(tmp_path / "new.json", canvas))
    assert done.returncode == 1
    assert "removed edge from" in done.stdout


def test_check_finds_missing_handlers(tmp_path):
    file = write(tmp_path / "flow.json", SOURCE)
    done = cli("check", file, "--handlers", write(tmp_path / "h.py", "def wrok(state): ..."))
    assert (done.returncode, done.stderr.count("error[missing_handler]")) == (1, 1)
    assert (
        cli(
            "check", file, "--handlers", write(tmp_path / "g.py", "def work(state): ...")
        ).returncode
        == 0
    )


def test_check_lists_the_runs_that_a_build_would_strand(tmp_path):
    def renamed(source, **more):
        source["subgraphs"]["inner"] = graph({"work": {"handler": "work"}, "hold": WAIT | more})

    store = tmp_path / "runs.db"
    run = link(SOURCE, {"work": lambda state: None}).run({"who": None}, store=store)
    before = fixir.list_runs(store)
    done = cli("check", write(tmp_path / "new.json", edited(renamed)), "--store", store)
    assert done.returncode == 1
    assert done.stdout.startswith(f"{run.run_id} (suspended): ")
    assert "wait" in done.stdout
    kept = write(tmp_path / "kept.json", edited(lambda s: renamed(s, renamed_from="wait")))
    assert cli("check", kept, "--store", store).returncode == 0
    assert fixir.list_runs(store) == before
