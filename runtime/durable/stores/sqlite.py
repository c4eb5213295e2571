"""The embedded store: one SQLite file in WAL mode, which the processes of one host may share."""

import errno
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from . import claims
from .encoding import decode_session, decode_summary, encode_session, encode_summary
from .protocol import RunSummary, SessionRecord, SessionSummary, StoreError, StorePath

STORE_VERSION = 1
APPLICATION_ID = int.from_bytes(b"FXIR")

# An entry's key is its run's number and then its own, so a save writes to one tree and no index.
_ENTRY_BITS = 32
_SCHEMA = (
    "CREATE TABLE runs (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, summary BLOB)",
    "CREATE TABLE invocations (id TEXT PRIMARY KEY, run INTEGER NOT NULL) WITHOUT ROWID",
    "CREATE TABLE journal (key INTEGER PRIMARY KEY, entry BLOB)",
    "CREATE TABLE sessions (id TEXT PRIMARY KEY, schema_version TEXT, updated_at REAL, state BLOB)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {STORE_VERSION}",
)
_PAGE_BYTES = 1_024  # A save rewrites a whole page, however little it adds.
_FAILURES = (sqlite3.Error, OSError, ValueError)

_FULL = "store_full", "cannot grow, as its disk is full"
_READ_ONLY = "store_read_only", "is read-only"
_CORRUPT = "store_corrupt", "is corrupt, or is not a store"
_UNAVAILABLE = "store_unavailable", "cannot be used"
_SQLITE_CAUSES = {
    sqlite3.SQLITE_FULL: _FULL,
    sqlite3.SQLITE_READONLY: _READ_ONLY,
    sqlite3.SQLITE_CORRUPT: _CORRUPT,
    sqlite3.SQLITE_NOTADB: _CORRUPT,
    sqlite3.SQLITE_ERROR: _CORRUPT,  # A table or a column is missing.
    sqlite3.SQLITE_BUSY: ("store_unavailable", "is kept locked by another program"),
    sqlite3.SQLITE_IOERR: ("store_unavailable", "failed, perhaps as its disk or quota is full"),
}
_SYSTEM_CAUSES = {errno.ENOSPC: _FULL, errno.EROFS: _READ_ONLY, errno.EACCES: _READ_ONLY}


