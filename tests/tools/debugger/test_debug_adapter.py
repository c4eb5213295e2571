"""`fixir dap` as a real process."""

import sys

import pytest

from support import ROOT, build, cli, graph, node, write
from support.debugger import NESTED, adapter

HANDLERS = """
import asyncio

_both_instances = asyncio.Barrier(2)

async def twice(state, ctx):
    if ctx.fan_out_index is not None:
        await _both_instances.wait()
    return {"x": state["x"] * 2 + 0 // state["x"]}
"""

NOISY = """
import atexit, os, subprocess, sys

print("on import")
atexit.register(print, "at exit")

def shout(state):
    print("Content-Length: 2", end="\\r\\n\\r\\n")
    os.write(1, "é".encode() * 100_000 + b"\\xff")
    subprocess.run([sys.executable, "-c", "import sys; print(repr(sys.stdin.read()))"])
    print("complaint", file=sys.stderr)
"""


@pytest.fixture
def launch(tmp_path):
    build(NESTED).save(tmp_path / "flow.fxb")
    write(tmp_path / "handlers.py", HANDLERS)
    return {"program": "flow.fxb", "handlers": "handlers.py", "cwd": str(tmp_path)}


@pytest.fixture
def launcher(tmp_path):
    return write(tmp_path / "launch.py", "from fixir.tools.cli.main import main\nmain(['dap'])")


def members(client, holder, **paging):
    found = client.ask("variables", variablesReference=holder["variablesReference"], **paging)
    return {variable["name"]: variable for variable in found["variables"]}


def scopes(client, frame):
    return {scope["name"]: scope for scope in client.ask("scopes", frameId=frame["id"])["scopes"]}


@pytest.mark.slow
def test_with_the_client_of_visual_studio_code(launcher):
    printed = node("debug_adapter.js", sys.executable, launcher, ROOT / "examples" / "debugging")
    assert printed == "1072.0\n"


@pytest.mark.slow
def test_that_client_finds_a_bundle_s_source_present_or_absent(launch, launcher, tmp_path):
    write(tmp_path / "flow.yaml", NESTED)
    printed = node("debug_bundle.js", sys.executable, launcher, tmp_path)
    assert printed.split() == ["file", "file", "embedded", "embedded"]


def test_a_bundle_alone_serves_its_source_and_shows_instances_as_threads(launch):
    with adapter() as client:
        client.ask("launch", **launch, stopOnEntry=True, input={"xs": [5, 6]})
        client.ask("configurationDone")
        assert client.event("stopped")["reason"] == "entry"
        source = client.ask("stackTrace", threadId=1)["stackFrames"][0]["source"]
        assert source["path"] == "flow.yaml"
        assert client.ask("source", sourceReference=source["sourceReference"])["content"] == NESTED

        wanted = [{"line": 7, "condition": "x == 6"}, {"line": 9}, {"line": 6, "condition": "("}]
        answers = client.ask("setBreakpoints", source=source, breakpoints=wanted)["breakpoints"]
        assert [(a["verified"], a.get("line")) for a in answers] == [
            (True, 6),
            *[(False, None)] * 2,
        ]
        reason, frame = client.move("continue")
        assert (reason, frame["name"]) == ("breakpoint", "each[1] > twice")
        assert members(client, scopes(client, frame)["Node"])["fan_out_index"]["value"] == "1"

        threads = {each["name"]: each["id"] for each in client.ask("threads")["threads"]}
        assert list(threads) == ["main", "each[0]", "each[1]"]
        reason, frame = client.move("next", threads["each[0]"])
        assert (reason, frame["name"]) == ("step", "each[0] > bump")
        change = members(client, members(client, scopes(client, frame)["Changes"])["x"])
        assert (change["before"]["value"], change["after"]["value"]) == ("5", "10")

        client.ask("continue", threadId=1)
        assert client.event("exited") == {"exitCode": 0}
        client.event("terminated")
        assert '"ys": [0, 11, 13]' in client.output("console")


def test_function_data_and_exception_breakpoints(launch):
    with adapter() as client:
        early = client.ask("setFunctionBreakpoints", breakpoints=[{"name": "second__bump"}])
        assert not early["breakpoints"][0]["verified"]
        client.ask("launch", **launch, input='{"xs": [1, 0]}')
        assert client.event("breakpoint")["breakpoint"]["verified"]
        client.ask("setExceptionBreakpoints", filters=["all", "uncaught"])
        client.ask("configurationDone")
        assert client.event("stopped")["reason"] == "function breakpoint"

        outer = client.ask("stackTrace", threadId=1, startFrame=1, levels=1)["stackFrames"][0]
        state = scopes(client, outer)["State"]
        items = members(client, state)["xs"]
        assert [item["value"] for item in members(client, items, start=1, count=1).values()] == [
            "0"
        ]
        assert client.ask("evaluate", expression="a + xs[0]", frameId=outer["id"])["result"] == "4"
        part = {"name": "0", "variablesReference": items["variablesReference"]}
        assert client.ask("dataBreakpointInfo", **part)["dataId"] is None
        for name in ("absent", "a + 1", "xs[0]"):
            assert client.ask("dataBreakpointInfo", name=name)["dataId"] is None
        assert client.ask("dataBreakpointInfo", name="xs")["dataId"] == "xs"
        field = client.ask(
            "dataBreakpointInfo", name="b", variablesReference=state["variablesReference"]
        )
        client.ask("setDataBreakpoints", breakpoints=[{"dataId": field["dataId"]}])
        reason, frame = client.move("continue")
        assert (reason, frame["name"]) == ("data breakpoint", "second")
        assert not client.send("scopes", frameId=outer["id"])["success"]

        reason, frame = client.move("continue")
        assert (reason, frame["name"]) == ("exception", "each[1] > twice")
        info = client.ask("exceptionInfo")
        assert (info["exceptionId"], info["breakMode"]) == ("node_exception", "always")
        client.ask("continue", threadId=1)
        assert client.event("exited") == {"exitCode": 1}
        assert "ZeroDivisionError" in client.output("stderr")


