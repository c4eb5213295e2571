"""A store that lasts as long as its process."""

import threading

from .encoding import decode_session, decode_summary, encode_session, encode_summary
from .protocol import RunSummary, SessionRecord, SessionSummary


class MemoryStore:
    """It takes the same values as `SQLiteStore`, so what works in a test also works on disk."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._claimed: set[str] = set()
        self._summaries: dict[str, bytes] = {}
        self._run_of: dict[str, str] = {}
        self._invocations: dict[str, set[str]] = {}
        self._journals: dict[str, list[bytes]] = {}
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

    def write(self, summary: RunSummary, snapshot: bytes | None = None) -> None:
        encoded = encode_summary(summary)
        with self._lock:
            self._summaries[summary.id] = encoded
            self._run_of[summary.invocation_id] = summary.id
            self._invocations.setdefault(summary.id, set()).add(summary.invocation_id)
            if snapshot is not None:
                self._journals[summary.id] = [snapshot]

    def append(self, run_id: str, entry: bytes) -> None:
        self._journals[run_id].append(entry)

    def summary(self, invocation_id: str) -> RunSummary | None:
        with self._lock:
            run_id = self._run_of.get(invocation_id)
            return None if run_id is None else decode_summary(self._summaries[run_id])

    def journal(self, run_id: str) -> list[bytes]:
        return list(self._journals.get(run_id, ()))

    def runs(self) -> list[RunSummary]:
        with self._lock:
            return list(map(decode_summary, reversed(self._summaries.values())))

    def delete(self, run_id: str) -> None:
        with self._lock:
            self._summaries.pop(run_id, None)
            self._journals.pop(run_id, None)
            for invocation_id in self._invocations.pop(run_id, ()):
                del self._run_of[invocation_id]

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
