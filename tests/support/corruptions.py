"""Makes a case wrong in one expected value at a time."""

from attrs import evolve

from fixir.tools.testing.cases import run_case
from fixir.tools.testing.plan import plan
from fixir.tools.testing.scenario import Written
from fixir.tools.testing.settings import Settings
from fixir.tools.testing.suite.invariants import rule_for
from fixir.tools.testing.verdicts import invariants_of

# Bounds and lists of alternatives stay true when they are loosened, so each is made false instead.
TIGHTENED = {
    "undelivered_count_min": lambda least: least + 1_000,
    "max_in_flight": lambda most: most - 1,
    "state_one_of": lambda states: sorted({"not_started", "in_flight", "completed"} - {*states}),
    "error_category_not": None,
    "attributes_absent": lambda names: [*names, "openarmature.correlation_id"],
    "llm_span_attributes_absent": lambda names: [*names, "openarmature.correlation_id"],
    "nodes": lambda nodes: [*nodes, "corrupted"],
}


def survivors(bundle, case):
    """Return how many corruptions a passing case has, and those with which it still passes."""
    assert verdict_of(bundle, case).status == "passed"
    wrong = list(corruptions(case))
    passing = [
        (path, value)
        for path, value in wrong
        if verdict_of(bundle, evolve(case, scenario=replaced(case.scenario, path, value))).status
        != "failed"
    ]
    return len(wrong), passing


def verdict_of(bundle, case):
    return run_case("", evolve(bundle, cases=(case,), source_map=None), case, Settings())


def corruptions(case):
    scenario = Written(case.scenario)
    steps = plan(scenario)
    roots = {expected.path: expected.value for step in steps for _, expected in step.assertions}
    roots |= {(k,): v for k, v in case.scenario.items() if k.startswith("expected_compile_")}
    unchecked = {
        value.path
        for step in steps
        for name, value in invariants_of(step)
        if not rule_for(name, case.program)
    }
    pending = [(path, value) for path, value in roots.items() if path[:-1] not in roots]
    for path, value in pending:
        if path in unchecked:
            continue
        if path[-1] in TIGHTENED:
            yield from ((path, tighten(value)) for tighten in filter(None, [TIGHTENED[path[-1]]]))
            continue
        yield from ((path, other) for other in others(value))
        if isinstance(value, dict | list):
            parts = value.items() if isinstance(value, dict) else enumerate(value)
            pending += (((*path, key), part) for key, part in parts)


def others(value):
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int | float):
        return [value + 1]
    if isinstance(value, str):
        return [f"{value}_corrupted"]
    if isinstance(value, list):
        return [value[1:], [*value, value[-1]]] if value else [["corrupted"]]
    return ["corrupted"] if value is None else []


def replaced(data, path, value):
    if not path:
        return value
    copy = data.copy()
    copy[path[0]] = replaced(data[path[0]], path[1:], value)
    return copy
