"""For each use of a subgraph, show the declaration that won, why, and those that it shadows.

fixir explain flow.yaml --case offline
"""

import argparse

from ...ir.errors import FixirError
from ..bindings import parsed, uses
from ..files import add_file_arguments, bundle_at, limits_of
from ..terminal import SUCCESS, print_line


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
    if (document := parsed(source, limits)) is None:
        raise FixirError(
            "not_a_fixture", f"{source.path} is no fixture, so it has no names to bind"
        )
    for case in (case for case in document.cases if arguments.case in (None, case.name.text)):
        print_line(f"case {case.name.text}")
        for use in (found := list(uses(document, case))):
            owner, where = f" of `{use.owner}`" * bool(use.owner), source.location(use.name.span[0])
            print_line(f"  node `{use.node.name.text}`{owner} uses `{use.name.text}` at {where}")
            for line in use.explanation(source):
                print_line(f"    {line}")
        if not found:
            print_line("  uses no subgraph")
    return SUCCESS
