"""A test file: cases that stand apart from the source or the bundle that `test` names."""

import os
import posixpath
from collections.abc import Callable, Iterator

from attrs import evolve

from ..ir.bundle import BUNDLE_MAGIC, Bundle, Selection, from_bytes
from ..ir.case import Case
from ..ir.errors import FixirError
from ..ir.limits import Limits
from ..ir.source import Source, Span
from ..ir.sourcemap import ProgramMap, Spans
from ..ir.text import did_you_mean, listed
from .canvas.pipeline import is_canvas
from .fixture.context import Context
from .fixture.imports import Importer, Unit
from .fixture.parse_document import DEFAULT_CASE
from .fixture.pipeline import compile_fixture
from .fixture.suite.parse import parse_scenario
from .fixture.syntax import State
from .fixture.vocabulary import GRAPH_KEYS, TEST_FILE
from .ir_text.pipeline import is_ir_text
from .readers.document import read_document
from .readers.text import decode
from .readers.tree import Map, Scalar, Tree
from .report import Refusal, Report
from .shapes import conform_map

Compiled = list[tuple[Case, ProgramMap]]
Compile = Callable[[str, bytes], Bundle]

_PROGRAM_KEYS = {
    *(*GRAPH_KEYS, "graph", "imports", "types", "initial_state", "migrations"),
    *("subgraphs", "inner_subgraphs", "subgraph", "subgraph_with_idx"),
}
"""What a test takes over from its source. The source's own expectations are no part of it."""


def is_test_file(tree: Map) -> bool:
    return "test" in tree and tree.keys.keys().isdisjoint(GRAPH_KEYS)


def compile_test_file(
    tree: Map, importer: Importer, report: Report, limits: Limits, build: bool, compile: Compile
) -> Compiled:
    """Its source has the test file first, and then the files of the program."""
    conformed = conform_map(tree, TEST_FILE, report, "a test file")
    for case in conformed.maps("cases"):
        for key in case.keys.keys() & {*GRAPH_KEYS, "graph"}:
            message = f"a test cannot have `{key}`: it runs the graph that `test` names"
            report.error("fixture_schema_invalid", message, case.keys[key].span)
    if report.failed or (target := conformed.scalar("test")) is None:
        return []
    name, path = _target(tree, importer)
    # With `mocks`, even none, a missing handler fails the case that reaches it.
    own = _overlaid(
        Map({"mocks": _key("mocks", target)}, {"mocks": Map({}, {}, target.span)}, tree.span), tree
    )
    try:
        raw = importer.read(path, limits.bundle_bytes)
        if not _is_fixture(path, raw, limits):
            is_bundle = raw.startswith(BUNDLE_MAGIC) or name.lower().endswith(".fxb")
            bundle = from_bytes(raw, path, limits) if is_bundle else compile(path, raw)
            selection = bundle.select(tree.text("case") or None)
            return list(_of_program(own, selection, importer, name, report))
    except FixirError as error:
        help = error.help or f"`test` is relative to this file; `fixir check {path}` says more"
        raise Refusal(error.code, error.message, target.span, help=help) from None
    if (root := with_source(own, importer)) is None:
        return []
    cases = compile_fixture(root, importer.source.whole_text, report, limits, build=build)
    _check_replacements(tree, cases, report)
    return cases


def with_source(test: Map, importer: Importer) -> Unit | None:
    """Return the fixture that the tested one would be, with the test's cases for its own."""
    name, path = _target(test, importer)
    if (source := importer.add(path, name, test.values["test"].span)) is None:
        return None
    root = importer.load(source, path, name)
    root.tree = _overlaid(_program_of(source, test), test.without("test", "case"))
    return root


def _target(test: Map, importer: Importer) -> tuple[str, str]:
    name = posixpath.normpath(test.text("test").replace("\\", "/"))
    return name, os.path.join(os.path.dirname(importer.source.path), name)


