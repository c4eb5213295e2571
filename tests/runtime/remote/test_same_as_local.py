"""Whatever the executor, a run gives what a local run gives."""

import asyncio
import json
import os

import pytest

import fixir
from fixir.runtime.machine.watcher import Watcher
from support import appended, graph, link, remote_handlers
from support.random_graphs import HANDLERS, random_fixture
from support.remote_handlers import calling, fan_out, until

OURS = vars(remote_handlers)


def describe(event):
    where = event.trace, event.namespace, event.fan_out_index_chain, event.branch_name_chain
    states = event.pre_state, event.post_state, event.parent_states
    own = [str(getattr(event, name, None)) for name in ("phase", "error", "descriptor")]
    return json.dumps([where, states, own, event.attempt_index], sort_keys=True)


THOROUGH = [
    pytest.param(*pair, marks=pytest.mark.slow)
    for pair in [("threads", 20), ("processes", 20), ("dask", 4)]
]


class Moments(Watcher):
    def __init__(self):
        self.seen = []

    def see(self, moment, frame, *more):
        lineage = [(each.place, each.index, each.item) for each in frame.lineage()]
        self.seen.append(repr((moment, lineage, frame.node, frame.attempt, *more)))

    def enter(self, frame, state):
        self.see("enter", frame)

    def reach(self, frame, state):
        self.see("reach", frame)

    def commit(self, frame, state):
        self.see("commit", frame)

    def fail(self, frame, error, final):
        self.see("fail", frame, error.message, final)

    def suspend(self, frame, suspension):
        self.see("suspend", frame, suspension.frame is frame, suspension.origin)

    def fork(self, group):
        self.see("fork", group.frame, len(group.outcomes))

    def settle(self, group, index, frame):
        self.see("settle", frame, group.frame is frame.parent, index, group.outcomes[index])


def history(flow, given=None, **options):
    """Return all that can be seen of a run."""
    events, moments = [], Moments()
    options |= {"run_id": "the run", "store": fixir.MemoryStore()}
    try:
        result = flow.run(given, observers=[events.append], watchers=[moments], **options)
        ending = result.outcome, result.descriptor, result.state, result.records
    except fixir.RunError as error:
        ending = error.render(), error.details, error.recoverable_state, repr(error.original)
    steps = [event.step for event in events if getattr(event, "phase", "") == "started"]
    assert steps == list(range(len(steps)))
    return ending, list(map(describe, events)), moments.seen


@pytest.mark.parametrize("kind, seeds", [("threads", 5), ("processes", 5), *THOROUGH])
def test_random_graphs(request, kind, seeds):
    executor = request.getfixturevalue(kind)
    for seed in range(seeds):
        flow = link(random_fixture(seed), HANDLERS)
        here, there = history(flow), history(flow, executor=executor)
        assert there[0] == here[0], seed
        assert list(map(sorted, there[1:])) == list(map(sorted, here[1:])), seed


RETRY = {"type": "retry", "max_attempts": 3, "backoff": {"type": "deterministic", "seconds": 0}}
ISOLATE = {"type": "failure_isolation", "event_name": "caught", "degraded_update": {"n": -1}}
FLAKY = {"work": {"flaky_by_index": {"fail_count_per_idx": 2}}, "note": {"handler": "note"}}
IN_TURN = {
    "success": fan_out(calling("note") | {"more": {"handler": "double"}}, concurrency=1),
    "fail_fast": fan_out(calling("invert"), concurrency=1),
    "collect": fan_out(
        calling("invert"), concurrency=1, error_policy="collect", errors_field="errors"
    ),
    "retry": fan_out(FLAKY, concurrency=1, instance_middleware=[RETRY]),
    "isolation": fan_out(calling("invert"), concurrency=1, instance_middleware=[ISOLATE]),
    "suspension": fan_out(calling("wait_at_two"), concurrency=1),
    "unsupported suspension": fan_out(
        calling("wait_at_two"), concurrency=1, error_policy="collect"
    ),
    "wrong type": fan_out({"work": {"handler": "h"}}, {"n": ""}, concurrency=1),
}


