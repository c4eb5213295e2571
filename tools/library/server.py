"""A workspace over HTTP. It stores and compiles graphs, and never runs one."""

import socket
from collections.abc import Collection

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from ...ir.errors import FixirError
from .endpoints import GRAPH_NODES, GRAPHS, Endpoints
from .transport import failure, guarded
from .workspace import Workspace

_METHODS = ["GET", "POST", "PUT", "DELETE"]


def serve(
    workspace: Workspace,
    listener: socket.socket,
    origins: Collection[str],
    max_body: int,
    editor: bool,
) -> None:
    """Answer on `listener` until the process is interrupted."""
    settings = uvicorn.Config(
        application(workspace, origins, max_body, editor),
        http="h11",
        ws="none",
        lifespan="off",
        log_level="error",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=5,
    )
    uvicorn.Server(settings).run([listener])


def application(
    workspace: Workspace, origins: Collection[str], max_body: int, editor: bool = False
) -> ASGIApp:
    bases = {GRAPHS: workspace.graphs} | dict.fromkeys(GRAPH_NODES, workspace.graph_nodes)
    routes = [
        Route(base + rest, Endpoints(workspace, base, catalog, editor).answer, methods=_METHODS)
        for base, catalog in bases.items()
        for rest in ("", "/{id:path}")
    ]
    api = Starlette(routes=routes, exception_handlers={FixirError: _failed, HTTPException: _failed})
    api.router.redirect_slashes = False
    return guarded(CORSMiddleware(api, list(origins), ["*"], ["*"]), origins, max_body)


def _failed(request: Request, error: Exception) -> Response:
    if isinstance(error, FixirError):
        return failure(error)
    if isinstance(error, HTTPException) and error.status_code == 405:
        message = f"this path does not take {request.method}"
        return failure(FixirError("wrong_method", message), error.headers)
    help = "the API is at /api/graphs and /api/graph-nodes"
    return failure(FixirError("unknown_route", "there is nothing at this path", help=help))
