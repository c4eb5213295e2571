"""Draw a graph beside its source and its IR, as one HTML page that needs no network.

fixir view flow.yaml -o flow.html
fixir view flow.fxb --run --handlers handlers.py -o run.html
fixir view flow.yaml --store runs.db --replay RUN_ID -o run.html

With --run or --replay, the page also steps through a run. If that fails, the page is
written all the same, and the exit status is 1.
"""

import argparse
import os
import sys
from contextlib import redirect_stdout
from functools import partial

from ...ir.errors import FixirError
from ...ir.files import write_atomically
from ..files import add_file_arguments, output_path
from ..terminal import FAILURE, SUCCESS, SUSPENDED, say, show
from ..viewer.page import Page
from ..viewer.timeline import record
from .options import add_input_argument, add_link_arguments
from .target import Target, add_replay_arguments, check_store_is_for_replay

_STATUS = {"completed": SUCCESS, "failed": FAILURE, "suspended": SUSPENDED, "crashed": FAILURE}


def configure(parser: argparse.ArgumentParser) -> None:
    add_file_arguments(parser)
    parser.add_argument(
        "-o", "--output", metavar="OUT", type=output_path, required=True, help="the page to write"
    )
    parser.add_argument("--run", action="store_true", help="run it, and add a timeline of the run")
    add_input_argument(parser)
    add_link_arguments(parser)
    add_replay_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    _check(arguments)
    target = Target.of(arguments)
    flow = target.link() if target.record is not None else None
    # It is drawn before it is run, so that a graph too large to draw calls no handler in vain.
    case = arguments.case if flow is None else flow.linked.selection.case.name
    page = Page.of(target.bundle, case, os.path.basename(arguments.file))
    timeline = None
    if arguments.run or flow is not None:
        given, flow = target.input(), flow or target.link()
        with redirect_stdout(sys.stderr):
            run = partial(flow.run, given, max_steps=arguments.max_steps)
            timeline = record(flow.linked.selection.program, run)
    if timeline and timeline.error:
        show(timeline.error)
    write_atomically(arguments.output, page.html(timeline).encode())
    say(f"wrote {arguments.output}" + (f" (run {timeline.outcome})" if timeline else ""))
    return _STATUS[timeline.outcome] if timeline else SUCCESS


def _check(arguments: argparse.Namespace) -> None:
    check_store_is_for_replay(arguments)
    for option in ("input", "handlers", "ports"):
        if getattr(arguments, option) is not None and not (arguments.run or arguments.replay):
            arguments.parser.error(f"--{option} needs --run")
    given = arguments.input[1:] if (arguments.input or "").startswith("@") else None
    sources: tuple[str | None, ...] = (
        arguments.file,
        arguments.map,
        arguments.handlers,
        arguments.ports,
        given,
    )
    sources += arguments.store, arguments.replay
    if os.path.realpath(arguments.output) in map(os.path.realpath, filter(None, sources)):
        raise FixirError("file_unwritable", f"writing {arguments.output} would destroy an input")
