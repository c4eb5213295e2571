"""Runs behind a service: time limits, cancellation, streams, context, threads and busy stores."""

import asyncio
import contextvars
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress

import pytest

import fixir
from fixir import Emitted, MemoryStore, NodeEvent, RunError
from support import appended, cli, graph, link, write

WORK = {"handler": "work"}
RETRY = {"type": "retry", "backoff": {"type": "deterministic", "seconds": 0}}
LOOP = [{"from": "a", "condition": {"if": "n < 1000", "then": "a", "else": "END"}}]


def fanning(count, inner=None, **options):
    each = {
        "subgraph": "one",
        "count": count,
        "collect_field": "n",
        "target_field": "out",
        **options,
    }
    return graph(
        {"f": {"fan_out": each}},
        {"n": 0, "out": appended()},
        subgraphs={"one": inner or graph({"a": WORK})},
    )


@pytest.fixture
def never():
    """What a stuck handler waits for, until the test is over."""
    yield (event := threading.Event())
    event.set()


@pytest.mark.parametrize("is_async", [False, True])
def test_a_timeout_is_retried_and_its_thread_does_not_hold_the_pool(is_async, never):
    def work(state, ctx):
        if ctx.attempt_index < 2:
            never.wait()
        return {"n": ctx.attempt_index}

    async def async_work(state, ctx):
        await asyncio.sleep(60 * (ctx.attempt_index < 2))
        return {"n": ctx.attempt_index}

    node = WORK | {"middleware": [RETRY, {"type": "timeout", "seconds": 0.1}]}
    flow = link(graph({"a": node}), {"work": async_work if is_async else work}, threads=1)
    assert flow.run().state == {"n": 2}


def test_a_timeout_around_a_subgraph_names_its_node(never):
    node = {"subgraph": "one", "middleware": [{"type": "timeout", "seconds": 0.01}]}
    flow = link(
        graph({"s": node}, subgraphs={"one": graph({"a": WORK})}), {"work": lambda _: never.wait()}
    )
    with pytest.raises(RunError) as raised:
        flow.run()
    assert (raised.value.category, raised.value.trace) == ("timeout", "s")


def test_a_run_that_times_out_names_the_node_in_flight_and_can_be_resumed(never):
    flow, store = link(fanning(2), {"work": lambda _: never.wait() and {"n": 1}}), MemoryStore()
    with pytest.raises(RunError) as raised:
        flow.run(store=store, run_id="r", timeout=0.1)
    assert (raised.value.code, raised.value.trace) == ("timeout", "f > a")
    never.set()
    assert flow.resume("r", store=store, timeout=60).state["out"] == [1, 1]


def test_a_cancellation_takes_effect_when_the_running_handler_returns():
    calls = []

    async def main():
        def work(state):
            calls.append(task.cancel())
            time.sleep(0.005)

        flow = link(graph({"a": WORK | {"set": {"n": "n + 1"}}}, edges=LOOP), {"work": work})
        task = asyncio.create_task(flow.arun())
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    assert len(calls) == 1


async def awaits_a_cancelled_task(_):
    (child := asyncio.create_task(asyncio.sleep(5))).cancel()
    await child


@pytest.mark.parametrize("work", [lambda _: sys.exit(0), awaits_a_cancelled_task])
@pytest.mark.parametrize("source", [graph({"a": WORK}), fanning(2)])
def test_a_handlers_own_exit_or_cancellation_fails_its_node(source, work):
    with pytest.raises(RunError) as raised:
        link(source, {"work": work}).run()
    assert raised.value.frames[-1].name == "a"


def test_an_observers_cancellation_is_a_warning():
    with pytest.warns(RuntimeWarning, match="CancelledError"):
        assert link(graph({"a": {"noop": True}})).run(
            observers=[awaits_a_cancelled_task]
        ).state == {"n": 0}


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("concurrency", [1, 3])
def test_no_run_or_instance_leaks_a_context_variable(is_async, concurrency):
    variable = contextvars.ContextVar("tenant")
    variable.set(7)

    def work(state):
        seen = variable.get()
        variable.set(seen + 1)
        return {"n": seen}

    async def async_work(state):
        await asyncio.sleep(0)
        return work(state)

    flow = link(fanning(8, concurrency=concurrency), {"work": async_work if is_async else work})
    assert (flow.run().state["out"], variable.get()) == ([7] * 8, 7)


def test_a_stream_has_tokens_while_their_handler_runs_and_then_the_result():
    read = threading.Event()

    def work(state, ctx):
        ctx.emit("token")
        assert read.wait(30)
        return {"n": ctx.context}

    items = []
    for item in link(graph({"a": WORK}), {"work": work}).stream(context=5):
        items.append(item)
        if isinstance(item, Emitted):
            read.set()
    started, emitted, completed, result = items
    assert (emitted.value, emitted.node_id, emitted.trace, emitted.fan_out_index) == (
        "token",
        "a",
        "a",
        None,
    )
    assert (completed.update, result.state) == ({"n": 5}, {"n": 5})
    assert started.time <= emitted.time <= completed.time


def test_a_slow_reader_holds_the_run_back_and_leaving_cancels_it():
    calls, store = [], MemoryStore()
    flow = link(graph({"a": WORK | {"set": {"n": "n + 1"}}}, edges=LOOP), {"work": calls.append})

    async def main():
        async for event in (stream := flow.astream(store=store)):
            await asyncio.sleep(0.01)
            if event.step == 2:
                await stream.aclose()

    asyncio.run(main())
    assert len(calls) <= 3
    assert fixir.list_runs(store)[0].status == "interrupted"


