"""`fixir debug` as a real process: from a pipe, and on a terminal."""

import os
import select
import signal
import subprocess
import sys

import pytest

from support import build, cli, graph, write
from support.debugger import NESTED

HANDLERS = """
def twice(state):
    print("from a handler")
    return {"x": 100 // state["x"]}
"""


@pytest.fixture
def folder(tmp_path):
    build(NESTED).save(tmp_path / "flow.fxb", strip=True)
    write(tmp_path / "handlers.py", HANDLERS)
    return tmp_path


def debug(folder, script, *more):
    return cli("debug", "flow.fxb", "--handlers", "handlers.py", *more, stdin=script, cwd=folder)


def test_a_transcript_from_a_stripped_bundle_and_its_map(folder):
    done = debug(folder, "# Why?\nbreak flow.yaml:8\n\ncontinue\np x", "--map", "flow.fxb.map")
    assert done.stdout.split("\n")[2:] == [
        "(fixir) # Why?",
        "(fixir) break flow.yaml:8",
        "Breakpoint 1 at flow.yaml:8: bump, in 3 copies",
        "(fixir) continue",
        "Breakpoint 1:",
        "> first > bump  flow.yaml:8",
        ' ->   8 |       bump: {set: {x: "x + 1"}}',
        "(fixir) p x",
        "100",
        "",
    ]
    assert (done.returncode, done.stderr) == (0, "from a handler\n")


def test_a_map_from_another_build_is_refused(folder):
    build(NESTED + "\n").save(folder / "other.fxb", strip=True)
    done = debug(folder, "", "--map", "other.fxb.map")
    assert done.returncode == 1 and "map_mismatch" in done.stderr


def test_a_failed_run_has_the_status_of_a_failure(folder):
    done = debug(folder, "continue\n", "--input", '{"a": 0}')
    assert done.returncode == 1 and "The run failed here:\n> first > twice" in done.stdout


@pytest.mark.slow
def test_on_a_terminal_enter_repeats_and_an_interrupt_pauses(tmp_path):
    pty = pytest.importorskip("pty")
    edges = [{"from": "spin", "condition": {"if": "n > 0", "then": "spin", "else": "END"}}]
    write(tmp_path / "flow.json", graph({"spin": {"handler": "spin"}}, edges=edges))
    write(
        tmp_path / "spin.py",
        "def spin(s):\n s['n'] == 9 and print('going')\n return {'n': s['n'] + 1}",
    )
    ours, theirs = pty.openpty()

    def until(text):
        seen = b""
        while text not in seen:
            assert select.select([ours], [], [], 60)[0], seen
            seen += os.read(ours, 4096)
        return seen

    command = [sys.executable, "-m", "fixir", "debug", "flow.json", "--handlers", "spin.py"]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(
        [*command, "--max-steps", "1000000000"], cwd=tmp_path, **streams
    ) as process:
        try:
            until(b"(fixir) ")
            for keys, change in ((b"next\n", b"n: 0 -> 1"), (b"\n", b"n: 1 -> 2")):
                os.write(ours, keys)
                assert change in until(b"(fixir) ")
            os.write(ours, b"continue\n")
            until(b"going")
            process.send_signal(signal.SIGINT)
            assert b"Paused." in until(b"(fixir) ")
            os.write(ours, b"quit\n")
            assert process.wait(60) == 0
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def test_a_suspended_run_stands_at_the_node_that_suspended_it(tmp_path):
    inner = graph({"ask": {"suspend_with_descriptor": {"signal_id": "approval"}}})
    write(tmp_path / "flow.json", graph({"review": {"subgraph": "g"}}, subgraphs={"g": inner}))
    done = cli("debug", "flow.json", stdin="continue\n", cwd=tmp_path)
    assert done.returncode == 3
    assert "The run is suspended here, for `approval`:\n> review > ask" in done.stdout


def test_a_run_in_which_no_node_fires_says_so(tmp_path):
    starved = {"id": "out", "type": "graphOut", "config": {"portName": "y"}}
    done = cli("debug", write(tmp_path / "flow.json", {"nodes": [starved], "edges": []}))
    assert (done.returncode, done.stdout) == (0, "The run completed without running any node.\n")


@pytest.mark.parametrize(
    ("redirection", "last"),
    [("<utf-8-sig", '"é"'), ("<utf-16", '"é"'), ("<&-", "> first  (first)")],
)
@pytest.mark.slow
def test_commands_come_in_any_encoding_or_not_at_all(folder, redirection, last):
    for encoding in ("utf-8-sig", "utf-16"):
        (folder / encoding).write_bytes("step\r\np 'é'\r\n".encode(encoding))
    script = f'"$0" -m fixir debug flow.fxb --handlers handlers.py {redirection}'
    command = ["sh", "-c", script, sys.executable]
    printed = subprocess.check_output(command, cwd=folder, encoding="utf-8")
    assert printed.splitlines()[-1] == last
