"""A store that lasts as long as its process."""

import threading
from collections.abc import Callable, Collection
from itertools import islice
from typing import Any

from .encoding import decode_session, decode_summary, encode_session, encode_summary
from .protocol import RunSummary, SessionRecord, SessionSummary, Status


class MemoryStore:
    """It takes the same values as `SQLiteStore`, so what works in a test also works on disk."""

    _encode: Callable[[RunSummary], Any] = staticmethod(encode_summary)
    _decode: Callable[[Any], RunSummary] = staticmethod(decode_summary)

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._claimed: set[str] = set()
        self._summaries: dict[str, tuple[Status, bytes]] = {}
        self._run_of: dict[str, str] = {}
        self._invocations: dict[str, set[str]] = {}
        self._journals: dict[str, list[bytes]] = {}
        self._records: dict[str, list[bytes]] = {}
        self._builds: dict[str, set[str]] = {}
        self._bundles: dict[str, tuple[bytes, set[str]]] = {}
        self._sessions: dict[str, tuple[str, str, float, bytes]] = {}

    def claim(self, run_id: str) -> bool:
        with self._lock:
            free = run_id not in self._claimed
            self._claimed.add(run_id)
            return free

    def release(self, run_id: str) -> None:
        self._claimed.discard(run_id)

    def is_claimed(self, run_id: str) -> bool:
        return run_id in self._claimed

    def write(
        self, summary: RunSummary, snapshot: bytes | None = None, record: bytes | None = None
    ) -> None:
        encoded = self._encode(summary)
        with self._lock:
            self._summaries[summary.id] = summary.status, encoded
            self._run_of[summary.invocation_id] = summary.id
            self._invocations.setdefault(summary.id, set()).add(summary.invocation_id)
            if snapshot is not None:
                self._journals[summary.id] = [snapshot]
            if record is not None:
                self._records.setdefault(summary.id, []).append(record)

    def append(self, run_id: str, entry: bytes, record: bytes | None = None) -> None:
        self._journals[run_id].append(entry)
        if record is not None:
            self._records.setdefault(run_id, []).append(record)

    def summary(self, invocation_id: str) -> RunSummary | None:
        with self._lock:
            run_id = self._run_of.get(invocation_id)
            return None if run_id is None else self._decode(self._summaries[run_id][1])

    def journal(self, run_id: str) -> list[bytes]:
        return list(self._journals.get(run_id, ()))

    def runs(self) -> list[RunSummary]:
        return self.find_runs(None, None)

    def find_runs(self, statuses: Collection[Status] | None, limit: int | None) -> list[RunSummary]:
        with self._lock:
            runs = reversed(self._summaries.values())
            found = (data for status, data in runs if statuses is None or status in statuses)
            return list(map(self._decode, islice(found, limit)))

    def delete(self, run_id: str) -> None:
        with self._lock:
            self._summaries.pop(run_id, None)
            self._journals.pop(run_id, None)
            for invocation_id in self._invocations.pop(run_id, ()):
                del self._run_of[invocation_id]
            self._records.pop(run_id, None)
            for digest in self._builds.pop(run_id, ()):
                (users := self._bundles[digest][1]).remove(run_id)
                if not users:
                    del self._bundles[digest]

    def record(self, run_id: str) -> list[bytes]:
        return list(self._records.get(run_id, ()))

    def save_bundle(self, run_id: str, digest: str, bundle: bytes) -> None:
        with self._lock:
            self._builds.setdefault(run_id, set()).add(digest)
            self._bundles.setdefault(digest, (bundle, set()))[1].add(run_id)

    def load_bundle(self, digest: str) -> bytes | None:
        return self._bundles.get(digest, [None])[0]

    def load_session(self, session_id: str) -> SessionRecord | None:
        row = self._sessions.get(session_id)
        return None if row is None else decode_session(*row)

    def save_session(self, record: SessionRecord) -> None:
        self._sessions[record.session_id] = encode_session(record)

    def delete_session(self, session_id: str) -> None:
        self._sessions.pop(session_id, None)

    def sessions(self) -> list[SessionSummary]:
        summaries = [SessionSummary(*row[:3]) for row in list(self._sessions.values())]
        return sorted(summaries, key=lambda about: about.updated_at, reverse=True)


class ObjectStore(MemoryStore):
    """Where a flow keeps the runs that have no store. It packs nothing, and so takes any value."""

    instant = True
    _encode = _decode = staticmethod(lambda summary: summary)
