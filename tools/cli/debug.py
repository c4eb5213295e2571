"""Step through a run at a prompt, in terms of its source. The commands are pdb's: try `help`.

fixir debug flow.yaml --handlers handlers.py
fixir debug flow.yaml --store runs.db --replay RUN_ID
printf 'break flow.yaml:18\\ncontinue\\nwhere\\n' | fixir debug flow.fxb
"""

import argparse
import codecs
import io
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from itertools import chain
from typing import TextIO

from ...ir.text import printable
from ..debugger.core import exit_status
from ..debugger.history import DEFAULT_HISTORY
from ..debugger.prompt import Console, Prompt
from ..files import STANDARD_INPUT, add_file_arguments
from ..terminal import has_colour, say
from .options import (
    add_input_argument,
    add_link_arguments,
    positive,
)
from .target import Target, add_replay_arguments, check_store_is_for_replay

_PROMPT = "(fixir) "


def configure(parser: argparse.ArgumentParser) -> None:
    add_file_arguments(parser)
    add_input_argument(parser)
    add_link_arguments(parser)
    add_replay_arguments(parser)
    parser.add_argument(
        "--history",
        metavar="N",
        type=positive,
        default=DEFAULT_HISTORY,
        help="how many steps to keep for going back (default: %(default)s)",
    )


def main(arguments: argparse.Namespace) -> int:
    if (
        STANDARD_INPUT in (arguments.file, arguments.ports)
        or arguments.input == f"@{STANDARD_INPUT}"
    ):
        arguments.parser.error("standard input is where the commands come from")
    check_store_is_for_replay(arguments)
    target = Target.of(arguments)
    given, flow = target.input(), target.link()
    out = sys.stdout
    reader = _Keyboard(out) if sys.stdin.isatty() else _Script(out)
    console = Console(reader.read, lambda line: print(line, file=out, flush=True), has_colour(out))
    prompt = Prompt(flow, console, arguments.history)
    with redirect_stdout(sys.stderr), _pausing_on_interrupt(prompt):
        prompt.debugger.run(given, arguments.max_steps, stop_on_entry=True)
    if not prompt.debugger.history.moments:
        console.write("The run completed without running any node.")
    return exit_status(prompt.debugger.outcome)


class _Script:
    """Echoes each command, so that the output reads as it would have on a terminal."""

    def __init__(self, out: TextIO) -> None:
        self._out, self._lines = out, _piped_lines()

    def read(self) -> str | None:
        line = next(self._lines, "")
        if line.strip():
            print(_PROMPT + printable(line.strip()), file=self._out, flush=True)
        return line or None


def _piped_lines() -> Iterator[str]:
    """Yield each line as it arrives. As in a source, a byte order mark tells of UTF-16."""
    stream = sys.stdin.buffer
    first = stream.readline()
    if first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        yield from io.StringIO((first + stream.read()).decode("utf-16", "replace"))
    else:
        yield from (line.decode("utf-8-sig", "replace") for line in chain([first], stream))


class _Keyboard:
    """As in pdb, an empty line repeats the last command, and Ctrl-C discards the line."""

    def __init__(self, out: TextIO) -> None:
        with suppress(ImportError):
            import readline  # noqa: F401 - It gives `input` editing and history.
        self._out = out
        self._last = ""

    def read(self) -> str | None:
        try:
            with redirect_stdout(self._out):
                self._last = input(_PROMPT).strip() or self._last
        except (EOFError, KeyboardInterrupt) as ending:
            print(file=self._out)
            return None if isinstance(ending, EOFError) else ""
        return self._last


@contextmanager
def _pausing_on_interrupt(prompt: Prompt) -> Iterator[None]:
    def interrupted(*_: object) -> None:
        if prompt.waiting or prompt.debugger.pausing:
            raise KeyboardInterrupt
        prompt.debugger.pause()
        say("pausing before the next node; interrupt again to leave")

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGINT, interrupted)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
