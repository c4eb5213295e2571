"""Every assertion and every rule holds of some fixture here, and fails once that is corrupted."""

from pathlib import Path

import pytest

import fixir
from fixir import NodeEvent
from fixir.compiler.fixture.suite.assertions import ASSERTIONS
from fixir.tools.testing.plan import OBSERVABILITY_ASSERTIONS, plan
from fixir.tools.testing.scenario import Written
from fixir.tools.testing.suite.invariants import RULES, TEMPLATES, rule_for
from fixir.tools.testing.suite.readings import READINGS
from fixir.tools.testing.verdicts import invariants_of
from support.corruptions import survivors, verdict_of

BUNDLES = list(map(fixir.compile, sorted(Path(__file__).with_name("fixtures").glob("*.yaml"))))
CASES = [(bundle, case) for bundle in BUNDLES for case in bundle.cases]
STEPS = [(case, step) for _, case in CASES for step in plan(Written(case.scenario))]


@pytest.mark.parametrize(("bundle", "case"), CASES, ids=[case.name for _, case in CASES])
def test_a_case_passes_until_it_is_corrupted(bundle, case):
    verdict = verdict_of(bundle, case)
    assert (verdict.status, verdict.unchecked) == ("passed", ()), verdict.render()
    count, passing = survivors(bundle, case)
    assert count > 0
    assert passing == []


def test_the_fixtures_use_every_assertion():
    known = {*ASSERTIONS, *OBSERVABILITY_ASSERTIONS}
    assert {key for _, step in STEPS for key, _ in step.assertions} >= known
    assert all("invariant" in key for key in known ^ READINGS.keys())


def test_the_fixtures_use_every_rule():
    rules = (rule_for(name, c.program) for c, step in STEPS for name, _ in invariants_of(step))
    used = {getattr(rule, "func", rule) for rule in rules}
    assert [name for name, rule in (RULES | TEMPLATES).items() if rule not in used] == []


@pytest.mark.parametrize(
    ("rule", "wrong"),
    [
        ("fan_out_inner_events_carry_both_branch_name_and_fan_out_index", {0: None}),
        ("plain_inner_events_carry_branch_name_but_no_fan_out_index", {None: 0}),
    ],
)
def test_a_rule_fails_once_one_event_is_corrupted(monkeypatch, rule, wrong):
    bundle, case = next(pair for pair in CASES if rule in str(pair[1].scenario))
    true = NodeEvent.fan_out_index.fget

    def corrupted(event):
        return wrong.get(true(event), true(event)) if event.phase == "started" else true(event)

    monkeypatch.setattr(NodeEvent, "fan_out_index", property(corrupted), raising=False)
    assert any(rule in problem.message for problem in verdict_of(bundle, case).problems)
