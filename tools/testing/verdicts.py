"""Holds the invocations of a case to its assertions."""

from collections.abc import Iterator

from attrs import evolve

from ...compiler.fixture.suite.assertions import ASSERTIONS, ERROR_ASSERTIONS, ERROR_FIELDS
from ...ir.case import Case
from ...ir.program import Program
from ...ir.text import did_you_mean
from .evidence import Evidence, Invocation
from .matchers import Absent, Findings, Matcher, Unordered, among
from .plan import Step
from .scenario import Finding, Written
from .suite.invariants import rule_for
from .suite.readings import READINGS, actual
from .suite.stores import FORBIDDEN
from .suite.views import error_view, event_view

_SNAPSHOTS = "node_accumulator_snapshot_invariants"
_INVARIANT_BLOCKS = ASSERTIONS.keys() - READINGS.keys()


def judge_compile(case: Case, scenario: Written) -> Findings:
    """One code must be among those given, and a list of warnings must be all of them."""
    error, warning = scenario["expected_compile_error"], scenario["expected_compile_warning"]
    for expected, codes in ((error, list(case.errors)), (warning, list(case.warnings))):
        if isinstance(expected.value, list):
            yield from Matcher().differences(expected, Unordered(codes))
        elif expected:
            yield from Matcher().differences(expected, among(codes))


def judge(case: Case, program: Program, steps: list[Step], runs: list[Invocation]) -> Findings:
    """A run that ends in a way that nobody expects is the one finding: the rest would follow."""
    matcher, asserted = Matcher(), [run for run in runs if not run.step.warm_up]
    scenario = Written(case.scenario)
    for run in runs:
        if surprise := _surprise(run, case):
            yield surprise
            return
        for key, expected in run.step.assertions:
            seen = Evidence(scenario, program, asserted, run, run.events, expected)
            if key in _INVARIANT_BLOCKS:
                yield from _invariants(key, seen, matcher)
            elif key in ERROR_ASSERTIONS:
                found = matcher.differences(_about_the_error(expected), actual(key, seen))
                yield from (evolve(finding, error=run.error) for finding in found)
            else:
                yield from matcher.differences(expected, actual(key, seen))
    made = {id(run.step) for run in runs}
    for _, expected in (each for step in steps if id(step) not in made for each in step.assertions):
        yield from matcher.differences(expected, Absent("nothing, since no such run began"))


def judge_agreement(count: Written, first: list[Invocation], again: list[Invocation]) -> Findings:
    """Repeated runs of a case must end alike. Concurrent events may come in any order."""

    def trace(run: Invocation) -> dict[str, object]:
        return {
            "state": run.result and run.result.state,
            "error": run.error and error_view(run.error),
            "order": run.order,
            "events": sorted(repr(event_view(event) | {"step": None}) for event in run.events),
        }

    for one, other in zip(map(trace, first), map(trace, again), strict=True):
        for aspect in (aspect for aspect in one if one[aspect] != other[aspect]):
            yield Finding("assertion_failed", f"the runs differ in their {aspect}", count.path)


def invariants_of(step: Step) -> Iterator[tuple[str, Written]]:
    """Yield each named invariant of a step, with its value."""
    for key, block in step.assertions:
        if key == _SNAPSHOTS:
            observers = (named for _, node in block.entries() for _, named in node.entries())
            yield from (invariant for named in observers for invariant in named.entries())
        elif key in _INVARIANT_BLOCKS:
            yield from block.entries()


def _is_foreseen(run: Invocation, case: Case) -> bool:
    """A case that asks only how Langfuse shows a run may fail as the compiler warned."""
    asserted = {key for key, _ in run.step.assertions} - {"invariants"}
    return asserted == {"langfuse_trace"} and getattr(run.error, "code", None) in case.warnings


def _surprise(run: Invocation, case: Case) -> Finding | None:
    crash = run.step.setting("crash_injection")
    if run.error and not run.step.expects_error and not _is_foreseen(run, case):
        at = next((expected.path for _, expected in run.step.assertions), run.step.own.path)
        return Finding(
            "unexpected_error", "the run fails, and no error is expected", at, error=run.error
        )
    for entry in run.storage.migrations:
        if entry["migrate"].value == FORBIDDEN:
            return Finding("assertion_failed", "this migration runs, and must not", entry.path)
    if crash and not run.crashed:
        return Finding(
            "assertion_failed", "the run never comes to the save to crash at", crash.path
        )
    return None


def _about_the_error(expected: Written) -> Written:
    """Leave out the other assertions that may stand within `expected_error`."""
    if not isinstance(expected.value, dict):
        return expected
    own = {k: v for k, v in expected.value.items() if k in ERROR_FIELDS or k not in ASSERTIONS}
    return Written(own, expected.path)


def _invariants(key: str, seen: Evidence, matcher: Matcher) -> Findings:
    if key != _SNAPSHOTS:
        for name, expected in seen.written.entries():
            if rule := rule_for(name, seen.program):
                yield from matcher.differences(expected, rule(evolve(seen, written=expected)))
        return
    for node, by_observer in seen.written.entries():
        for observer, block in by_observer.entries():
            events = seen.run.snapshots.get(node, {}).get(observer)
            if events is None:
                missing = Absent(f"`{node}` took no snapshot of `{observer}`")
                guess = did_you_mean(node, seen.run.snapshots.keys() - {node})
                yield from (evolve(f, help=guess) for f in matcher.differences(block, missing))
            else:
                yield from _invariants("", evolve(seen, events=events, written=block), matcher)
