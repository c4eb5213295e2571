"""Tests one case of a bundle, and says how it went."""

import time
from itertools import islice
from typing import Literal

from attrs import evolve, frozen

from ...ir.bundle import Bundle
from ...ir.case import Case
from ...ir.diagnostics import Diagnostic, Note
from ...ir.errors import FixirError
from ...ir.limits import Limits
from ...ir.text import listed
from ...runtime.errors import LinkError
from .checks import check_scenario, missing_handlers
from .invocations import play
from .locations import locator
from .matchers import Findings
from .plan import Step, plan
from .scenario import Finding, Stopped, Unsupported, Written
from .settings import Settings
from .suite.invariants import rule_for
from .verdicts import invariants_of, judge, judge_agreement, judge_compile

Status = Literal["passed", "failed", "unsupported"]

_MOST_FINDINGS = 10


@frozen
class Verdict:
    """`missing` says why a case is unsupported. `problems` and `errors` say why it failed."""

    file: str
    case: str
    status: Status
    unchecked: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    problems: tuple[Diagnostic, ...] = ()
    errors: tuple[FixirError, ...] = ()
    seconds: float = 0.0

    def render(self, colour: bool = False) -> str:
        reasons: list[Diagnostic | FixirError] = [*self.problems, *self.errors]
        return "\n\n".join(reason.render(colour) for reason in reasons)


def run_case(file: str, bundle: Bundle, case: Case, settings: Settings) -> Verdict:
    started, scenario = time.perf_counter(), Written(case.scenario)
    unchecked: list[tuple[str, Written]] = []
    missing: tuple[str, ...] = ()
    findings: list[Finding] = []
    try:
        findings += check_scenario(bundle, case, settings)
        findings += judge_compile(case, scenario)
        steps = [] if findings else plan(scenario)
        named = [invariant for step in steps for invariant in invariants_of(step)]
        unchecked = [i for i in named if not (case.program and rule_for(i[0], case.program))]
        if _calls_for_a_run(case, steps):
            findings += islice(_run_findings(bundle, case, steps, settings), _MOST_FINDINGS)
    except Stopped as stopped:
        findings.append(stopped.finding)
    except Unsupported as unsupported:
        missing = unsupported.args
    if settings.strict and not missing:
        findings += (
            Finding("unchecked_invariant", f"fixir has no rule for `{name}`", value.path)
            for name, value in unchecked
        )
    names = tuple(dict.fromkeys(name for name, _ in unchecked))
    verdict = Verdict(file, case.name, "unsupported" if missing else "passed", names, missing)
    if findings:
        errors = tuple(dict.fromkeys(finding.error for finding in findings if finding.error))
        problems = _diagnostics(findings, bundle, case, settings.limits)
        verdict = evolve(verdict, status="failed", problems=problems, errors=errors)
    return evolve(verdict, seconds=time.perf_counter() - started)


def _calls_for_a_run(case: Case, steps: list[Step]) -> bool:
    """A case with no assertion at all still runs, and must not fail."""
    asserted = {key for step in steps for key, _ in step.assertions}
    if case.program is None:
        asserted.discard("invariants")  # They are all unchecked.
    about_compiling = any(key.startswith("expected_compile_") for key in case.scenario)
    return bool(asserted) or bool(steps and not about_compiling)


def _run_findings(bundle: Bundle, case: Case, steps: list[Step], settings: Settings) -> Findings:
    scenario = Written(case.scenario)
    if case.program is None:
        if not case.errors:
            raise Unsupported("a graph")
        yield Finding("no_program", f"there is nothing to run after {listed(case.errors)}")
        return
    first = None
    for _ in range(scenario["run_count"].of(int, 1)):
        try:
            runs = play(bundle, case, steps, settings)
        except LinkError as error:
            raise Unsupported(*missing_handlers(error)) from None
        first = first or runs
        if findings := [*judge(case, case.program, steps, runs)]:
            yield from findings
            return
        if runs is not first:
            yield from judge_agreement(scenario["run_count"], first, runs)


def _diagnostics(
    findings: list[Finding], bundle: Bundle, case: Case, limits: Limits
) -> tuple[Diagnostic, ...]:
    source = bundle.source_map.source if bundle.source_map else None
    place = locator(source, bundle.cases.index(case), limits)
    return tuple(
        Diagnostic(
            finding.code,
            finding.message,
            place(finding.path),
            notes=tuple(map(Note, finding.notes)),
            help=finding.help,
            source=source,
        )
        for finding in findings
    )
