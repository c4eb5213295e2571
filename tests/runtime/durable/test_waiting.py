"""Members that wait, and pauses that are told apart by their ids."""

import asyncio
import json
import logging
import random
import shlex
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress

import pytest

import fixir
from fixir import MemoryStore, RunError, list_runs
from support import appended, build, cli, diagnose, graph, link, write
from support.crashes import Attempts, Death, FrailStore, seeds, to_the_end
from support.waiting_graphs import Commits, asking, plain, waiting_fixture

ASK = {"suspend_with_descriptor": {"signal_id": "approve", "accepts": ["ok"]}}
PAY = {"set": {"amount": "ok and amount * 10 or 0"}}
ONE = graph({"ask": ASK, "pay": PAY}, {"amount": 0, "ok": False})


def payments(one=ONE, amounts=(1, 2, 3), **options):
    each = {"subgraph": "one", "items_field": "amounts", "item_field": "amount"}
    each |= {"collect_field": "amount", "target_field": "paid", "on_suspend": "wait", **options}
    fields = {"amounts": list(amounts), "paid": appended(), "errors": appended(), "outer": 0}
    return graph({"each": {"fan_out": each}}, fields, subgraphs={"one": one})


def signatures(**call):
    branches = {
        name: {"call": call or {"suspend_with_descriptor": {"signal_id": name}}}
        for name in ("legal", "finance")
    }
    both = {"parallel_branches": {"branches": branches, "on_suspend": "wait"}}
    return graph({"both": both}, {"legal": False, "finance": False, "log": appended()})


def refusal(flow, *arguments, **options):
    with pytest.raises(RunError) as raised:
        flow.resume(*arguments, **options)
    return raised.value.code


@pytest.fixture(params=["no store", "sqlite"])
def store(request, tmp_path):
    return None if request.param == "no store" else tmp_path / "runs.db"


def test_each_instance_goes_on_from_its_own_pause_and_results_keep_their_order(store):
    flow, attempts = link(payments(concurrency=1)), Attempts()
    result = flow.run(store=store)
    assert [pause.trace for pause in result.pauses] == [f"each[{i}] > ask" for i in range(3)]
    assert result.pauses[0].location == result.location is not None
    first, second, third = result.pauses
    options = {"store": store, "watchers": [attempts]}
    assert flow.resume(result.run_id, {"ok": True}, pause=third.id, **options).pauses == (
        first,
        second,
    )
    assert flow.resume(result.run_id, {"ok": False}, pause=first.id, **options).pauses == (second,)
    assert flow.resume(result.run_id, {"ok": True}, **options).state["paid"] == [0, 20, 30]
    assert [name for name in attempts.log if ">" in name] == [f"each[{i}] > pay" for i in (2, 0, 1)]


def test_an_answer_that_is_unclear_or_late_or_too_wide_changes_nothing():
    flow, store = link(payments()), MemoryStore()
    pauses = flow.run(store=store, run_id="r").pauses
    flow.resume("r", {}, pause=pauses[0].id, store=store)
    before = store.journal("r"), store.runs()
    assert refusal(flow, "r", {}, store=store) == "pause_ambiguous"
    assert refusal(flow, "r", {}, pause="approve", store=store) == "pause_ambiguous"
    assert refusal(flow, "r", {}, pause=pauses[0].id, store=store) == "pause_not_pending"
    assert refusal(flow, "r", {}, pause="nope", store=store) == "pause_not_pending"
    code = refusal(flow, "r", {"amount": 9}, pause=pauses[1].id, store=store)
    assert code == "suspension_resume_payload_invalid"
    assert (store.journal("r"), store.runs()) == before


def test_a_signal_stays_within_its_member():
    one = graph({"ask": {"suspend_with_descriptor": {"signal_id": "go"}}}, {"amount": 0})
    flow = link(payments(one, [1]))
    run_id = flow.run().run_id
    assert refusal(flow, run_id, {"outer": 1}) == "suspension_resume_payload_invalid"
    assert flow.resume(run_id, {"amount": 7}).state["paid"] == [7]


def test_the_signal_of_a_call_branch_is_its_update(store):
    flow = link(signatures())
    run_id = flow.run(store=store).run_id
    half = flow.resume(run_id, {"finance": True, "log": ["f"]}, pause="finance", store=store)
    assert (half.state["finance"], half.descriptor.signal_id) == (False, "legal")
    done = flow.resume(run_id, {"legal": True, "log": ["l"]}, pause="legal", store=store)
    assert done.state == {"legal": True, "finance": True, "log": ["l", "f"]}


