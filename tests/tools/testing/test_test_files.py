"""Test files, their mocks and signals, coverage, and tests that are made from records."""

import runpy
import shutil
import subprocess
import sys
from contextlib import suppress
from copy import deepcopy

import pytest

import fixir
from fixir.ir.limits import DEFAULT_LIMITS
from fixir.runtime.replay.record import from_store
from fixir.tools.testing.fixtures import open_fixture
from fixir.tools.testing.from_record import as_test
from fixir.tools.testing.settings import Settings
from support import ROOT, appended, cli, graph, write

RETRY = {"type": "retry", "classifier": {"exceptions": ["TimeoutError"]}}
ONE = graph(
    {"fetch": {"handler": "get", "middleware": [RETRY, {"type": "timeout", "seconds": 0.2}]}}
)
EACH = {"subgraph": "one", "count": 2, "collect_field": "n", "target_field": "all"}
SOURCE = graph(
    {"each": {"fan_out": EACH}, "ask": {"handler": "ask"}, "pay": {"handler": "pay"}},
    {"all": appended(), "ok": False, "text": ""},
    [
        {"from": "each", "to": "ask"},
        {"from": "ask", "condition": {"if": "ok", "then": "pay", "else": "END"}},
        {"from": "pay", "to": "END"},
    ],
    subgraphs={"one": ONE},
    expected={"final_state": {"never": "compared"}},
)
MOCKS = {"get": {"returns": {"n": 1}}, "ask": {"returns": {}}}


def verdict(folder, target="flow.json", handlers=None, **case):
    bundle = fixir.compile(write(folder / "flow.json", SOURCE))
    bundle.save(folder / "flow.fxb")
    bundle.save(folder / "bare.fxb", strip=True)
    test = write(folder / "test.json", {"test": target, "mocks": MOCKS, "cases": [case]})
    return open_fixture(str(test), DEFAULT_LIMITS).run(0, Settings(handlers or {}))


@pytest.mark.parametrize("target", ["flow.json", "flow.fxb", "bare.fxb"])
def test_mocks_and_signals_drive_a_case(tmp_path, target):
    mocks = {
        "each[1] > fetch": [{"raises": "TimeoutError"}, {"sleep_ms": 10**7}, {"returns": {"n": 7}}],
        "ask": {"suspends": "approval"},
        "pay": {"returns": {"text": "paid"}},
    }
    for text, status in (("paid", "passed"), ("unpaid", "failed")):
        expected = {"final_state_includes": {"all": [1, 7], "text": text}}
        found = verdict(tmp_path, target, mocks=mocks, signals=[{"ok": True}], expected=expected)
        assert found.status == status, found.render()


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({"mocks": {"gte": {"returns": {}}}}, "did you mean `get`"),
        ({"mocks": {"each": {"returns": {}}}}, "calls no handler"),
        ({"mocks": {"each__fetch": [{"returns": {}}]}}, "has run out at `each[1] > fetch`"),
        ({"mocks": {"get": {"retuns": {}}}}, "did you mean `returns`"),
        ({"mocks": {"get": {"returns": {"n": "x"}}}}, "wrong type"),
        ({"initial_state": {"ok": True}}, "`pay`, which is neither mocked nor supplied"),
        ({"mocks": {"get": {"n": 1}}}, "an update goes under `returns`"),
        ({"signals": [{}]}, "no pause to answer"),
        ({"subgraphs": {"oen": ONE}}, "replaces nothing"),
        ({"entry": "pay"}, "a test cannot have `entry`"),
        ({"expected": {"final_state_includes": {"txet": ""}}}, "did you mean `text`"),
    ],
)
def test_a_mistake_fails_the_case_in_the_test_file(tmp_path, case, message):
    found = verdict(tmp_path, **case)
    assert found.status == "failed"
    assert message in found.render()
    assert found.problems[0].file.endswith("test.json")


def test_a_case_replaces_a_subgraph_and_uses_the_host_s_handlers(tmp_path):
    found = verdict(
        tmp_path,
        handlers={"pay": lambda state: {"text": "real"}},
        subgraphs={"one": graph({"stub": {"handler": "get", "set": {"n": 5}}})},
        initial_state={"ok": True},
        expected={"final_state_includes": {"all": [5, 5], "text": "real"}},
    )
    assert found.status == "passed", found.render()