@pytest.mark.parametrize("name", IN_TURN)
def test_one_at_a_time_even_the_order_is_the_same(executor, name):
    flow = link(IN_TURN[name], OURS | {"h": remote_handlers.double})
    given = {"items": [3, 1, 2, 0, 4]}
    assert history(flow, given, executor=executor) == history(flow, given)


def test_results_keep_the_order_of_the_items(executor):
    items = list(range(20_000))
    result = link(fan_out(calling("double")), OURS).run({"items": items}, executor=executor)
    assert result.state["out"] == [2 * item for item in items]


def test_an_error_shows_the_handlers_own_traceback(executor):
    with pytest.raises(fixir.RunError) as caught:
        link(fan_out(calling("invert")), OURS).run({"items": [1, 0, 2]}, executor=executor)
    error = caught.value
    assert (error.trace, error.fan_out_index) == ("spread > work", 1)
    assert type(error.original) is ZeroDivisionError
    assert '12 // state["n"]' in error.python_traceback
    assert "flow.json:" in error.render()


def test_the_step_limit_holds_within_instances(executor):
    source = fan_out(calling("double"))
    back = {"from": "work", "condition": {"if": "n == 0", "then": "work", "else": "END"}}
    source["subgraphs"]["each"]["edges"] = [back]
    with pytest.raises(fixir.RunError, match=r"step_limit.* 50 steps at spread\[1\] > work"):
        link(source, OURS).run({"items": [1, 0]}, executor=executor, max_steps=50)


def test_two_slow_instances_go_to_two_workers(elsewhere, tmp_path):
    flow = link(fan_out(calling("meet", folder=str(tmp_path))), OURS)
    pids = flow.run({"items": [0, 1]}, executor=elsewhere).state["out"]
    assert len({*pids, os.getpid()}) == 3


@pytest.mark.parametrize("concurrency, items", [(1, 5), (5, 60)])
def test_concurrency_bounds_all_workers_together(executor, tmp_path, concurrency, items):
    source = fan_out(calling("count_company", folder=str(tmp_path)), concurrency=concurrency)
    result = link(source, OURS).run({"items": list(range(items))}, executor=executor)
    assert max(result.state["out"]) <= concurrency


def test_instances_that_wait_overlap_within_a_worker(processes, tmp_path):
    source = fan_out(calling("count_company", folder=str(tmp_path)), concurrency=20)
    result = link(source, OURS).run({"items": list(range(100))}, executor=processes)
    assert max(result.state["out"]) > 2


def test_a_failure_cancels_the_instances_on_other_workers(executor, tmp_path):
    flow = link(fan_out(calling("fail_or_linger", folder=str(tmp_path))), OURS)
    with pytest.raises(fixir.RunError, match="ValueError"):
        flow.run({"items": [0, 1, 2, 3]}, executor=executor)
    until((tmp_path / "cancelled 1").exists)
    assert sorted(os.listdir(tmp_path)) == ["begun", "cancelled 1"]


def test_cancelling_the_run_cancels_its_instances(executor, tmp_path):
    flow = link(fan_out(calling("fail_or_linger", folder=str(tmp_path))), OURS)

    async def start_and_cancel():
        run = asyncio.create_task(flow.arun({"items": [7]}, executor=executor))
        await asyncio.to_thread(until, (tmp_path / "begun").exists)
        run.cancel()
        await run

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(start_and_cancel())
    until((tmp_path / "cancelled 7").exists)


def test_a_nested_fan_out_stays_in_its_worker(processes):
    inner = {"subgraph": "leaf", "count": 5, "collect_field": "n", "target_field": "pids"}
    source = fan_out({"inner": {"fan_out": inner}}, {"pids": appended()}, collect_field="pids")
    source["subgraphs"]["leaf"] = graph(calling("pid"))
    result = link(source, OURS).run({"items": [0, 1, 2]}, executor=processes)
    assert [len({*pids, os.getpid()}) for pids in result.state["out"]] == [2, 2, 2]


def test_an_instance_given_an_outcome_is_not_sent(executor):
    class Remembering(Watcher):
        def fork(self, group):
            group.outcomes[1] = {"n": 99}

    flow = link(fan_out(calling("invert")), OURS)
    result = flow.run({"items": [3, 0, 4]}, executor=executor, watchers=[Remembering()])
    assert result.state["out"] == [4, 99, 3]
