"""What every request passes before the API sees it, and the form of every reply.

Any web page can make a browser call 127.0.0.1. The Origin stops that, and the Host stops a page
whose own name has been pointed there. A failure is a list of diagnostics, as `check` gives them.
"""

import asyncio
import json
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from ...compiler.driver import CompileError
from ...ir.diagnostics import Diagnostic
from ...ir.errors import FixirError
from .documents import serialise

_KEYS = ("code", "severity", "message", "file", "line", "column", "help")
_MOST_DIAGNOSTICS = 1_000
_STATUS = {
    "foreign_host": 403,
    "foreign_origin": 403,
    "outside_workspace": 403,
    "unknown_folder": 404,
    "unknown_graph": 404,
    "unknown_route": 404,
    "wrong_method": 405,
    "body_too_slow": 408,
    "folder_not_empty": 409,
    "path_taken": 409,
    "body_too_large": 413,
    "file_unreadable": 500,
    "file_unwritable": 500,
    "internal_error": 500,
}


def reply(
    body: bytes,
    status: int = 200,
    headers: Mapping[str, str] | None = None,
    media_type: str = "application/json",
) -> Response:
    """Graphs hold users' text, which no browser may take for a page."""
    safety = {"x-content-type-options": "nosniff", "cache-control": "no-store"}
    return Response(body, status, {**safety, **(headers or {})}, media_type)


def json_reply(
    value: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    try:
        return reply(json.dumps(value).encode(), status, headers)
    except RecursionError:
        return reply(serialise(value), status, headers)


def failure(error: FixirError, headers: Mapping[str, str] | None = None) -> Response:
    own = (Diagnostic(error.code, error.message, help=error.help),)
    found = error.diagnostics if isinstance(error, CompileError) else own
    body = {"diagnostics": rows(found), "detail": error.message}  # The editor shows the second.
    return json_reply(body, _STATUS.get(error.code, 400), headers)


def rows(diagnostics: Sequence[Diagnostic]) -> list[dict[str, Any]]:
    errors_first = sorted(diagnostics, key=lambda found: found.severity)[:_MOST_DIAGNOSTICS]
    return [{key: getattr(found, key) for key in _KEYS} for found in errors_first]


_LOOPBACK = ("127.0.0.1", "localhost")
_BODY_SECONDS = 30
_LINGER_SECONDS, _SILENT_SECONDS = 10, 0.5


def guarded(app: ASGIApp, origins: Collection[str], max_body: int) -> ASGIApp:
    """Return an application that gives `app` the whole body, as `request.state.body`."""

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        try:
            _check_sender(headers, scope["server"][1], origins)
            body = await _read_body(headers, receive, max_body)
        except FixirError as error:
            await _refuse(error, receive, send)
            return
        if body is not None:
            await app({**scope, "state": {"body": body}}, receive, send)

    return guard


def _check_sender(headers: Headers, port: int, origins: Collection[str]) -> None:
    hosts = [f"{name}:{port}" for name in _LOOPBACK]
    if headers.get("host", "").lower() not in (*hosts, *_LOOPBACK):
        raise FixirError("foreign_host", f"the Host must be `{hosts[0]}` or `{hosts[1]}`")
    if not set(headers.getlist("origin")) <= {*origins, *(f"http://{host}" for host in hosts)}:
        help = "start the server with `--allow-origin` to admit a page of your own"
        raise FixirError("foreign_origin", "pages from other origins may not call", help=help)


async def _read_body(headers: Headers, receive: Receive, limit: int) -> bytes | None:
    """Return None if the client has gone. A chunked body declares no length, so count too."""
    body, declared = bytearray(), int(headers.get("content-length", 0))
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            while max(declared, len(body)) <= limit:
                event = await receive()
                if event["type"] != "http.request":
                    return None
                body += event.get("body", b"")
                if not event.get("more_body") and len(body) <= limit:
                    return bytes(body)
    except TimeoutError:
        raise FixirError("body_too_slow", f"the body took over {_BODY_SECONDS} s") from None
    message = f"the body is larger than the limit of {limit:,} bytes"
    raise FixirError("body_too_large", message, help="`--max-body` sets the limit")


async def _refuse(error: FixirError, receive: Receive, send: Send) -> None:
    """Reply, then discard what still comes: closing on unread data would destroy the reply."""
    reply = failure(error)
    headers = [*reply.raw_headers, (b"connection", b"close")]
    await send({"type": "http.response.start", "status": reply.status_code, "headers": headers})
    await send({"type": "http.response.body", "body": reply.body, "more_body": True})
    with suppress(TimeoutError):
        async with asyncio.timeout(_LINGER_SECONDS):
            while (await asyncio.wait_for(receive(), _SILENT_SECONDS)).get("more_body"):
                pass
    await send({"type": "http.response.body"})
