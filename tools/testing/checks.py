"""Finds what is wrong with a scenario before it runs. It may come from IR text or any bundle."""

from collections.abc import Iterator
from typing import Any

from ...compiler.fixture.suite.assertions import BLOCKS, EXPECTATIONS
from ...compiler.fixture.suite.scenario import SCENARIO, is_foreign, misspelt, unknown_keys
from ...compiler.readers.tree import Map, Path, Scalar, Seq, Tree
from ...compiler.report import Report
from ...compiler.shapes import conform
from ...ir.bundle import Bundle
from ...ir.case import Case
from ...ir.text import did_you_mean
from ...runtime.errors import LinkError
from .matchers import Findings
from .plan import OBSERVABILITY_ASSERTIONS
from .scenario import Finding, Unsupported
from .settings import Settings
from .suite.probes import PROBES
from .suite.traces import DRIVING

_NOWHERE = (0, 0)


def check_scenario(bundle: Bundle, case: Case, settings: Settings) -> Findings:
    """Raise `Unsupported` if the case needs another suite's keys.

    In a case of another suite, any unknown key may be that suite's, unless it is misspelt.
    """
    unknown = list(unknown_keys(case.scenario))
    foreign = any(is_foreign(path[-1]) for path, _ in unknown)
    unknown = [(path, record) for path, record in unknown if not _is_of_observability(path)]
    faulty = [(p, record) for p, record in unknown if not foreign or misspelt(p[-1], record)]
    if unknown and not faulty:
        keys = dict.fromkeys(f"the key `{path[-1]}`" for path, _ in unknown)
        raise Unsupported(*_missing_imports(bundle, case, settings), *keys)
    for path, record in faulty:
        message = f"`{path[-1]}` is not a key of {record.noun}"
        help = did_you_mean(str(path[-1]), record.keys)
        yield Finding("fixture_directive_unknown", message, path, help=help)
    yield from _misshapen(case.scenario)


def _is_of_observability(path: Path) -> bool:
    if len(path) == 1:
        return path[0] in DRIVING
    return path[-2] in BLOCKS and path[-1] in OBSERVABILITY_ASSERTIONS


def missing_handlers(error: LinkError) -> Iterator[str]:
    return (f"the handler `{name}`" for name in error.missing)


def _missing_imports(bundle: Bundle, case: Case, settings: Settings) -> Iterator[str]:
    if case.program is not None:
        try:
            settings.link(bundle, case, PROBES | {"calls_llm": print})
        except LinkError as error:
            yield from missing_handlers(error)


def _misshapen(scenario: dict[str, Any]) -> Findings:
    """The engine trusts the keys that drive a run, while a malformed assertion just fails."""
    for key, value in scenario.items():
        if key in SCENARIO.keys and key not in EXPECTATIONS:
            conform(_tree(value), SCENARIO.keys[key], report := Report(), f"`{key}`")
            yield from (Finding(fault.code, fault.message, (key,)) for fault in report)


def _tree(value: Any) -> Tree:
    """Only a string gets a text, so that a number cannot pass for a name as it may in a source."""
    if isinstance(value, dict):
        keys = {str(key): Scalar(str(key), str(key), _NOWHERE) for key in value}
        return Map(keys, {str(key): _tree(item) for key, item in value.items()}, _NOWHERE)
    if isinstance(value, list):
        return Seq(list(map(_tree, value)), _NOWHERE)
    return Scalar(value, value if isinstance(value, str) else "", _NOWHERE)
