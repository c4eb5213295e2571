"""The compiler's entry points.

When `compile` returns, every name is bound, every composite is inlined, and the verifier has
accepted every program of the bundle.
"""

import os
from collections.abc import Iterable

from attrs import evolve, frozen

from ..ir.bundle import BUNDLE_MAGIC, Bundle
from ..ir.case import Case
from ..ir.collector import collector_paused
from ..ir.diagnostics import Diagnostic, Severity
from ..ir.errors import FixirError
from ..ir.files import StrPath, read_bytes
from ..ir.limits import DEFAULT_LIMITS, Limits
from ..ir.source import Source
from ..ir.sourcemap import ProgramMap, SourceMap
from ..ir.verify.verifier import bundle_faults
from .canvas.pipeline import compile_canvas, is_canvas
from .cases_file import compile_test_file, is_test_file
from .fixture.imports import Importer, Read
from .fixture.parse_document import holds_graph, is_graphless_fixture, is_library
from .fixture.pipeline import compile_fixture
from .ir_text.pipeline import compile_ir_text, is_ir_text
from .readers.document import read_document
from .readers.text import decode
from .readers.tree import Map, describe
from .report import Refusal, Report

NO_GRAPH = "no_graph"


class CompileError(FixirError):
    """`diagnostics` has every error and warning, in source order."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        first = next(found for found in self.diagnostics if found.severity == "error")
        super().__init__(first.code, first.message)
        self.args = (self.diagnostics,)

    def __str__(self) -> str:
        return self.render()

    def render(self, colour: bool = False) -> str:
        return "\n\n".join(diagnostic.render(colour) for diagnostic in self.diagnostics)


@frozen
class Compilation:
    """What compiling one source gave. There is a bundle if one was wanted and nothing failed."""

    diagnostics: tuple[Diagnostic, ...]
    bundle: Bundle | None = None

    @property
    def failed(self) -> bool:
        return any(diagnostic.severity == "error" for diagnostic in self.diagnostics)

    @property
    def graphless(self) -> bool:
        return any(diagnostic.code == NO_GRAPH for diagnostic in self.diagnostics)

    def result(self) -> Bundle:
        if self.bundle is None:
            raise CompileError(self.diagnostics)
        return self.bundle


def compile(path: StrPath, *, strict: bool = False, limits: Limits = DEFAULT_LIMITS) -> Bundle:
    """Compile a source file, or raise `CompileError`. With `strict`, warnings are errors."""
    return _compile_file(path, strict, limits, build=True).result()


def check(
    path: StrPath, *, strict: bool = False, limits: Limits = DEFAULT_LIMITS
) -> tuple[Diagnostic, ...]:
    """Return every error and warning of a source file."""
    return _compile_file(path, strict, limits, build=False).diagnostics


def compile_bytes(
    name: str,
    raw: bytes,
    *,
    strict: bool = False,
    limits: Limits = DEFAULT_LIMITS,
    build: bool = True,
    read: Read = read_bytes,
) -> Compilation:
    """Compile the contents of the file `name`. Without `build`, stop once all is checked.

    `read` gives the files that it imports.
    """
    if raw.startswith(BUNDLE_MAGIC):
        return _refused(name, "not_a_source", "this is a bundle, which is compiled already")
    source, refusal = decode(name, raw)
    report = Report([refusal.diagnostic] if refusal else [])
    importer = Importer(source, report, limits, read)
    with collector_paused():
        try:
            compiled = [] if refusal else _front_end(importer, report, limits, build)
        except Refusal as refused:
            compiled = []
            report.append(refused.diagnostic)
        source = importer.source
        outcome = Compilation(_finished(report, source, strict))
        if outcome.failed or not build:
            return outcome
        return evolve(outcome, bundle=_bundle(compiled, source, outcome.diagnostics, limits))


def _compile_file(path: StrPath, strict: bool, limits: Limits, build: bool) -> Compilation:
    name = os.fspath(path)
    try:
        raw = read_bytes(name, limits.source_bytes)
    except FixirError as error:
        return _refused(name, error.code, error.message)
    return compile_bytes(name, raw, strict=strict, limits=limits, build=build)


def _refused(name: str, code: str, message: str) -> Compilation:
    return Compilation((Diagnostic(code, message, source=Source(name, "")),))


def _front_end(
    importer: Importer, report: Report, limits: Limits, build: bool
) -> list[tuple[Case, ProgramMap]]:
    if is_ir_text(source := importer.source):
        return compile_ir_text(source.text, report, limits)
    tree = read_document(source, report, limits)
    if not isinstance(tree, Map):
        message = f"a graph file must be a mapping, not {describe(tree)}"
        raise Refusal("fixture_schema_invalid", message, tree.span)
    if is_canvas(tree):
        return compile_canvas(tree, report, limits, build=build)
    if is_test_file(tree):

        def compile_target(name: str, raw: bytes) -> Bundle:
            return compile_bytes(name, raw, limits=limits, read=importer.read).result()

        return compile_test_file(tree, importer, report, limits, build, compile_target)
    if not holds_graph(tree):
        complain = report.warning if is_graphless_fixture(tree) and not build else report.error
        help = "a graph has `state`, `entry`, `nodes` and `edges`"
        complain(NO_GRAPH, "this file holds no graph", (tree.span[0], tree.span[0]), help=help)
        return []
    root = importer.load(tree)
    cases = compile_fixture(root, importer.source.whole_text, report, limits, build=build)
    if build and is_library(tree) and not report.failed:
        help = "use it in a graph's file, under `imports`"
        report.error(NO_GRAPH, "this library holds no graph", (tree.span[0],) * 2, help=help)
    return cases


def _finished(report: Report, source: Source, strict: bool) -> tuple[Diagnostic, ...]:
    """Return each diagnostic once, however many cases share it, in source order."""
    distinct: dict[object, Diagnostic] = {}
    for found in report:
        distinct.setdefault((found.span, found.code, found.message), found)
    raised: dict[Severity, Severity] = {"warning": "error"} if strict else {}
    return tuple(
        evolve(found, source=source, severity=raised.get(found.severity, found.severity))
        for found in sorted(distinct.values(), key=lambda found: found.span or (0, 0))
    )


def _bundle(
    compiled: list[tuple[Case, ProgramMap]],
    source: Source,
    warnings: tuple[Diagnostic, ...],
    limits: Limits,
) -> Bundle:
    # Only the file's own name is kept, so that the bytes do not depend on where it lies.
    embedded = evolve(source, path=os.path.basename(source.path))
    cases = tuple(case for case, _ in compiled)
    source_map = SourceMap(embedded, tuple(spans for _, spans in compiled))
    for fault in bundle_faults(cases, source_map, limits):
        raise FixirError("internal_error", f"the compiler made a malformed program: {fault}")
    return Bundle(cases, source_map, warnings=warnings)
