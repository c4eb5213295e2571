"""What a store must do. It keeps bytes and summaries, and knows nothing of programs."""

import os
import re
from typing import Any, Literal, Protocol

from attrs import Factory, frozen

from ....ir.errors import FixirError
from ...values import State

Status = Literal["running", "completed", "failed", "suspended", "interrupted", "crashed"]
"""`crashed` is never stored: it is `running`, with no process that holds the claim."""

STORE_VERSION = 2

FULL = "store_full", "cannot grow, as its disk is full"
READ_ONLY = "store_read_only", "is read-only"
CORRUPT = "store_corrupt", "is corrupt, or is not a store"
UNAVAILABLE = "store_unavailable", "cannot be used"


class StoreError(FixirError):
    """A store cannot be read or written. What it held before is as it was."""


def too_new(name: str, version: int) -> StoreError:
    message = (
        f"the store {name} is from a newer fixir:"
        f" its format has version {version}, and this one reads up to version {STORE_VERSION}"
    )
    return StoreError("store_too_new", message, help="upgrade fixir")


def public(address: str) -> str:
    """Return a store's address without its password, even one that lacks its escapes."""
    if "://" not in address:
        return re.sub(r"(^|\s+)(ssl)?password\s*=\s*('(\\.|[^'])*'|\S*)", "", address)
    address = re.sub(r"(?i)(?<=[?&])(ssl)?password=[^&]*&?", "", address).rstrip("?&")
    port = r"\d*([/,][^@?]*)?(\?|$)"
    return re.sub(rf"(?s)(://[^:/?\[]*):(?!{port}).*?@(?=[^@?]*(\?|$))", r"\1@", address)


@frozen
class RunSummary:
    """A run, through all its resumes. Times are in seconds since the epoch.

    `id` is that of its first invocation, and `invocation_id` that of its latest. `trace` and
    `location` name the node that it got to. `signal_id` and `metadata` say what a suspended run
    waits for, `attempt_index` is that of the node which will run again, and `signal` is the
    payload that last woke it. `pauses` has the `id`, `signal_id`, `metadata`, `trace` and
    `location` of each pause that is pending. `digest` is that of the build which last ran it.
    `answers` has the id, the signal id and the payload of those given since it was last suspended.
    """

    id: str
    invocation_id: str
    correlation_id: str
    status: Status
    started_at: float
    saved_at: float
    case: str = ""
    schema_version: str = ""
    session_id: str | None = None
    trace: str | None = None
    location: str | None = None
    error: str | None = None
    signal_id: str | None = None
    metadata: Any = None
    signal: dict[str, Any] | None = None
    attempt_index: int = 0
    pauses: list[dict[str, Any]] = Factory(list)
    digest: str = ""
    answers: list[list[Any]] = Factory(list)
    is_recorded: bool = False


@frozen
class SessionRecord:
    session_id: str
    state: State = Factory(dict)
    schema_version: str = ""
    updated_at: float = 0.0


@frozen
class SessionSummary:
    session_id: str
    schema_version: str
    updated_at: float


class SessionStore(Protocol):
    def load_session(self, session_id: str) -> SessionRecord | None: ...

    def save_session(self, record: SessionRecord) -> None:
        """Put `record` in the place of any other of its session."""

    def delete_session(self, session_id: str) -> None:
        """Do nothing if there is no such session."""

    def sessions(self) -> list[SessionSummary]:
        """Return every session, the last updated first."""


class Store(SessionStore, Protocol):
    """For each run, a summary and a journal. Each call is atomic, and may come from any thread.

    Only whoever holds the claim on a run writes to it. To be listed without being read whole, a
    store may add `find_runs(statuses, limit)`: the first `limit` of `runs()` with one of those
    statuses, where None stands for all.
    """

    def claim(self, run_id: str) -> bool:
        """Take the claim on a run, unless it is held. It must lapse when its process dies."""

    def release(self, run_id: str) -> None: ...

    def is_claimed(self, run_id: str) -> bool: ...

    def write(self, summary: RunSummary, snapshot: bytes | None = None) -> None:
        """Set a run's summary. A `snapshot` becomes the only entry of its journal."""

    def append(self, run_id: str, entry: bytes) -> None:
        """Add to a run's journal. This is one save."""

    def summary(self, invocation_id: str) -> RunSummary | None:
        """Find the run whose summary has, or once had, this `invocation_id`."""

    def journal(self, run_id: str) -> list[bytes]: ...

    def runs(self) -> list[RunSummary]:
        """Return every run, the last started first."""

    def delete(self, run_id: str) -> None:
        """Do nothing if there is no such run."""


class RecordStore(Store, Protocol):
    """A store that can also keep, for replays, a run's record and the bundles that it ran.

    A record is a list of chunks. Each is added as one with a save, and no snapshot replaces it.
    Deleting a run deletes its record, and the bundles that no other run has.
    """

    def write(
        self, summary: RunSummary, snapshot: bytes | None = None, record: bytes | None = None
    ) -> None: ...

    def append(self, run_id: str, entry: bytes, record: bytes | None = None) -> None: ...

    def record(self, run_id: str) -> list[bytes]: ...

    def save_bundle(self, run_id: str, digest: str, bundle: bytes) -> None:
        """Keep a bundle for a run that is in the store, unless one with this digest is kept."""

    def load_bundle(self, digest: str) -> bytes | None: ...


StorePath = str | os.PathLike[str]
