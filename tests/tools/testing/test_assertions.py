"""Every assertion and every rule holds of some fixture here, and fails once that is corrupted."""

from pathlib import Path

import pytest

import fixir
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
