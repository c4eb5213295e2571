"""The FILE and PATH arguments: sources, bundles, folders and standard input."""

import argparse
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext

from attrs import evolve, fields_dict, frozen

from ..ir.bundle import BUNDLE_MAGIC, MAP_MAGIC, RUN_MAGIC, Bundle, from_bytes
from ..ir.errors import FixirError
from ..ir.files import read_bytes, read_within, reading
from ..ir.limits import Limits
from ..ir.text import listed
from .terminal import show

STANDARD_INPUT = "-"
SOURCE_SUFFIXES = (".yaml", ".yml", ".json", ".fxir")
BUNDLE_SUFFIX, RUN_SUFFIX = ".fxb", ".fxrun"


@frozen(repr=False)
class Found:
    """A file that was named, or that lies at the path `within` a folder that was."""

    path: str
    within: str | None = None


def add_file_arguments(parser: argparse.ArgumentParser) -> None:
    """Add what `open_bundle` reads."""
    parser.add_argument(
        "file", metavar="FILE", help="a source or a bundle, or - for standard input"
    )
    parser.add_argument("--case", metavar="NAME", help="which case, if there are several")
    parser.add_argument("--map", metavar="FILE", help="the source map of a stripped bundle")
    add_limit_argument(parser)


def add_limit_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--limit",
        metavar="NAME=N",
        type=_limit,
        action="append",
        default=[],
        help=f"change a limit: {', '.join(fields_dict(Limits))}",
    )


def limits_of(arguments: argparse.Namespace) -> Limits:
    return Limits(**dict(arguments.limit))


def open_bundle(arguments: argparse.Namespace, file: tuple[str, bytes] | None = None) -> Bundle:
    """Load or compile the FILE argument, unless that is read already, and show the warnings."""
    limits = limits_of(arguments)
    bundle = bundle_of(*(file or read_argument(arguments.file, limits)), arguments.map, limits)
    for warning in bundle.warnings:
        show(warning)
    return bundle


def bundle_at(path: str, map_path: str | None, limits: Limits) -> Bundle:
    return bundle_of(*read_argument(path, limits), map_path, limits)


def bundle_of(name: str, raw: bytes, map_path: str | None, limits: Limits) -> Bundle:
    """Load a bundle, or compile a source. Errors in a source's run call it by that `name`."""
    if is_bundle(name, raw):
        bundle = from_bytes(raw, name, limits)
    else:
        from ..compiler.driver import compile_bytes  # A bundle must run without the compiler.

        bundle = compile_bytes(name, raw, limits=limits).result()
    if map_path is not None:
        return bundle.with_map(read_bytes(map_path, limits.bundle_bytes), map_path)
    return bundle if is_bundle(name, raw) else named(bundle, name)


def named(bundle: Bundle, name: str) -> Bundle:
    """Have a bundle call its source by the path that it was compiled from."""
    if bundle.source_map is None:
        return bundle
    source = bundle.source_map.source
    if source.path == os.path.basename(name):
        source = evolve(source, path=name)
    return evolve(bundle, source_map=evolve(bundle.source_map, source=source))


def read_argument(path: str, limits: Limits) -> tuple[str, bytes]:
    """Return the name and the contents of a file, or of standard input."""
    piped = path == STANDARD_INPUT
    name = "<stdin>" if piped else path
    with nullcontext(sys.stdin.buffer) if piped else reading(path) as file:
        start = file.read(len(BUNDLE_MAGIC))
        limit = limits.bundle_bytes if is_bundle(name, start) else limits.source_bytes
        return name, read_within(file, name, limit, start)


def output_path(text: str) -> str:
    if text == STANDARD_INPUT:
        raise argparse.ArgumentTypeError("expected a path, not standard output")
    return text


def is_bundle(name: str, raw: bytes) -> bool:
    is_binary = raw.startswith((BUNDLE_MAGIC, MAP_MAGIC, RUN_MAGIC))
    return is_binary or name.lower().endswith((BUNDLE_SUFFIX, RUN_SUFFIX))


def is_recorded_run(name: str, raw: bytes) -> bool:
    return raw.startswith(RUN_MAGIC) or name.lower().endswith(RUN_SUFFIX)


def find(paths: Iterable[str], suffixes: tuple[str, ...] = SOURCE_SUFFIXES) -> Iterator[Found]:
    """Yield each file of `paths`, and the files of each folder, in a fixed order."""
    for path in dict.fromkeys(paths):
        if not os.path.isdir(path):
            yield Found(path)
            continue
        files = [Found(file, os.path.relpath(file, path)) for file in _walk(path, suffixes)]
        if not files:
            raise FixirError("file_unreadable", f"{path} holds no {listed(suffixes)} file")
        yield from files


def _walk(top: str, suffixes: tuple[str, ...]) -> Iterator[str]:
    for folder, folders, names in os.walk(top):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            if name.lower().endswith(suffixes) and not name.startswith("."):
                yield os.path.join(folder, name)


def _limit(text: str) -> tuple[str, int]:
    name, _, number = text.partition("=")
    if name not in fields_dict(Limits) or not number.replace("_", "").isdecimal():
        raise argparse.ArgumentTypeError(
            f"expected NAME=N, with NAME one of {listed(fields_dict(Limits))}"
        )
    return name, int(number)
