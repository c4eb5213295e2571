"""What each request does. The functions are plain, so each runs on a thread of its own."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import quote

from attrs import asdict, frozen
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from ...ir.errors import FixirError
from ...ir.text import brief
from .catalog import Catalog, folder_path, within
from .documents import (
    Document,
    accept,
    heading_of,
    is_too_deep,
    load,
    serialise,
    without_reply_keys,
)
from .editor import for_editor, wire_report
from .transport import json_reply, reply, rows
from .workspace import Entry, Workspace

GRAPHS, GRAPH_NODES = "/api/graphs", ("/api/graph-nodes", "/api/graph_nodes")

_BODY, _FOLDERS = "request.json", "folders"
_TRUE = ("true", "1", "yes", "on")

Endpoint = Callable[[Request], Response]


@frozen
class Endpoints:
    """Those below `base`. For the `editor`, graph nodes are found below `GRAPHS` as well."""

    workspace: Workspace
    base: str
    catalog: Catalog
    editor: bool

    def answer(self, request: Request) -> Response:
        endpoints = self._endpoints(request)
        method = "GET" if request.method == "HEAD" else request.method
        if method not in endpoints:
            raise HTTPException(405, headers={"allow": ", ".join(endpoints)})
        return endpoints[method](request)

    def _endpoints(self, request: Request) -> dict[str, Endpoint]:
        """Ids are paths, so what the workspace holds settles whether a path is one."""
        if (id := request.path_params.get("id")) is None:
            return {"GET": self._list, "POST": partial(self._save, None)}
        found: dict[str, Endpoint] = {
            "GET": partial(self._get, id),
            "PUT": partial(self._save, id),
            "DELETE": partial(self._delete, id),
        }
        owner, _, last = id.rpartition("/")
        if id == _FOLDERS:
            found["POST"] = self._make_folder
            if self.editor or "path" in request.query_params or not self._holder(id):
                found |= {"GET": self._list_folders, "DELETE": self._delete_folder}
        elif id == f"{_FOLDERS}/rename":
            found["POST"] = self._move_folder
        elif id == "validate":
            found["POST"] = _validate
        elif owner and last == "move":
            found["POST"] = partial(self._move, owner)
        elif owner and last == "bundle" and self._means_bundle(id, owner):
            found = {"GET": partial(self._bundle, owner)}
        return found

    def _means_bundle(self, id: str, owner: str) -> bool:
        return not self._holder(id) or bool(self._holder(owner) and not self.editor)

    @property
    def _catalogs(self) -> list[Catalog]:
        both = self.editor and self.base == GRAPHS
        return [self.catalog, self.workspace.graph_nodes] if both else [self.catalog]

    def _holder(self, id: str) -> Catalog | None:
        return next((catalog for catalog in self._catalogs if catalog.holds(id)), None)

    def _of_kind(self, given: Mapping[str, Any]) -> Catalog:
        return self.workspace.graph_nodes if given.get("kind") == "node" else self.catalog

    def _described(self, catalog: Catalog, id: str, graph: Document) -> Document:
        if self.editor:
            graph = for_editor(graph) | {"_path": self._path(catalog, id)}
            if catalog is self.workspace.graph_nodes:
                graph["kind"] = "node"
        return graph | _address(id)

    def _listed(self, catalog: Catalog, id: str, graph: Document) -> Document:
        return _address(id) if is_too_deep(graph) else self._described(catalog, id, graph)

    def _path(self, catalog: Catalog, id: str) -> str:
        return str(self.workspace.path.absolute() / catalog.label(id))

    def _list(self, _: Request) -> Response:
        listed = []
        for catalog in self._catalogs:
            for id in catalog.ids():
                try:
                    graph = load(catalog.label(id), catalog.read(id))
                except FixirError as error:
                    if not self.editor:  # The editor would fail on an entry that has no nodes.
                        listed.append(asdict(Entry(id, error=error.message)) | _address(id))
                else:
                    entry = asdict(Entry(id, **heading_of(graph)))
                    listed.append(self._listed(catalog, id, graph) | entry)
        return json_reply(listed)

    def _get(self, id: str, _: Request) -> Response:
        catalog = self._holder(id) or self.catalog
        return json_reply(self._described(catalog, id, load(catalog.label(id), catalog.read(id))))

    def _save(self, replacing: str | None, request: Request) -> Response:
        given, found = accept(_BODY, request.state.body, named=True, draft=self.editor)
        graph = without_reply_keys(given)
        if replacing is None:
            catalog, folder = self._of_kind(graph), _text(given, "folder", "")
            id = self.workspace.store(catalog, graph, folder=folder, reserved=self._reserved())
        else:
            catalog = self._holder(replacing) or self.catalog
            id = self.workspace.store(catalog, graph, replacing)
        saved = {"id": id, "path": self._path(catalog, id), "diagnostics": rows(found)}
        base = self.base if catalog in self._catalogs else GRAPH_NODES[0]
        headers = {"location": f"{base}/{quote(id)}"}
        status = 201 if replacing is None else 200
        return json_reply(self._listed(catalog, id, graph) | saved, status, headers)

    def _reserved(self) -> list[str]:
        """The editor names a graph and a graph node alike, so no two may share an id."""
        if not self.editor:
            return []
        return [_FOLDERS, *self.workspace.graphs.ids(), *self.workspace.graph_nodes.ids()]

    def _delete(self, id: str, _: Request) -> Response:
        self.workspace.delete(self._holder(id) or self.catalog, id)
        return json_reply({"deleted": id}) if self.editor else Response(status_code=204)

    def _move(self, id: str, request: Request) -> Response:
        given, catalog = _object(request), self._holder(id) or self.catalog
        name = _text(given, "new_name", "").lower().replace(" ", "_").replace("-", "_")
        new_id = within(_text(given, "dest_folder", ""), name or id.rpartition("/")[2])
        if new_id != id and catalog.holds(id) and new_id in self._reserved():
            raise FixirError("path_taken", f"the id `{new_id}` is in use")
        self.workspace.move(catalog, id, new_id)
        return json_reply({"id": new_id, "path": self._path(catalog, new_id)} | _address(new_id))

    def _bundle(self, id: str, _: Request) -> Response:
        data = self.workspace.bundle(self._holder(id) or self.catalog, id).to_bytes()
        name = quote(id.rpartition("/")[2])
        headers = {"content-disposition": f"attachment; filename*=UTF-8''{name}.fxb"}
        return reply(data, 200, headers, "application/octet-stream")

    def _list_folders(self, request: Request) -> Response:
        return json_reply(self._of_kind(request.query_params).folders())

    def _make_folder(self, request: Request) -> Response:
        given = _object(request)
        self._of_kind(given).make_folder(folder := _folder(given, "path"))
        return json_reply({"created": folder})

    def _move_folder(self, request: Request) -> Response:
        given = _object(request)
        with (catalog := self._of_kind(given)).locked():
            catalog.move_folder(_folder(given, "path"), folder := _folder(given, "new_path"))
        return json_reply({"path": folder})

    def _delete_folder(self, request: Request) -> Response:
        given = request.query_params
        recursive = given.get("recursive", "").lower() in _TRUE
        with (catalog := self._of_kind(given)).locked():
            catalog.delete_folder(_folder(given, "path"), recursive)
        return json_reply({"deleted": given["path"]})


def _validate(request: Request) -> Response:
    """The graph is the body, or the value of its key `graph`."""
    raw = request.state.body
    with suppress(FixirError):
        raw = serialise(given["graph"]) if "graph" in (given := _object(request)) else raw
    graph, found = accept(_BODY, raw, draft=True)
    return json_reply(wire_report(graph) | {"diagnostics": rows(found)})


def _address(id: str) -> dict[str, str]:
    return {"_id": id, "folder": id.rpartition("/")[0]}


def _object(request: Request) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(given := json.loads(request.state.body, parse_constant=int), dict):
            return given
    raise FixirError("invalid_request", "the body must be a JSON object")


def _text(given: Mapping[str, Any], key: str, default: str | None = None) -> str:
    value = default if given.get(key) is None else given[key]
    if not isinstance(value, str):
        raise FixirError("invalid_request", f"`{key}` must be text, not {brief(value)}")
    return value


def _folder(given: Mapping[str, Any], key: str) -> str:
    if not (folder := folder_path(_text(given, key))):
        raise FixirError("invalid_path", f"`{key}` must name a folder below the top")
    return folder
