"""Runs that are long, wide or spread over processes."""

import asyncio
import time
from concurrent.futures import ProcessPoolExecutor

import graphs
from with_fixir import loop, runner
from workloads import first_state, verify

CONCURRENCY = 16


def long_loop(steps):
    verify("loop", steps, loop(steps)(first_state("loop", steps)))
    return {}


def wide_fan_out(items):
    alive = most = 0

    async def double_later(state):
        nonlocal alive, most
        alive += 1
        most = max(most, alive)
        await asyncio.sleep(0)
        alive -= 1
        return {"item": state["item"] * 2}

    run = runner(graphs.fan_out(concurrency=CONCURRENCY), double_later)
    verify("fan_out", items, run(first_state("fan_out", items)))
    return {"alive": most, "concurrency": CONCURRENCY}


def double_laboriously(state):
    sum(number * number for number in range(400_000))
    return {"item": state["item"] * 2}


def on_workers(workers, items=96):
    """Time by the clock on the wall, once the pool has started."""
    with ProcessPoolExecutor(workers) as pool:
        run = runner(graphs.fan_out(), double_laboriously, executor=pool)
        run(first_state("fan_out", 4 * workers))
        started = time.perf_counter()
        state = run(first_state("fan_out", items))
        seconds = time.perf_counter() - started
    verify("fan_out", items, state)
    return {"seconds": seconds}
