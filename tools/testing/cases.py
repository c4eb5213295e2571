"""Tests one case of a bundle, and says how it went."""

import time
from collections.abc import Iterator
from itertools import islice
from typing import Literal

from attrs import evolve, frozen

from ...compiler.fixture.assertion_vocabulary import EXPECTATIONS
from ...compiler.fixture.parse_scenario import shape_faults
from ...compiler.fixture.scenario_vocabulary import SCENARIO, is_foreign, misspelt, unknown_keys
from ...ir.bundle import Bundle
from ...ir.case import Case
from ...ir.diagnostics import Diagnostic, Note
from ...ir.errors import FixirError
from ...ir.limits import Limits
from ...ir.text import did_you_mean, listed
from ...runtime.errors import LinkError
from .invariants import rule_for
from .judging import invariants_of, judge, judge_agreement, judge_compile
from .matching import Findings
from .performing import perform
from .placing import placer
from .plan import Step, plan
from .settings import Settings
from .written import Finding, Malformed, Unsupported, Written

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
        findings += _unknown_keys(bundle, case, settings)
        findings += (
            Finding("fixture_schema_invalid", message, (key,))
            for key, message in shape_faults(case.scenario, filter(_drives, case.scenario))
        )
        findings += judge_compile(case, scenario)
        steps = [] if findings else plan(scenario)
        named = [invariant for step in steps for invariant in invariants_of(step)]
        unchecked = [i for i in named if not (case.program and rule_for(i[0], case.program))]
        if _calls_for_a_run(case, steps):
            findings += islice(_performances(bundle, case, steps, settings), _MOST_FINDINGS)
    except Malformed as malformed:
        findings.append(malformed.finding)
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


def _unknown_keys(bundle: Bundle, case: Case, settings: Settings) -> list[Finding]:
    """Raise `Unsupported` if the case needs another suite's keys.

    In a case of another suite, any unknown key may be that suite's, unless it is misspelt.
    """
    unknown = list(unknown_keys(case.scenario))
    foreign = any(is_foreign(path[-1]) for path, _ in unknown)
    if faulty := [(p, record) for p, record in unknown if not foreign or misspelt(p[-1], record)]:
        return [
            Finding(
                "fixture_directive_unknown",
                f"`{path[-1]}` is not a key of {record.noun}",
                path,
                help=did_you_mean(str(path[-1]), record.keys),
            )
            for path, record in faulty
        ]
    if unknown:
        keys = dict.fromkeys(f"the key `{path[-1]}`" for path, _ in unknown)
        raise Unsupported(*_missing_imports(bundle, case, settings), *keys)
    return []


def _drives(key: str) -> bool:
    """The engine trusts these keys, while a malformed assertion merely fails to match."""
    return key in SCENARIO.keys and key not in EXPECTATIONS


def _missing_imports(bundle: Bundle, case: Case, settings: Settings) -> Iterator[str]:
    if case.program is not None:
        try:
            settings.link(bundle, case, {})
        except LinkError as error:
            yield from _handlers(error)


def _handlers(error: LinkError) -> Iterator[str]:
    return (f"the handler `{name}`" for name in error.missing)


def _expects_of_compiler(case: Case) -> bool:
    return any(key.startswith("expected_compile_") for key in case.scenario)


def _calls_for_a_run(case: Case, steps: list[Step]) -> bool:
    """A case with no assertion at all still runs, and must not fail."""
    asserted = {key for step in steps for key, _ in step.assertions}
    if case.program is None:
        asserted.discard("invariants")  # They are all unchecked.
    return bool(asserted) or bool(steps and not _expects_of_compiler(case))


def _performances(bundle: Bundle, case: Case, steps: list[Step], settings: Settings) -> Findings:
    scenario = Written(case.scenario)
    if case.program is None:
        if not case.errors:
            raise Unsupported("a graph")
        yield Finding("no_program", f"there is nothing to run after {listed(case.errors)}")
        return
    first = None
    for _ in range(scenario["run_count"].of(int, 1)):
        try:
            runs = perform(bundle, case, steps, settings)
        except LinkError as error:
            raise Unsupported(*_handlers(error)) from None
        first = first or runs
        if findings := [*judge(scenario, case.program, steps, runs)]:
            yield from findings
            return
        if runs is not first:
            yield from judge_agreement(scenario["run_count"], first, runs)


def _diagnostics(
    findings: list[Finding], bundle: Bundle, case: Case, limits: Limits
) -> tuple[Diagnostic, ...]:
    source = bundle.source_map.source if bundle.source_map else None
    place = placer(source, bundle.cases.index(case), limits)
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
