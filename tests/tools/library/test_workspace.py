import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from fixir import FixirError
from fixir.tools.cli.main import main
from fixir.tools.library.workspace import Workspace
from support import cli, write
from support.library_graphs import canvas, chain, container, grants, graph_out, looping


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "work", create=True)


@pytest.fixture
def library(workspace, capsys):
    """Run an action of the command in this process."""

    def run(action, *arguments, status=0):
        assert main(["library", action, str(workspace.path), *map(str, arguments)]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out.strip()

    return run


def contents(workspace):
    files = (path for path in workspace.path.rglob("*") if path.is_file())
    return {str(path.relative_to(workspace.path)): path.read_bytes() for path in files}


def test_save_freeze_insert_and_list(library, tmp_path):
    source = write(tmp_path / "g.json", chain())
    assert library("save", source) == "sample"
    assert library("save", source, "--name", "Host") == "host"
    heading = ["--name", "Two steps", "--description", "a, then b", "--group", "text"]
    assert library("freeze", "sample", "--nodes", "a", "b", *heading) == "two_steps"
    assert library("insert", "two_steps", "host", "--input", "text", "b", "out") == "two_steps"

    assert library("list").split("\n") == [
        "KIND        ID         GROUP  NAME",
        "graph       host              Host",
        "graph       sample            Sample",
        "graph node  two_steps  text   Two steps",
    ]
    (entry,) = json.loads(library("list", "--format", "json"))["graph_nodes"]
    assert entry["description"] == "a, then b"
    assert json.loads(library("show", "two_steps", "--node"))["kind"] == "node"
    assert json.loads(library("show", "sample")) == chain()
    assert json.loads(library("show", "host"))["edges"][-1]["target"] == "two_steps"


def test_later_edits_to_its_source_never_change_an_inserted_node(library, workspace, tmp_path):
    workspace.save(workspace.graphs, chain(name="host"))
    library("save", write(tmp_path / "g.json", chain(kind="node")))
    library("insert", "sample", "host")
    before = library("show", "host")

    library("save", write(tmp_path / "g.json", looping()), "--node", "--replace", "sample")
    assert "loop_in" in library("show", "sample", "--node")
    assert library("show", "host") == before
    assert "--node" in library("delete", "sample", status=1)
    library("delete", "sample", "--node")
    assert list(contents(workspace)) == ["graphs/host.json"]


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["freeze", "sample", "--nodes", "loop_in", "--replace"], "loop_cut"),
        (["freeze", "../graph_nodes/block"], "unknown_graph"),
        (["insert", "block", "sample", "--id", "body"], "duplicate_id"),
        (["insert", "block", "sample", "--output", "result", "loop_out", "w"], "unknown_port"),
        (["insert", "block", "sample", "--input", "text", "nobody", "out"], "unknown_node"),
        (["insert", "absent", "sample"], "unknown_graph"),
    ],
)
def test_a_refused_edit_changes_nothing(library, workspace, arguments, code):
    workspace.save(workspace.graphs, looping())
    workspace.save(workspace.graph_nodes, chain(name="block"))
    before = contents(workspace)

    assert f"error[{code}]" in library(*arguments, status=1)
    assert contents(workspace) == before


def test_a_faulty_graph_is_refused_at_its_place_in_the_file(library, workspace, tmp_path):
    source = write(tmp_path / "g.json", '{"nodes": [\n{"id": "a"},\n{"id": "a"}]}')

    assert f"{source}:3:8" in library("save", source, status=1)
    assert contents(workspace) == {}


def test_a_graph_with_no_output_yet_may_be_kept(workspace):
    saved = workspace.save(workspace.graphs, canvas(["a"], []))
    assert workspace.graphs.ids() == [saved.id]


def test_ids_that_are_numbers_can_be_selected(library, workspace):
    graph = canvas([{"id": 1}, graph_out("end", "y")], ["1.out end.value"])
    workspace.save(workspace.graphs, graph)
    library("freeze", "sample", "--nodes", "1", "--name", "one", "--replace")

    assert json.loads(library("show", "sample"))["edges"][0]["source"] == "one"


