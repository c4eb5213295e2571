"""Keeps handlers away from the protocol's streams, down to their file descriptors.

The protocol moves to private descriptors. Standard input then reads nothing, and standard output
and error become pipes, so that `print`, `os.write` and subprocesses all end up as output events.
"""

import codecs
import io
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .wire import Wire

_POLL_SECONDS = 0.02
_MORE_THAN_A_PIPE_HOLDS = 2**20


class Capture:
    def __init__(self, wire: Wire) -> None:
        self.wire = wire
        self._lock = threading.Lock()
        decoder = codecs.getincrementaldecoder("utf-8")
        self._pipes = [
            (category, _piped(descriptor), decoder("replace"))
            for descriptor, category in ((1, "stdout"), (2, "stderr"))
        ]

    def drain(self) -> bool:
        """Send all that has been written so far, and say whether there was any."""
        found = False
        with self._lock:
            for category, pipe, decoder in self._pipes:
                with suppress(BlockingIOError):
                    if text := decoder.decode(os.read(pipe, _MORE_THAN_A_PIPE_HOLDS)):
                        self.wire.event("output", category=category, output=text)
                        found = True
        return found

    def pump(self, done: threading.Event) -> None:
        while not done.wait(0 if self.drain() else _POLL_SECONDS):
            pass


@contextmanager
def captured_streams() -> Iterator[Capture]:
    """Standard error comes back afterwards. Standard output joins it, since handlers may linger."""
    wire, errors = Wire(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")), os.dup(2)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    capture, done = Capture(wire), threading.Event()
    sys.stdout, sys.stderr = _unbuffered(1), _unbuffered(2)
    pump = threading.Thread(target=capture.pump, args=(done,), daemon=True)
    pump.start()
    try:
        yield capture
    finally:
        os.dup2(errors, 1)
        os.dup2(errors, 2)
        done.set()
        pump.join()


def _piped(descriptor: int) -> int:
    """Turn a descriptor into a pipe, and return the pipe's other end."""
    reading, writing = os.pipe()
    os.dup2(writing, descriptor)
    os.close(writing)
    os.set_blocking(reading, False)
    return reading


def _unbuffered(descriptor: int) -> io.TextIOWrapper:
    raw = io.FileIO(descriptor, "w", closefd=False)
    return io.TextIOWrapper(raw, "utf-8", "backslashreplace", write_through=True)
