"""The store that hosts share: some tables in a PostgreSQL database.

A store keeps one connection idle, which holds an advisory lock on a random token. A claim is a row
with that token, and lapses with the lock. So any number of claims take one lock and one connection.
"""

import os
import re
import secrets
import threading
import weakref
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, LiteralString

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import TupleRow
from psycopg_pool import ConnectionPool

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
    public,
    too_new,
)

Connection = psycopg.Connection[TupleRow]

_SCHEMA = """
CREATE TABLE fixir_format (version integer NOT NULL);
CREATE TABLE fixir_bundles (digest text PRIMARY KEY, bundle bytea NOT NULL);
CREATE TABLE fixir_runs (
    id text PRIMARY KEY, number bigserial UNIQUE, status text NOT NULL, summary bytea NOT NULL);
CREATE INDEX ON fixir_runs (status, number);
CREATE TABLE fixir_invocations (
    id text PRIMARY KEY, run text NOT NULL REFERENCES fixir_runs ON DELETE CASCADE);
CREATE INDEX ON fixir_invocations (run);
CREATE TABLE fixir_journal (
    run text REFERENCES fixir_runs ON DELETE CASCADE, number bigserial, entry bytea NOT NULL,
    PRIMARY KEY (run, number));
CREATE TABLE fixir_records (
    run text REFERENCES fixir_runs ON DELETE CASCADE, number bigserial, chunk bytea NOT NULL,
    PRIMARY KEY (run, number));
CREATE TABLE fixir_builds (
    run text REFERENCES fixir_runs ON DELETE CASCADE, digest text, PRIMARY KEY (run, digest));
CREATE INDEX ON fixir_builds (digest);
CREATE TABLE fixir_claims (run text PRIMARY KEY, token bigint NOT NULL);
CREATE TABLE fixir_sessions (
    id text PRIMARY KEY, schema_version text NOT NULL, updated_at double precision NOT NULL,
    state bytea NOT NULL);
"""
_FIND_TABLES = """
SELECT FROM pg_class WHERE relname = 'fixir_format' AND pg_table_is_visible(oid)
"""
_CLAIM = """
INSERT INTO fixir_claims VALUES (%s, %s) ON CONFLICT (run) DO UPDATE SET token = excluded.token
WHERE fixir_claims.token = excluded.token OR pg_try_advisory_xact_lock_shared(fixir_claims.token)
RETURNING true
"""
# A save begins with this. `held` has a row unless its claim has lapsed, and keeps whoever takes the
# claim over waiting until the save is done.
_SAVE = """
WITH held AS (
    SELECT WHERE %(token)s::bigint IS NULL OR EXISTS (
        SELECT FROM fixir_claims WHERE run = %(run)s AND token = %(token)s
        AND NOT pg_try_advisory_xact_lock_shared(%(token)s) FOR SHARE)),
entry AS (
    INSERT INTO fixir_journal (run, entry)
    SELECT %(run)s, %(entry)s FROM held WHERE %(entry)s::bytea IS NOT NULL),
chunk AS (
    INSERT INTO fixir_records (run, chunk)
    SELECT %(run)s, %(chunk)s FROM held WHERE %(chunk)s::bytea IS NOT NULL)
"""
_WRITE = """,
summary AS (
    INSERT INTO fixir_runs (id, status, summary) SELECT %(run)s, %(status)s, %(summary)s FROM held
    ON CONFLICT (id) DO UPDATE SET status = excluded.status, summary = excluded.summary),
invocation AS (
    INSERT INTO fixir_invocations SELECT %(invocation)s, %(run)s FROM held ON CONFLICT DO NOTHING),
earlier AS (
    DELETE FROM fixir_journal USING held WHERE run = %(run)s AND %(entry)s::bytea IS NOT NULL)
"""
_SCHEMA_LOCK = int.from_bytes(b"FXIR")
_BUNDLE_LOCK = _SCHEMA_LOCK + 1