def test_a_failed_write_leaves_the_old_file_and_no_other(workspace, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    workspace.save(workspace.graphs, chain())
    before = contents(workspace)
    monkeypatch.setattr(os, "fsync", full)
    for replacing in (None, "sample"):
        with pytest.raises(FixirError, match="no space left"):
            workspace.save(workspace.graphs, looping(), replacing)
    assert contents(workspace) == before


def test_insertions_at_the_same_time_all_count(workspace):
    workspace.save(workspace.graphs, chain())
    workspace.save(workspace.graph_nodes, chain(name="block"))
    with ThreadPoolExecutor(8) as pool:
        ids = set(pool.map(lambda _: workspace.insert("block", "sample").id, range(8)))

    assert len(ids) == 8
    assert ids < {each["id"] for each in json.loads(workspace.graphs.read("sample"))["nodes"]}


def test_a_damaged_file_is_listed_and_a_name_cannot_steer_the_terminal(library, workspace):
    workspace.save(workspace.graphs, chain(name="red \x1b[31m"))
    (workspace.path / "graphs" / "broken.json").write_text("{")

    _, broken, red = library("list").split("\n")
    assert "(unreadable: invalid JSON" in broken
    assert red.endswith("red \\x1b[31m")


def test_a_folder_that_links_out_of_the_workspace_is_refused(workspace, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (workspace.path / "graphs").symlink_to(tmp_path / "elsewhere")

    with pytest.raises(FixirError, match="link out of the workspace"):
        workspace.save(workspace.graphs, chain())
    assert list((tmp_path / "elsewhere").iterdir()) == []


@pytest.mark.slow
def test_the_real_command_makes_a_workspace_only_to_save(tmp_path):
    assert "cannot open the workspace" in cli("library", "list", tmp_path / "new").stderr
    done = cli("library", "save", tmp_path / "new", "-", stdin=json.dumps(chain()))
    assert (done.returncode, done.stdout) == (0, "sample\n")


def test_ids_are_paths_in_every_action(library, tmp_path):
    source = write(tmp_path / "g.json", chain())
    assert library("save", source, "--folder", "a/b") == "a/b/sample"
    assert library("save", source, "--replace", "a/b/sample") == "a/b/sample"
    assert library("freeze", "a/b/sample", "--nodes", "a", "--folder", "c") == "c/sample"
    assert library("insert", "c/sample", "a/b/sample") == "sample"
    assert library("move", "a/b/sample", "d/moved") == "d/moved"
    assert "invalid_path" in library("move", "d/moved", "../up", status=1)
    assert len(json.loads(library("show", "d/moved"))["nodes"]) == 5
    library("delete", "c/sample", "--node")
    assert library("list").split()[4:] == ["graph", "d/moved", "Sample"]


def test_a_draft_is_saved_with_its_errors_reported(workspace, tmp_path, capsys):
    unfinished = canvas(["a"], ["a.out gone.in"])
    command = ["library", "save", str(workspace.path), str(write(tmp_path / "g.json", unfinished))]
    assert (main(command), main([*command, "--draft"])) == (1, 0)
    assert capsys.readouterr().err.count("error[dangling_edge]") == 2
    assert json.loads(workspace.graphs.read("sample")) == unfinished


def holding(id):
    return chain(containers=[container(id)], access_grants=grants(("a", id)))


@pytest.mark.parametrize(
    ("graph", "selections", "expected"),
    [
        (holding("own"), [["a"]], None),
        (looping(), [["body"]], None),
        (holding("graph_state"), [["a"]], "`a` will not get `graph_state`"),
        (
            holding("both") | {"access_grants": grants(("a", "both"), ("b", "both"))},
            [["a"]],
            "will not get `both`",
        ),
        (chain(), [["a"], ["b"]], "loses the wire"),
        (looping(), [None], "gives no outputs"),
    ],
)
def test_replacing_warns_of_what_only_fixir_can_run(workspace, graph, selections, expected):
    workspace.save(workspace.graphs, graph)
    for selection in selections:
        saved = workspace.freeze("sample", {}, selection, replace=True)
    warned = [found.message for found in saved.warnings if found.code == "only_in_fixir"]
    assert [expected in message for message in warned] == [True] * bool(expected)


def test_a_graph_without_traces_has_only_the_keys_of_the_canvas(tmp_path, capsys):
    source = write(tmp_path / "g.json", chain(version=2, step_budget=None, group=None))
    assert main(["flatten", str(source), "--no-traces"]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out) == chain(step_budget=None, containers=[], access_grants=[])
    assert "`version`" in printed.err
