"""The commands, in real processes that are killed, interrupted and raced."""

import json
import shlex
import signal
import subprocess
import sys
import time

import pytest

from support import ROOT, appended, cli, graph, write

HANDLERS = """
import os, time

def work(state, ctx):
    with open("calls", "a") as calls:
        print(ctx.fan_out_index, state["n"], file=calls)
    while os.path.exists(f"hold {state['n']}"):
        time.sleep(0.01)
    return {"n": state["n"] + 1}
"""
WORK = {"handler": "work"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "my handlers.py", HANDLERS)
    return tmp_path


def start(*arguments):
    command = [sys.executable, "-m", "fixir", *arguments]
    command += ["--store", "runs.db", "--handlers", "my handlers.py"]
    return subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def calls(folder):
    return (folder / "calls").read_text().splitlines() if (folder / "calls").exists() else []


def wait_for(process, condition):
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.002)


def statuses():
    listed = json.loads(cli("runs", "--store", "runs.db", "--format", "json").stdout)["runs"]
    return [(run["id"], run["status"]) for run in listed]


def pasted(messages):
    return shlex.split(messages.splitlines()[-1])[1:]


@pytest.mark.slow
def test_a_process_killed_again_and_again_repeats_only_the_node_in_flight(folder):
    edges = [{"from": "a", "condition": {"if": "n < 3000", "then": "a", "else": "END"}}]
    write(folder / "flow.json", graph({"a": WORK}, edges=edges))
    (folder / "hold 2999").touch()
    process = start("run", "flow.json")
    run_id = process.stderr.readline().split()[1]
    for reached in (0, 900, 1_800):
        wait_for(process, lambda: len(calls(folder)) >= reached)  # noqa: B023
        process.kill()
        process.communicate()
        process = start("resume", "flow.json", run_id)
    (folder / "hold 2999").unlink()
    assert json.loads(process.communicate()[0]) == {"n": 3_000}
    assert len(set(calls(folder))) == 3_000 >= len(calls(folder)) - 3
    assert statuses() == [(run_id, "completed")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ending", "status"), [(signal.SIGKILL, "crashed"), (signal.SIGINT, "interrupted")]
)
def test_a_fan_out_that_is_stopped_keeps_its_finished_instances(folder, ending, status):
    fields = {"items_field": "items", "item_field": "n", "collect_field": "n", "concurrency": 1}
    node = {"fan_out": {"subgraph": "inner", "target_field": "out"} | fields}
    source = graph({"f": node}, {"items": [10, 20, 30], "out": appended()})
    cases = [{"name": "other", **graph({"a": WORK})}, {"name": "it's", **source}]
    write(folder / "flow.json", {"subgraphs": {"inner": graph({"a": WORK})}, "cases": cases})
    (folder / "hold 20").touch()
    process = start("run", "flow.json", "--case", "it's")
    run_id = process.stderr.readline().split()[1]
    wait_for(process, lambda: len(calls(folder)) == 2)
    command = ["resume", "flow.json", run_id, "--store", "runs.db", "--handlers", "my handlers.py"]
    assert "run_in_progress" in cli(*command).stderr
    assert statuses() == [(run_id, "running")]

    process.send_signal(ending)
    messages = process.communicate()[1]
    assert statuses() == [(run_id, status)]
    (folder / "hold 20").unlink()
    done = cli(*(command if status == "crashed" else pasted(messages)))
    assert json.loads(done.stdout)["out"] == [11, 21, 31]
    assert calls(folder) == ["0 10", "1 20", "1 20", "2 30"]


@pytest.mark.slow
def test_processes_share_a_new_store_and_one_of_them_gets_a_suspended_run(folder):
    gate = {"suspend_with_descriptor": {"signal_id": "go"}}
    write(folder / "flow.json", graph({"gate": gate, "a": WORK}))
    processes = [start("run", "flow.json") for _ in range(3)]
    run_id, *_ = [json.loads(process.communicate()[0])["run_id"] for process in processes]
    rivals = [start("resume", "flow.json", run_id, "--signal", "{}") for _ in range(3)]
    messages = "".join(rival.communicate()[1] for rival in rivals)
    assert sorted(rival.returncode for rival in rivals) == [0, 1, 1]
    assert (messages.count("suspension_record_invalid"), len(calls(folder))) == (2, 1)
    assert sorted(status for _, status in statuses()) == ["completed", "suspended", "suspended"]


def test_the_example_waits_for_approval():
    example = ROOT / "examples" / "approval"
    command = ["run", example / "refund.yaml", "--handlers", example / "handlers.py"]
    unsaved = cli(*command)
    assert (unsaved.returncode, "cannot be continued" in unsaved.stderr) == (3, True)
    paused = cli(*command, "--store", "runs.db")
    assert (paused.returncode, json.loads(paused.stdout)["signal_id"]) == (3, "approval")
    done = cli(*pasted(paused.stderr)[:-1], '{"approved": true}')
    assert json.loads(done.stdout)["log"] == ["over the limit", "paid 250"]


def test_a_failed_run_resumes_with_the_migrations_of_its_handlers(folder):
    def save(version, field, last):
        source = graph({"a": {"set": {field: "7"}}, "b": last}, {field: 0})
        source["state"]["schema_version"] = version
        write(folder / "flow.json", source)

    save("v1", "old", {"raises": "no"})
    migration = "Migration('v1', 'v2', lambda state: {'n': state['old']})"
    imports = "from fixir import Migration"
    write(folder / "code.py", f"{HANDLERS}\n{imports}\nMIGRATIONS = [{migration}]\n")
    failed = cli("run", "flow.json", "--store", "runs.db", "--handlers", "code.py")
    save("v2", "n", WORK)
    assert (failed.returncode, json.loads(cli(*pasted(failed.stderr)).stdout)) == (1, {"n": 8})


def test_a_plain_run_loads_nothing_durable(folder):
    write(folder / "flow.json", graph({"a": {"update": {"n": 1}}}))
    imported = cli("run", "flow.json", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "runtime.machine.interpreter" in imported
    assert "sqlite3" not in imported
    assert "runtime.durable" not in imported
