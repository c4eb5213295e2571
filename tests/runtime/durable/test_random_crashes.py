"""Random nested graphs die after each save in turn, and must then end as if they had not."""

import asyncio
import random
import sys
from collections import Counter
from contextlib import suppress
from itertools import count

import pytest

from fixir.runtime.durable.journal import writer
from fixir.runtime.machine.watcher import Watcher
from support import graph, link
from support.crashes import Death, MortalStore, crashed, seeds
from support.random_graphs import HANDLERS, random_fixture

MOST_SAVES = 70


class Finished(Watcher):
    """Counts what must finish only once: instances, branches, and nodes outside any instance.

    It hears of each just after its save, and so not of the one that the store dies on.
    """

    def __init__(self):
        self.counts = Counter()
        self.attempted = set()

    def attempt(self, frame, state):
        self.attempted.add(frame)

    def commit(self, frame, state):
        if frame in self.attempted and frame.instance() is None:
            self.counts[frame.node] += 1
        self.attempted.discard(frame)

    def settle(self, group, index, frame):
        self.counts[frame.place, *(outer.index for outer in frame.lineage())] += 1


def unbroken(seed):
    flow, store, finished = link(random_fixture(seed), HANDLERS), MortalStore(), Finished()
    state = flow.run(store=store, watchers=[finished]).state
    assert state == flow.run().state
    return flow, state, len(store.sizes), finished.counts


@pytest.mark.parametrize("seed", seeds(range(30)))
def test_a_crash_after_any_save_changes_nothing(seed):
    flow, expected, saves, once = unbroken(seed)
    points = range(1, saves + 1)
    for point in points if saves <= MOST_SAVES else random.Random(seed).sample(points, 8):
        finished = Finished()
        store = crashed(flow, point, watchers=[finished])
        assert flow.resume("r", store=store, watchers=[finished]).state == expected, point
        assert not finished.counts - once, point
        assert (once - finished.counts).total() <= 1, point


@pytest.mark.parametrize("seed", seeds(range(30, 45)))
def test_a_run_that_keeps_crashing_and_folding_still_ends(seed, monkeypatch):
    monkeypatch.setattr(writer, "_LEAST_GROWTH", 0)
    monkeypatch.setattr(writer, "_SNAPSHOTS_OF_GROWTH", 0.1)
    flow, expected, saves, once = unbroken(seed)
    rng, finished, result = random.Random(seed), Finished(), None
    store = crashed(flow, 1, watchers=[finished])
    while result is None:
        store.saves_left = rng.randint(1, max(30, saves // 4))
        with suppress(Death):
            result = flow.resume("r", store=store, watchers=[finished])
    assert result.state == expected
    assert not finished.counts - once


@pytest.mark.slow
def test_ctrl_c_at_any_line_of_a_save_leaves_a_run_that_resumes():
    def fanning(subgraph, count):
        options = {"count": count, "collect_field": "n", "target_field": "out"}
        return graph({"f": {"fan_out": {"subgraph": subgraph} | options}}, {"n": 1, "out": []})

    async def meet(state, ctx):
        """Let one instance save while the other's interruption is on its way out."""
        if not ctx.run.resumed:
            await ctx.run.memory.setdefault("barrier", asyncio.Barrier(2)).wait()

    subgraphs = {"middle": fanning("leaf", 1), "leaf": graph({"a": {"handler": "meet"}})}
    flow = link(fanning("middle", 2) | {"subgraphs": subgraphs}, {"meet": meet})

    def interrupt(frame, event, _):
        nonlocal lines_left
        if not frame.f_code.co_filename.endswith(("recorder.py", "writer.py")):
            return None
        lines_left -= event == "line" and bool(store.runs())
        if lines_left == 0:
            raise KeyboardInterrupt
        return interrupt

    for line in count(1):
        lines_left, store, tracer = line, MortalStore(), sys.gettrace()
        sys.settrace(interrupt)
        with suppress(KeyboardInterrupt):
            flow.run(store=store, run_id="r")
        sys.settrace(tracer)
        assert flow.resume("r", store=store).state == {"n": 1, "out": [1, 1]}, line
        if lines_left:
            break
    assert line > 100
