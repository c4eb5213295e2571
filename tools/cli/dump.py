"""Print the flat program of a source or a bundle: all its cases, or the one that `--case` names.

text       the listing, which `fixir compile` reads back
json       the same tables, for tools
mermaid    a flowchart, with composites as nested boxes
dot        the same picture, for Graphviz
sourcemap  an ECMA-426 map from the listing to the source

fixir dump flow.yaml > flow.fxir
fixir dump flow.fxb --format dot | dot -Tsvg > flow.svg
"""

import argparse
import sys
from collections.abc import Iterable

from attrs import evolve

from ...ir.bundle import Bundle
from ...ir.errors import FixirError
from ...ir.listing.printer import listing
from ..export.diagrams import dot, mermaid
from ..export.ecma_map import ecma_map
from ..export.json_form import json_form
from ..export.outline import Outline, outline
from ..files import add_file_arguments, open_bundle
from ..terminal import SUCCESS, to_json

FORMATS = ("text", "json", "mermaid", "dot", "sourcemap")


def configure(parser: argparse.ArgumentParser) -> None:
    add_file_arguments(parser)
    parser.add_argument(
        "--format",
        choices=FORMATS,
        default="text",
        help="what to print (default: text)",
    )


def main(arguments: argparse.Namespace) -> int:
    bundle = _narrowed(open_bundle(arguments), arguments.case)
    sys.stdout.writelines(f"{line}\n" for line in dumped(bundle, arguments.format))
    return SUCCESS


def dumped(bundle: Bundle, format: str) -> Iterable[str]:
    """Return the lines of `bundle` in one of `FORMATS`."""
    match format:
        case "text":
            return (line.text for line in listing(bundle.cases))
        case "json":
            return [to_json(json_form(bundle.cases, bundle.source_map), indent=2)]
        case "mermaid":
            return mermaid(_outlines(bundle))
        case "dot":
            return dot(_outlines(bundle))
    if bundle.source_map is None:
        help = "give its source map with `--map`"
        raise FixirError("no_source", "this bundle is stripped, so it has no positions", help=help)
    return [to_json(ecma_map(bundle.cases, bundle.source_map))]


def _narrowed(bundle: Bundle, name: str | None) -> Bundle:
    """Return the bundle with only the case `name`, which need not have a program."""
    if name is None:
        return bundle
    names = [case.name for case in bundle.cases]
    if name not in names:
        bundle.select(name)  # It refuses, with the names that there are.
    index, spans = names.index(name), bundle.source_map
    return Bundle(
        (bundle.cases[index],), spans and evolve(spans, programs=(spans.programs[index],))
    )


def _outlines(bundle: Bundle) -> dict[str, Outline]:
    outlines = {case.name: outline(case.program) for case in bundle.cases if case.program}
    if not outlines:
        raise FixirError("no_program", "there is no program to draw")
    return outlines
