"""Commands whose streams are closed, full or piped, and what may reach a terminal."""

import json
import shlex
import subprocess
import sys

import pytest

from support import build, cli, graph, write
from support.canvas_graphs import canvas, graph_out, node

GOOD = graph({"a": {"set": {"n": "n + 1"}}})
LISTING = "fxir 1\ncase main\nschema 0\na:\n  %s\n  commit -> .halt\n.halt:\n  halt\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "good.json", GOOD)
    return tmp_path


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("run good.json >/dev/full", 1, "cannot write the result: no space left"),
        ("dump good.json >/dev/full", 1, "cannot write the result: no space left"),
        ("run good.json >&- 2>&-", 0, ""),
        ("run - <&-", 1, "the file is empty"),
        (f"run - --limit source_bytes={10**30} <good.json", 0, ""),
        ("run - --limit bundle_bytes=10 <bundle.bin", 1, "limit of 10 bytes"),
        ("run bundle.bin --limit bundle_bytes=10", 1, "limit of 10 bytes"),
        ("run bundle.bin --limit source_bytes=10", 0, ""),
        ("run bundle.bin --limit source_items=2 --input '{\"n\": [1, 2]}'", 1, "more items"),
        ("run good.json --ports - <bundle.bin", 1, "<stdin>"),
        ("compile good.json -o -", 2, "not standard output"),
        ("view good.json -o -", 2, "not standard output"),
    ],
)
def test_a_command_line(folder, line, status, words):
    build(GOOD).save(folder / "bundle.bin")
    command = f"{shlex.quote(sys.executable)} -m fixir {line}"
    done = subprocess.run(command, shell=True, capture_output=True, text=True, timeout=60)
    assert (done.returncode, words in done.stderr) == (status, True), done.stderr
    assert "Traceback" not in done.stderr


def test_an_escape_reaches_no_terminal(folder):
    logging = graph({"a": {"emits_log": {"message": "\x1b[31m", "level": "WARNING"}}})
    trapping = (LISTING % "update {}").replace(
        "-> .halt", '-> a.trap\na.trap:\n  trap "\\u001b[31m" "m"'
    )
    for arguments in (
        [write(folder / "log.json", logging)],
        [write(folder / "trap.fxir", trapping)],
        ["good.json", "\x1b[31m"],
    ):
        shown = cli("run", *arguments).stderr
        assert ("\x1b" in shown, "\\x1b[31m" in shown) == (False, True), shown


def test_an_integer_of_any_allowed_size_can_be_shown(folder):
    listing = LISTING % f"call fixir.suspend config={{signal_id: {hex(2**65_000)}}}"
    assert cli("run", write(folder / "f.fxir", listing)).returncode == 3


@pytest.mark.parametrize(
    "pattern", ["(", "a{99999999999999999999}", "(" * 3000 + ")" * 3000], ids=len
)
def test_a_broken_pattern_gives_a_plain_error(pattern):
    nodes = [
        node("z", "nullSource"),
        node("t", "textParse", mode="regex", pattern=pattern),
        graph_out("y"),
    ]
    done = cli("run", "-", stdin=json.dumps(canvas(nodes, "z t.text", "t.value out_y")))
    assert "the `pattern` is no regular expression" in done.stderr
    assert "Traceback" not in done.stderr
