"""What only a shared server can go through."""

import asyncio
import json
import time

import pytest

import fixir
from support import appended, cli, graph, link, write

pytestmark = pytest.mark.slow

SOURCE = graph({name: {"handler": name} for name in "abc"}, {"log": appended()})
HANDLERS = {name: lambda state, name=name: {"log": [name]} for name in "abc"}


def listed_as(url, status):
    deadline = time.monotonic() + 20
    while not (runs := fixir.list_runs(url, status)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return runs


def test_a_killed_run_is_listed_as_crashed_and_goes_on_elsewhere(postgres, tmp_path):
    url, file = postgres.new_database(), write(tmp_path / "flow.json", SOURCE)
    dying = """
        import os
        a = c = lambda state: {"log": ["first"]}
        b = lambda state: os.kill(os.getpid(), 9)
    """
    done = cli("run", file, "--handlers", write(tmp_path / "dying.py", dying), "--store", url)
    assert done.returncode == -9
    [run] = listed_as(url, "crashed")
    assert link(SOURCE, HANDLERS).resume(run.id, store=url).state == {"log": ["first", "b", "c"]}


def test_a_restart_fails_the_run_and_keeps_its_saves(postgres):
    url = postgres.new_database()
    restarting = HANDLERS | {"b": lambda state: postgres.control("restart")}
    with pytest.raises(fixir.RunError) as failure:
        link(SOURCE, restarting).run(store=url, run_id="r")
    assert failure.value.code == "checkpoint_save_failed"
    assert "secret" not in failure.value.render()
    assert link(SOURCE, HANDLERS).resume("r", store=url).state == {"log": ["a", "b", "c"]}


def test_many_runs_share_a_few_connections(postgres):
    url, flow = postgres.new_database(), link(SOURCE, HANDLERS)

    async def crowd():
        return await asyncio.gather(*(flow.arun(store=url) for _ in range(300)))

    assert {tuple(result.state["log"]) for result in asyncio.run(crowd())} == {("a", "b", "c")}
    assert len(fixir.list_runs(url, "completed")) == 300


def test_no_password_is_printed(postgres, tmp_path):
    source = graph({"a": {"suspend_with_descriptor": {"signal_id": "go"}}})
    url, file = postgres.new_database(), write(tmp_path / "flow.json", source)
    paused = cli("run", file, "--store", url)
    absent = cli("runs", "--store", f"{url}_absent")
    assert (paused.returncode, absent.returncode) == (3, 1)
    assert "secret" not in paused.stderr + absent.stderr
    run_id = json.loads(paused.stdout)["run_id"]
    assert cli("resume", file, run_id, "--store", url, "--signal", "{}").returncode == 0
