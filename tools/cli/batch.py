"""Compiles many files, for `check` and `compile`."""

import argparse
from collections import Counter
from functools import partial

from ...compiler.driver import Compilation, compile_bytes
from ...ir.bundle import from_bytes
from ...ir.diagnostics import Diagnostic
from ...ir.errors import FixirError
from ...ir.source import Source
from ...ir.text import counted
from ..files import Found, add_limit_argument, is_bundle, limits_of, read_argument


def add_batch_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", metavar="PATH", nargs="+", help="a file, a folder, or - for standard input"
    )
    parser.add_argument("--strict", action="store_true", help="make every warning an error")
    add_limit_argument(parser)


class Batch:
    """With `build`, a library is an error unless the bundle is `optional`."""

    def __init__(self, arguments: argparse.Namespace, build: bool, optional: bool = False) -> None:
        self._optional = optional
        self._strict, self._limits, self._build = arguments.strict, limits_of(arguments), build
        self.counts: Counter[str] = Counter()

    def compile(self, found: Found) -> Compilation:
        """Within a folder, a file with no graph is only counted. A bundle is verified."""
        try:
            name, raw = read_argument(found.path, self._limits)
            if is_bundle(name, raw):
                outcome = Compilation((), from_bytes(raw, name, self._limits))
            else:
                compiled = partial(
                    compile_bytes, name, raw, strict=self._strict, limits=self._limits
                )
                outcome = compiled(build=self._build)
                if outcome.graphless and self._optional:
                    outcome = compiled(build=False)
        except FixirError as error:
            source = Source(found.path, "")
            outcome = Compilation(
                (Diagnostic(error.code, error.message, help=error.help, source=source),)
            )
        self.counts.update(file=1, graphless=int(outcome.graphless))
        if outcome.graphless and found.within is not None:
            return Compilation(())
        self.counts.update(diagnostic.severity for diagnostic in outcome.diagnostics)
        return outcome

    def summary(self) -> str:
        counts = self.counts
        graphless = f" ({counts['graphless']} with no graph)" if counts["graphless"] else ""
        problems = ", ".join(counted(counts[kind], kind) for kind in ("error", "warning"))
        problems += f", {counted(counts['note'], 'note')}" if counts["note"] else ""
        return f"{counted(counts['file'], 'file')}{graphless}: {problems}"
