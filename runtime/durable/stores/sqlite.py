"""The embedded store: one SQLite file in WAL mode, which the processes of one host may share."""

import errno
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from . import claims
from .encoding import decode_session, decode_summary, encode_session, encode_summary
from .protocol import (
    CORRUPT,
    FULL,
    READ_ONLY,
    STORE_VERSION,
    UNAVAILABLE,
    RunSummary,
    SessionRecord,
    SessionSummary,
    Status,
    StoreError,
    StorePath,
    too_new,
)

APPLICATION_ID = int.from_bytes(b"FXIR")

# An entry's key is its run's number and then its own, so a save writes to one tree and no index.
_ENTRY_BITS = 32
_FORMAT_1 = (
    "CREATE TABLE runs (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, summary BLOB)",
    "CREATE TABLE invocations (id TEXT PRIMARY KEY, run INTEGER NOT NULL) WITHOUT ROWID",
    "CREATE TABLE journal (key INTEGER PRIMARY KEY, entry BLOB)",
    "CREATE TABLE sessions (id TEXT PRIMARY KEY, schema_version TEXT, updated_at REAL, state BLOB)",
    f"PRAGMA application_id = {APPLICATION_ID}",
)
# A chunk of a record shares the row of its save, which makes it nearly free. The next snapshot
# moves it to `records`.
_FORMAT_2 = (
    "ALTER TABLE runs ADD COLUMN status TEXT",
    "UPDATE runs SET status = status_of(summary)",
    "CREATE INDEX runs_by_status ON runs (status)",
    "CREATE INDEX invocations_by_run ON invocations (run)",
    "ALTER TABLE journal ADD COLUMN chunk BLOB",
    "CREATE TABLE records (number INTEGER PRIMARY KEY, run INTEGER NOT NULL, chunk BLOB)",
    "CREATE INDEX records_by_run ON records (run)",
    "CREATE TABLE bundles (digest TEXT PRIMARY KEY, bundle BLOB)",
    "CREATE TABLE builds (run INTEGER, digest TEXT, PRIMARY KEY (run, digest)) WITHOUT ROWID",
    "CREATE INDEX builds_by_digest ON builds (digest)",
)
_FORMATS = (_FORMAT_1, _FORMAT_2)
"""What makes each format of the one before."""
_APPEND = "INSERT INTO journal VALUES (?, ?, NULL)"
_APPEND_WITH_CHUNK = "INSERT INTO journal VALUES (?, ?, ?)"
_PAGE_BYTES = 1_024  # A save rewrites a whole page, however little it adds.
_FAILURES = (sqlite3.Error, OSError, ValueError)

