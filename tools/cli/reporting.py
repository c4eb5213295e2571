"""What a run shows while it goes: `--trace`, or a progress line on a terminal."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from ...runtime.flow import RunOptions
from .terminal import say


def add_trace_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--trace", action="store_true", help="print each event as it happens")


@contextmanager
def reporting(arguments: argparse.Namespace) -> Iterator[RunOptions]:
    """Yield the options of a run, during which what handlers print stays out of the result."""
    options = RunOptions(max_steps=arguments.max_steps)
    if arguments.trace:
        from .tracing import describe

        options["observers"] = [lambda event: say(describe(event))]
    elif sys.stderr.isatty():
        from .progress import Progress

        options["watchers"] = [Progress()]
    with redirect_stdout(sys.stderr):
        yield options
