"""A store that dies at a chosen save, and a log of what ran."""

import pytest

from fixir import MemoryStore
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

    def append(self, run_id, entry):
        self._live()
        super().append(run_id, entry)
        self.sizes.append(len(entry))
        if self.saves_left is not None:
            self.saves_left -= 1
        self._live()

    def write(self, summary, snapshot=None):
        if self.saves_left != 0:
            super().write(summary, snapshot)

    def _live(self):
        if self.saves_left == 0:
            raise Death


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