# With these, each side notices within half a minute that the other's host is gone.
_CLIENT_SETTINGS = {
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
    "connect_timeout": 10,
    "fallback_application_name": "fixir",
}
_SERVER_SETTINGS = {
    "tcp_keepalives_idle": "10",
    "tcp_keepalives_interval": "5",
    "tcp_keepalives_count": "3",
    "idle_session_timeout": "0",
    "default_transaction_isolation": "read committed",
}
_CAUSES = {
    "25006": READ_ONLY,
    "42501": ("store_read_only", "refuses this user"),
    "42703": CORRUPT,  # A column is missing.
    "42P01": CORRUPT,  # A table is missing.
    "42P07": CORRUPT,  # A table is in the way.
    "53100": FULL,
    "55P03": ("store_unavailable", "is kept locked by another program"),
}
_LOST = "store_unavailable", "has lost its connection"


class _Link:
    """The connections that live and die with one token."""

    def __init__(self, settings: dict[str, Any], size: int, timeout: float) -> None:
        def configure(connection: Connection) -> None:
            wanted = _SERVER_SETTINGS | {"lock_timeout": str(max(1, int(timeout * 1_000)))}
            connection.execute(
                "SELECT set_config(name, value, false)"
                " FROM unnest(%s::text[], %s::text[]) AS wanted (name, value)"
                " JOIN pg_settings USING (name)",
                (list(wanted), list(wanted.values())),
            )

        self.token = secrets.randbits(62) | 1 << 62
        self.holder = psycopg.connect(**settings)
        configure(self.holder)
        self.holder.execute("SELECT pg_advisory_lock(%s)", (self.token,))
        self.pool: ConnectionPool[Connection] = ConnectionPool(
            kwargs=settings,
            min_size=1,
            max_size=size,
            open=True,
            configure=configure,
            timeout=timeout,
            num_workers=1,
        )

    def close(self) -> None:
        self.holder.close()
        self.pool.close()


