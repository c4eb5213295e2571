"""What fails a case, what leaves it unsupported, and where the report points."""

import threading
from functools import reduce

import pytest
from attrs import evolve

from fixir.tools.testing.cases import run_case
from fixir.tools.testing.matchers import Fields, Incidental, Matcher
from fixir.tools.testing.scenario import Written
from fixir.tools.testing.settings import Settings
from support import build, diagnose, graph

NODES = {"a": {"update": {"n": 1}}}


def verdict(source, handlers=None, **settings):
    bundle = build(source)
    return run_case("flow", bundle, bundle.cases[-1], Settings(handlers or {}, **settings))


def codes(found):
    return found.status, [problem.code for problem in found.problems]


@pytest.mark.parametrize(
    ("expected", "actual", "fits"),
    [
        (1, True, False),
        (True, 1, False),
        (0, None, False),
        (None, 0, False),
        ("1", 1, False),
        (5, 5.0, True),
        ([1], (1,), True),
        ({"a": 1}, {"a": 1, "b": 2}, False),
        ({"a": 1}, Fields({"a": 1, "b": 2}), True),
        ({"c": None}, Fields({"a": 1}), False),
        ({"a_mentions": "oo"}, Fields({"a": "boom"}), True),
        ({"a_mentions": "No"}, Fields({"a": None}), False),
        ({"a_present": True}, Fields({"a": 0}), True),
        ([{"a": 1}], [Incidental({"a": 2}), Fields({"a": 1})], True),
        ([{"a": 2}], [Incidental({"a": 2}), Fields({"a": 1})], False),
        ("<any-string>", "", False),
        ("<uuid>", "0" * 32, False),
        ("<uuid-hex-1>", "0" * 32, True),
        ({"non_empty_string": True}, "x", True),
        ({"non_empty_string": True}, 5, False),
        (["<span_id_a>", "<span_id_a>"], ["x", "x"], True),
        (["<span_id_a>", "<span_id_a>"], ["x", "y"], False),
    ],
)
def test_matching_is_strict(expected, actual, fits):
    assert Matcher().matches(Written(expected), actual) is fits


def test_a_mismatch_shows_both_values_at_its_own_line():
    found = verdict("""
        state: {fields: {n: {type: int, default: 0}, m: {type: int, default: 0}}}
        entry: a
        nodes: {a: {update: {n: 1}}}
        edges: [{from: a, to: END}]
        invariants: {a_node_events_count: 3}
        cases:
          - name: other
          - name: wrong
            invariants: {inner_event_count: 0}
            expected:
              final_state:
                m: 0
                n: 2
    """)
    assert sorted(problem.line for problem in found.problems) == [5, 13]
    assert "expected: 2\n   = note:   actual: 1" in found.render()


def test_an_unexpected_error_fails_and_is_shown():
    found = verdict(graph({"a": {"raises": "boom"}}, expected={"execution_order": ["a"]}))
    assert codes(found) == ("failed", ["unexpected_error"])
    assert "error[node_exception]: MockFailure: boom" in found.render()


@pytest.mark.parametrize(
    "scenario",
    [
        {"expected_error": {}},
        {"expected_error": "node_exception"},
        {"expected_compile_error": "dangling_edge"},
        {"expected_compile_warning": "projection_reducer_round_trip"},
        {"expected": {"final_state": {}}},
        {"expected": {"observer_events": {"undeclared": []}}},
        {"expected": {"trace_records": {"undeclared": []}}},
        {"checkpointer": "in_memory", "crash_injection": {"after_node": "elsewhere"}},
        {"every_save_assertions": {}},
        {"invariants": {"inner_events_have_fan_out_index": True}},
        {"node_accumulator_snapshot_invariants": {"a": {"all": {}}}},
        {
            "checkpointer": "in_memory",
            "seeded_record": {"schema_version": "v1", "state": {}},
            "migrations": [{"from_version": "v1", "to_version": "", "migrate": "should_not_run"}],
            "resume": {"from_seeded_record": True},
        },
        {
            "migrations": [{"from_version": "1", "to_version": "2", "migrate": "irrelevant"}] * 2,
            "invocations": [{"outcome": "errored"}, {"outcome": "completed"}],
        },
    ],
    ids=str,
)
def test_what_did_not_happen_is_never_a_pass(scenario):
    assert codes(verdict(graph(NODES, **scenario))) == ("failed", ["assertion_failed"])


@pytest.mark.parametrize(
    "scenario",
    [
        {"invocations": []},
        {"resume": {}},
        {"resume": {"from_seeded_record": True}},
        {"resume": {"from_seeded_record": True}, "checkpointer": "in_memory"},
        {"invoke": {"resume_invocation": "<from previous suspended outcome>"}},
        {"observers": [{"name": "o", "target": "nowhere"}]},
        {"observers": [{"name": "o", "phases": []}]},
    ],
    ids=str,
)
def test_a_scenario_that_cannot_be_followed_fails_with_a_line(scenario):
    found = verdict(graph(NODES, **scenario))
    assert codes(found) == ("failed", ["fixture_schema_invalid"])
    assert found.problems[0].line is not None


def test_a_bundle_may_hold_any_scenario():
    bundle = build(graph(NODES))
    for scenario in (
        {"run_count": "2"},
        {"expected": 5},
        {"observers": [[]]},
        {"session_state": 1},
    ):
        case = evolve(bundle.cases[0], scenario=scenario)
        found = run_case("flow", evolve(bundle, cases=(case,)), case, Settings())
        assert codes(found) == ("failed", ["fixture_schema_invalid"])


