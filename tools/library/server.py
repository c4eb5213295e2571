"""A workspace over HTTP. It stores and compiles graphs, and never runs one."""

import socket
from collections.abc import Collection
from urllib.parse import quote

import uvicorn
from attrs import asdict
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from ...ir.errors import FixirError
from .catalog import Catalog
from .documents import accept, heading_of
from .transport import failure, guarded, json_reply, reply, rows
from .workspace import Workspace

_BODY = "request.json"


def serve(
    workspace: Workspace, listener: socket.socket, origins: Collection[str], max_body: int
) -> None:
    """Answer on `listener` until the process is interrupted."""
    settings = uvicorn.Config(
        application(workspace, origins, max_body),
        http="h11",
        ws="none",
        lifespan="off",
        log_level="error",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=5,
    )
    uvicorn.Server(settings).run([listener])


def application(workspace: Workspace, origins: Collection[str], max_body: int) -> ASGIApp:
    routes = [
        *_routes("/api/graphs", workspace, workspace.graphs),
        *_routes("/api/graph-nodes", workspace, workspace.graph_nodes),
        *_routes("/api/graph_nodes", workspace, workspace.graph_nodes),
    ]
    api = Starlette(routes=routes, exception_handlers={FixirError: _failed, HTTPException: _failed})
    api.router.redirect_slashes = False
    return guarded(CORSMiddleware(api, list(origins), ["*"], ["*"]), origins, max_body)


def _routes(base: str, workspace: Workspace, catalog: Catalog) -> list[Route]:
    """The endpoints are plain functions, so each runs on a thread and none holds the others up."""

    def save(request: Request, replacing: str | None) -> Response:
        graph, warnings = accept(_BODY, request.state.body, named=True)
        id = workspace.store(catalog, graph, replacing)
        saved = {"id": id, "name": graph["name"], "diagnostics": rows(warnings)}
        return json_reply(saved, 200 if replacing else 201, {"location": f"{base}/{quote(id)}"})

    def collection(request: Request) -> Response:
        if request.method == "POST":
            return save(request, None)
        return json_reply([asdict(entry) for entry in workspace.entries(catalog)])

    def member(request: Request) -> Response:
        id = request.path_params["id"]
        if request.method == "PUT":
            return save(request, id)
        if request.method == "DELETE":
            workspace.delete(catalog, id)
            return Response(status_code=204)
        raw = catalog.read(id)
        heading_of(catalog.label(id), raw)  # A damaged file must not pass as a graph.
        return reply(raw)

    def bundle(request: Request) -> Response:
        id = request.path_params["id"]
        headers = {"content-disposition": f"attachment; filename*=UTF-8''{quote(id)}.fxb"}
        data = workspace.bundle(catalog, id).to_bytes()
        return reply(data, 200, headers, "application/octet-stream")

    return [
        Route(base, collection, methods=["GET", "POST"]),
        Route(base + "/{id}", member, methods=["GET", "PUT", "DELETE"]),
        Route(base + "/{id}/bundle", bundle),
    ]


def _failed(request: Request, error: Exception) -> Response:
    if isinstance(error, FixirError):
        return failure(error)
    if isinstance(error, HTTPException) and error.status_code == 405:
        message = f"this path does not take {request.method}"
        return failure(FixirError("wrong_method", message), error.headers)
    help = "the API is at /api/graphs and /api/graph-nodes"
    return failure(FixirError("unknown_route", "there is nothing at this path", help=help))
