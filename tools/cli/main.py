"""Chooses a subcommand, and turns whatever goes wrong into a message and an exit status.

A subcommand is a module with `configure(parser)` and `main(arguments) -> status`. Only the chosen
one is imported, and its docstring is its help.
"""

import argparse
import errno
import gc
import os
import sys
import warnings
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import NoReturn

from ... import __version__
from ...ir.collector import collector_paused
from ...ir.errors import FixirError
from ...ir.text import printable
from ..terminal import FAILURE, INTERRUPTED, columns, prepare_streams, say, show

COMMANDS = {
    "check": "report every error and warning in sources",
    "compile": "compile sources into bundles",
    "run": "run a source or a bundle, and print its final state",
    "resume": "continue a crashed, failed or suspended run",
    "runs": "list, show or delete the runs in a store",
    "test": "run fixtures against their expectations",
    "explain": "show which declaration each use of a subgraph is bound to",
    "inspect": "show what a program needs: handlers, inputs and signals",
    "diff": "show what has changed between two programs",
    "dump": "print the flat program",
    "locate": "show where in the source a flat id comes from",
    "debug": "step through a run at a prompt",
    "dap": "serve the Debug Adapter Protocol, for editors",
    "view": "draw a graph, and a run of it, as one HTML page",
    "flatten": "print a canvas graph with its composites inlined",
    "library": "keep canvas graphs and reusable graph nodes in a workspace",
    "serve": "serve a workspace over HTTP",
    "lsp": "serve the Language Server Protocol, for editors",
    "schema": "print a JSON Schema of fixtures, for editors",
}
_EPILOG = """\
Results go to standard output, and all else to standard error.
Exit status: 0 success, 1 an error in the input or a failed run or test,
2 wrong usage, 3 the run is suspended. `fixir COMMAND --help` says more."""
_MOST_DIGITS = 20_000  # Enough to show any integer that a program can hold by default.
_UNWRITABLE = (errno.EPIPE, errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EBADF)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))  # It may quote an argument.


def main(argv: Sequence[str] | None = None) -> int:
    owns_process, argv = argv is None, sys.argv[1:] if argv is None else argv
    prepare_streams()
    try:
        with collector_paused():  # What imports make lives as long as the process.
            parser = build_parser(argv[:1])
            if owns_process:
                gc.freeze()
                warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
                sys.set_int_max_str_digits(_MOST_DIGITS)
        arguments = parser.parse_args(argv)
        status: int = arguments.main(arguments)
        sys.stdout.flush()
    except FixirError as error:
        show(error)
        return FAILURE
    except MemoryError:
        show(FixirError("limit_exceeded", "there is not enough memory"))
        return FAILURE
    except KeyboardInterrupt:
        say("interrupted")
        return INTERRUPTED
    except OSError as error:
        if error.errno not in _UNWRITABLE:
            raise
        # Python would complain again on flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno != errno.EPIPE:  # It is no news that the reader has gone, as `head` does.
            reason = os.strerror(error.errno).lower()
            show(FixirError("file_unwritable", f"cannot write the result: {reason}"))
        return FAILURE
    return status


def build_parser(commands: Sequence[str]) -> argparse.ArgumentParser:
    """Return the parser, with the arguments of those `commands` only."""
    # Left to find the width itself, argparse imports shutil and three compression modules.
    layout = partial(argparse.RawDescriptionHelpFormatter, width=min(columns(), 100) - 2)
    parser = _Parser(
        prog="fixir",
        description="Compile nested workflow graphs into flat bundles, run them, and debug them.",
        epilog=_EPILOG,
        formatter_class=layout,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"fixir {__version__}")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in [name for name in commands if name in COMMANDS] or COMMANDS:
        subparser = subparsers.add_parser(
            name, help=COMMANDS[name], formatter_class=layout, allow_abbrev=False
        )
        if name in commands:
            module = import_module(f".{name}", __package__)
            subparser.description = module.__doc__
            subparser.set_defaults(main=module.main, parser=subparser)
            module.configure(subparser)
    return parser
