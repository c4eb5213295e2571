import json
import os
import pty
import subprocess
import sys

import pytest

import fixir
from fixir.tools.cli.main import COMMANDS
from support import cli, graph, write

GOOD = graph({"a": {"subgraph": "s"}}, subgraphs={"s": graph({"b": {"set": {"n": "n + 1"}}})})
BAD = graph({"a": {"update": {"nn": 1}}})
DOUBTFUL = graph({"a": {"noop": True}}, edges=[])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, source in {"good": GOOD, "bad": BAD, "doubtful": DOUBTFUL}.items():
        write(tmp_path / f"{name}.json", source)
    return tmp_path


def on_a_terminal(*arguments, **env):
    """Return what the command writes to standard error when that is a terminal."""
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "fixir", *arguments]
    environment = {k: v for k, v in os.environ.items() if k != "NO_COLOR"} | {
        "TERM": "xterm",
        **env,
    }
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=theirs, env=environment, timeout=60)
    os.write(theirs, b"\n")
    shown = os.read(ours, 65536).decode()
    for end in (ours, theirs):
        os.close(end)
    return shown


def test_version_help_and_wrong_usage():
    assert cli("--version").stdout == f"fixir {fixir.__version__}\n"
    assert all(name in cli("--help").stdout for name in COMMANDS)
    for arguments in ([], ["frobnicate"], ["run"], ["run", "x", "--limit", "nope=1"]):
        assert cli(*arguments).returncode == 2


def test_check_reports_as_text_and_as_json(folder):
    text = cli("check", ".")
    assert (text.returncode, text.stdout) == (1, "")
    assert text.stderr.endswith("checked 3 files: 1 error, 1 warning\n")
    [row] = json.loads(cli("check", "bad.json", "--format", "json").stdout)["diagnostics"]
    assert (row["code"], row["severity"], row["file"]) == ("undeclared_field", "error", "bad.json")
    assert (
        (folder / "bad.json")
        .read_text()
        .split("\n")[row["line"] - 1][row["column"] :]
        .startswith("nn")
    )
    assert [cli("check", "doubtful.json", *flag).returncode for flag in ([], ["--strict"])] == [
        0,
        1,
    ]


def test_files_with_no_graph_are_counted_in_a_folder_and_named_alone(folder):
    (folder / "suite").mkdir()
    write(folder / "suite" / "calls.yaml", "calls: []")
    write(folder / "suite" / "stray.yaml", "colour: red")
    assert "2 files (2 with no graph): 0 errors" in cli("check", "suite", "--strict").stderr
    for command, name, status in [
        ("check", "calls", 0),
        ("check", "stray", 1),
        ("run", "calls", 1),
    ]:
        done = cli(command, f"suite/{name}.yaml")
        assert (done.returncode, "holds no graph" in done.stderr) == (status, True)


def test_a_failed_compile_leaves_the_earlier_output(folder):
    assert cli("compile", "good.json", "-o", "out.fxb").returncode == 0
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    assert cli("compile", "bad.json", "-o", "out.fxb").returncode == 1
    assert "its own source" in cli("compile", "good.json", "-o", "good.json").stderr
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before


def test_a_folder_compiles_to_a_folder(folder):
    (folder / "mes flux é" / "sub").mkdir(parents=True)
    write(folder / "mes flux é" / "sub" / "ONE.YML", GOOD)
    assert cli("compile", "mes flux é", "-o", "out").returncode == 0
    assert json.loads(cli("run", "out/sub/ONE.fxb").stdout) == {"n": 1}
    write(folder / "mes flux é" / "sub" / "ONE.json", GOOD)
    assert "would both be written" in cli("compile", "mes flux é", "-o", "out").stderr


def test_run_takes_sources_and_input_in_every_way(folder):
    source = write(folder / "add.json", graph({"a": {"set": {"n": "n + 1"}}})).read_text()
    (folder / "input.json").write_text('{"n": 5}\r\n', encoding="utf-16")
    assert json.loads(cli("run", "-", "--input", "@input.json", stdin=source).stdout) == {"n": 6}
    assert json.loads(cli("run", "add.json", "--input", "@-", stdin='{"n": 1}').stdout) == {"n": 2}
    for given, words in [
        ('{"n": 1,}', "trailing comma"),
        ('{"n": 1, "n": 2}', "appears twice"),
        ("[1]", "expected a JSON object"),
        ('{"m": 1}', "no field `m`"),
        ("@absent.json", "no such file"),
    ]:
        done = cli("run", "add.json", "--input", given)
        assert (done.returncode, words in done.stderr) == (1, True)


def test_handlers_come_from_a_file_or_a_module_and_their_prints_stay_out_of_the_result(folder):
    write(folder / "flow.json", graph({"a": {"handler": "work"}}))
    write(
        folder / "plain.py",
        "print('loading')\ndef work(state):\n    print('hi')\n    return {'n': 1}",
    )
    write(folder / "mapped.py", "HANDLERS = {'*': lambda state: {'n': 2}}\ndef work(state): 1 / 0")
    write(folder / "broken.py", "\nimport no_such_module")
    assert json.loads(cli("run", "flow.json", "--handlers", "plain.py").stdout) == {"n": 1}
    assert json.loads(cli("run", "flow.json", "--handlers", "mapped").stdout) == {"n": 2}
    assert "broken.py:1" in cli("run", "flow.json", "--handlers", "broken.py").stderr
    assert "missing_handler" in cli("run", "flow.json").stderr


def test_output_is_exact_and_safe_on_a_terminal(folder):
    text = "\x1b]0;x\x07 \x9b \u202e é"
    nodes = {text: {"set": {"n": "n * n * n"}}, "b": {"raises": text}}
    write(folder / "fails.json", graph(nodes, {"n": 2, "text": text}))
    write(folder / "works.json", graph({text: nodes[text]}, {"n": 10**2000, "text": text}))
    works, fails = cli("run", "works.json", "--trace"), cli("run", "fails.json", "--trace")
    assert json.loads(works.stdout, parse_int=len) == {"n": 6001, "text": text}
    assert not set(works.stdout + works.stderr + fails.stderr) & set("\x1b\x07\x9b\u202e")


def test_locate_and_explain(folder):
    cli("compile", "good.json", "-o", "good.fxb")
    trace, outer, inner = cli("locate", "good.fxb", "a__b").stdout.splitlines()
    assert (trace, outer.split(), inner.split()) == (
        "a > b",
        ["a", "good.json:12:3"],
        ["b", "good.json:34:5"],
    )
    assert "did you mean `a__b`?" in cli("locate", "good.fxb", "a_b").stderr
    write(folder / "cases.json", {"subgraphs": GOOD["subgraphs"], "cases": [GOOD | {"name": "x"}]})
    told = cli("explain", "cases.json", "--case", "x").stdout
    assert "(`subgraphs` of the case): the innermost site wins" in told
    assert "shadows  cases.json:3:3 (`subgraphs` of the document)" in told


def test_colour_is_for_terminals_and_honours_no_color(folder):
    assert "\x1b[1;31merror" in on_a_terminal("check", "bad.json")
    assert (
        "\x1b"
        not in on_a_terminal("check", "bad.json", NO_COLOR="1") + cli("check", "bad.json").stderr
    )


def test_a_long_run_shows_progress_on_a_terminal_only(folder):
    write(folder / "slow.json", graph({"nap": {"sleep_ms": 1500}}))
    assert "step 1: nap" in on_a_terminal("run", "slow.json")
    assert cli("run", "slow.json").stderr == ""