def test_a_canvas_graph_can_be_mocked(tmp_path):
    nodes = [
        {"id": "a", "type": "sense"},
        {"id": "out", "type": "graphOut", "config": {"portName": "y"}},
    ]
    edges = [
        {"id": "e", "source": "a", "sourceHandle": "x", "target": "out", "targetHandle": "value"}
    ]
    write(tmp_path / "canvas.json", {"name": "g", "nodes": nodes, "edges": edges})
    case = {"mocks": {"sense": {"returns": {"x": 3}}}, "expected": {"final_state": {"y": 3}}}
    done = cli("test", write(tmp_path / "test.json", {"test": "canvas.json", "cases": [case]}))
    assert "1 passed" in done.stdout, done.stdout


def test_a_recorded_canvas_run_becomes_a_test_with_its_input(tmp_path):
    folder, store = ROOT / "examples" / "canvas", tmp_path / "runs.db"
    source = shutil.copy(folder / "teaser.json", tmp_path)
    flow = fixir.link(fixir.compile(source), runpy.run_path(folder / "handlers.py"))
    run_id = flow.run({"title": "a very b", "text": "One. Two."}, store=store, record=True).run_id
    test = write(tmp_path / "incident.yaml", as_test(from_store(store, run_id)))
    found = open_fixture(str(test), DEFAULT_LIMITS).run(0, Settings())
    assert found.status == "passed", found.render()


def test_what_a_test_replaces_is_not_covered(tmp_path):
    write(tmp_path / "flow.json", SOURCE)
    stub = {"one": graph({"stub": {"noop": True}})}
    test = write(tmp_path / "test.json", {"test": "flow.json", "mocks": MOCKS, "subgraphs": stub})
    assert "the node `fetch`" in cli("test", test, "--coverage", tmp_path / "lcov").stdout


def test_coverage_spans_imported_files(tmp_path):
    report = tmp_path / "lcov.info"
    options = "--coverage", report, "-k", "declined"
    done = cli("test", "examples/agent/agent_test.yaml", *options, cwd=ROOT)
    assert "never reached: examples/agent/tools.yaml:16:7: the node `find_order`" in done.stdout
    assert "the arm from `ask` to `refund`" in done.stdout
    tools = report.read_text().split("SF:examples/agent/tools.yaml\n")[1].splitlines()
    assert {"DA:16,0", "DA:17,1", "BRDA:23,1,0,0", "BRDA:23,1,1,1", "LF:5", "LH:3"} <= set(tools)


@pytest.mark.parametrize("payment", [{"text": "1e3"}, ValueError("no funds")])
def test_a_recorded_run_becomes_a_test_that_passes(tmp_path, payment):
    async def get(state, ctx):
        if ctx.attempt_index == 0 and ctx.fan_out_index == 0:
            await ctx.clock.sleep(60)
        return {"n": ctx.fan_out_index + 10}

    def pay(state):
        if isinstance(payment, Exception):
            raise payment
        return payment

    source, store = deepcopy(SOURCE), tmp_path / "runs.db"
    retry = source["subgraphs"]["one"]["nodes"]["fetch"]["middleware"][0]
    retry |= {"backoff": {"type": "deterministic", "seconds": 0}}
    source["nodes"]["pay"]["middleware"] = [{"handler": "audit"}]
    handlers = {"get": get, "pay": pay, "ask": lambda state, ctx: ctx.suspend("approval")}
    handlers["audit"] = lambda state, call_next: call_next(state)
    flow = fixir.link(fixir.compile(write(tmp_path / "flow.json", source)), handlers)
    run_id = flow.run({"text": "no"}, store=store, record=True).run_id
    with suppress(fixir.RunError):
        flow.resume(run_id, {"ok": True}, store=store)
    test = write(tmp_path / "incident.yaml", as_test(from_store(store, run_id)))
    found = open_fixture(str(test), DEFAULT_LIMITS).run(0, Settings())
    assert found.status == "passed", found.render()
    source["edges"][1]["condition"]["if"] = "not ok"
    write(tmp_path / "flow.json", source)
    assert open_fixture(str(test), DEFAULT_LIMITS).run(0, Settings()).status == "failed"


def test_autouse_fixtures_run_around_each_case(tmp_path):
    write(tmp_path / "flow.json", graph({"a": {"noop": True}}))
    write(tmp_path / "pytest.ini", "[pytest]\nfixir_fixtures = *.json\n")
    guard = "import pytest\n@pytest.fixture(autouse=True)\ndef guard():\n    yield\n    print('guarded')\n"
    write(tmp_path / "conftest.py", guard)
    command = [sys.executable, "-m", "pytest", "-qs", "-p", "no:cacheprovider"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert "guarded" in done.stdout
    assert "1 passed" in done.stdout
