"""A store that dies at a chosen save, and a log of what ran."""

from contextlib import suppress
from functools import partial

import pytest

from fixir import MemoryStore, list_runs
from fixir.runtime.machine.watcher import Watcher


def seeds(numbers):
    """Return parameters, of which only the first two are among the quick tests."""
    return [*numbers[:2], *(pytest.param(seed, marks=pytest.mark.slow) for seed in numbers[2:])]


class Death(BaseException):
    pass


class MortalStore(MemoryStore):
    """After `saves_left` more saves it is dead, and writes nothing more, like a killed process."""

    def __init__(self, saves_left=None):
        super().__init__()
        self.saves_left = saves_left
        self.sizes = []

    def append(self, run_id, entry, *record):
        self._live()
        super().append(run_id, entry, *record)
        self.sizes.append(len(entry))
        if self.saves_left is not None:
            self.saves_left -= 1
        self._live()

    def write(self, summary, *more):
        if self.saves_left != 0:
            super().write(summary, *more)

    def _live(self):
        if self.saves_left == 0:
            raise Death


class FrailStore(MemoryStore):
    """Its process dies right after each write of any kind for which `dies()` holds."""

    def __init__(self, dies=lambda: True):
        super().__init__()
        self.dies, self.is_dead = dies, False

    def _write(self, method, *arguments):
        if not self.is_dead:
            method(*arguments)
            self.is_dead = self.dies()
        if self.is_dead:
            raise Death

    def append(self, *arguments):
        self._write(super().append, *arguments)

    def write(self, summary, *more):
        known = self.summary(summary.id)
        is_news = summary.status != "running" or (known and summary.answers != known.answers)
        if not is_news and not self.is_dead:  # To die on opening a resume would get nowhere.
            super().write(summary, *more)
        else:
            self._write(super().write, summary, *more)

    def save_session(self, record):
        self._write(super().save_session, record)


def to_the_end(flow, store, rng, signal, given=None, **options):
    """Run `r`, answer its pauses in random order, and resume it after each death."""
    step = partial(flow.run, given, run_id="r")
    while True:
        with suppress(Death):
            step(store=store, **options)
        store.is_dead = False
        options.pop("session_id", None)
        [run] = [run for run in list_runs(store) if run.id == "r"]
        if run.status == "completed":
            return flow.resume("r", store=store)
        step = partial(flow.resume, "r")
        if run.status == "suspended" or (run.pauses and rng.random() < 0.3):
            pause = rng.choice(run.pauses)
            step = partial(step, signal(pause), pause=pause["id"])


def crashed(flow, saves, given=None, **options):
    """Return a store in which the run `r` has died right after that many saves."""
    store = MortalStore(saves)
    with pytest.raises(Death):
        flow.run(given, store=store, run_id="r", **options)
    store.saves_left = None
    return store


class Attempts(Watcher):
    """The nodes that were attempted, as `outer[2] > node`."""

    def __init__(self):
        self.log = []

    def start(self, run):
        self.program = run.program

    def attempt(self, frame, state):
        indices = {outer.place: outer.index for outer in frame.lineage()}
        self.log.append(
            " > ".join(
                self.program.places[at].name
                + ("" if indices.get(at) is None else f"[{indices[at]}]")
                for at in self.program.lineage(frame.node)
            )
        )


def resumed(flow, store, *signal, **options):
    """Resume the run `r`, and return its final state and what it attempted."""
    attempts = Attempts()
    result = flow.resume("r", *signal, store=store, watchers=[attempts], **options)
    return result.state, attempts.log
