"""Run fixtures against their expectations.

fixir test fixtures/
fixir test flow_test.yaml --coverage lcov.info
fixir test flow.yaml --handlers handlers.py -k retry
fixir test fixtures/ --strict --format json --junit report.xml

A case is `passed`, `failed`, or `unsupported` if it needs a handler or a key that is missing.
The status is 1 if any case fails, or if a named file or -k selects none.
"""

import argparse
import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import redirect_stdout

from attrs import evolve

from ...ir.bundle import Bundle
from ...ir.diagnostics import paint
from ...ir.files import write_atomically
from ...ir.limits import Limits
from ...ir.text import counted, printable
from ..files import BUNDLE_SUFFIX, SOURCE_SUFFIXES, add_limit_argument, find, limits_of, output_path
from ..handlers import handlers_of
from ..terminal import FAILURE, SUCCESS, has_colour, print_json, print_line, say
from ..testing.cases import Verdict
from ..testing.coverage import Coverage
from ..testing.fixtures import Fixture, open_fixture
from ..testing.locations import test_of
from ..testing.settings import Settings
from .options import add_link_arguments, host_module, json_file, llm_of

_DIAGNOSTIC_KEYS = ("code", "message", "file", "line", "column", "help")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", metavar="PATH", nargs="+", help="a source, a bundle, or a folder of them"
    )
    parser.add_argument(
        "-k",
        metavar="TEXT",
        dest="wanted",
        action="append",
        help="only cases with this in `FILE::CASE`, in any letter case; may be repeated",
    )
    parser.add_argument(
        "--strict", action="store_true", help="fail on unchecked invariants and unsupported cases"
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="list passed cases too")
    parser.add_argument("--format", choices=("text", "json"), default="text")
    parser.add_argument(
        "--junit", metavar="FILE", type=output_path, help="also write the results as JUnit XML"
    )
    parser.add_argument(
        "--coverage", metavar="FILE", type=output_path, help="write what was reached, as LCOV"
    )
    parser.add_argument("--map", metavar="FILE", help="the source map of a stripped bundle")
    add_link_arguments(parser)
    add_limit_argument(parser)


def main(arguments: argparse.Namespace) -> int:
    files = list(find(arguments.paths, (*SOURCE_SUFFIXES, BUNDLE_SUFFIX)))
    if arguments.map and len(files) > 1:
        arguments.parser.error("--map goes with a single bundle")
    settings, coverage = _settings(arguments), Coverage()
    if arguments.coverage is not None:
        settings = evolve(settings, watchers=(coverage,))
    verdicts: list[Verdict] = []
    graphless = 0
    for found in files:
        fixture = open_fixture(found.path, settings.limits, arguments.map)
        if arguments.coverage is not None and (bundle := fixture.bundle):
            _expect(coverage, bundle, found.path, settings.limits)
        graphless += not fixture.cases
        if not fixture.cases and found.within is None:
            say(f"{found.path} holds no graph, so there is nothing to test in it")
        for verdict in _verdicts(fixture, arguments.wanted, settings):
            if arguments.format == "text":
                _print(verdict, verdicts[-1] if verdicts else None, arguments.verbose)
            verdicts.append(verdict)

    if arguments.format == "json":
        print_json({"cases": list(map(_row, verdicts)), "files_with_no_graph": graphless})
    tell = say if arguments.format == "json" else print_line
    if arguments.coverage is not None:
        write_atomically(arguments.coverage, coverage.lcov().encode(errors="replace"))
        for point in coverage.missed():
            tell(f"never reached: {point}")
        tell(coverage.summary())
    tell(_summary(verdicts, graphless))
    if verdicts and not arguments.strict and all(v.status == "unsupported" for v in verdicts):
        say("nothing was checked, since no case could be run; with `--strict`, that is a failure")
    if arguments.junit is not None:
        from ..testing.junit import junit

        write_atomically(arguments.junit, junit(verdicts))
    if not verdicts and (arguments.wanted or files[0].within is None):
        return FAILURE
    tolerated = ("passed",) if arguments.strict else ("passed", "unsupported")
    return SUCCESS if all(verdict.status in tolerated for verdict in verdicts) else FAILURE


def _expect(coverage: Coverage, bundle: Bundle, path: str, limits: Limits) -> None:
    """What a test replaces is still part of the source, and may never be reached."""
    test = bundle.source_map and test_of(bundle.source_map.source, limits)
    coverage.include(bundle, os.path.normpath(path) if test else None)
    if test and any("subgraphs" in site for site in (test, *test.maps("cases"))):
        tested = os.path.join(os.path.dirname(path), test.text("test"))
        if whole := open_fixture(tested, limits).bundle:
            coverage.include(whole, None)
    if bundle.source_map is None or (test and not bundle.source_map.source.imported):
        say(f"{path} has no coverage, since its bundle is stripped")


def _settings(arguments: argparse.Namespace) -> Settings:
    module, limits, name = host_module(arguments), limits_of(arguments), arguments.ports
    ports = json_file(name, limits) if name else None
    handlers = handlers_of(module) if module else {}
    return Settings(
        handlers, arguments.strict, limits, arguments.max_steps, ports, llm_of(arguments)
    )


def _verdicts(fixture: Fixture, wanted: list[str] | None, settings: Settings) -> Iterator[Verdict]:
    for index, name in enumerate(fixture.cases):
        label = f"{fixture.path}::{name}".casefold()
        if wanted is None or any(text.casefold() in label for text in wanted):
            with redirect_stdout(sys.stderr):  # Handlers may print.
                verdict = fixture.run(index, settings)
            yield verdict


def _print(verdict: Verdict, previous: Verdict | None, verbose: bool) -> None:
    colour, label = has_colour(sys.stdout), printable(f"{verdict.file}::{verdict.case}")
    if verdict.status == "failed":
        print(paint("FAILED", "error", colour), label)
        if previous is None or previous.problems is not verdict.problems:  # A compile's are shared.
            print(verdict.render(colour), end="\n\n")
    elif verdict.status == "unsupported":
        needs = printable(", ".join(verdict.missing))
        print(paint("unsupported", "warning", colour), f"{label}: it needs {needs}")
    elif verdict.unchecked:
        print_line(f"passed {label}; unchecked: {', '.join(verdict.unchecked)}")
    elif verbose:
        print("passed", label)
    sys.stdout.flush()


def _row(verdict: Verdict) -> dict[str, object]:
    row = {key: getattr(verdict, key) for key in ("file", "case", "status", "unchecked", "missing")}
    failures = [
        {key: getattr(problem, key) for key in _DIAGNOSTIC_KEYS}
        | {"notes": [note.text.strip() for note in problem.notes]}
        for problem in verdict.problems
    ]
    return row | {"failures": failures, "errors": list(map(str, verdict.errors))}


def _summary(verdicts: list[Verdict], graphless: int) -> str:
    counts = Counter(verdict.status for verdict in verdicts)
    statuses = ", ".join(f"{counts[s]:,} {s}" for s in ("passed", "failed", "unsupported"))
    parts = [f"{counted(len(verdicts), 'case')}: {statuses}"]
    if unchecked := sum(len(verdict.unchecked) for verdict in verdicts):
        parts.append(f"{counted(unchecked, 'invariant')} unchecked")
    if graphless:
        parts.append(f"{counted(graphless, 'file')} with no graph")
    return "; ".join(parts)
