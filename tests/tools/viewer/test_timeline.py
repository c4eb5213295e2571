from functools import partial

import pytest

from fixir.tools.viewer import timeline
from fixir.tools.viewer.changes import Change, shown
from fixir.tools.viewer.timeline import record
from support import appended, graph, link

COUNT = {"set": {"n": "n + 1"}}


def run(source, handlers=None, given=None, max_steps=1_000, **options):
    """Return the timeline, and the kind, the trace and the instances of each step."""
    flow = link(source, handlers, **options)
    program = flow.linked.selection.program
    recorded = record(program, partial(flow.run, given, max_steps=max_steps))
    return recorded, [
        (step.kind, program.trace(step.place), *(index for _, index in step.instances))
        for step in recorded.steps
    ]


def fan_out(**options):
    each = {"subgraph": "one", "items_field": "items", "item_field": "n", "concurrency": 1}
    each |= {"collect_field": "n", "target_field": "out", **options}
    inner = graph({"invert": {"handler": "invert"}})
    fields = {"items": [1, 0, 2], "out": appended()}
    return graph({"each": {"fan_out": each}}, fields, subgraphs={"one": inner})


INVERT = {"invert": lambda state: {"n": 2 // state["n"]}}


def test_a_step_has_what_changed_and_what_did_not():
    node = {"set": {"n": "n + 1", "same": "[1]", "log": "['b']"}}
    fields = {"n": 0, "same": [1], "log": appended() | {"default": ["a"]}}
    recorded, steps = run(graph({"a": node, "b": node}, fields))

    assert steps == [("enter", ""), ("done", "a"), ("done", "b"), ("completed", "")]
    assert [step.changes for step in recorded.steps[1:3]] == [
        (Change("n", "0", "1"), Change("log", None, '["b"]', grew=True)),
        (Change("n", "1", "2"), Change("log", None, '["b"]', grew=True)),
    ]
    assert dict(recorded.steps[1].state)["same"] == "[1]"
    assert dict(recorded.steps[-1].state)["log"] == '["a", "b", "b"]'


def test_a_failure_is_one_step_in_the_instance_where_it_began():
    recorded, steps = run(fan_out(), INVERT)

    assert steps[-2:] == [("enter", "each", 1), ("failed", "each > invert", 1)]
    assert "ZeroDivisionError" in recorded.steps[-1].note
    assert recorded.steps[-1].state == (("n", "0"),)
    assert recorded.error.node_id == "each__invert"


def test_a_collected_failure_is_a_step_of_a_run_that_completes():
    recorded, steps = run(fan_out(error_policy="collect"), INVERT)
    assert [step for step in steps if step[0] == "failed"] == [("failed", "each > invert", 1)]
    assert (steps[-1], recorded.error) == (("completed", ""), None)


def test_each_attempt_of_a_retry_is_a_step():
    outcomes = [{"n": 1}, TimeoutError(), TimeoutError()]

    def flaky(state):
        if isinstance(outcome := outcomes.pop(), Exception):
            raise outcome
        return outcome

    retry = {"type": "retry", "classifier": {"exceptions": ["TimeoutError"]}}
    retry["backoff"] = {"type": "deterministic", "seconds": 0}
    recorded, _ = run(graph({"a": {"handler": "flaky", "middleware": [retry]}}), {"flaky": flaky})
    attempts = [(step.kind, step.attempt) for step in recorded.steps[1:-1]]
    assert attempts == [("failed", 0), ("failed", 1), ("done", 2)]


def test_an_isolated_failure_is_told():
    isolation = {"type": "failure_isolation", "event_name": "spared", "degraded_update": {"n": 7}}
    recorded, steps = run(graph({"a": {"raises": "boom", "middleware": [isolation]}}))
    assert steps[1:-1] == [("failed", "a"), ("isolated", "a"), ("done", "a")]
    assert recorded.steps[2].note == '`spared` goes on with {"n": 7}, having caught: boom'


def test_a_branch_that_is_a_call_shows_its_update():
    branches = {"branches": {"only": {"call": COUNT}}}
    recorded, steps = run(graph({"fork": {"parallel_branches": branches}}))
    assert steps[1:-1] == [("done", "fork > only"), ("done", "fork")]
    assert recorded.steps[1].note == 'it returned {"n": 1}'


def test_a_suspended_run_ends_at_the_node_that_waits():
    recorded, steps = run(fan_out(), {"invert": lambda state, ctx: ctx.suspend("approval")})
    assert (steps[-1], recorded.outcome) == (("suspended", "each > invert", 0), "suspended")
    assert recorded.steps[-1].note == 'it waits for the signal "approval"'


def test_an_input_that_does_not_fit_is_the_only_step():
    recorded, steps = run(graph({"a": COUNT}), given={"n": "one"})
    assert steps == [("failed", "")]
    assert "the input does not fit" in recorded.steps[0].note


def test_a_long_run_keeps_its_beginning_and_its_end(monkeypatch):
    monkeypatch.setattr(timeline, "FIRST_STEPS", 2)
    monkeypatch.setattr(timeline, "LAST_STEPS", 3)
    recorded, _ = run(graph({"a": COUNT}, edges=[{"from": "a", "to": "a"}]), max_steps=50)
    assert [step.number for step in recorded.steps] == [1, 2, 50, 51, 52]
    assert "step_limit" in recorded.steps[-1].note


def test_fields_beyond_the_bound_are_counted():
    recorded, _ = run(graph({"a": COUNT}, {"n": 0} | {f"f{index}": 0 for index in range(99)}))
    step = recorded.steps[1]
    assert (len(step.changes), len(step.state), step.unshown) == (1, 60, 40)


def test_values_that_refuse_comparison_count_as_changed():
    class Array:
        def __eq__(self, other):
            raise ValueError("ambiguous")

    source = graph(
        {name: {"handler": "make"} for name in "ab"}, {"x": {"type": "any", "default": 0}}
    )
    recorded, _ = run(source, {"make": lambda state: {"x": Array()}})
    assert [change.path for change in recorded.steps[2].changes] == ["x"]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ({"é": [None, True]}, '{"é": [null, true]}'),
        ("\u202e\ud800", '"\\u202e\\ud800"'),
        ("x" * 10_000, '"' + "x" * 596 + "..."),
        ({(1, 2): 3}, "{(1, 2): 3}"),
        (2**20_000, "<an integer of 20001 bits>"),
    ],
    ids=["json", "controls", "long", "keys", "integer"],
)
def test_any_value_is_shown_as_bounded_text(value, text):
    assert shown(value) == text


def test_a_change_at_the_end_of_a_long_value_is_what_shows():
    source = graph({"a": {"set": {"text": "text + '!'"}}}, {"text": "x" * 5_000})
    [change] = run(source)[0].steps[1].changes
    assert (change.before[-2:], change.after[-3:]) == ('x"', 'x!"')


def test_a_long_run_keeps_its_one_failure(monkeypatch):
    monkeypatch.setattr(timeline, "FIRST_STEPS", 2)
    monkeypatch.setattr(timeline, "LAST_STEPS", 3)
    items = [1] * 20 + [0] + [1] * 20
    _, steps = run(fan_out(error_policy="collect"), INVERT, {"items": items})
    assert ("failed", "each > invert", 20) in steps
    assert len(steps) < 12
