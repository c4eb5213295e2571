"""Random nested graphs die after each save in turn, and must then end as if they had not."""

import random
from collections import Counter
from contextlib import suppress

import pytest

from crashing import Death, MortalStore, crashed
from fixir.runtime.durable import writer
from fixir.runtime.watch import Watcher
from random_graphs import HANDLERS, random_fixture
from support import link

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


@pytest.mark.parametrize("seed", range(30))
def test_a_crash_after_any_save_changes_nothing(seed):
    flow, expected, saves, once = unbroken(seed)
    points = range(1, saves + 1)
    for point in points if saves <= MOST_SAVES else random.Random(seed).sample(points, 8):
        finished = Finished()
        store = crashed(flow, point, watchers=[finished])
        assert flow.resume("r", store=store, watchers=[finished]).state == expected, point
        assert not finished.counts - once, point
        assert (once - finished.counts).total() <= 1, point


@pytest.mark.parametrize("seed", range(30, 45))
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
