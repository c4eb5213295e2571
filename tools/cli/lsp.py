"""Serve the Language Server Protocol on standard input and output. It needs the extra `lsp`."""

import argparse

from ...ir.errors import FixirError
from ..files import add_limit_argument, limits_of
from ..terminal import SUCCESS


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stdio", action="store_true", help="some editors pass it; it is implied")
    add_limit_argument(parser)


def main(arguments: argparse.Namespace) -> int:
    try:
        from ..lsp.server import Server
    except ImportError as error:
        help = "in a clone of fixir, run `pip install '.[lsp]'`"
        raise FixirError("missing_extra", f"this needs pygls: {error}", help=help) from error
    Server(limits_of(arguments)).start_io()
    return SUCCESS
