"""Every replay equals its run, and another build is held to what was recorded."""

import asyncio
import json
import random
import time
from contextlib import suppress

import pytest

import fixir
from fixir import MemoryStore, RunError
from fixir.ir.bundle import RUN_MAGIC, seal, unseal
from support import appended, build, cli, graph, link, write
from support.crashes import Death, FrailStore, crashed, seeds
from support.random_graphs import random_fixture
from support.waiting_graphs import waiting_fixture

RETRY = {"type": "retry", "max_attempts": 2, "backoff": {"type": "deterministic", "seconds": 0}}


def ending(call):
    """Return how a run ends, in a form that can be compared."""
    try:
        return call()
    except RunError as error:
        return error.render(), error.recoverable_state, error.details, error.run_id


def roughened(source, rng):
    """Add middleware and error policies at random."""
    if isinstance(source, list):
        return [roughened(item, rng) for item in source]
    if not isinstance(source, dict):
        return source
    source = {key: roughened(value, rng) for key, value in source.items()}
    for node in source["nodes"].values() if "nodes" in source else ():
        layers = [RETRY, {"handler": "meddle"}, {"type": "timeout", "seconds": 0.003}]
        layers.append({"type": "failure_isolation", "event_name": "e", "degraded_update": {"m": 1}})
        node["middleware"] = [layer for layer in layers if rng.random() < 0.15]
    for key in source.keys() & {"fan_out", "parallel_branches"}:
        source[key] |= {"error_policy": rng.choice(["collect", "fail_fast"])}
    return source


def fickle(rng):
    async def visit(state, ctx):
        await asyncio.sleep(rng.choice([0, 0, 0, 0.001]))
        luck = rng.random()
        if luck < 0.06:
            raise rng.choice([fixir.TransientError, KeyError])(luck)
        if luck < 0.12:
            ctx.suspend("go", luck, mark_node_completed=luck < 0.09)
        return {"n": rng.randrange(100), "trail": [str(luck)]}

    async def meddle(state, next):
        luck = rng.random()
        if luck < 0.2:
            return {"m": rng.randrange(9)}
        if luck < 0.4:
            with suppress(Exception):
                await next({**state, "m": rng.randrange(9)})
        return await next(state)

    return {"visit": visit, "meddle": meddle}


@pytest.mark.parametrize("seed", [*range(6), *seeds(range(6, 150))])
def test_every_replay_equals_its_run(seed):
    rng = random.Random(seed)
    source = roughened((waiting_fixture if seed % 2 else random_fixture)(seed), rng)
    bundle = build(source)
    flow, store = (
        fixir.link(bundle, fickle(rng)),
        FrailStore(lambda: seed % 3 == 0 and rng.random() < 0.05),
    )
    step, signal, pause = (lambda: flow.run(store=store, run_id="r", record=True)), None, None
    for _ in range(12):
        try:
            outcome = ending(step)
        except Death:
            outcome, store.is_dead = None, False
        replayed = ending(lambda: fixir.replay(bundle, store, "r"))
        assert outcome is None or replayed == outcome
        [run] = fixir.list_runs(store)
        if run.status == "completed":
            break
        pause = rng.choice(run.pauses)["id"] if run.status == "suspended" else None
        signal = {"m": rng.randrange(9)} if pause else None
        step = lambda: flow.resume("r", signal, pause=pause, store=store)  # noqa: B023, E731


def pipeline(bump=1, **changes):
    nodes = {
        "fetch": {"handler": "fetch"},
        "bump": {"set": {"n": f"n + {bump}"}},
        "pay": {"handler": "pay"},
    }
    return graph(nodes | changes, {"n": 0, "log": appended()})


@pytest.fixture
def store():
    store, handlers = (
        MemoryStore(),
        {"fetch": lambda _: {"n": 4}, "pay": lambda s: {"log": [s["n"]]}},
    )
    link(pipeline(), handlers).run(store=store, run_id="r", record=True)
    return store


@pytest.mark.parametrize(
    ("edited", "trace", "message"),
    [
        (pipeline(2), "pay", "`pay` gets another state: `n` is 6, and was 5"),
        (pipeline(more={"handler": "pay"}), "more", "the record has no such call of `pay`"),
        (
            pipeline(pay={"handler": "pay", "with": {"k": 1}}),
            "pay",
            "`with.k` is 1, and was absent",
        ),
    ],
)
def test_another_build_stops_at_the_first_call_that_differs(store, edited, trace, message):
    with pytest.raises(RunError, match=message) as raised:
        fixir.replay(build(edited), store, "r")
    assert (raised.value.code, raised.value.trace) == ("replay_diverged", trace)


def test_another_build_goes_on_while_its_calls_were_recorded(store):
    timed = {"handler": "pay", "middleware": [{"type": "timeout", "seconds": 9}]}
    edited = pipeline(pay=timed, after={"update": {"log": ["new"]}})
    assert fixir.replay(build(edited), store, "r").state["log"] == [5, "new"]
    renamed = json.loads(
        json.dumps(pipeline())
        .replace('"fetch": {', '"get": {')
        .replace('"from": "fetch"', '"from": "get"')
    )
    assert fixir.replay(build(renamed | {"entry": "get"}), store, "r").state["log"] == [5]


