"""The protocol's streams. A message is a header with a length, and that many bytes of JSON.

They move to private file descriptors. Standard input then reads nothing, and standard output and
error become pipes, so that `print`, `os.write` and subprocesses all end up as output events.
"""

import codecs
import io
import json
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

from attrs import frozen

from ....ir.errors import FixirError
from ....ir.text import brief
from ..expressions import in_a_line

Json = dict[str, Any]

NOT_STOPPED = "notStopped"
"""The protocol's word for a request that may be tried again once the program has stopped."""

_LONGEST_HEADER = 1_024
_LONGEST_MESSAGE = 64 * 2**20
_KINDS = {str: "a string", int: "an integer", bool: "a boolean", list: "a list", dict: "an object"}
_REQUIRED: Any = object()
_POLL_SECONDS = 0.02
_MORE_THAN_A_PIPE_HOLDS = 2**20


@frozen
class Request:
    seq: int
    command: str
    arguments: Any


class Connection:
    """Any thread may send. Once the client has gone, what is sent is dropped."""

    def __init__(self, incoming: BinaryIO, outgoing: BinaryIO) -> None:
        self._incoming = incoming
        self._outgoing = outgoing
        self._lock = threading.Lock()
        self._sent = 0

    def receive(self) -> Request | None:
        """Return the next request, or None at the end. A broken stream raises `FixirError`."""
        while (length := self._length()) is not None:
            try:
                message = json.loads(self._incoming.read(length))
            except (ValueError, RecursionError) as error:
                raise invalid_request(f"a message is not JSON: {error}") from error
            if member(message, "type", str) == "request":
                seq, command = member(message, "seq", int), member(message, "command", str)
                return Request(seq, command, message.get("arguments") or {})
        return None

    def respond(self, request: Request, body: Json | None) -> None:
        self._send(_response(request, success=True, body=body or {}))

    def refuse(self, request: Request, error: FixirError) -> None:
        # Clients fill in the braces of a format, so users' text goes in as a variable.
        message = in_a_line(error)
        details = {"id": 1, "format": "{message}", "variables": {"message": message}}
        short = NOT_STOPPED if error.code == NOT_STOPPED else message
        self._send(_response(request, success=False, message=short, body={"error": details}))

    def event(self, name: str, **body: Any) -> None:
        self._send({"type": "event", "event": name, "body": body})

    def _length(self) -> int | None:
        length = None
        while line := self._incoming.readline(_LONGEST_HEADER):
            name, colon, value = map(bytes.strip, line.partition(b":"))
            if not line.strip() and length is not None:
                return length
            if line.strip() and not colon:
                raise invalid_request(
                    f"expected a header, not {brief(line.decode(errors='replace'))}"
                )
            if name.lower() == b"content-length":
                length = int(value) if value.isdigit() else -1
                if not 0 <= length <= _LONGEST_MESSAGE:
                    raise invalid_request(f"a length must be a number up to {_LONGEST_MESSAGE:,}")
        return None

    def _send(self, message: Json) -> None:
        with self._lock, suppress(OSError):
            self._sent += 1
            payload = json.dumps({"seq": self._sent, **message}).encode()
            self._outgoing.write(b"Content-Length: %d\r\n\r\n%s" % (len(payload), payload))
            self._outgoing.flush()


def member(within: Any, name: str, kind: type, default: Any = _REQUIRED) -> Any:
    """Return a member of a JSON object from the client, or raise if it is not of that `kind`."""
    if not isinstance(within, dict):
        raise invalid_request(f"expected an object with `{name}`, not {brief(within)}")
    value = within.get(name)
    if value is None and default is not _REQUIRED:
        return default
    if type(value) is not kind:
        actual = "it is missing" if value is None else f"it is {brief(value)}"
        raise invalid_request(f"`{name}` must be {_KINDS[kind]}, but {actual}")
    return value


def _response(request: Request, **parts: Any) -> Json:
    return {"type": "response", "request_seq": request.seq, "command": request.command, **parts}


def invalid_request(message: str) -> FixirError:
    return FixirError("invalid_request", message)


class Capture:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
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
                        self.connection.event("output", category=category, output=text)
                        found = True
        return found

    def pump(self, done: threading.Event) -> None:
        while not done.wait(0 if self.drain() else _POLL_SECONDS):
            pass


@contextmanager
def captured_streams() -> Iterator[Capture]:
    """Standard error comes back afterwards. Standard output joins it, since handlers may linger."""
    connection, errors = (
        Connection(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")),
        os.dup(2),
    )
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    capture, done = Capture(connection), threading.Event()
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
