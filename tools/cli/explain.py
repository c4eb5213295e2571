"""For each use of a subgraph, show the declaration that won, why, and those that it shadows.

fixir explain flow.yaml --case offline
"""

import argparse
from collections.abc import Iterator

from ...compiler.canvas.pipeline import is_canvas
from ...compiler.fixture.bind import bind
from ...compiler.fixture.parse_document import parse_document
from ...compiler.fixture.syntax import CaseSyntax, Declaration, Document
from ...compiler.readers.document import read_document
from ...compiler.readers.tree import Map
from ...compiler.report import Refusal, Report
from ...ir.errors import FixirError
from ...ir.limits import Limits
from ...ir.source import Source
from ..files import add_file_arguments, bundle_at, limits_of
from ..terminal import SUCCESS, print_line

_SITES = {"document": "the document", "case": "the case", "graph": "the case's `graph` block"}


def configure(parser: argparse.ArgumentParser) -> None:
    add_file_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    limits = limits_of(arguments)
    bundle = bundle_at(arguments.file, arguments.map, limits)
    if arguments.case not in (None, *(case.name for case in bundle.cases)):
        bundle.select(arguments.case)
    if bundle.source_map is None:
        help = "give its source map with `--map`"
        raise FixirError(
            "no_source", "this bundle is stripped, so it has no declarations", help=help
        )
    source = bundle.source_map.source
    document = _parsed(source, limits)
    for case in document.cases:
        if arguments.case in (None, case.name.text):
            print_line(f"case {case.name.text}")
            for line in list(_bindings(document, case, source)) or ["uses no subgraph"]:
                print_line(f"  {line}")
    return SUCCESS


def _parsed(source: Source, limits: Limits) -> Document:
    """Binding leaves no mark on a program, so it is done again on the embedded source."""
    try:
        tree = read_document(source, Report(), limits)
        if isinstance(tree, Map) and not is_canvas(tree):
            return parse_document(tree, source.text, Report())
    except Refusal:
        pass
    raise FixirError("not_a_fixture", f"{source.path} is no fixture, so it has no names to bind")


def _bindings(document: Document, case: CaseSyntax, source: Source) -> Iterator[str]:
    def describe(declaration: Declaration) -> str:
        where = source.location(declaration.name.span[0])
        return f"{where} (`{declaration.form}` of {_SITES[declaration.site]})"

    if case.graph is None:
        return
    binding = bind(document, case, case.graph, Report())
    owners = {visible[0].graph: f" of `{name}`" for name, visible in binding.scope.items()}
    for graph in reversed(binding.graphs):
        for node, use in graph.uses:
            where = source.location(use.span[0])
            yield f"node `{node.name.text}`{owners.get(graph, '')} uses `{use.text}` at {where}"
            if use.text not in binding.scope:
                yield "  bound to nothing"
                continue
            winner, *shadowed = binding.scope[use.text]
            yield f"  bound to {describe(winner)}: {_reason(winner, shadowed)}"
            yield from (f"  shadows  {describe(declaration)}" for declaration in shadowed)


def _reason(winner: Declaration, shadowed: list[Declaration]) -> str:
    if not shadowed:
        return "the only declaration in scope"
    reasons = []
    if shadowed[-1].site != winner.site:
        reasons.append("the innermost site wins")
    if shadowed[0].site == winner.site:
        reasons.append("within one site `subgraphs` beats `subgraph`")
    return ", and ".join(reasons)
