"""Checkpoints, suspension and sessions of instances that run on an executor."""

import pytest

import fixir
from support import appended, graph, link, remote_handlers
from support.remote_handlers import calling, fan_out

OURS = vars(remote_handlers)


def calls(folder):
    return sorted(map(int, (folder / "calls").read_text().split()))


def test_a_resumed_run_sends_only_the_instances_that_had_not_finished(executor, tmp_path):
    source = fan_out(calling("fail_once", folder=str(tmp_path), at=2), concurrency=1)
    flow, options = link(source, OURS), {"store": fixir.MemoryStore(), "executor": executor}
    with pytest.raises(fixir.RunError):
        flow.run({"items": [0, 1, 2, 3]}, run_id="r", **options)
    assert flow.resume("r", **options).state["out"] == [0, 2, 4, 6]
    assert calls(tmp_path) == [0, 1, 2, 2, 3]


def test_the_saved_results_of_a_nested_fan_out_are_kept(executor, tmp_path):
    inner = fan_out(calling("fail_once", folder=str(tmp_path), at=4), concurrency=1)
    fields = {"items": [], "out": appended()}
    source = fan_out(inner["nodes"], fields, item_field="items", collect_field="out", concurrency=1)
    source["subgraphs"]["leaf"] = inner["subgraphs"]["each"]
    inner["nodes"]["spread"]["fan_out"]["subgraph"] = "leaf"
    flow, options = link(source, OURS), {"store": fixir.MemoryStore(), "executor": executor}
    with pytest.raises(fixir.RunError):
        flow.run({"items": [[1, 2], [3, 4], [5]]}, run_id="r", **options)
    assert flow.resume("r", **options).state["out"] == [[2, 4], [6, 8], [10]]
    assert calls(tmp_path) == [1, 2, 3, 4, 4, 5]


def test_a_suspended_instance_resumes_as_in_a_local_run(executor):
    def suspended_and_resumed(**options):
        flow = link(fan_out(calling("wait_at_two"), concurrency=1), OURS)
        paused = flow.run({"items": [1, 2, 3]}, **options)
        assert paused.descriptor.metadata == {"fan_out_index": 1, "why": "two"}
        resumed = flow.resume(paused.run_id, {"errors": ["signal"]}, **options)
        return paused.state, paused.namespace, paused.location, resumed.outcome, resumed.state

    here = suspended_and_resumed(store=fixir.MemoryStore())
    assert suspended_and_resumed(store=fixir.MemoryStore(), executor=executor) == here


def test_an_instance_knows_its_session_and_can_save_it(executor):
    source = fan_out(calling("save_session") | {"fail": {"raises": "late"}}, concurrency=1)
    store = fixir.MemoryStore()
    options = {"store": store, "session_id": "chat", "executor": executor}
    with pytest.raises(fixir.RunError, match="late"):
        link(source, OURS).run({"items": [7]}, **options)
    reader = graph({"a": {"update": {}}}, {"items": [], "out": appended(), "errors": appended()})
    assert link(reader).run(**options).state["items"] == [7]
