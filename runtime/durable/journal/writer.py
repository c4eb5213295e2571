"""Writes one run to a store, and keeps its journal short."""

from collections.abc import Awaitable, Coroutine
from time import time
from typing import Any

from attrs import evolve

from ...machine.code import Linked
from ...machine.coroutines import without_loop
from ...machine.watcher import Hold
from ..stores.access import Access
from ..stores.encoding import packer, sealed, unstorable
from ..stores.protocol import RunSummary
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
    Each write takes what it needs at once, so strands may go on while it is under way.
    """

    def __init__(self, linked: Linked, store: Access, summary: RunSummary, start: Progress) -> None:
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

    def open(self) -> Awaitable[None]:
        return self._store.in_turn(self._open())

    def name(self, place: int) -> int:
        """Return the number by which changes can refer to a node."""
        if place not in self.named:
            self.named.add(place)
            self.pending.append(naming(place, node_at(self._linked, place)))
        return place

    def save(self) -> Hold:
        if self.failure is not None:
            raise self.failure
        entry = self._take()
        self._room -= len(entry)
        if folds := self.is_open and self._room < 0:
            self._room = _LEAST_GROWTH
            self.named.clear()
        job = self._guarded(self._append(entry, folds))
        return without_loop(job) if self._store.is_inline else self._store.in_turn(job)

    def fold(self, **changes: Any) -> Awaitable[None]:
        """Save what is pending and change the summary, as one write of a snapshot."""
        entry = self._take()
        self.named.clear()
        return self._store.in_turn(self._guarded(self._fold([entry], changes)))

    def amend(self, **changes: Any) -> Awaitable[None]:
        """Change the summary alone, unless the run has been saved as ended by then."""
        return self._store.in_turn(self._amend(changes))

    def _take(self) -> bytes:
        entry = self._entry(self.pending)
        self.pending.clear()
        return entry

    async def _guarded(self, job: Coroutine[Any, Any, None]) -> None:
        try:
            if self.failure is not None:
                job.close()
                raise self.failure
            await job
        except BaseException as failure:
            self.failure = failure
            raise

    async def _open(self) -> None:
        if self._opening is not None:
            await self._replace(self.summary, self._opening)

    async def _append(self, entry: bytes, folds: bool) -> None:
        if self._opening is not None:
            await self._open()
        await self._store.now("append", self.summary.id, entry)
        if folds:
            await self._fold([], {})

    async def _fold(self, more: list[bytes], changes: dict[str, Any]) -> None:
        saved = (
            await self._store.now("journal", self.summary.id) if self.is_open else [self._opening]
        )
        entry = sealed(packer()([time(), *snapshot(replay([*saved, *more]))]))
        await self._replace(evolve(self.summary, saved_at=time(), **changes), entry)

    async def _amend(self, changes: dict[str, Any]) -> None:
        await self._open()
        if self.summary.status == "running":
            self.summary = evolve(self.summary, saved_at=time(), **changes)
            await self._store.now("write", self.summary)

    async def _replace(self, summary: RunSummary, entry: bytes) -> None:
        await self._store.now("write", summary, entry)
        self.summary, self._opening = summary, None
        self._room = max(_LEAST_GROWTH, _SNAPSHOTS_OF_GROWTH * len(entry))

    def _entry(self, changes: list[Change]) -> bytes:
        try:
            return sealed(self._pack([time(), *changes]))
        except (TypeError, ValueError) as error:
            states = (part for change in changes for part in change if type(part) is dict)
            raise unstorable(states, error) from None
