"""Writes one run to a store, and keeps its journal short."""

from time import time
from typing import Any

from attrs import evolve

from ...machine.code import Linked
from ..stores.encoding import packer, sealed, unstorable
from ..stores.protocol import RunSummary, Store
from .entries import Change, naming, replay, snapshot
from .places import node_at
from .progress import Progress

# A journal is folded into a snapshot once it has grown by this much and by some snapshots' worth,
# so that folding adds a bounded share to the cost of each save.
_LEAST_GROWTH = 256 * 1_024
_SNAPSHOTS_OF_GROWTH = 4


class Writer:
    """Changes wait in `pending` for the next save. The store is untouched until it is `open`.

    Once a save has met a `failure`, so do all others: they would build on the lost changes.
    """

    def __init__(self, linked: Linked, store: Store, summary: RunSummary, start: Progress) -> None:
        self.summary = summary
        self.pending: list[Change] = []
        self.named: set[int] = set()
        self.failure: BaseException | None = None
        self._linked = linked
        self._store = store
        self._pack = packer()
        self._opening: bytes | None = self._entry(snapshot(start))
        self._room = 0

    @property
    def is_open(self) -> bool:
        return self._opening is None

    def open(self) -> None:
        if self._opening is not None:
            self._replace(self.summary, self._opening)

    def name(self, place: int) -> int:
        """Return the number by which changes can refer to a node."""
        if place not in self.named:
            self.named.add(place)
            self.pending.append(naming(place, node_at(self._linked, place)))
        return place

    def save(self) -> None:
        if self.failure is not None:
            raise self.failure
        try:
            entry = self._entry(self.pending)
            if self._opening is not None:
                self.open()
            self._store.append(self.summary.id, entry)
            self.pending.clear()
            self._room -= len(entry)
            if self._room < 0:
                self.fold()
        except BaseException as failure:
            self.failure = failure
            raise

    def fold(self, **changes: Any) -> None:
        """Save what is pending and change the summary, as one write of a snapshot."""
        pending = self.pending.copy()
        self.pending.clear()
        self.named.clear()
        saved = self._store.journal(self.summary.id) if self._opening is None else [self._opening]
        entry = self._entry(snapshot(replay([*saved, self._entry(pending)])))
        self._replace(evolve(self.summary, saved_at=time(), **changes), entry)

    def amend(self, **changes: Any) -> None:
        """Change the summary alone."""
        self.open()
        self.summary = evolve(self.summary, saved_at=time(), **changes)
        self._store.write(self.summary)

    def _replace(self, summary: RunSummary, entry: bytes) -> None:
        self._store.write(summary, entry)
        self.summary, self._opening = summary, None
        self._room = max(_LEAST_GROWTH, _SNAPSHOTS_OF_GROWTH * len(entry))

    def _entry(self, changes: list[Change]) -> bytes:
        try:
            return sealed(self._pack([time(), *changes]))
        except (TypeError, ValueError) as error:
            states = (part for change in changes for part in change if type(part) is dict)
            raise unstorable(states, error) from None
