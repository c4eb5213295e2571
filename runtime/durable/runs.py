"""The runs of a store, as someone who did not start them sees them."""

from contextlib import suppress

from attrs import evolve

from ...ir.errors import FixirError
from ..errors import RunError
from .errors import RECORD_INVALID
from .journal.entries import replay
from .journal.progress import Progress
from .stores.protocol import RunSummary, Store, StoreError

IN_PROGRESS = "run_in_progress"


def list_runs(store: Store) -> list[RunSummary]:
    """Return every run as it is now, the last started first."""
    return [up_to_date(store, summary) for summary in store.runs()]


def delete_run(store: Store, run_id: str) -> None:
    """Delete a run, if there is one, unless it is running."""
    if (summary := store.summary(run_id)) is None:
        return
    if not store.claim(summary.id):
        raise FixirError(IN_PROGRESS, f"run {run_id} is running", help="stop it first")
    try:
        store.delete(summary.id)
    finally:
        store.release(summary.id)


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
            summary = evolve(summary, saved_at=progress.saved_at)
            if node is not None:
                summary = evolve(summary, trace=node.trace, location=node.location)
    return summary


def progress_of(store: Store, summary: RunSummary) -> Progress:
    return progress_in(store.journal(summary.id), summary)


def progress_in(journal: list[bytes], summary: RunSummary) -> Progress:
    try:
        return replay(journal)
    except ValueError as error:
        raise RunError(RECORD_INVALID, f"run {summary.id} is corrupt: {error}") from None
