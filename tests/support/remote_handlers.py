"""Handlers and graphs for the tests of executors. Workers in other processes import this file."""

import asyncio
import os
import threading
import time
from pathlib import Path

from fixir.runtime.machine.run import current_session_id


def fan_out(nodes, fields=None, **options):
    """Return a graph that runs `nodes` for each of `items`, and collects `n` in `out`."""
    from support import appended, graph  # It imports pytest, which workers can do without.

    names = {"items_field": "items", "item_field": "n", "collect_field": "n", "target_field": "out"}
    node = {"fan_out": {"subgraph": "each", **names, **options}}
    outer = graph({"spread": node}, {"items": [], "out": appended(), "errors": appended()})
    return outer | {"subgraphs": {"each": graph(nodes, {"n": 0} | (fields or {}))}}


def calling(handler, **config):
    return {"work": {"handler": handler, "with": config}}


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


def double(state):
    return {"n": state["n"] * 2}


def invert(state):
    return {"n": 12 // state["n"]}


def note(state, ctx):
    ctx.record("seen", [ctx.fan_out_index, ctx.trace, ctx.run_id, ctx.attempt_index])


def read_clock_twice(_):
    began = time.time_ns()
    time.sleep(0.01)
    return {"n": [began, time.time_ns()]}


def pid(_):
    return {"n": os.getpid()}


def meet(state, ctx):
    """Return only once two instances run at the same time."""
    folder = Path(ctx.config["folder"])
    (folder / str(state["n"])).touch()
    until(lambda: len(os.listdir(folder)) > 1)
    return pid(state)


def count_company(state, ctx):
    """Give the number of instances that are running, this one among them."""
    mark = Path(ctx.config["folder"], str(state["n"]))
    mark.touch()
    time.sleep(0.01)
    company = len(os.listdir(mark.parent))
    mark.unlink()
    return {"n": company}


def _is_the_fatal_call(state, ctx):
    folder = Path(ctx.config["folder"])
    with (folder / "calls").open("a") as calls:
        print(state["n"], file=calls)
    fatal = state["n"] == ctx.config["at"] and not (folder / "died").exists()
    if fatal:
        (folder / "died").touch()
    return fatal


def die_once(state, ctx):
    if _is_the_fatal_call(state, ctx):
        os._exit(1)
    return double(state)


def fail_once(state, ctx):
    if _is_the_fatal_call(state, ctx):
        raise ValueError("not this time")
    return double(state)


def save_session(_, ctx):
    assert current_session_id() == ctx.session_id == "chat"
    ctx.save_session()


async def fail_or_linger(state, ctx):
    """Instance 0 fails once another has begun, and that other waits to be cancelled."""
    folder = Path(ctx.config["folder"])
    if state["n"] == 0:
        until((folder / "begun").exists)
        raise ValueError("no")
    try:
        (folder / "begun").touch()
        await asyncio.sleep(100)
    except asyncio.CancelledError:
        (folder / f"cancelled {state['n']}").touch()
        raise


def wait_at_two(state, ctx):
    if state["n"] == 2:
        ctx.suspend("approval", {"why": "two"})


class QuotaError(Exception):
    """Pickle cannot rebuild it from its `args`, nor carry its lock."""

    def __init__(self, used, allowed):
        super().__init__(f"{used} of {allowed}")
        self.used, self.lock = used, threading.Lock()


def exceed_quota(_):
    raise QuotaError(3, 2) from KeyError("quota")


def raise_local_class(_):
    class Busy(TimeoutError):
        category = "provider_rate_limit"

    raise Busy("later")


def make_lock(_):
    return {"n": threading.Lock()}
