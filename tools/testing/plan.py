"""From a scenario to the invocations that it calls for, each with its assertions."""

from collections.abc import Iterator
from typing import Any

from attrs import evolve, frozen

from ...compiler.fixture.suite.assertions import (
    ASSERTIONS,
    BLOCKS,
    ERROR_ASSERTIONS,
    ERROR_FIELDS,
    LOADED_FIELD,
)
from .scenario import Malformed, Written

Assertion = tuple[str, Written]

_IMPLY_AN_ERROR = ("node_completed_event_carries_error", "augment_rejects_at_call_site")
OBSERVABILITY_ASSERTIONS = (
    *("traces", "parent_trace", "detached_trace_count", "span_tree_private", "span_tree_global"),
    *("no_openarmature_spans_on_global", "no_spans_emitted", "no_edge_spans", "metrics"),
    *("no_llm_provider_span", "llm_span_attributes", "llm_span_attributes_absent"),
    *("langfuse_trace", "langfuse_traces", "first_trace_unchanged", "determinism_check"),
    *("no_langfuse_observations_emitted", "observers", "response_usage", "final_state_bounds"),
    *("invocation_id", "invocation_count", "per_invocation", "invoke_rejects_at_api_boundary"),
    *_IMPLY_AN_ERROR,
)
"""These stand only in `expected`. The compiler knows no shape for them."""

# What an invocation does not take over from its case, because it happens only once.
_NOT_INHERITED = ("crash_injection", "resume_invocation", "signal_payload", "caller_invocation_id")


@frozen
class Step:
    """One invocation. `own` says how to make it, and `inherited` fills in the rest."""

    own: Written
    inherited: tuple[Written, ...] = ()
    assertions: tuple[Assertion, ...] = ()
    resumes: bool = False
    """Whether this is a `resume` block, which continues the step before or the seeded record."""
    warm_up: bool = False

    def setting(self, key: str) -> Written:
        sites = (self.own,) if key in _NOT_INHERITED else (self.own, *self.inherited)
        holders = (h for site in sites for h in (site["invoke"], site["invoke_with"], site))
        return next((holder[key] for holder in holders if key in holder), self.own[key])

    @property
    def expects_error(self) -> bool:
        return any(
            key in (*ERROR_ASSERTIONS, *_IMPLY_AN_ERROR)
            or (key == "outcome" and expected.value == "errored")
            or _has_failed_root({key: expected.value})
            for key, expected in self.assertions
        )


def _has_failed_root(value: Any) -> bool:
    match value:
        case {"span_tree": [{"status": "ERROR"}, *_]}:
            return True
        case {"traces": [trace, *_]} | {"parent_trace": trace}:
            return _has_failed_root(trace)
    return False


def plan(scenario: Written) -> list[Step]:
    """Assertions beside a list of `invocations` are about the last of them."""
    listed = scenario["invocations"] or scenario["sequential_invocations"]["invocations"]
    if not isinstance(listed.value, list):
        return list(_steps(scenario, ())) * listed.of(int, 1)
    if not listed.value:
        raise Malformed(listed, "is empty")
    for key in ("resume", "crash_injection"):
        if key in scenario:
            raise Malformed(scenario[key], "must stand in one of the `invocations`")
    steps = list(_warm_ups(scenario, ()))
    steps += (step for site in listed.items() for step in _steps(site, (scenario,)))
    return [*steps[:-1], _asserting(steps[-1], assertions_in(scenario))]


def assertions_in(site: Written) -> list[Assertion]:
    """Return those that stand in `site`, in its `expected`, and in the errors that they expect."""
    found: list[Assertion] = []
    for key, entry in site.entries():
        if key in BLOCKS:
            found += assertions_in(entry)
            found += ((k, inner) for k, inner in entry.entries() if k in OBSERVABILITY_ASSERTIONS)
        elif key in ASSERTIONS or key.startswith(LOADED_FIELD):
            found.append((key, entry))
        if key in ERROR_ASSERTIONS and isinstance(entry.value, dict):
            found += (inner for inner in assertions_in(entry) if inner[0] not in ERROR_FIELDS)
    return found


def _steps(site: Written, inherited: tuple[Written, ...]) -> Iterator[Step]:
    """Assertions beside `resume` are about the first run, but named invariants are about both."""
    yield from _warm_ups(site, inherited)
    first, resume, assertions = Step(site, inherited), site["resume"], assertions_in(site)
    if "resume" not in site:
        yield _asserting(first, assertions)
        return
    seeded = resume["from_seeded_record"].of(bool, False)
    if seeded == resume["from_first_run"].of(bool, False):
        raise Malformed(resume, "needs either `from_first_run` or `from_seeded_record` to be true")
    later = [a for a in assertions if seeded or a[1].path == (*site.path, "invariants")]
    if not seeded:
        yield _asserting(first, [a for a in assertions if a not in later])
    yield _asserting(Step(resume, (site, *inherited), resumes=True), assertions_in(resume) + later)


def _warm_ups(site: Written, inherited: tuple[Written, ...]) -> list[Step]:
    count = site["populate_checkpointer_via_runs"]
    return [Step(Written({}, count.path), (site, *inherited), warm_up=True)] * count.of(int, 0)


def _asserting(step: Step, assertions: list[Assertion]) -> Step:
    return evolve(step, assertions=(*step.assertions, *assertions))
