"""The corpus passes, and stops passing when any one expected value is corrupted."""

import csv
import re

import pytest

import fixir
from fixir.ir.bundle import from_bytes
from fixir.ir.limits import DEFAULT_LIMITS
from fixir.tools.testing.fixtures import open_fixture
from fixir.tools.testing.settings import Settings
from support import ROOT, corpus, corpus_files, unavailable
from support.corruptions import survivors, verdict_of

SUITES = ("graph-engine", "pipeline-utilities", "sessions", "suspension", "conformance-adapter")
pytestmark = pytest.mark.slow
TO_RUN = [*(f"openarmature/{suite}/*.yaml" for suite in SUITES), "generated/*.yaml"]


def verdicts(*patterns):
    for name in corpus_files(*patterns):
        fixture = open_fixture(str(corpus(name)), DEFAULT_LIMITS)
        yield from (fixture.run(index, Settings()) for index in range(len(fixture.cases)))


@pytest.mark.parametrize("name", corpus_files(*TO_RUN))
def test_every_case_passes_until_it_is_corrupted(name):
    bundle = from_bytes(fixir.compile(corpus(name)).to_bytes())
    for case in bundle.cases:
        verdict = verdict_of(bundle, case)
        assert verdict.status == "passed", verdict.render()
        count, passing = survivors(bundle, case)
        assert count > 0
        assert passing == [], case.name


def test_just_the_mechanical_invariants_are_checked_and_the_manual_lists_the_others():
    if not (labels := corpus().with_name("invariants.tsv")).exists():
        unavailable("there is no invariants.tsv beside the corpus")
    with labels.open(encoding="utf-8") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    unchecked = {name for verdict in verdicts(*TO_RUN[:-1]) for name in verdict.unchecked}
    assert unchecked == {row["name"] for row in rows if row["class"] != "mechanical"}
    manual = (ROOT / "docs" / "conformance.md").read_text(encoding="utf-8")
    assert unchecked <= set(re.findall(r"`(\w+)`", manual))


def test_an_observability_case_passes_unless_it_needs_what_fixir_lacks():
    lacking = "embed|rerank|prompt|langfuse_client|informative"
    for verdict in verdicts("openarmature/observability/*.yaml"):
        assert verdict.status == "passed" or re.search(lacking, " ".join(verdict.missing)), verdict


@pytest.mark.parametrize("name", corpus_files("openarmature/observability/*.yaml"))
def test_an_observability_case_with_a_subgraph_fails_once_it_is_corrupted(name):
    bundle = open_fixture(str(corpus(name)), DEFAULT_LIMITS).bundle
    for case in bundle.cases if bundle else ():
        nested = case.program and any(place.subgraph for place in case.program.places)
        if nested and not case.scenario.get("informative"):
            assert survivors(bundle, case)[1] == [], case.name


def test_cases_that_need_a_provider_or_a_harness_say_what_is_missing():
    found = list(verdicts("openarmature/harness*/*.yaml", "openarmature/retrieval*/*.yaml"))
    assert {(verdict.status, bool(verdict.missing)) for verdict in found} == {("unsupported", True)}
