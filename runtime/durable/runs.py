"""The runs of a store, as someone who did not start them sees them."""

from contextlib import suppress
from itertools import islice
from typing import Any, get_args

from attrs import evolve

from ...ir.errors import FixirError
from ...ir.text import listed
from ..errors import RunError
from .errors import RECORD_INVALID
from .journal.entries import replay
from .journal.progress import Node, Progress, SavedPause, pause_id
from .stores.access import blocking
from .stores.protocol import RunSummary, Status, Store, StoreError, StorePath

IN_PROGRESS = "run_in_progress"


def list_runs(
    store: Store | StorePath, status: Status | None = None, limit: int | None = None
) -> list[RunSummary]:
    """Return the runs as they are now, the last started first: at most `limit`, of one `status`."""
    if status not in (None, *get_args(Status)):
        raise ValueError(f"`status` must be one of {listed(get_args(Status))}, not {status!r}")
    if limit is not None and (type(limit) is not int or limit < 0):
        raise ValueError(f"`limit` must be at least 0, not {limit!r}")
    stored: Any = status and ["running" if status == "crashed" else status]
    with blocking(store) as found:
        asked = limit
        while True:  # Whether a run that is stored as running still is, only its claim can tell.
            candidates = _stored_runs(found, stored, asked)
            current = (up_to_date(found, summary) for summary in candidates)
            runs = list(islice((run for run in current if status in (None, run.status)), limit))
            if asked is None or len(runs) == limit or len(candidates) < asked:
                return runs
            asked *= 4


def _stored_runs(store: Any, statuses: list[Status] | None, limit: int | None) -> list[RunSummary]:
    if hasattr(store, "find_runs"):
        return list(store.find_runs(statuses, limit))
    return [run for run in store.runs() if statuses is None or run.status in statuses][:limit]


def delete_run(store: Store | StorePath, run_id: str) -> None:
    """Delete a run and its record, if there is one, unless it is running."""
    with blocking(store) as found:
        if (summary := found.summary(run_id)) is None:
            return
        if not found.claim(summary.id):
            raise FixirError(IN_PROGRESS, f"run {run_id} is running", help="stop it first")
        try:
            found.delete(summary.id)
        finally:
            found.release(summary.id)


def up_to_date(store: Store, summary: RunSummary) -> RunSummary:
    """Saves leave the summary alone, so the journal has the news of a run that has not ended."""
    if summary.status == "completed":
        return summary
    if store.is_claimed(summary.id):
        summary = evolve(summary, status="running", error=None)
    elif summary.status == "running":  # Unless it ended just now.
        summary = store.summary(summary.id) or summary
        summary = evolve(summary, status="crashed") if summary.status == "running" else summary
    if summary.status in ("running", "crashed"):
        with suppress(RunError, StoreError):  # One damaged journal must not hide the other runs.
            progress = progress_of(store, summary)
            node = progress.positions[-1].node if progress.positions else None
            pauses = [pause.listed() for pause in progress.pauses()]
            summary = evolve(summary, saved_at=progress.saved_at, pauses=pauses)
            if node is not None:
                summary = evolve(summary, trace=node.trace, location=node.location)
    elif summary.status == "suspended" and not summary.pauses:
        with suppress(RunError, StoreError):
            pauses = [pause.listed() for pause in progress_of(store, summary).pauses()]
            summary = evolve(summary, pauses=pauses)
    return summary


def progress_of(store: Store, summary: RunSummary) -> Progress:
    return progress_in(store.journal(summary.id), summary)


def progress_in(journal: list[bytes], summary: RunSummary) -> Progress:
    try:
        progress = replay(journal)
    except ValueError as error:
        raise RunError(RECORD_INVALID, f"run {summary.id} is corrupt: {error}") from None
    if summary.status == "suspended" and not summary.pauses and not progress.pauses():
        frame, path = progress.chain()[-1], tuple((summary.trace or "").split(" > "))
        wanted = summary.signal_id or "", summary.metadata, None, summary.attempt_index
        node, id = Node(path, summary.location), pause_id(summary.id, progress.completed, "")
        frame.pause = SavedPause(id, node, [None] * len(path), *wanted)  # Format 1 had no ids.
    return progress
