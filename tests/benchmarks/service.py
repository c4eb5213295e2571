"""fixir as a service uses it: many runs at once, many pauses, and a flow's first runs."""

import asyncio
import resource
import sqlite3
import threading
import time
from contextlib import closing

import graphs
from workloads import expect

import fixir

_OPEN_FILES = 1_024


def _fan_out(handler, **options):
    fields = {"n": {"type": "int", "default": 0}}
    inner = {"state": {"fields": fields}, "entry": "a", "nodes": {"a": {"handler": "work"}}}
    each = {"subgraph": "inner", "items_field": "items", "item_field": "n"}
    each |= {"collect_field": "n", "target_field": "log", **options}
    source = {
        "subgraphs": {"inner": inner | {"edges": [{"from": "a", "to": "END"}]}},
        "state": {"fields": {name: {"type": "list", "default": []} for name in ("items", "log")}},
        "entry": "each",
        "nodes": {"each": {"fan_out": each}},
        "edges": [{"from": "each", "to": "END"}],
    }
    return fixir.link(fixir.compile(graphs.written(source)), {"work": handler})


def crowd(size):
    """`size` stored runs at once, each with three instances of a plain handler that takes 10 ms."""

    def work(state):
        time.sleep(0.01)
        return {"n": state["n"] * 2}

    async def serve():
        runs = asyncio.gather(
            *(flow.arun({"items": [at, 1, 2]}, store="crowd.db") for at in range(size))
        )
        while not runs.done():
            before = time.monotonic()
            await asyncio.sleep(0)
            peaks["stall"] = max(peaks["stall"], time.monotonic() - before)
            peaks["threads"] = max(peaks["threads"], threading.active_count())
            await asyncio.sleep(0.001)
            peaks["stall"] = max(peaks["stall"], time.monotonic() - before - 0.001)
        return runs.result()

    resource.setrlimit(resource.RLIMIT_NOFILE, (_OPEN_FILES, _OPEN_FILES))
    flow, peaks, started = _fan_out(work), {"stall": 0, "threads": 0}, time.monotonic()
    results = asyncio.run(serve())
    expect([result.state["log"] for result in results], [[2 * at, 2, 4] for at in range(size)])
    return peaks | {"seconds": time.monotonic() - started}


def answer(size):
    """One answer to a run that has `size` pauses: its time, and what the store then holds."""
    flow = _fan_out(lambda state, ctx: ctx.suspend("approval"), on_suspend="wait")
    paused = flow.run({"items": list(range(size))}, store=(path := f"pauses{size}.db"))
    pauses, seconds = list(paused.pauses), []
    for left in range(size - 1, size - 10, -1):
        started = time.process_time()
        result = flow.resume(paused.run_id, {}, pause=pauses.pop().id, store=path)
        seconds.append(time.process_time() - started)
        expect(len(result.pauses), left)
    with closing(sqlite3.connect(path)) as db:
        db.execute("VACUUM")
        [(pages,)], [(page,)] = db.execute("PRAGMA page_count"), db.execute("PRAGMA page_size")
    return {"seconds": sorted(seconds)[len(seconds) // 2], "bytes": pages * page}


def _first_runs(module, size):
    """The mean of a flow's first five runs, in a process that has run only a small one."""
    from sample import run_once

    build = __import__(module).nest
    run_once(build(3), "nest", 3)
    run = build(size)
    return {"seconds": sum(run_once(run, "nest", size) for _ in range(5)) / 5}


def first_runs_of_fixir(size):
    return _first_runs("with_fixir", size)


def first_runs_of_openarmature(size):
    return _first_runs("with_openarmature", size)