def test_a_call_branch_that_runs_again_sees_its_signal(store):
    def sign(state, ctx):
        if not state[ctx.node_name]:
            ctx.suspend(ctx.node_name, mark_node_completed=False)
        return {"log": [f"{ctx.node_name} {state['legal']} {state['finance']}"]}

    flow = link(signatures(handler="sign"), {"sign": sign})
    run_id = flow.run(store=store).run_id
    flow.resume(run_id, {"legal": True}, pause="legal", store=store)
    assert flow.resume(run_id, {"finance": True}, store=store).state == {
        "legal": True,
        "finance": True,
        "log": ["legal True False", "finance False True"],
    }


def test_waiting_works_with_collected_errors():
    one = graph(
        {"ask": ASK, "pay": {"set": {"amount": "6 // (amount - 2)"}}}, {"amount": 0, "ok": False}
    )
    flow = link(payments(one, error_policy="collect", errors_field="errors"))
    result = flow.run()
    while result.pauses:
        result = flow.resume(result.run_id, {}, pause=result.pauses[-1].id)
    assert result.state["paid"] == [-6, 6]
    assert result.state["errors"] == [{"fan_out_index": "1", "category": "node_exception"}]


def test_a_loop_gives_new_ids_to_its_pauses():
    source = payments(amounts=[1])
    source["edges"] = [
        {"from": "each", "condition": {"if": "len(paid) < 3", "then": "each", "else": "END"}}
    ]
    flow, ids = link(source), []
    result = flow.run()
    while result.pauses:
        ids.append(result.pauses[0].id)
        assert (
            len(ids) == 1 or refusal(flow, result.run_id, {}, pause=ids[-2]) == "pause_not_pending"
        )
        result = flow.resume(result.run_id, {"ok": True}, pause=ids[-1])
    assert len(set(ids)) == 3


def test_a_waiting_fork_within_one_that_cancels_is_refused():
    inner = payments()
    outer = {"subgraph": "inner", "count": 1, "collect_field": "outer", "target_field": "out"}
    subgraphs = inner.pop("subgraphs") | {"inner": inner}
    [found] = diagnose(graph({"f": {"fan_out": outer}}, {"out": []}, subgraphs=subgraphs))
    assert (found.code, found.severity) == ("wait_within_cancel", "error")


def test_only_what_an_older_runtime_would_misread_is_of_format_2():
    silent = graph({"ask": {"suspend_with_descriptor": {"signal_id": "go"}}}, {"amount": 0})
    formats = [
        build(s).to_bytes()[5]
        for s in (payments(silent), ONE, payments(silent, on_suspend="cancel"))
    ]
    assert formats == [2, 2, 1]


def test_a_fork_that_cancels_says_whom_it_drops(caplog):
    with caplog.at_level(logging.WARNING, "fixir"):
        link(payments(on_suspend="cancel")).run()
    assert "instances `0`, `1`, `2`; to keep them, give it `on_suspend: wait`" in caplog.text


def test_answers_that_come_at_once_all_apply_and_each_pause_takes_one(tmp_path):
    flow, store = link(payments(amounts=range(1, 7))), tmp_path / "runs.db"
    ids = [pause.id for pause in flow.run(store=store, run_id="r").pauses]

    def answer(id):
        try:
            return flow.resume("r", {"ok": True}, pause=id, store=store).outcome
        except RunError as error:
            return error.code

    with ThreadPoolExecutor(12) as pool:
        outcomes = sorted(pool.map(answer, ids * 2))
    assert outcomes == ["completed", *["pause_not_pending"] * 6, *["suspended"] * 5]
    assert flow.resume("r", store=store).state["paid"] == [10, 20, 30, 40, 50, 60]


def test_answers_on_one_event_loop_wait_their_turn():
    async def slow(state):
        await asyncio.sleep(0.01)

    flow = link(
        payments(graph({"ask": ASK, "slow": {"handler": "slow"}}, {"amount": 0, "ok": False})),
        {"slow": slow},
    )

    async def main():
        paused = await flow.arun()
        return await asyncio.gather(
            *(flow.aresume(paused.run_id, {}, pause=p.id) for p in paused.pauses)
        )

    assert sorted(len(result.pauses) for result in asyncio.run(main())) == [0, 1, 2]


