"""Every store keeps the protocol, and the SQLite store says what is wrong with its file."""

import os
import sqlite3
from contextlib import closing

import pytest
from attrs import evolve

import fixir
from fixir import (
    FixirError,
    MemoryStore,
    RunError,
    RunSummary,
    SessionRecord,
    SQLiteStore,
    StoreError,
    delete_run,
)
from support import appended, graph, link


@pytest.fixture
def path(tmp_path):
    return tmp_path / "runs #1?.db"


@pytest.fixture(params=["memory", "sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def store(request, path):
    if request.param == "memory":
        yield MemoryStore()
    elif request.param == "postgres":
        with fixir.PostgresStore(request.getfixturevalue("postgres").new_database()) as opened:
            yield opened
    else:
        with SQLiteStore(path) as opened:
            yield opened


def summary(run_id):
    return RunSummary(run_id, run_id, "c", "running", 1.0, 2.0)


def execute(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(statement).fetchall()


def test_runs_keep_their_own_journals(store):
    for run_id in ("a", "b'; --"):
        store.write(summary(run_id), b"0")
        store.append(run_id, run_id.encode())
    resumed = evolve(summary("a"), invocation_id="a2", metadata={"k": [1]})
    store.write(resumed)
    assert store.summary("a") == store.summary("a2") == resumed
    assert store.runs() == [summary("b'; --"), resumed]
    assert store.journal("a") == [b"0", b"a"]
    store.write(resumed, b"1")
    store.append("a", b"2")
    assert store.journal("a") == [b"1", b"2"]
    store.delete("a")
    store.delete("a")
    assert (store.summary("a2"), store.journal("a")) == (None, [])
    assert store.journal("b'; --") == [b"0", b"b'; --"]


def test_a_claim_is_exclusive_and_protects_from_deletion(store):
    store.write(summary("a"), b"0")
    assert [store.claim("a"), store.claim("a"), store.claim("b")] == [True, False, True]
    store.release("b")
    with pytest.raises(FixirError, match="is running"):
        delete_run(store, "a")
    store.release("a")
    delete_run(store, "a")
    assert (store.is_claimed("a"), store.runs()) == (False, [])


def test_sessions_are_replaced_listed_and_deleted(store):
    newest = SessionRecord("s", {"n": [2]}, "v2", 3.0)
    for record in (SessionRecord("s", {"n": 1}), SessionRecord("t", updated_at=2.0), newest):
        store.save_session(record)
    assert store.load_session("s") == newest
    assert [each.session_id for each in store.sessions()] == ["s", "t"]
    store.delete_session("s")
    store.delete_session("s")
    assert store.load_session("s") is None


def newer(path):
    SQLiteStore(path).close()
    assert execute(path, "PRAGMA journal_mode") == [("wal",)]
    execute(path, "PRAGMA user_version = 3")


def truncated(path):
    SQLiteStore(path).close()
    path.write_bytes(path.read_bytes()[:1_500])


@pytest.mark.parametrize(
    ("make", "code"),
    [
        (newer, "store_too_new"),
        (truncated, "store_corrupt"),
        (lambda path: path.write_text("notes\n" * 100), "store_corrupt"),
        (lambda path: path.write_text("\n"), "store_corrupt"),
        (lambda path: execute(path, "CREATE TABLE theirs (x)"), "store_corrupt"),
    ],
)
def test_a_file_that_is_no_store_of_this_version_is_left_alone(path, make, code):
    make(path)
    before = path.read_bytes()
    with pytest.raises(StoreError) as raised:
        link(graph({"a": {"update": {"n": 1}}})).run(store=path)
    assert (raised.value.code, path.read_bytes()) == (code, before)


@pytest.mark.parametrize(
    ("pragma", "cause"), [("max_page_count = 1", "disk is full"), ("query_only = 1", "read-only")]
)
def test_a_store_that_stops_taking_writes_keeps_its_earlier_saves(path, pragma, cause):
    def spoil(state, ctx):
        if not ctx.run.resumed:
            store._db.execute(f"PRAGMA {pragma}")
        return {"log": ["x" * 9_000]}

    source = graph({"a": {"update": {"log": ["a"]}}, "b": {"handler": "h"}}, {"log": appended()})
    flow = link(source, {"h": spoil})
    with SQLiteStore(path) as store, pytest.raises(RunError, match=cause) as raised:
        flow.run(store=store, run_id="r")
    assert raised.value.category == "checkpoint_save_failed"
    assert flow.resume("r", store=path).state == {"log": ["a", "x" * 9_000]}


def test_a_read_only_store_can_be_listed_and_gains_no_files(path):
    flow = link(graph({"a": {"update": {"n": 1}}}))
    flow.run(store=path, run_id="r")
    files = set(path.parent.iterdir())
    path.chmod(0o444)
    with SQLiteStore(path) as store:
        assert [run.id for run in store.runs()] == ["r"]
        with pytest.raises(RunError, match="is read-only"):
            flow.run(store=store)
        assert set(path.parent.iterdir()) == files


def test_a_resume_from_a_read_only_store_runs_no_node(path):
    calls = []
    flow = link(graph({"a": {"handler": "h"}}), {"h": lambda _: calls.append(1) or 1 / 0})
    with pytest.raises(RunError):
        flow.run(store=path, run_id="r")
    path.chmod(0o444)
    with pytest.raises(StoreError, match="is read-only"):
        flow.resume("r", store=path)
    assert calls == [1]


def test_a_save_that_is_missing_from_the_middle_is_noticed(path):
    adding = {name: {"update": {"log": [name]}} for name in "ab"}
    flow = link(graph(adding, {"log": appended()}))
    flow.run(store=path, run_id="r")
    execute(path, "DELETE FROM journal WHERE key = (SELECT max(key) - 1 FROM journal)")
    with pytest.raises(StoreError, match=r"is corrupt.*a save of run r is missing"):
        flow.resume("r", store=path)


def test_a_pipe_is_no_store(path):
    os.mkfifo(path)
    with pytest.raises(StoreError, match="it is not a regular file"):
        SQLiteStore(path)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(StoreError, match="its folder does not exist"):
        SQLiteStore(tmp_path / "absent" / "runs.db")


def test_a_recorded_run_pauses_resumes_and_replays(store):
    nodes = {"a": {"handler": "add"}, "b": {"suspend_with_descriptor": {"signal_id": "go"}}}
    flow = link(graph(nodes, {"log": appended(), "n": 0}), {"add": lambda state: {"log": [1]}})
    paused = flow.run(store=store, record=True, session_id="s")
    assert [run.id for run in fixir.list_runs(store, "suspended", 1)] == [paused.run_id]
    assert flow.resume(paused.run_id, {"n": 2}, store=store).state == {"log": [1], "n": 2}
    assert fixir.replay(flow.linked.bundle, store, paused.run_id).state == {"log": [1], "n": 2}
    assert flow.run(store=store, session_id="s").state == {"log": [1, 1], "n": 2}
    delete_run(store, paused.run_id)
    assert store.record(paused.run_id) == []
