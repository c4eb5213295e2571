"""Print the trace of a flat id, and file:line:column for each node on the way to it.

fixir locate flow.fxb research__sources__fetch
"""

import argparse

from ...ir.errors import FixirError
from ...ir.text import did_you_mean
from ..files import add_file_arguments, bundle_at, limits_of
from ..terminal import SUCCESS, print_line, print_table, say


def configure(parser: argparse.ArgumentParser) -> None:
    add_file_arguments(parser)
    parser.add_argument("flat_id", metavar="FLAT_ID", help="such as outer__inner__node")


def main(arguments: argparse.Namespace) -> int:
    bundle = bundle_at(arguments.file, arguments.map, limits_of(arguments))
    selection, flat_id = bundle.select(arguments.case), arguments.flat_id
    program = selection.program
    if flat_id not in program.flat_ids[1:]:
        help = did_you_mean(flat_id, program.flat_ids[1:])
        raise FixirError("unknown_node", f"no node has the flat id `{flat_id}`", help=help)
    place = program.flat_ids.index(flat_id, 1)
    print_line(program.trace(place))
    if selection.source is None:
        say("this bundle is stripped: give `--map` to see positions")
        return SUCCESS
    names = [(program.places[each].name, each) for each in program.lineage(place)]
    print_table([(f"  {name}", str(selection.location(each))) for name, each in names])
    return SUCCESS
