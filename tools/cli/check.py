"""Report every error and warning in sources, or verify bundles.

fixir check flow.yaml
fixir check fixtures/ --strict --format json
fixir check flow.fxb --handlers handlers.py --store runs.db
"""

import argparse
from types import ModuleType
from typing import Any

from ...ir.bundle import Bundle
from ...ir.diagnostics import Diagnostic
from ...ir.text import counted
from ..files import find, limits_of
from ..terminal import FAILURE, SUCCESS, print_json, print_line, say, show
from .batch import Batch, add_batch_arguments

_KEYS = ("code", "severity", "message", "file", "line", "column", "help")


def configure(parser: argparse.ArgumentParser) -> None:
    add_batch_arguments(parser)
    parser.add_argument(
        "--format", choices=("text", "json"), default="text", help="json goes to standard output"
    )
    parser.add_argument(
        "--handlers", metavar="FILE|MODULE", help="report the handlers that it lacks"
    )
    parser.add_argument(
        "--llm", metavar="URL", help="with --handlers, count model calls as supplied"
    )
    parser.add_argument("--model", metavar="NAME", help="the model at --llm, which is not called")
    parser.add_argument("--store", metavar="DB", help="list its runs that could not be resumed")


def main(arguments: argparse.Namespace) -> int:
    files, module = list(find(arguments.paths)), None
    if arguments.store is not None and len(files) > 1:
        arguments.parser.error("--store goes with a single source or bundle")
    if arguments.handlers is not None:
        from .options import host_module  # A plain check does without the runtime.

        module = host_module(arguments)
    links = module is not None or arguments.store is not None
    batch = Batch(arguments, build=links, optional=links)
    report: dict[str, list[Any]] = {"diagnostics": []}
    for found in files:
        outcome = batch.compile(found)
        missing = (
            _missing(outcome.bundle, found.path, module, arguments)
            if module and outcome.bundle
            else []
        )
        batch.counts["error"] += len(missing)
        for diagnostic in (*outcome.diagnostics, *missing):
            if arguments.format == "json":
                report["diagnostics"].append({key: getattr(diagnostic, key) for key in _KEYS})
            else:
                show(diagnostic)
        if arguments.store is not None and outcome.bundle:
            report["runs"] = _stranded(outcome.bundle, module, arguments)
    if arguments.format == "json":
        print_json(report)
    for run in report.get("runs", ()) if arguments.format == "text" else ():
        print_line(f"{run['id']} ({run['status']}): {run['reason']}")
    runs = (
        f"; {counted(len(report['runs']), 'run')} could not be resumed" if "runs" in report else ""
    )
    say(f"checked {batch.summary()}{runs}")
    return FAILURE if batch.counts["error"] or report.get("runs") else SUCCESS


def _missing(
    bundle: Bundle, path: str, module: ModuleType, arguments: argparse.Namespace
) -> list[Diagnostic]:
    from ...runtime.errors import LinkError
    from ...runtime.flow import link
    from ..files import is_bundle, named
    from ..handlers import handlers_of
    from .options import llm_of

    found: dict[str, Diagnostic] = {}
    bundle = bundle if is_bundle(path, b"") else named(bundle, path)
    for case in (case for case in bundle.cases if case.program):
        try:
            link(bundle, handlers_of(module), case.name, llm=llm_of(arguments))
        except LinkError as error:
            found |= {diagnostic.message: diagnostic for diagnostic in error.diagnostics}
    return list(found.values())


def _stranded(
    bundle: Bundle, module: ModuleType | None, arguments: argparse.Namespace
) -> list[dict[str, str]]:
    from ..deploy.survival import stranded
    from ..handlers import handlers_of
    from .invocation import migrations_of

    given = handlers_of(module) if module else {}, migrations_of(module, "MIGRATIONS")
    return [
        {"id": run.id, "status": run.status, "code": error.code, "reason": error.message}
        for run, error in stranded(bundle, arguments.store, *given, limits_of(arguments))
    ]