class SQLiteStore(AbstractContextManager["SQLiteStore"]):
    """Each save survives the death of the process. With `fsync`, it survives a power cut too.

    A writer waits up to `timeout` seconds for another.
    """

    def __init__(
        self, path: StorePath, *, create: bool = True, fsync: bool = False, timeout: float = 30
    ) -> None:
        self.path = os.fspath(path)
        file = os.path.realpath(self.path)
        self._claims = f"{file}-claims"
        self._lock = threading.RLock()
        self._last_keys: dict[str, int] = {}
        if problem := _misplacement(file, create):
            raise StoreError("store_unavailable", f"cannot open the store {self.path}: {problem}")
        with self._using():
            if os.path.exists(file) and os.path.getsize(file) == 1:
                raise ValueError("it is one byte long")  # SQLite would write over it.
            self._read_only = _is_read_only(file)
            address = _address(file, self._read_only)
            self._db = sqlite3.connect(
                address, timeout=timeout, isolation_level=None, check_same_thread=False, uri=True
            )
            self._db.text_factory = bytes.decode  # So that damaged text counts as corruption.
            try:
                self._prepare(fsync, time.monotonic() + timeout)
            except BaseException:
                self._db.close()
                raise
            self._appender = self._db.cursor()

    def close(self) -> None:
        with self._using():
            self._db.close()

    def __exit__(self, *_: object) -> None:
        self.close()

    def claim(self, run_id: str) -> bool:
        with self._using():
            if self._read_only:  # Or a resume would run a node, and only then fail to save it.
                raise OSError(errno.EACCES, "it or its folder may not be written to")
            return claims.claim(self._claims, run_id)

    def release(self, run_id: str) -> None:
        with self._using():
            self._last_keys.pop(run_id, None)
            claims.release(self._claims, run_id)

    def is_claimed(self, run_id: str) -> bool:
        with self._using():
            return os.access(self._claims, os.W_OK) and claims.is_claimed(self._claims, run_id)

    def write(self, summary: RunSummary, snapshot: bytes | None = None) -> None:
        encoded = encode_summary(summary)
        with self._transaction() as db:
            db.execute(
                "INSERT INTO runs (id, summary) VALUES (?, ?)"
                " ON CONFLICT (id) DO UPDATE SET summary = excluded.summary",
                (summary.id, encoded),
            )
            db.execute(
                "INSERT OR IGNORE INTO invocations SELECT ?, number FROM runs WHERE id = ?",
                (summary.invocation_id, summary.id),
            )
            if snapshot is not None:
                keys = self._keys(summary.id)
                db.execute("DELETE FROM journal WHERE key BETWEEN ? AND ?", keys)
                db.execute("INSERT INTO journal VALUES (?, ?)", (keys[0], snapshot))
                self._last_keys.pop(summary.id, None)

    def append(self, run_id: str, entry: bytes) -> None:
        try:  # Not `_using`, which would add a tenth to the cost of a step.
            with self._lock:
                key = (self._last_keys.get(run_id) or self._last_key(run_id)) + 1
                self._appender.execute("INSERT INTO journal VALUES (?, ?)", (key, entry))
                self._last_keys[run_id] = key
        except _FAILURES as error:
            raise self._explained(error) from error

    def summary(self, invocation_id: str) -> RunSummary | None:
        query = "SELECT summary FROM invocations JOIN runs ON number = run WHERE invocations.id = ?"
        return next(iter(self._rows(query, invocation_id, each=decode_summary)), None)

    def journal(self, run_id: str) -> list[bytes]:
        query = "SELECT key, entry FROM journal WHERE key BETWEEN ? AND ? ORDER BY key"
        with self._using():
            first, last = self._keys(run_id)
            rows = self._rows(query, first, last)
            if any(key != expected for expected, (key, _) in enumerate(rows, first)):
                raise ValueError(f"a save of run {run_id} is missing")  # Later ones build on it.
            return [entry for _, entry in rows]

    def runs(self) -> list[RunSummary]:
        return self._rows("SELECT summary FROM runs ORDER BY number DESC", each=decode_summary)

    def delete(self, run_id: str) -> None:
        with self._transaction() as db:
            keys = self._keys(run_id)
            db.execute("DELETE FROM journal WHERE key BETWEEN ? AND ?", keys)
            db.execute("DELETE FROM invocations WHERE run = ?", (keys[0] >> _ENTRY_BITS,))
            db.execute("DELETE FROM runs WHERE id = ?", (run_id,))

    def load_session(self, session_id: str) -> SessionRecord | None:
        query = "SELECT id, schema_version, updated_at, state FROM sessions WHERE id = ?"
        return next(iter(self._rows(query, session_id, each=decode_session)), None)

    def save_session(self, record: SessionRecord) -> None:
        self._rows("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?)", *encode_session(record))

    def delete_session(self, session_id: str) -> None:
        self._rows("DELETE FROM sessions WHERE id = ?", session_id)

    def sessions(self) -> list[SessionSummary]:
        query = "SELECT id, schema_version, updated_at FROM sessions ORDER BY updated_at DESC"
        return self._rows(query, each=SessionSummary)

    def _prepare(self, fsync: bool, deadline: float) -> None:
        blank = self._is_blank()
        self._db.execute(f"PRAGMA synchronous = {'FULL' if fsync else 'NORMAL'}")
        if not blank:
            return
        self._db.execute(f"PRAGMA page_size = {_PAGE_BYTES}")
        while not self._enters_wal_mode(deadline):
            time.sleep(0.005)
        with self._transaction() as db:
            if self._is_blank():  # Unless another process came first.
                for statement in _SCHEMA:
                    db.execute(statement)

    def _is_blank(self) -> bool:
        """Tell a new file from a store of this version, and refuse all else."""
        [(application, version, tables)] = self._db.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        )
        if version > STORE_VERSION and (application == APPLICATION_ID or not tables):
            message = (
                f"the store {self.path} is from a newer fixir:"
                f" its format has version {version}, and this one reads version {STORE_VERSION}"
            )
            raise StoreError("store_too_new", message, help="upgrade fixir")
        if tables and application != APPLICATION_ID:
            raise StoreError("store_corrupt", f"{self.path} is another program's database")
        return not tables

    def _enters_wal_mode(self, deadline: float) -> bool:
        """SQLite does not wait for the lock that this needs."""
        try:
            self._db.execute("PRAGMA journal_mode = WAL").fetchall()
        except sqlite3.OperationalError as error:
            if _primary_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            return False
        return True

    def _keys(self, run_id: str) -> tuple[int, int]:
        """Return the least and the greatest key that an entry of this run may have."""
        [number] = self._rows("SELECT number FROM runs WHERE id = ?", run_id, each=int) or [0]
        return number << _ENTRY_BITS, ((number + 1) << _ENTRY_BITS) - 1

    def _last_key(self, run_id: str) -> int:
        query = "SELECT max(key) FROM journal WHERE key BETWEEN ? AND ?"
        [(key,)] = self._db.execute(query, self._keys(run_id))
        if key is None:
            raise StoreError("store_unavailable", f"run {run_id} is gone from {self.path}")
        return int(key)

    def _rows(self, query: str, *values: Any, each: Callable[..., Any] | None = None) -> list[Any]:
        with self._using():
            rows = self._db.execute(query, values).fetchall()
            return rows if each is None else [each(*row) for row in rows]

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._using(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield self._db

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except _FAILURES as error:
            raise self._explained(error) from error

    def _explained(self, error: Exception) -> StoreError:
        if isinstance(error, sqlite3.Error):
            code, what = _SQLITE_CAUSES.get(_primary_code(error), _UNAVAILABLE)
        elif isinstance(error, OSError):
            code, what = _SYSTEM_CAUSES.get(error.errno or 0, _UNAVAILABLE)
        else:
            code, what = _UNAVAILABLE if isinstance(error, UnicodeEncodeError) else _CORRUPT
        return StoreError(code, f"the store {self.path} {what} ({error})")


def _misplacement(file: str, create: bool) -> str | None:
    if os.path.isdir(file):
        return "it is a folder"
    if os.path.exists(file):
        return None if os.path.isfile(file) else "it is not a regular file"
    if not create:
        return "there is no such file"
    if not os.path.isdir(folder := os.path.dirname(file)):
        return "its folder does not exist"
    return None if os.access(folder, os.W_OK) else "its folder is read-only"


def _is_read_only(file: str) -> bool:
    """A file that nobody may write to is meant to stay as it is, even by the superuser."""
    if not os.path.exists(file):
        return False
    allowed = os.access(file, os.W_OK) and os.access(os.path.dirname(file), os.W_OK)
    return not (allowed and os.stat(file).st_mode & 0o222)


def _address(file: str, read_only: bool) -> str:
    """SQLite would leave read-only side files by a read-only store, which then stays so."""
    mode = "?mode=ro" if os.path.exists(f"{file}-wal") else "?immutable=1"
    return Path(file).as_uri() + (mode if read_only else "")


def _primary_code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
