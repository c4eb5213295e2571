"""What a run shows while it goes: `--trace`, or a progress line on a terminal."""

import argparse
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from ...ir.text import printable
from ...runtime.flow import RunOptions
from ...runtime.machine.frames import Frame
from ...runtime.machine.run import Run
from ...runtime.machine.watcher import Watcher
from ...runtime.values import State
from ..terminal import columns


def add_trace_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--trace", action="store_true", help="print each event as it happens")


@contextmanager
def reporting(arguments: argparse.Namespace) -> Iterator[RunOptions]:
    """Yield the options of a run, during which what handlers print stays out of the result."""
    options = RunOptions(max_steps=arguments.max_steps)
    if arguments.trace:
        from .trace import print_event

        options["observers"] = [print_event]
    elif sys.stderr.isatty():
        options["watchers"] = [Progress()]
    with redirect_stdout(sys.stderr):
        yield options


_QUIET_SECONDS = 0.5
_SECONDS_BETWEEN_UPDATES = 0.1


class Progress(Watcher):
    """Redraws one line from a thread, so that the clock ticks through a slow handler too."""

    def __init__(self) -> None:
        self._current: tuple[Frame, int] | None = None
        self._done = threading.Event()

    def start(self, run: Run) -> None:
        self._thread = threading.Thread(target=self._draw, args=(run,), daemon=True)
        self._thread.start()

    def attempt(self, frame: Frame, state: State) -> None:
        self._current = frame, frame.node

    def finish(self, outcome: State | BaseException) -> None:
        self._done.set()
        self._thread.join()

    def _draw(self, run: Run) -> None:
        began, delay, line = time.monotonic(), _QUIET_SECONDS, ""
        while not self._done.wait(delay):
            delay = _SECONDS_BETWEEN_UPDATES
            if self._current and run.hooks:
                frame, place = self._current
                where = printable(run.program.trace(place, frame.instances()))
                line = f"{time.monotonic() - began:.0f} s, step {run.hooks.next_step:,}: {where}"
                print(f"\r{line[: columns() - 1]}\x1b[K\r", end="", file=sys.stderr, flush=True)
        if line:
            print("\x1b[K", end="", file=sys.stderr, flush=True)
