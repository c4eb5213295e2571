"""The protocol's framing: a header with a length, and then that many bytes of JSON."""

import json
import threading
from contextlib import suppress
from typing import Any, BinaryIO

from attrs import frozen

from ....ir.errors import FixirError
from ....ir.text import brief
from ..messages import in_a_line

Json = dict[str, Any]

_LONGEST_HEADER = 1_024
_LONGEST_MESSAGE = 64 * 2**20
_KINDS = {str: "a string", int: "an integer", bool: "a boolean", list: "a list", dict: "an object"}
_REQUIRED: Any = object()


@frozen
class Request:
    seq: int
    command: str
    arguments: Any


class Wire:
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
                raise _broken(f"a message is not JSON: {error}") from error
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
        self._send(_response(request, success=False, message=message, body={"error": details}))

    def event(self, name: str, **body: Any) -> None:
        self._send({"type": "event", "event": name, "body": body})

    def _length(self) -> int | None:
        length = None
        while line := self._incoming.readline(_LONGEST_HEADER):
            name, colon, value = map(bytes.strip, line.partition(b":"))
            if not line.strip() and length is not None:
                return length
            if line.strip() and not colon:
                raise _broken(f"expected a header, not {brief(line.decode(errors='replace'))}")
            if name.lower() == b"content-length":
                length = int(value) if value.isdigit() else -1
                if not 0 <= length <= _LONGEST_MESSAGE:
                    raise _broken(f"a length must be a number up to {_LONGEST_MESSAGE:,}")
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
        raise _broken(f"expected an object with `{name}`, not {brief(within)}")
    value = within.get(name)
    if value is None and default is not _REQUIRED:
        return default
    if type(value) is not kind:
        actual = "it is missing" if value is None else f"it is {brief(value)}"
        raise _broken(f"`{name}` must be {_KINDS[kind]}, but {actual}")
    return value


def _response(request: Request, **parts: Any) -> Json:
    return {"type": "response", "request_seq": request.seq, "command": request.command, **parts}


def _broken(message: str) -> FixirError:
    return FixirError("invalid_request", message)