def test_a_replay_writes_nothing_and_a_run_takes_its_record_along(store):
    before = store.journal("r"), store.record("r"), store.runs()
    fixir.replay(build(pipeline()), store, "r")
    assert (store.journal("r"), store.record("r"), store.runs()) == before
    fixir.delete_run(store, "r")
    assert store.record("r") == []


def test_a_run_is_not_recorded_unless_that_is_asked_for():
    flow, store = link(graph({"a": {"noop": True}})), MemoryStore()
    flow.run(store=store, run_id="r")
    with pytest.raises(fixir.FixirError, match="has no record"):
        fixir.replay(flow.linked.bundle, store, "r")


def test_a_crashed_run_replays_as_far_as_it_got():
    flow = link(pipeline(), {"fetch": lambda _: {"n": 4}, "pay": print})
    result = fixir.replay(flow.linked.bundle, crashed(flow, 1, record=True), "r")
    assert (result.outcome, result.state["n"]) == ("crashed", 4)


def test_the_timeout_of_a_run_is_replayed_without_waiting():
    flow, store = (
        link(pipeline(), {"fetch": lambda _: {}, "pay": lambda _: time.sleep(5)}),
        MemoryStore(),
    )
    error = ending(lambda: flow.run(store=store, run_id="r", record=True, timeout=0.1))
    assert ending(lambda: fixir.replay(flow.linked.bundle, store, "r"))[0] == error[0]


def test_the_session_the_changes_and_a_migration_are_replayed():
    store, handlers = MemoryStore(), {"fetch": lambda s: {"n": s["n"] + 1}, "pay": lambda s: 1 / 0}
    store.save_session(fixir.SessionRecord("s", {"n": 10}))
    with suppress(RunError):
        link(pipeline(), handlers).run(store=store, run_id="r", session_id="s", record=True)
    newer = pipeline()
    newer["state"]["schema_version"] = "2"
    flow = link(newer, handlers | {"pay": lambda s: {"log": [s["n"]]}})
    migrations = [fixir.Migration("", "2", lambda state: state | {"n": state["n"] * 2})]
    store.delete_session("s")
    result = flow.resume("r", store=store, changes={"log": ["changed"]}, migrations=migrations)
    assert result.state["log"] == ["changed", 24]
    assert fixir.replay(flow.linked.bundle, store, "r") == result


def test_a_long_list_that_is_returned_again_is_recorded_once():
    loop = [{"from": "a", "condition": {"if": "len(v) < 520", "then": "a", "else": "END"}}]
    flow = link(
        graph({"a": {"handler": "add"}}, {"v": []}, loop), {"add": lambda s: {"v": [*s["v"], 1]}}
    )
    result = flow.run({"v": ["x" * 100] * 500}, store=(store := MemoryStore()), record=True)
    assert sum(map(len, store.record(result.run_id))) < 60_000
    assert fixir.replay(flow.linked.bundle, store, result.run_id) == result


def test_a_failure_is_replayed_debugged_and_drawn_from_one_file(tmp_path):
    write(tmp_path / "f.json", pipeline())
    write(
        tmp_path / "h.py",
        "def fetch(state): return {'n': 4}\ndef pay(state): raise ValueError('declined')\n",
    )
    failed = cli("run", "f.json", "--handlers", "h.py", "--store", "s.db", "--record", cwd=tmp_path)
    run_id = failed.stderr.split()[1]
    (tmp_path / "h.py").unlink()
    replayed = cli("run", "f.json", "--replay", run_id, "--store", "s.db", cwd=tmp_path)
    assert replayed.returncode == 1
    assert "raise ValueError('declined')" in replayed.stderr
    assert replayed.stderr in failed.stderr
    assert (
        cli(
            "runs", "--store", "s.db", "--export", run_id, "-o", "bug.fxrun", cwd=tmp_path
        ).returncode
        == 0
    )
    assert cli("run", "bug.fxrun", cwd=tmp_path).stderr == replayed.stderr
    debugged = cli("debug", "bug.fxrun", stdin="break pay\nc\np n\nback\np n\n", cwd=tmp_path)
    assert [line for line in debugged.stdout.splitlines() if line.isdigit()] == ["5", "4"]
    assert "(run failed)" in cli("view", "bug.fxrun", "-o", "p.html", cwd=tmp_path).stderr

    data = (tmp_path / "bug.fxrun").read_bytes()
    contents = unseal(RUN_MAGIC, data, "")
    for damaged in (data[:-1], seal(RUN_MAGIC, contents | {"entries": contents["entries"][3:]})):
        (tmp_path / "bug.fxrun").write_bytes(damaged)
        assert "_invalid]" in cli("run", "bug.fxrun", cwd=tmp_path).stderr