def test_the_same_answer_resumes_a_run_that_died_after_it():
    flow, store = link(payments()), FrailStore(lambda: False)
    first = flow.run(store=store, run_id="r").pauses[0].id
    store.dies = lambda: True
    with suppress(Death):
        flow.resume("r", {"ok": True}, pause=first, store=store)
    store.dies, store.is_dead = lambda: False, False
    assert refusal(flow, "r", {"ok": False}, pause=first, store=store) == "pause_not_pending"
    assert len(flow.resume("r", {"ok": True}, pause=first, store=store).pauses) == 2


def test_what_instances_share_is_saved_once():
    def saved(count):
        one = graph({"ask": ASK}, {"amount": 0, "ok": False, "all": []})
        flow, store = link(payments(one, range(count), inputs={"all": "amounts"})), MemoryStore()
        flow.resume("r", {}, pause=flow.run(store=store, run_id="r").pauses[0].id, store=store)
        return len(store.journal("r")[0])

    assert saved(400) < 5 * saved(100)


@pytest.mark.slow
def test_instances_on_a_process_pool_wait_too(tmp_path):
    flow, store = link(payments(amounts=range(1, 6))), tmp_path / "runs.db"
    with ProcessPoolExecutor(2) as pool:
        result = flow.run(store=store, executor=pool, record=True)
        assert [pause.trace for pause in result.pauses] == [f"each[{i}] > ask" for i in range(5)]
        while result.pauses:
            options = {"pause": result.pauses[-1].id, "store": store, "executor": pool}
            result = flow.resume(result.run_id, {"ok": True}, **options)
    assert result.state["paid"] == [10, 20, 30, 40, 50]
    assert fixir.replay(flow.linked.bundle, store, result.run_id) == result


def test_the_printed_commands_name_their_pauses(tmp_path):
    write(tmp_path / "f.json", signatures())
    paused = cli("run", "f.json", "--store", "runs.db", cwd=tmp_path)
    pauses = json.loads(paused.stdout)["pauses"]
    assert [list(pause) for pause in pauses] == [["id", "signal_id", "metadata", "trace"]] * 2
    assert all(
        pause["id"] in cli("runs", "--store", "runs.db", cwd=tmp_path).stdout for pause in pauses
    )
    legal, finance = (
        shlex.split(line)[1:] for line in paused.stderr.splitlines() if "fixir resume" in line
    )
    assert cli(*legal, cwd=tmp_path).returncode == 3
    assert "error[pause_not_pending]" in cli(*legal, cwd=tmp_path).stderr
    assert cli(*finance, cwd=tmp_path).returncode == 0


@pytest.mark.parametrize("seed", [3, 5, *seeds(range(6, 60))])
def test_random_graphs_end_as_if_they_had_never_paused_or_died(seed):
    source, once, commits = waiting_fixture(seed), Commits(), Commits()
    expected = link(source, {"visit": plain}).run(watchers=[once]).state
    rng, flow = random.Random(seed), link(source, {"visit": asking(seed)})
    store = FrailStore(lambda: once.counts.total() < 150 or rng.random() < 0.05)
    result = to_the_end(flow, store, rng, lambda _: {"ok": True}, watchers=[commits])
    assert result.state == expected
    assert not commits.counts - once.counts
    assert list_runs(store)[0].pauses == []


def test_changes_that_do_not_fit_waiting_instances_leave_the_pause_pending():
    flow = link(payments())
    paused = flow.run()
    answer = paused.run_id, {"ok": True}
    code = refusal(flow, *answer, pause=paused.pauses[0].id, changes={"amounts": [1, 2, 9]})
    assert code == "checkpoint_record_invalid"
    assert flow.resume(*answer, pause=paused.pauses[0].id).pauses == paused.pauses[1:]


def test_a_retry_around_an_instance_counts_its_attempts_across_pauses():
    retry = {"type": "retry", "max_attempts": 2, "backoff": {"type": "deterministic", "seconds": 0}}
    one = graph(
        {"ask": ASK, "pay": {"flaky": {"fail_count": 9, "transient": True}}},
        {"amount": 0, "ok": False},
    )
    flow = link(payments(one, [1], instance_middleware=[retry]))
    run_id = flow.run().run_id
    assert flow.resume(run_id, {"ok": True}).outcome == "suspended"
    assert refusal(flow, run_id, {"ok": True}) == "node_exception"


def test_a_retry_around_a_fork_that_waits_gets_a_note():
    source = payments()
    source["nodes"]["each"]["middleware"] = [{"type": "retry"}]
    assert [(found.code, found.severity) for found in diagnose(source)] == [
        ("retry_around_wait", "note")
    ]