_SQLITE_CAUSES = {
    sqlite3.SQLITE_FULL: FULL,
    sqlite3.SQLITE_READONLY: READ_ONLY,
    sqlite3.SQLITE_CORRUPT: CORRUPT,
    sqlite3.SQLITE_NOTADB: CORRUPT,
    sqlite3.SQLITE_ERROR: CORRUPT,  # A table or a column is missing.
    sqlite3.SQLITE_BUSY: ("store_unavailable", "is kept locked by another program"),
    sqlite3.SQLITE_IOERR: ("store_unavailable", "failed, perhaps as its disk or quota is full"),
}
_SYSTEM_CAUSES = {errno.ENOSPC: FULL, errno.EROFS: READ_ONLY, errno.EACCES: READ_ONLY}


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
        self._timeout = timeout
        self._last_keys: dict[str, int] = {}
        self._is_current = False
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
                version = self._version()
                self._db.execute(f"PRAGMA synchronous = {'FULL' if fsync else 'NORMAL'}")
                if not version:
                    self._db.execute(f"PRAGMA page_size = {_PAGE_BYTES}")
                    self._upgrade()
                elif create and version == STORE_VERSION and not self._read_only:
                    self._enter_wal_mode()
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
        with self._explaining():
            if self._read_only:  # Or a resume would run a node, and only then fail to save it.
                raise OSError(errno.EACCES, "it or its folder may not be written to")
            return claims.claim(self._claims, run_id)

    def release(self, run_id: str) -> None:
        with self._explaining():
            self._last_keys.pop(run_id, None)
            claims.release(self._claims, run_id)

    def is_claimed(self, run_id: str) -> bool:
        with self._explaining():
            return os.access(self._claims, os.W_OK) and claims.is_claimed(self._claims, run_id)

    def write(
        self, summary: RunSummary, snapshot: bytes | None = None, record: bytes | None = None
    ) -> None:
        encoded = encode_summary(summary)
        with self._writing() as db:
            db.execute(
                "INSERT INTO runs (id, summary, status) VALUES (?1, ?2, ?3)"
                " ON CONFLICT (id) DO UPDATE SET summary = ?2, status = ?3",
                (summary.id, encoded, summary.status),
            )
            run, first, last = self._keys(summary.id)
            db.execute(
                "INSERT OR IGNORE INTO invocations VALUES (?, ?)", (summary.invocation_id, run)
            )
            own = "key BETWEEN ?2 AND ?3 AND chunk NOT NULL"
            if snapshot is not None or record is not None:
                chunks = f"SELECT NULL, ?1, chunk FROM journal WHERE {own} ORDER BY key"
                move = f"INSERT INTO records {chunks}"
                if db.execute(move, (run, first, last)).rowcount and snapshot is None:
                    db.execute(f"UPDATE journal SET chunk = NULL WHERE {own}", (run, first, last))
            if record is not None:
                db.execute("INSERT INTO records VALUES (NULL, ?, ?)", (run, record))
            if snapshot is not None:
                db.execute("DELETE FROM journal WHERE key BETWEEN ? AND ?", (first, last))
                db.execute(_APPEND, (first, snapshot))
                self._last_keys.pop(summary.id, None)

    def append(self, run_id: str, entry: bytes, record: bytes | None = None) -> None:
        try:  # Not `_writing`, which would add a tenth to the cost of a step.
            with self._lock:
                key = (self._last_keys.get(run_id) or self._last_key(run_id)) + 1
                row = (key, entry) if record is None else (key, entry, record)  # None binds slowly.
                self._appender.execute(_APPEND if record is None else _APPEND_WITH_CHUNK, row)
                self._last_keys[run_id] = key
        except _FAILURES as error:
            raise self._explained(error) from error

    def summary(self, invocation_id: str) -> RunSummary | None:
        query = "SELECT summary FROM invocations JOIN runs ON number = run WHERE invocations.id = ?"
        return next(iter(self._rows(query, invocation_id, each=decode_summary)), None)

    def journal(self, run_id: str) -> list[bytes]:
        query = "SELECT key, entry FROM journal WHERE key BETWEEN ? AND ? ORDER BY key"
        with self._using():
            _, first, last = self._keys(run_id)
            rows = self._rows(query, first, last)
            if any(key != expected for expected, (key, _) in enumerate(rows, first)):
                raise ValueError(f"a save of run {run_id} is missing")  # Later ones build on it.
            return [entry for _, entry in rows]

    def runs(self) -> list[RunSummary]:
        return self.find_runs(None, None)

    def find_runs(self, statuses: Collection[Status] | None, limit: int | None) -> list[RunSummary]:
        with self._using():
            wanted = [*statuses] if statuses and self._version() > 1 else []
            where = f"WHERE status IN ({', '.join('?' * len(wanted))})" if wanted else ""
            query = f"SELECT summary FROM runs {where} ORDER BY number DESC"
            with closing(self._db.execute(query, wanted)) as rows:
                runs = (decode_summary(encoded) for (encoded,) in rows)
                found = (run for run in runs if statuses is None or run.status in statuses)
                return list(islice(found, limit))

    def delete(self, run_id: str) -> None:
        with self._writing() as db:
            run, first, last = self._keys(run_id)
            db.execute("DELETE FROM journal WHERE key BETWEEN ? AND ?", (first, last))
            db.execute(
                "DELETE FROM bundles WHERE digest IN (SELECT digest FROM builds WHERE run = ?1) AND"
                " NOT EXISTS (SELECT 1 FROM builds WHERE digest = bundles.digest AND run != ?1)",
                (run,),
            )
            for table in ("invocations", "records", "builds"):
                db.execute(f"DELETE FROM {table} WHERE run = ?", (run,))
            db.execute("DELETE FROM runs WHERE number = ?", (run,))

    def record(self, run_id: str) -> list[bytes]:
        query = (
            "SELECT 0, number, chunk FROM records WHERE run = ? UNION ALL"
            " SELECT 1, key, chunk FROM journal WHERE key BETWEEN ? AND ? AND chunk NOT NULL"
            " ORDER BY 1, 2"
        )
        with self._using():
            rows = self._rows(query, *self._keys(run_id)) if self._version() > 1 else []
            return [chunk for _, _, chunk in rows]

    def save_bundle(self, run_id: str, digest: str, bundle: bytes) -> None:
        with self._writing() as db:
            db.execute(
                "INSERT OR IGNORE INTO builds VALUES (?, ?)", (self._keys(run_id)[0], digest)
            )
            db.execute("INSERT OR IGNORE INTO bundles VALUES (?, ?)", (digest, bundle))

    def load_bundle(self, digest: str) -> bytes | None:
        query = "SELECT bundle FROM bundles WHERE digest = ?"
        with self._using():
            rows = self._rows(query, digest) if self._version() > 1 else []
            return rows[0][0] if rows else None

    def load_session(self, session_id: str) -> SessionRecord | None:
        query = "SELECT id, schema_version, updated_at, state FROM sessions WHERE id = ?"
        return next(iter(self._rows(query, session_id, each=decode_session)), None)

    def save_session(self, record: SessionRecord) -> None:
        row = encode_session(record)
        with self._writing() as db:
            db.execute("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?)", row)

    def delete_session(self, session_id: str) -> None:
        self._rows("DELETE FROM sessions WHERE id = ?", session_id)

    def sessions(self) -> list[SessionSummary]:
        query = "SELECT id, schema_version, updated_at FROM sessions ORDER BY updated_at DESC"
        return self._rows(query, each=SessionSummary)

    def _upgrade(self) -> None:
        """Get the file ready for writing. Until then it stays as an earlier release can read it."""
        if self._is_current:
            return
        self._enter_wal_mode()  # A copy by `VACUUM INTO` has left it.
        if self._version() < STORE_VERSION:
            self._db.create_function("status_of", 1, _status_of)
            with self._transaction():  # Another process may have come first, so ask again.
                for statements in _FORMATS[self._version() :]:
                    for statement in statements:
                        self._db.execute(statement)
                self._db.execute(f"PRAGMA user_version = {STORE_VERSION}")
        self._is_current = True

    def _version(self) -> int:
        """Return the store's format, or 0 for a new file, and refuse all else."""
        [(application, version, tables)] = self._db.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        )
        if version > STORE_VERSION and (application == APPLICATION_ID or not tables):
            raise too_new(self.path, version)
        if tables and application != APPLICATION_ID:
            raise StoreError("store_corrupt", f"{self.path} is another program's database")
        return max(version, 1) if tables else 0

    def _enter_wal_mode(self) -> None:
        """SQLite does not wait for the lock that this needs."""
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                self._db.execute("PRAGMA journal_mode = WAL").fetchall()
                return
            except sqlite3.OperationalError as error:
                if _primary_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
            time.sleep(0.005)

    def _keys(self, run_id: str) -> tuple[int, int, int]:
        """Return a run's number or else 0, and the least and the greatest key of its entries."""
        [number] = self._rows("SELECT number FROM runs WHERE id = ?", run_id, each=int) or [0]
        return number, number << _ENTRY_BITS, ((number + 1) << _ENTRY_BITS) - 1

    def _last_key(self, run_id: str) -> int:
        self._upgrade()
        query = "SELECT max(key) FROM journal WHERE key BETWEEN ? AND ?"
        [(key,)] = self._db.execute(query, self._keys(run_id)[1:])
        if key is None:
            raise StoreError("store_unavailable", f"run {run_id} is gone from {self.path}")
        return int(key)

    def _rows(self, query: str, *values: Any, each: Callable[..., Any] | None = None) -> list[Any]:
        with self._using():
            rows = self._db.execute(query, values).fetchall()
            return rows if each is None else [each(*row) for row in rows]

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._using():
            self._upgrade()
            with self._transaction():
                yield self._db

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def _using(self) -> Iterator[None]:
        with self._explaining(), self._lock:
            yield

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except _FAILURES as error:
            raise self._explained(error) from error

    def _explained(self, error: Exception) -> StoreError:
        if isinstance(error, sqlite3.Error):
            code, what = _SQLITE_CAUSES.get(_primary_code(error), UNAVAILABLE)
        elif isinstance(error, OSError):
            code, what = _SYSTEM_CAUSES.get(error.errno or 0, UNAVAILABLE)
        else:
            code, what = UNAVAILABLE if isinstance(error, UnicodeEncodeError) else CORRUPT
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


def _status_of(summary: bytes) -> str | None:
    with suppress(ValueError):  # One damaged run must not keep the store from taking others.
        return decode_summary(summary).status
    return None


def _primary_code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
