"""Show which nodes, edges, fields, middleware and handlers differ between two programs.

fixir diff deployed.fxb flow.yaml

The status is 0 if the programs are the same, and else 1.
"""

import argparse

from ..deploy.comparison import changes
from ..files import add_limit_argument, bundle_at, limits_of
from ..terminal import FAILURE, SUCCESS, print_line, say


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", help="a source or a bundle")
    parser.add_argument("new", metavar="NEW", help="a source or a bundle")
    add_limit_argument(parser)


def main(arguments: argparse.Namespace) -> int:
    old, new = (
        bundle_at(path, None, limits_of(arguments)) for path in (arguments.old, arguments.new)
    )
    if old.digest == new.digest:
        say("the programs are the same")
        return SUCCESS
    for change in changes(old, new):
        for line in change.lines():
            print_line(line)
    return FAILURE