class PostgresStore(AbstractContextManager["PostgresStore"]):
    """It has up to `connections` in a pool, and one more. A call waits up to `timeout` seconds.

    Without `create`, the tables are not made until something is written.
    """

    def __init__(
        self, url: str, *, create: bool = True, connections: int = 4, timeout: float = 30
    ) -> None:
        self.url = public(url)
        self._options = _settings(url), connections, timeout
        self._lock = threading.RLock()
        self._link: _Link | None = None
        self._tokens: dict[str, int] = {}
        self._has_tables = self._is_closed = False
        _stores.add(self)
        try:
            self._prepare(create)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._disconnect()

    def __exit__(self, *_: object) -> None:
        self.close()

    def claim(self, run_id: str) -> bool:
        self._prepare(create=True)

        def take(link: _Link) -> bool:
            with self._lock:
                if run_id in self._tokens:
                    return False
                if link.holder.execute(_CLAIM, (run_id, link.token)).fetchall():
                    self._tokens[run_id] = link.token
                return run_id in self._tokens

        return bool(self._persisting(take))

    def release(self, run_id: str) -> None:
        query = "DELETE FROM fixir_claims WHERE run = %s AND token = %s"
        with self._lock:
            token, link = self._tokens.pop(run_id, None), self._link
            if link is not None and token == link.token:
                try:
                    link.holder.execute(query, (run_id, token))
                except psycopg.Error as error:
                    if not link.holder.broken:  # Or the claim has lapsed anyway.
                        raise self._explained(error) from error

    def is_claimed(self, run_id: str) -> bool:
        query = (
            "SELECT NOT pg_try_advisory_xact_lock_shared(token) FROM fixir_claims WHERE run = %s"
        )
        return any(self._read(query, run_id, each=bool))

    def write(
        self, summary: RunSummary, snapshot: bytes | None = None, record: bytes | None = None
    ) -> None:
        values = {"status": summary.status, "invocation": summary.invocation_id}
        self._prepare(create=True)
        self._save(_WRITE, summary.id, snapshot, record, summary=encode_summary(summary), **values)

    def append(self, run_id: str, entry: bytes, record: bytes | None = None) -> None:
        self._save("", run_id, entry, record)

    def summary(self, invocation_id: str) -> RunSummary | None:
        query = (
            "SELECT summary FROM fixir_runs"
            " WHERE id = (SELECT run FROM fixir_invocations WHERE id = %s)"
        )
        return next(iter(self._read(query, invocation_id, each=decode_summary)), None)

    def journal(self, run_id: str) -> list[bytes]:
        return self._read("SELECT entry FROM fixir_journal WHERE run = %s ORDER BY number", run_id)

    def runs(self) -> list[RunSummary]:
        return self.find_runs(None, None)

    def find_runs(self, statuses: Collection[Status] | None, limit: int | None) -> list[RunSummary]:
        where, values = ("true", []) if statuses is None else ("status = ANY(%s)", [[*statuses]])
        query = f"SELECT summary FROM fixir_runs WHERE {where} ORDER BY number DESC LIMIT %s"
        return self._read(query, *values, limit, each=decode_summary)

    def delete(self, run_id: str) -> None:
        with self._transaction() as db:
            query = "DELETE FROM fixir_builds WHERE run = %s RETURNING digest"
            if digests := [digest for (digest,) in db.execute(query, (run_id,))]:
                db.execute("SELECT pg_advisory_xact_lock(%s)", (_BUNDLE_LOCK,))
                db.execute(
                    "DELETE FROM fixir_bundles AS kept WHERE digest = ANY(%s)"
                    " AND NOT EXISTS (SELECT FROM fixir_builds WHERE digest = kept.digest)",
                    (digests,),
                )
            db.execute("DELETE FROM fixir_runs WHERE id = %s", (run_id,))

    def record(self, run_id: str) -> list[bytes]:
        return self._read("SELECT chunk FROM fixir_records WHERE run = %s ORDER BY number", run_id)

    def save_bundle(self, run_id: str, digest: str, bundle: bytes) -> None:
        with self._transaction() as db:
            db.execute("SELECT pg_advisory_xact_lock_shared(%s)", (_BUNDLE_LOCK,))
            query = "INSERT INTO fixir_builds VALUES (%s, %s) ON CONFLICT DO NOTHING"
            db.execute(query, (run_id, digest))
            if not db.execute("SELECT 1 FROM fixir_bundles WHERE digest = %s", (digest,)).rowcount:
                query = "INSERT INTO fixir_bundles VALUES (%s, %s) ON CONFLICT DO NOTHING"
                db.execute(query, (digest, bundle))

    def load_bundle(self, digest: str) -> bytes | None:
        query = "SELECT bundle FROM fixir_bundles WHERE digest = %s"
        return next(iter(self._read(query, digest)), None)

    def load_session(self, session_id: str) -> SessionRecord | None:
        query = "SELECT id, schema_version, updated_at, state FROM fixir_sessions WHERE id = %s"
        return next(iter(self._read(query, session_id, each=decode_session)), None)

    def save_session(self, record: SessionRecord) -> None:
        self._change(
            "INSERT INTO fixir_sessions VALUES (%s, %s, %s, %s) ON CONFLICT (id) DO UPDATE"
            " SET (schema_version, updated_at, state)"
            " = (excluded.schema_version, excluded.updated_at, excluded.state)",
            *encode_session(record),
        )

    def delete_session(self, session_id: str) -> None:
        self._change("DELETE FROM fixir_sessions WHERE id = %s", session_id)

    def sessions(self) -> list[SessionSummary]:
        query = "SELECT id, schema_version, updated_at FROM fixir_sessions ORDER BY updated_at DESC"
        return self._read(query, each=SessionSummary)

    def _prepare(self, create: bool) -> bool:
        """Return whether the tables are there, and refuse those of a later version."""

        def version(link: _Link) -> int | None:
            with link.pool.connection() as db, db.transaction():
                db.execute("SELECT pg_advisory_xact_lock(%s)", (_SCHEMA_LOCK,))
                if not db.execute(_FIND_TABLES).rowcount:
                    if not create:
                        return None
                    db.execute(_SCHEMA)
                    db.execute("INSERT INTO fixir_format VALUES (%s)", (STORE_VERSION,))
                [(found,)] = db.execute("SELECT version FROM fixir_format")
                return int(found)

        if not self._has_tables and (found := self._persisting(version)) is not None:
            if found > STORE_VERSION:
                raise too_new(self.url, found)
            self._has_tables = True
        return self._has_tables

    def _save(
        self, more: LiteralString, run: str, entry: bytes | None, chunk: bytes | None, **values: Any
    ) -> None:
        """It is never repeated, as a save whose answer was lost may have been made."""
        token = self._tokens.get(run)
        values |= {"run": run, "token": token, "entry": entry, "chunk": chunk}
        with self._using() as link:
            if token in (None, link.token):
                with link.pool.connection() as db:
                    if db.execute(f"{_SAVE}{more} SELECT true FROM held", values).rowcount:
                        return
        message = f"the store {self.url} {_LOST[1]}, and with it the claim on run {run}"
        raise StoreError(_LOST[0], message, help="resume the run, unless another process has")

    def _read(self, query: str, *values: Any, each: Callable[..., Any] = bytes) -> list[Any]:
        def fetch(link: _Link) -> list[Any]:
            with link.pool.connection() as db:
                return [each(*row) for row in db.execute(query, values)]

        return self._persisting(fetch) if self._prepare(create=False) else []

    def _change(self, query: str, *values: Any) -> None:
        def execute(link: _Link) -> None:
            with link.pool.connection() as db:
                db.execute(query, values)

        self._prepare(create=True)
        self._persisting(execute)

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        self._prepare(create=True)
        with self._using() as link, link.pool.connection() as db, db.transaction():
            yield db

    def _persisting(self, repeatable: Callable[[_Link], Any]) -> Any:
        """A connection may have broken long ago, while it was idle. So try once more."""
        try:
            with self._using() as link:
                return repeatable(link)
        except StoreError as error:
            if not _is_lost(error.__cause__):
                raise
        with self._using() as link:
            return repeatable(link)

    @contextmanager
    def _using(self) -> Iterator[_Link]:
        link = self._connect()
        try:
            yield link
        except (psycopg.Error, ValueError) as error:
            if _is_lost(error):
                self._recover(link)
            raise self._explained(error) from error

    def _connect(self) -> _Link:
        with self._lock:
            if self._is_closed:
                raise StoreError("store_unavailable", f"the store {self.url} is closed")
            if self._link is None:
                try:
                    self._link = _Link(*self._options)
                except psycopg.Error as error:
                    message = f"there is no connection to the store {self.url} ({_reason(error)})"
                    raise StoreError("store_unavailable", message) from None
                self._closer = weakref.finalize(self, self._link.close)
            return self._link

    def _recover(self, link: _Link) -> None:
        """Drop the connections that are broken: all of them, if the claims are lost."""
        with self._lock:
            if link is self._link:
                try:
                    link.holder.execute("")
                    link.pool.check()
                except psycopg.Error:
                    self._disconnect()

    def _disconnect(self) -> None:
        if self._link is not None:
            self._link = None
            self._closer()

    def _leave_to_parent(self) -> None:
        """A forked child that kept the socket open would keep a dead parent's claims alive."""
        link, self._link, self._lock = self._link, None, threading.RLock()
        if link is not None:
            self._closer.detach()
            with suppress(psycopg.Error), open(os.devnull) as nothing:
                os.dup2(nothing.fileno(), link.holder.fileno())

    def _explained(self, error: Exception) -> StoreError:
        if isinstance(error, psycopg.Error):
            code, what = (
                _LOST if _is_lost(error) else _CAUSES.get(error.sqlstate or "", UNAVAILABLE)
            )
        else:
            code, what = UNAVAILABLE if isinstance(error, UnicodeEncodeError) else CORRUPT
        return StoreError(code, f"the store {self.url} {what} ({_reason(error)})")


def _settings(url: str) -> dict[str, Any]:
    """libpq's complaints quote the URL, and it takes the end of a bare password for the host."""
    if not re.match(r"[^/]*//([^/@]*@[^?]*@|[^/@]*/[^?]*@)", url):
        with suppress(psycopg.Error, ValueError):
            given = conninfo_to_dict(url)
            return {**_CLIENT_SETTINGS, **given, "client_encoding": "utf8", "autocommit": True}
    message = f"cannot open the store {public(url)}: it is not a valid PostgreSQL URL"
    help = "in a name or a password, write `@` as `%40`, `/` as `%2F` and `%` as `%25`"
    raise StoreError("store_unavailable", message, help=help)


def _is_lost(error: BaseException | None) -> bool:
    """The client found the connection broken, or the server said that it was ending it."""
    state = error.sqlstate or "08" if isinstance(error, psycopg.OperationalError) else ""
    return state.startswith(("08", "57P"))


def _reason(error: Exception) -> str:
    return " ".join(str(error).partition("\n")[0].split())


def _after_fork() -> None:
    for store in _stores:
        store._leave_to_parent()


_stores: weakref.WeakSet[PostgresStore] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
