"""What a run shows while it goes: `--trace`, or a progress line on a terminal."""

import argparse
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from ...ir.text import counted, printable
from ...runtime.events.calls import CallEvent, LlmTokenEvent
from ...runtime.events.event import Event, IsolationEvent, NodeEvent
from ...runtime.flow import RunOptions
from ...runtime.machine.frames import Frame
from ...runtime.machine.reports import ModelCall, Report, ToolRun
from ...runtime.machine.run import Run
from ...runtime.machine.watcher import Watcher
from ...runtime.values import State
from ..terminal import columns, say
from ..values import changed_keys, shown


def add_trace_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--trace", action="store_true", help="print each event as it happens")


@contextmanager
def reporting(arguments: argparse.Namespace) -> Iterator[RunOptions]:
    """Yield the options of a run, during which what handlers print stays out of the result."""
    options = RunOptions(max_steps=arguments.max_steps)
    if arguments.trace:
        options["observers"] = [_trace]
    elif sys.stderr.isatty():
        options["watchers"] = [Progress()]
    with redirect_stdout(sys.stderr):
        yield options


def _trace(event: Event) -> None:
    if type(event) is not LlmTokenEvent:
        say(describe(event))


def describe(event: Event) -> str:
    where = event.run.program.trace(event.place, event.frame.instances())
    where += f" (attempt {event.attempt_index + 1})" if event.attempt_index else ""
    if isinstance(event, IsolationEvent):
        return f"{'':>4} isolated  {where}  {event.event_name}: {event.caught_exception.message}"
    if isinstance(event, CallEvent):
        return f"{'':>4} called    {where}  {_called(event.report)}"
    assert isinstance(event, NodeEvent)
    phase = "failed" if event.error else event.phase
    return f"{event.step:>4} {phase:<9} {where}  {_detail(event)}".rstrip()


def _called(report: Report) -> str:
    if isinstance(report, ModelCall):
        tokens = report.usage and report.usage.total_tokens
        ending = report.error_category or report.finish_reason
        return f"{report.model}: {ending}" + (f", {counted(tokens, 'token')}" if tokens else "")
    assert isinstance(report, ToolRun)
    return f"{report.tool_name}: {report.error_type or 'done'}"


def _detail(event: NodeEvent) -> str:
    if event.error:
        return f"{event.error.category}: {event.error.message}"
    if event.descriptor:
        return f"signal {event.descriptor.signal_id}"
    # The run's own states: a copy of each would cost as much as the history is long.
    program, before, after = event.run.program, event._pre_state, event._post_state
    if after is None:
        is_news = event.node_id != program.trace(event.place)  # An outermost node's is its name.
        return f"{event.location or ''} {f'({event.node_id})' * is_news}".strip()
    changed = after = after["outputs"] if program.dialect == "canvas" else after
    if program.dialect == "fixture":
        changed = changed_keys(before, after)
    return ", ".join(f"{name} = {shown(after[name])}" for name in after if name in changed)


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