def _is_fixture(path: str, raw: bytes, limits: Limits) -> bool:
    if raw.startswith(BUNDLE_MAGIC) or path.lower().endswith(".fxb"):
        return False
    source, _ = decode(path, raw)
    try:
        tree = None if is_ir_text(source) else read_document(source, Report(), limits)
    except Refusal:
        return True  # Reading it as an import reports the fault at its place.
    if isinstance(tree, Map) and is_test_file(tree):
        raise FixirError(
            "fixture_schema_invalid", f"{path} is a test file too", help="name its graph"
        )
    return isinstance(tree, Map) and not is_canvas(tree)


def _key(text: str, at: Scalar) -> Scalar:
    return Scalar(text, text, at.span)


def _overlaid(under: Map, over: Map) -> Map:
    """Of `subgraphs`, only those with the same name give way."""
    values: dict[str, Tree] = under.values | over.values
    if "subgraphs" in under and "subgraphs" in over:
        lower, upper = under.map("subgraphs"), over.map("subgraphs")
        values["subgraphs"] = Map(lower.keys | upper.keys, lower.values | upper.values, upper.span)
    return Map(under.keys | over.keys, values, over.span)


def _program_of(source: Map, test: Map) -> Map:
    cases = {
        case.text("name") or f"case_{n}": case for n, case in enumerate(source.maps("cases"), 1)
    }
    name = test.text("case") or (next(iter(cases)) if len(cases) == 1 else "")
    if cases and name not in cases:
        message = f"`case` must say which of the source's cases to test: {listed(cases)}"
        raise Refusal("unknown_case", message, test.entry_span("case" if name else "test"))
    whole = _overlaid(source, cases[name]) if cases else source
    return whole.without(*whole.keys.keys() - _PROGRAM_KEYS)


def _check_replacements(test: Map, cases: Compiled, report: Report) -> None:
    for site, (case, _) in zip(test.maps("cases") or [test], cases, strict=False):
        used = {place.subgraph for place in case.program.places} if case.program else None
        for name, key in site.map("subgraphs").keys.items():
            if used is not None and name not in used:
                message = f"`{name}` replaces nothing: no node uses such a subgraph"
                report.error(
                    "unknown_subgraph", message, key.span, help=did_you_mean(name, sorted(used))
                )


def _of_program(
    test: Map, selection: Selection, importer: Importer, name: str, report: Report
) -> Iterator[tuple[Case, ProgramMap]]:
    """A program that is compiled already serves every case as it is."""
    program, schema = selection.program, selection.program.schemas[0]
    spans = _embedded(selection, importer, name, test.entry_span("test"))
    fields = {field.name: field for field in schema.fields}
    state = State(fields, open=program.dialect == "canvas" or schema.open, types=schema.typedefs)
    context = Context(importer.source.text, state, report)
    inherited = {k: v for k, v in selection.case.scenario.items() if k in _PROGRAM_KEYS}
    for number, case in enumerate(test.maps("cases") or [test], 1):
        sites = [test] if case is test else [test, case]
        for site in (site for site in sites if "subgraphs" in site):
            message = "only a fixture's source has subgraphs that can be replaced"
            report.error("fixture_schema_invalid", message, site.keys["subgraphs"].span)
        parts = [
            site.without("test", "case", "cases", "name", "description", "subgraphs", "$schema")
            for site in sites
        ]
        scenario = inherited | parse_scenario(parts, [], context)
        yield (
            Case(
                case.text("name") or (DEFAULT_CASE if case is test else f"case_{number}"),
                program,
                scenario,
            ),
            spans,
        )


def _embedded(selection: Selection, importer: Importer, name: str, fallback: Span) -> ProgramMap:
    """Add the program's own files to the source. A stripped one is all at its `test`."""
    program, source, spans = selection.program, selection.source, selection.map
    if source is None or spans is None:
        places = [fallback] * len(program.places)
        return ProgramMap([fallback] * len(program.code), places, places)
    beside = evolve(source, path=posixpath.join(posixpath.dirname(name), source.path))
    files = tuple(Source(file.path, file.text) for file in beside.files.values())
    start, importer.source = len(importer.source.text) + 1, evolve(importer.source, imported=files)
    columns = spans.instructions, spans.names, spans.extents
    return ProgramMap(*(Spans(tuple(at + start for at in column.offsets)) for column in columns))
