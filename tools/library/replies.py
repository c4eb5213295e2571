"""The server's replies. Every failure is a list of diagnostics, as `check --format json` has."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from starlette.responses import Response

from ...compiler.driver import CompileError
from ...ir.diagnostics import Diagnostic
from ...ir.errors import FixirError

_KEYS = ("code", "severity", "message", "file", "line", "column", "help")
_MOST_DIAGNOSTICS = 1_000
_STATUS = {
    "foreign_host": 403,
    "foreign_origin": 403,
    "outside_workspace": 403,
    "unknown_graph": 404,
    "unknown_route": 404,
    "wrong_method": 405,
    "body_too_slow": 408,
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
    return reply(json.dumps(value).encode(), status, headers)


def failure(error: FixirError, headers: Mapping[str, str] | None = None) -> Response:
    own = (Diagnostic(error.code, error.message, help=error.help),)
    found = error.diagnostics if isinstance(error, CompileError) else own
    return json_reply({"diagnostics": rows(found)}, _STATUS.get(error.code, 400), headers)


def rows(diagnostics: Sequence[Diagnostic]) -> list[dict[str, Any]]:
    errors_first = sorted(diagnostics, key=lambda found: found.severity)[:_MOST_DIAGNOSTICS]
    return [{key: getattr(found, key) for key in _KEYS} for found in errors_first]
