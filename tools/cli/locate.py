"""Print the trace of a node, and file:line:column for each node on the way to it.

fixir locate flow.fxb research__sources__fetch
fixir locate flow.fxb 'research > sources[2] > fetch'
"""

import argparse

from ..files import add_file_arguments, bundle_at, limits_of
from ..nodes import place_called
from ..terminal import SUCCESS, print_line, print_table, say


def configure(parser: argparse.ArgumentParser) -> None:
    add_file_arguments(parser)
    parser.add_argument(
        "flat_id",
        metavar="FLAT_ID",
        help="such as outer__inner__node, or a trace as errors print it",
    )


def main(arguments: argparse.Namespace) -> int:
    bundle = bundle_at(arguments.file, arguments.map, limits_of(arguments))
    selection = bundle.select(arguments.case)
    program = selection.program
    place, _ = place_called(program, arguments.flat_id)
    print_line(program.trace(place))
    if selection.source is None:
        say("this bundle is stripped: give `--map` to see positions")
        return SUCCESS
    names = [(program.places[each].name, each) for each in program.lineage(place)]
    print_table([(f"  {name}", str(selection.location(each))) for name, each in names])
    return SUCCESS