def test_a_stream_raises_a_failure_and_a_resume_can_be_streamed():
    nodes = {"ask": {"suspend_with_descriptor": {"signal_id": "go"}}, "a": {"set": {"n": "6 // n"}}}
    flow = link(graph(nodes))
    *_, paused = flow.stream()
    *events, result = flow.stream_resume(paused.run_id, {"n": 2}, pause="go")
    assert ([event.phase for event in events], result.state) == (["started", "completed"], {"n": 3})
    with pytest.raises(RunError, match="ZeroDivisionError"):
        list(flow.stream_resume(flow.run().run_id, {}))


def test_observers_get_what_is_emitted_only_if_they_ask():
    plain, asking = [], []
    observers = [plain.append, fixir.Observer(asking.append, phases=["emitted"])]
    link(fanning(2), {"work": lambda _, ctx: ctx.emit(ctx.fan_out_index)}).run(observers=observers)
    assert {type(event) for event in plain} == {NodeEvent}
    assert sorted((event.value, event.fan_out_index) for event in asking) == [(0, 0), (1, 1)]


def test_all_runs_of_a_flow_share_its_threads_and_nested_forks_do_not_starve():
    lock, busy = threading.Lock(), [0, 0]

    def work(state):
        with lock:
            busy[:] = busy[0] + 1, max(busy[1], busy[0] + 1)
        time.sleep(0.002)
        with lock:
            busy[0] -= 1

    inner = fanning(3)
    source = fanning(3, inner)
    source["subgraphs"]["leaf"], inner["nodes"]["f"]["fan_out"]["subgraph"] = (
        inner.pop("subgraphs")["one"],
        "leaf",
    )
    flow = link(source, {"work": work}, threads=2)

    async def main():
        await asyncio.gather(*(flow.arun() for _ in range(5)))

    asyncio.run(main())
    assert busy[1] == 2


@pytest.mark.parametrize("offload", [False, True])
def test_offload_keeps_plain_handlers_off_the_loop(offload):
    flow = link(
        graph({"a": WORK}), {"work": lambda _: {"n": threading.get_ident()}}, offload=offload
    )
    assert (asyncio.run(flow.arun()).state["n"] != threading.get_ident()) == offload


def test_a_locked_store_does_not_block_the_loop(tmp_path):
    flow, path = link(graph({"a": {"noop": True}})), tmp_path / "runs.db"
    flow.run(store=path)

    async def main():
        with closing(sqlite3.connect(path, isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            run = asyncio.create_task(flow.arun(store=path))
            await asyncio.sleep(0.1)  # Only a free loop comes back from this to lift the lock.
            assert not run.done()
        return await run

    assert asyncio.run(main()).outcome == "completed"


def test_runs_on_one_path_share_a_connection(tmp_path, monkeypatch):
    opened, connect = [], sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda *a, **k: opened.append(a) or connect(*a, **k))

    async def main():
        barrier = asyncio.Barrier(30)

        async def work(_):
            await barrier.wait()

        flow = link(graph({"a": WORK}), {"work": work})
        await asyncio.gather(*(flow.arun(store=tmp_path / "runs.db") for _ in range(30)))

    asyncio.run(main())
    assert len(opened) == 1


def test_a_store_of_ones_own_may_be_async():
    class AsyncStore:
        def __init__(self):
            inner = MemoryStore()
            for name in (
                "claim",
                "release",
                "is_claimed",
                "write",
                "append",
                "summary",
                "journal",
                "runs",
            ):
                setattr(self, name, self.waiting(getattr(inner, name)))

        @staticmethod
        def waiting(method):
            async def call(*arguments):
                await asyncio.sleep(0)
                return method(*arguments)

            return call

    flow, store = (
        link(graph({"ask": {"suspend_with_descriptor": {"signal_id": "go"}}})),
        AsyncStore(),
    )
    flow.run(store=store, run_id="r")
    assert [run.id for run in fixir.list_runs(store, "suspended", 1)] == ["r"]
    assert asyncio.run(flow.aresume("r", {"n": 1}, store=store)).state == {"n": 1}


STUCK = "import time\ndef work(state):\n    print('stuck', flush=True)\n    time.sleep(600)\n"


def test_the_command_times_out_and_does_not_wait_for_a_stuck_handler(tmp_path):
    files = write(tmp_path / "f.json", fanning(2)), "--handlers", write(tmp_path / "h.py", STUCK)
    done = cli("run", *files, "--timeout", "0.2", timeout=60)
    assert (done.returncode, "error[timeout]" in done.stderr) == (1, True)


@pytest.mark.parametrize("source", [graph({"a": WORK}), fanning(2)])
def test_one_ctrl_c_ends_the_command(source, tmp_path):
    files = write(tmp_path / "f.json", source), "--handlers", write(tmp_path / "h.py", STUCK)
    command = [sys.executable, "-m", "fixir", "run", *files]
    default = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=default) as process:
        process.stderr.readline()
        process.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            process.wait(60)
        process.kill()
    assert process.returncode == 130


def test_an_exit_in_a_child_task_fails_the_node():
    async def tool():
        sys.exit(0)

    async def work(state):
        await asyncio.gather(tool())

    with pytest.raises(RunError, match="SystemExit"):
        link(graph({"a": WORK}), {"work": work}).run()


def test_a_context_variable_reaches_the_next_node_from_a_thread_too():
    seen = contextvars.ContextVar("seen", default=0)
    handlers = {"work": lambda state: seen.set(seen.get() + 1) and {"n": seen.get()}}
    assert link(graph({"a": WORK, "b": WORK}), handlers).run(timeout=60).state == {"n": 2}
    assert seen.get() == 0
