"""Report every error and warning in sources, or verify bundles.

fixir check flow.yaml
fixir check fixtures/ --strict --format json
"""

import argparse

from ..files import find
from ..terminal import FAILURE, SUCCESS, print_json, say, show
from .batch import Batch, add_batch_arguments

_KEYS = ("code", "severity", "message", "file", "line", "column", "help")


def configure(parser: argparse.ArgumentParser) -> None:
    add_batch_arguments(parser)
    parser.add_argument(
        "--format", choices=("text", "json"), default="text", help="json goes to standard output"
    )


def main(arguments: argparse.Namespace) -> int:
    batch, rows = Batch(arguments, build=False), []
    for found in find(arguments.paths):
        for diagnostic in batch.compile(found).diagnostics:
            if arguments.format == "json":
                rows.append({key: getattr(diagnostic, key) for key in _KEYS})
            else:
                show(diagnostic)
    if arguments.format == "json":
        print_json({"diagnostics": rows})
    say(f"checked {batch.summary()}")
    return FAILURE if batch.counts["error"] else SUCCESS