def test_a_misspelt_key_stops_the_compile():
    (found,) = diagnose(graph(NODES, expected={"final_stat": {"n": 1}}))
    assert (found.code, found.severity) == ("fixture_directive_unknown", "error")
    assert found.help == "did you mean `final_state`?"


@pytest.mark.parametrize(
    "scenario",
    [
        {"expected": {"weather": "fine"}},
        {"expected": {"observer_events": [{"colour": "red"}]}},
        {"invocations": [{"mood": 1}]},
    ],
    ids=str,
)
def test_any_other_unknown_key_warns_and_then_fails(scenario):
    assert [found.severity for found in diagnose(graph(NODES, **scenario))] == ["warning"]
    assert codes(verdict(graph(NODES, **scenario))) == ("failed", ["fixture_directive_unknown"])


def test_a_malformed_value_stops_the_compile():
    (found,) = diagnose(graph(NODES, expected={"execution_order": "a"}))
    assert found.message == "`execution_order` must be a list, not the text `a`"


def test_another_suite_is_unsupported_and_its_keys_are_left_alone():
    source = graph({"a": {"calls_llm": {}}}, mock_llm=[], expected={"new": 1, "outcome": [1]})
    assert diagnose(source) == ()
    assert verdict(source).missing == ("the key `new`",)
    misspelt = graph(NODES, mock_llm=[], expected={"final_stat": {}})
    assert verdict(misspelt).status == "failed"


def test_a_missing_handler_is_unsupported_until_the_host_supplies_it():
    source = graph({"a": {"handler": "one"}}, expected={"final_state": {"n": 1}})
    assert verdict(source).missing == ("the handler `one`",)
    assert verdict(source, {"one": lambda state: {"n": 1}}).status == "passed"


def test_a_name_with_no_rule_is_unchecked_and_fails_if_strict():
    source = graph(NODES, invariants={"all_is_well": True, "z_node_events_count": 0})
    assert verdict(source).status == "passed"
    assert verdict(source).unchecked == ("all_is_well", "z_node_events_count")
    assert codes(verdict(source, strict=True)) == ("failed", ["unchecked_invariant"] * 2)


def test_a_case_that_only_expects_warnings_does_not_run():
    assert verdict(graph({"a": {"raises": "x"}}, expected_compile_warning=[])).status == "passed"


def test_repeated_runs_must_agree():
    numbers = iter(range(9))
    source = graph({"a": {"handler": "next"}}, run_count=2)
    found = verdict(source, {"next": lambda state: {"n": next(numbers)}})
    assert found.problems[0].message == "the runs differ in their state"


def test_blocking_handlers_overlap_on_real_threads():
    barrier = threading.Barrier(2, timeout=30)

    def meet(state):
        barrier.wait()

    source = graph(
        {"a": {"fan_out": {"subgraph": "one", "count": 2}}},
        subgraphs={"one": graph({"meet": {"handler": "meet"}})},
        concurrency_invariant={"max_in_flight": 1},
    )
    assert "at most 1\n   = note:   actual: 2" in verdict(source, {"meet": meet}).render()


@pytest.mark.parametrize(
    "scenario",
    [
        {"session_id": 1},
        {"observers": [{"name": True}]},
        {"observers": [{"name": "o"}, {"name": "o"}]},
        {"observers": [{"name": "o", "sleep_ms_per_event": 10**400}]},
        {"invocations": 10**30},
        {"crash_injection": {"after_node": 1.5}},
        {"seeded_record": {"fan_out_progress": [{"fan_out_node_name": 20}]}},
    ],
    ids=lambda scenario: next(iter(scenario)),
)
def test_a_scenario_that_no_fixture_could_give_fails_cleanly(scenario):
    bundle = build(graph(NODES))
    case = evolve(bundle.cases[0], scenario=scenario)
    found = run_case("flow", evolve(bundle, cases=(case,)), case, Settings())
    assert codes(found) == ("failed", ["fixture_schema_invalid"])


def test_virtual_time_has_a_limit():
    assert verdict(graph({"a": {"sleep_ms": 99 * 86_400_000}})).status == "passed"
    assert codes(verdict(graph({"a": {"sleep_ms": 1e300}}))) == ("failed", ["limit_exceeded"])


@pytest.mark.parametrize(
    "kind", ["ValueError", "QuotaError", "StopIteration", "UnicodeDecodeError"]
)
def test_a_mock_raises_an_exception_of_any_name(kind):
    nodes = {"a": {"raises": {"exception_kind": kind, "message": "no"}}}
    expected = {"cause": {"exception_type": kind, "message": "no"}}
    assert verdict(graph(nodes, expected_error=expected)).status == "passed"


def test_endless_retries_meet_the_step_limit():
    retry = {"type": "retry", "max_attempts": 10**12}
    nodes = {"a": {"raises": {"transient": True}, "middleware": [retry]}}
    source = graph(nodes, expected_error="step_limit")
    assert verdict(source, max_steps=20).status == "passed"


def test_a_value_deeper_than_any_source_allows_is_not_compared():
    value = reduce(lambda inner, _: [inner], range(390), 1)
    bundle = build(graph({"a": {"noop": True}}, {"x": {"type": "any", "default": None}}))
    scenario = {"initial_state": {"x": value}, "final_state": {"x": value}}
    case = evolve(bundle.cases[0], scenario=scenario)
    found = run_case("flow", evolve(bundle, cases=(case,)), case, Settings())
    assert codes(found) == ("failed", ["fixture_schema_invalid"])
