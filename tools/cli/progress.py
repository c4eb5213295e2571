"""The line that a long run shows on a terminal."""

import sys
import threading
import time

from ...ir.text import printable
from ...runtime.frames import Frame
from ...runtime.run import Run
from ...runtime.values import State
from ...runtime.watch import Watcher
from ..traces import indexed_trace, instances
from .terminal import columns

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
                where = printable(indexed_trace(run.program, place, instances(frame)))
                line = f"{time.monotonic() - began:.0f} s, step {run.hooks.next_step:,}: {where}"
                print(f"\r{line[: columns() - 1]}\x1b[K\r", end="", file=sys.stderr, flush=True)
        if line:
            print("\x1b[K", end="", file=sys.stderr, flush=True)
