"""Print the trace of a flat id, and file:line:column for each node on the way to it.

fixir locate flow.fxb research__sources__fetch
"""

import argparse

from ...ir.errors import FixirError
from ...ir.text import did_you_mean, width
from ..files import add_file_arguments, bundle_at, limits_of
from ..terminal import SUCCESS, print_line, say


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
    names = {index: program.places[index].name for index in program.lineage(place)}
    widest = max(map(width, names.values()))
    for index, name in names.items():
        print_line(f"  {name}{' ' * (widest - width(name))}  {selection.location(index)}")
    return SUCCESS
