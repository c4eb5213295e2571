"""Where each name of a fixture is used and declared, as the compiler's own passes bind it."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from attrs import frozen

from ...compiler.cases_file import is_test_file, with_source
from ...compiler.fixture.bind import bind
from ...compiler.fixture.imports import Importer, Read, Unit
from ...compiler.fixture.parse_document import parse_document
from ...compiler.fixture.parse_types import scope_of
from ...compiler.fixture.syntax import (
    Action,
    BranchNode,
    CaseSyntax,
    Declaration,
    Document,
    Dynamic,
    FanOutNode,
    Formula,
    Graph,
    Inclusion,
    Layer,
    Name,
    Pairs,
    Parallel,
    Step,
)
from ...compiler.readers.document import read_document
from ...compiler.readers.tree import Map, Scalar, Seq, Tree
from ...compiler.report import Refusal, Report
from ...ir.errors import FixirError
from ...ir.limits import Limits
from ...ir.source import Source, Span
from ..bindings import Use

_TYPE_NAME = re.compile(r"[^\W\d][\w.]*")

Scope = dict[str, list[Declaration]]


@frozen
class Occurrence:
    """A name at `span` that means what is declared at `target`. That may be itself."""

    span: Span
    target: Span
    summary: str


@frozen(slots=False)
class Symbols:
    source: Source
    root: Unit
    document: Document

    @cached_property
    def scopes(self) -> list[tuple[Graph, Scope]]:
        """Each graph, with the subgraphs that it sees in each case that uses it."""
        document, found = self.document, list[tuple[Graph, Scope]]()
        imported = (
            each for name in document.library_names for each in document.imported(name) or ()
        )
        declared = [(each, None) for each in (*document.declarations, *imported)]
        declared += ((each, case) for case in document.cases for each in case.declarations)  # type: ignore[misc]
        starts = [(case.graph, case) for case in document.cases if case.graph]
        seen: set[Graph] = set()
        for graph, case in (*starts, *((each.graph, case) for each, case in declared)):
            if graph not in seen:
                alone = CaseSyntax(Name("", graph.span), graph, (), {}, ())
                binding = bind(document, case or alone, graph, Report())
                found += ((each, binding.scope) for each in binding.graphs)
                seen.update(binding.graphs)
        return found

    @cached_property
    def occurrences(self) -> list[Occurrence]:
        found = [each for pair in self.scopes for each in _in_graph(*pair, self.source)]
        declared = (each.name for each in self.document.declarations)
        found += (Occurrence(name.span, name.span, f"subgraph {name.text}") for name in declared)
        return list(dict.fromkeys([*found, *self._types()]))

    def _types(self) -> Iterator[Occurrence]:
        units, text = (self.root, *self.root.libraries), self.source.whole_text
        declared = {
            unit.prefix + name: (key.span, _summary(name, unit.tree.map("types").map(name)))
            for unit in units
            for name, key in unit.tree.map("types").keys.items()
        }
        yield from (Occurrence(span, span, summary) for span, summary in declared.values())
        for unit in units:
            names = scope_of(unit).names
            for written in _type_strings(unit.tree):
                for name in _TYPE_NAME.finditer(text, *written.span):
                    if found := declared.get(names.get(name[0], "")):
                        yield Occurrence(name.span(), *found)


def symbols_of(source: Source, limits: Limits, read: Read) -> Symbols | None:
    report = Report()
    try:
        if not isinstance(tree := read_document(source, report, limits), Map):
            return None
        importer = Importer(source, report, limits, read)
        root = with_source(tree, importer) if is_test_file(tree) else importer.load(tree)
        if root is None:
            return None
        return Symbols(
            importer.source, root, parse_document(root, importer.source.whole_text, report)
        )
    except (Refusal, FixirError):
        return None


def _summary(name: str, tree: Map) -> str:
    members = [item.text for item in tree.items("enum") if isinstance(item, Scalar)]
    fields = [f"{key}: {tree.map('fields').text(key)}" for key in tree.map("fields").keys]
    return f"{'enum' if members else 'record'} {name}: {', '.join(members or fields)}"


def _type_strings(root: Tree) -> Iterator[Scalar]:
    trees, seen = [root], set()
    for tree in trees:
        if isinstance(tree, Map) and id(tree) not in seen:
            seen.add(id(tree))
            for field in tree.map("fields").values.values():
                if written := field.scalar("type") if isinstance(field, Map) else field:
                    yield from [written] if isinstance(written, Scalar) else ()
            trees += (value for key, value in tree.values.items() if key != "nodes")
        elif isinstance(tree, Seq):
            trees += tree.items


def _in_graph(graph: Graph, scope: Scope, source: Source) -> Iterator[Occurrence]:
    yield from _fields(graph, (Name(*pair) for pair in graph.state.spans.items()))
    named = [graph.entry, *(node.name for node in graph.nodes.values())]
    for edge in graph.edges:
        named += (edge.source, *edge.targets)
        dynamic = edge.otherwise.field if isinstance(edge.otherwise, Dynamic) else None
        subject = edge.switch.subject if edge.switch else None
        yield from _fields(graph, _reads(dynamic, subject, *(test for test, _ in edge.arms)))
    for name in named:
        if name and (node := graph.nodes.get(name.text)):
            yield Occurrence(name.span, node.name.span, f"node {name.text}")
    for node in graph.nodes.values():
        for part in (*node.steps, *node.middleware):
            yield from _in_step(part, graph, scope)
    for node, use in graph.uses:
        if visible := scope.get(use.text):
            lines = Use(node, None, use, visible).explanation(source)
            target = visible[0].name.span
            yield Occurrence(use.span, target, "\n".join([f"subgraph {use.text}", *lines]))
            yield Occurrence(target, target, f"subgraph {use.text}")


def _in_step(step: Step | Layer | BranchNode, graph: Graph, scope: Scope) -> Iterator[Occurrence]:
    def across(
        use: Name, inward: Pairs, outward: Pairs, *more: Name | None
    ) -> Iterator[Occurrence]:
        yield from _fields(graph, [*(b for _, b in inward), *(a for a, _ in outward)])
        for inner in scope.get(use.text, [])[:1]:
            yield from _fields(
                inner.graph, [*(a for a, _ in inward), *(b for _, b in outward), *more]
            )

    match step:
        case Action():
            yield from _fields(graph, [*step.writes, *step.accepts, *_reads(*step.formulas)])
        case Layer():
            yield from _fields(graph, [*step.writes, *step.reads])
        case Inclusion():
            yield from across(step.subgraph, step.inputs, step.outputs or ())
        case FanOutNode():
            outward = (*filter(None, [step.collect]), *step.extra_outputs)
            yield from across(step.subgraph, step.inputs, outward, step.item_field)
            own = step.items_field, step.idle_target, step.errors_field, step.count_field
            yield from _fields(graph, [*own, *_reads(step.count, step.concurrency)])
        case Parallel():
            yield from _fields(graph, [step.errors_field])
            for branch in step.branches:
                yield from _in_step(branch, graph, scope)
        case BranchNode():
            yield from _fields(graph, _reads(step.when))
            for part in step.body if isinstance(step.body, tuple) else [step.body]:
                yield from _in_step(part, graph, scope)


def _reads(*formulas: Formula | None) -> list[Name]:
    return [name for formula in formulas if formula for name in formula.reads]


def _fields(graph: Graph, names: Iterable[Name | None]) -> Iterator[Occurrence]:
    for name in names:
        if name and name.text in graph.state.spans:
            field = graph.state.fields[name.text]
            summary = f"field {field.name}: {field.type}, reducer {field.reducer.name}"
            yield Occurrence(name.span, graph.state.spans[name.text], summary)
