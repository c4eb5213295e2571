"""Compile a source into a bundle, or folders of sources into a folder of bundles.

A source that fails leaves its earlier bundle as it was.

  fixir compile flow.yaml -o flow.fxb
  fixir compile flows/ -o bundles/ --strip
"""

import argparse
import os

from ...ir.errors import FixirError
from ..files import BUNDLE_SUFFIX, Found, find, output_path
from ..terminal import FAILURE, SUCCESS, say, show
from .batch import Batch, add_batch_arguments


def configure(parser: argparse.ArgumentParser) -> None:
    add_batch_arguments(parser)
    parser.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        type=output_path,
        required=True,
        help="the bundle, or the folder, to write",
    )
    parser.add_argument("--strip", action="store_true", help="move the source map to OUT.map")


def main(arguments: argparse.Namespace) -> int:
    batch, written = Batch(arguments, build=True), 0
    for target, found in _targets(list(find(arguments.paths)), arguments.output).items():
        outcome = batch.compile(found)
        for diagnostic in outcome.diagnostics:
            show(diagnostic)
        if outcome.bundle is not None:
            _make_folder(os.path.dirname(target))
            outcome.bundle.save(target, strip=arguments.strip)
            written += 1
    wrote = {0: "nothing", 1: arguments.output}.get(
        written, f"{written} bundles to {arguments.output}"
    )
    say(f"compiled {batch.summary()}; wrote {wrote}")
    return FAILURE if batch.counts["error"] else SUCCESS


def _targets(sources: list[Found], output: str) -> dict[str, Found]:
    one_file = len(sources) == 1 and sources[0].within is None
    to_folder = not one_file or os.path.isdir(output) or output.endswith(("/", os.sep))
    targets: dict[str, Found] = {}
    for found in sources:
        stem = os.path.splitext(found.within or os.path.basename(found.path))[0]
        target = os.path.join(output, stem + BUNDLE_SUFFIX) if to_folder else output
        if target in targets:
            message = f"{targets[target].path} and {found.path} would both be written to {target}"
            raise FixirError("file_unwritable", message)
        if os.path.realpath(target) == os.path.realpath(found.path):
            raise FixirError("file_unwritable", f"writing {target} would destroy its own source")
        targets[target] = found
    return targets


def _make_folder(path: str) -> None:
    try:
        os.makedirs(path or ".", exist_ok=True)
    except OSError as error:
        raise FixirError("file_unwritable", f"cannot make {path}: {error.strerror}") from error