def test_by_default_a_failed_run_stops_and_can_be_stepped_back(launch):
    with adapter() as client:
        client.ask("launch", **launch, input={"a": 0})
        client.ask("configurationDone")
        assert "by zero" in client.event("stopped")["text"]
        assert client.ask("exceptionInfo")["breakMode"] == "unhandled"
        assert client.move("reverseContinue")[1]["name"] == "first"
        assert client.move("continue")[0] == "exception"


def test_a_file_is_used_only_if_it_has_the_compiled_text(launch, tmp_path):
    write(tmp_path / "flow.yaml", "# Edited since.\n" + NESTED)
    (tmp_path / "else where").mkdir()
    true_copy = write(tmp_path / "else where" / "flow.yaml", NESTED.replace("\n", "\r\n"))
    build(NESTED).save(tmp_path / "flow.fxb", strip=True)
    with adapter(linesStartAt1=False, columnsStartAt1=False, pathFormat="uri") as client:
        client.ask("launch", **launch, map="flow.fxb.map", stopOnEntry=True)
        client.ask("configurationDone")
        client.event("stopped")
        assert client.ask("stackTrace", threadId=1)["stackFrames"][0]["source"]["sourceReference"]
        for path, verified in ((true_copy, True), (tmp_path / "flow.yaml", False)):
            named = {"source": {"path": path.as_uri()}, "breakpoints": [{"line": 7}]}
            assert client.ask("setBreakpoints", **named)["breakpoints"][0]["verified"] is verified
        _, frame = client.move("continue")
        assert (frame["source"]["path"], frame["line"], frame["column"]) == (
            true_copy.as_uri(),
            7,
            6,
        )
        client.ask("terminate")
        client.event("terminated")


def test_nothing_that_a_handler_writes_or_reads_breaks_the_stream(tmp_path):
    program = write(tmp_path / "flow.json", graph({"shout": {"handler": "shout"}}))
    with adapter() as client:
        client.ask(
            "launch", program=str(program), handlers=str(write(tmp_path / "noisy.py", NOISY))
        )
        client.ask("configurationDone")
        client.event("terminated")
        expected = "Content-Length: 2\r\n\r\n" + "é" * 100_000 + "\ufffd''\n"
        assert client.output("stdout") == expected
        assert client.output("stderr") == "on import\ncomplaint\n"
        client.ask("disconnect")


@pytest.mark.slow
def test_pause_and_a_disconnect_while_a_handler_blocks(tmp_path):
    edges = [
        {"from": "spin", "condition": {"if": "n > 0", "then": "spin", "else": "END"}},
    ]
    program = write(tmp_path / "flow.json", graph({"spin": {"handler": "spin"}}, edges=edges))
    handlers = """
        import os, time

        def spin(state):
            if os.path.exists("block"):
                print("blocking")
                time.sleep(600)
            return {"n": state["n"] + 1}
    """
    write(tmp_path / "spin.py", handlers)
    with adapter() as client:
        client.ask(
            "launch", program=str(program), handlers="spin.py", cwd=str(tmp_path), maxSteps=10**9
        )
        client.ask("configurationDone")
        assert client.send("stackTrace", threadId=1)["message"] == "notStopped"
        assert client.move("pause")[0] == "pause"
        (tmp_path / "block").touch()
        client.ask("continue", threadId=1)
        client.event("output")
        client.ask("disconnect")


def test_bad_requests_are_refused_and_the_session_goes_on(launch, tmp_path):
    write(tmp_path / "broken.yaml", NESTED.replace("entry: first", "entry: frist"))
    refusals = [
        ("launch", {}, "`program` must be a string, but it is missing"),
        ("launch", launch | {"program": "absent.yaml"}, "absent.yaml"),
        ("launch", launch | {"program": "a\0b"}, "a\0b"),
        ("launch", launch | {"program": "broken.yaml"}, "frist"),
        ("launch", launch | {"handlers": None}, "the handler `twice` is missing"),
        ("launch", launch | {"case": "other"}, "no case is named `other`"),
        ("launch", launch | {"input": [1]}, "`input` must be an object"),
        ("launch", launch | {"input": "\ud800"}, "invalid JSON"),
        ("launch", launch | {"cwd": "absent"}, "there is no folder absent"),
        ("launch", launch | {"history": 0}, "at least 1"),
        ("next", {"threadId": 1}, "notStopped"),
        ("stackTrace", {"threadId": 1}, "notStopped"),
        ("setBreakpoints", {"source": 3}, "`source` must be an object"),
        ("goto", {}, "not supported"),
    ]
    with adapter() as client:
        for command, arguments, message in refusals:
            assert message in client.send(command, **arguments)["message"]
        client.ask("launch", **launch, noDebug=True, stopOnEntry=True)
        client.ask("setFunctionBreakpoints", breakpoints=[{"name": "twice"}])
        client.ask("configurationDone")
        assert client.event("exited") == {"exitCode": 0}
        assert "--> broken.yaml:19:8" in client.output("stderr")


@pytest.mark.parametrize("stream", ["hello\n", "Content-Length: -1\n\n", "Content-Length: 1\n\n{"])
@pytest.mark.slow
def test_a_broken_stream_is_an_error(stream):
    done = cli("dap", stdin=stream)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("error[invalid_request]")
