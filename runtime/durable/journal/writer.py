"""Writes one run to a store, and keeps its journal short."""

from collections.abc import Awaitable, Coroutine
from time import time
from typing import Any, TypeVar

from attrs import evolve

from ...machine.code import Linked
from ...machine.coroutines import without_loop
from ...machine.watcher import Hold
from ..stores.access import Access
from ..stores.encoding import Encoder, sealed
from ..stores.protocol import RunSummary
from .entries import Change, naming, replay, snapshot
from .places import node_at
from .progress import Progress

# A journal is folded into a snapshot once it has grown by this much and by some snapshots' worth,
# so that folding adds a bounded share to the cost of each save.
_LEAST_GROWTH = 256 * 1_024
_SNAPSHOTS_OF_GROWTH = 4

T = TypeVar("T")


class Writer:
    """Changes wait in `pending` for the next save. The store is untouched until it is `open`.

    Once a save has met a `failure`, so do all others: they would build on the lost changes.
    Each write takes what it needs at once, so strands may go on while it is under way.
    If the run is recorded, its record begins with the `preamble`, and the entries in `tape` are
    written as one with each save.
    """

    def __init__(
        self,
        linked: Linked,
        store: Access,
        summary: RunSummary,
        start: Progress,
        preamble: bytes | None = None,
    ) -> None:
        self.summary = summary
        self.pending: list[Change] = []
        self.tape: list[bytes] = []
        self.named: set[int] = set()
        self.failure: BaseException | None = None
        self._linked = linked
        self._store, self.is_inline = store, store.is_inline
        self._encode: Any = list if store.keeps_objects else Encoder().encode
        self._opening: Any = self._encode([time(), *snapshot(start)])
        self._preamble = [] if preamble is None else [preamble]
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
        entry = self._encode([time(), *self.pending])
        self.pending.clear()
        self._room -= len(entry)
        if folds := self._room < 0 and self.is_open:
            self._room = _LEAST_GROWTH
            self.named.clear()
        if folds or not self.is_inline or self._opening is not None:
            job = self._guarded(self._append(entry, _taken(self.tape), folds))
            return without_loop(job) if self.is_inline else self._store.in_turn(job)
        try:  # The usual save, in a tenth less time than as a job.
            if self.tape:
                self._store.at_once("append", self.summary.id, entry, *_chunk(_taken(self.tape)))
            else:
                self._store.append_at_once(self.summary.id, entry)
        except BaseException as failure:
            self.failure = failure
            raise
        return None

    def fold(self, **changes: Any) -> Awaitable[Progress]:
        """Save what is pending and change the summary, as one write of a snapshot."""
        entry, tape = self._encode([time(), *_taken(self.pending)]), _taken(self.tape)
        self.named.clear()
        return self._store.in_turn(self._guarded(self._fold([entry], tape, changes)))

    def amend(self, tape: list[bytes], **changes: Any) -> Awaitable[None]:
        """Change the summary alone, unless the run has been saved as ended by then."""
        return self._store.in_turn(self._amend(tape, changes))

    async def _guarded(self, job: Coroutine[Any, Any, T]) -> T:
        try:
            if self.failure is not None:
                job.close()
                raise self.failure
            return await job
        except BaseException as failure:
            self.failure = failure
            raise

    async def _open(self) -> None:
        if self._opening is not None:
            await self._replace(self.summary, self._opening, [])

    async def _append(self, entry: bytes, tape: list[bytes], folds: bool) -> None:
        if self._opening is not None:
            await self._open()
        await self._store.now("append", self.summary.id, entry, *_chunk(tape))
        if folds:
            await self._fold([], [], {})

    async def _fold(
        self, more: list[bytes], tape: list[bytes], changes: dict[str, Any]
    ) -> Progress:
        progress = await self._progress(more)
        entry = self._encode([time(), *snapshot(progress)])
        await self._replace(_with_pauses(self.summary, progress, changes), entry, tape)
        return progress

    async def _amend(self, tape: list[bytes], changes: dict[str, Any]) -> None:
        await self._open()
        if self.summary.status == "running":
            may_wait = self._linked.waits and changes["status"] != "completed"
            progress = await self._progress([]) if may_wait else None
            self.summary = _with_pauses(self.summary, progress, changes)
            await self._store.now("write", self.summary, *[None] * bool(tape), *_chunk(tape))

    async def _progress(self, more: list[bytes]) -> Progress:
        if self._opening is not None:
            return replay([self._opening, *more])
        return replay([*await self._store.now("journal", self.summary.id), *more])

    async def _replace(self, summary: RunSummary, entry: bytes, tape: list[bytes]) -> None:
        preamble, self._preamble = self._preamble, []
        await self._store.now("write", summary, entry, *_chunk(preamble + tape))
        self.summary, self._opening = summary, None
        self._room = max(_LEAST_GROWTH, _SNAPSHOTS_OF_GROWTH * len(entry))
        if preamble:
            await self._store.now("save_bundle", summary.id, *self._linked.build)


def _with_pauses(
    summary: RunSummary, progress: Progress | None, more: dict[str, Any]
) -> RunSummary:
    """The first pause speaks for a suspended run."""
    pauses = [pause.listed() for pause in progress.pauses()] if progress else []
    if more.get("status") == "suspended":
        more = more | {key: pauses[0][key] for key in pauses[0] if key != "id"}
    return evolve(summary, saved_at=time(), pauses=pauses, **more)


def _taken(items: list[T]) -> list[T]:
    """Empty the list in place, since others hold it too."""
    taken = items.copy()
    items.clear()
    return taken


def _chunk(tape: list[bytes]) -> tuple[bytes, ...]:
    """Only the store of a recorded run is given this argument."""
    return (sealed(b"".join(tape)),) if tape else ()
