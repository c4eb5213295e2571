"""A folder of editable graphs and frozen graph nodes. Nothing enters it unchecked."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from attrs import frozen

from ...compiler.canvas.check_portability import ONLY_IN_FIXIR
from ...compiler.driver import compile_bytes
from ...compiler.fixture.imports import embedded
from ...ir.bundle import Bundle
from ...ir.errors import FixirError
from ...ir.files import StrPath
from ...ir.limits import DEFAULT_LIMITS
from ...ir.source import Source
from .catalog import Catalog, within
from .documents import HEADING, Document, Warnings, accept, heading_of, load, serialise
from .freeze import collapse, freeze
from .graphs import slug, spell_names_as_text
from .insert import Connection, insert


@frozen
class Entry:
    """A line of a listing. A file that cannot be read has an `error`, and is still listed."""

    id: str
    name: str = ""
    description: str = ""
    group: str = ""
    error: str | None = None


@frozen
class Saved:
    id: str
    warnings: Warnings


class Workspace:
    def __init__(self, path: StrPath, *, create: bool = False) -> None:
        self.path = Path(path)
        try:
            if create and not os.path.lexists(path):
                self.path.mkdir(parents=True, exist_ok=True)
            os.scandir(path).close()
        except OSError as error:
            message = f"cannot open the workspace {path}: {(error.strerror or '').lower()}"
            raise FixirError("file_unreadable", message) from error
        self.graphs = Catalog(self.path, "graphs", "graph")
        self.graph_nodes = Catalog(self.path, "graph_nodes", "graph node")

    def entries(self, shelf: Catalog) -> list[Entry]:
        return [_entry(shelf, id) for id in shelf.ids()]

    def bundle(self, shelf: Catalog, id: str) -> Bundle:
        nothing = embedded(Source("", ""))  # No import may lead out of the workspace.
        return compile_bytes(shelf.label(id), shelf.read(id), read=nothing).result()

    def save(
        self,
        shelf: Catalog,
        graph: Document,
        replacing: str | None = None,
        *,
        folder: str = "",
        draft: bool = False,
    ) -> Saved:
        """Check a graph, and `store` it. A `draft` may have errors, which are returned."""
        id, data = self._file(shelf, graph, replacing, folder)
        _, warnings = accept(shelf.label(id), data, draft=draft)
        return Saved(self.store(shelf, graph, replacing, folder=folder), warnings)

    def store(
        self,
        shelf: Catalog,
        graph: Document,
        replacing: str | None = None,
        *,
        folder: str = "",
        reserved: Iterable[str] = (),
    ) -> str:
        """Write a graph `replacing` one, or in `folder` under a new id that is not `reserved`."""
        id, data = self._file(shelf, graph, replacing, folder)
        if replacing is None:
            return shelf.add(id, data, reserved)
        with shelf.locked():
            shelf.replace(id, data)
        return id

    def _file(
        self, catalog: Catalog, graph: Document, replacing: str | None, folder: str
    ) -> tuple[str, bytes]:
        if catalog is self.graph_nodes:
            graph = dict.fromkeys(HEADING, "") | graph | {"kind": "node"}
        stem = slug(str(graph.get("name") or ""), catalog.name.removesuffix("s"))
        return within(folder, stem) if replacing is None else replacing, _contents(graph)

    def move(self, shelf: Catalog, id: str, new_id: str) -> None:
        with shelf.locked():
            shelf.move(id, new_id)

    def delete(self, shelf: Catalog, id: str) -> None:
        with shelf.locked():
            shelf.delete(id)

    def freeze(
        self,
        graph_id: str,
        heading: Document,
        selection: Collection[str] | None = None,
        *,
        replace: bool = False,
        folder: str = "",
    ) -> Saved:
        """Store a new graph node. With `replace`, it also takes the selection's place."""
        with self.graphs.locked():
            graph = _load(self.graphs, graph_id)
            heading = {"name": graph.get("name") or graph_id.rpartition("/")[2]} | heading
            block = freeze(graph, heading, selection)
            if not replace:
                return self.save(self.graph_nodes, block, folder=folder)
            everything = [node["id"] for node in graph["nodes"]]
            collapsed = collapse(graph, heading, everything if selection is None else selection)
            [made] = {node["id"] for node in collapsed["nodes"]}.difference(everything)
            data, warnings = _storable(self.graphs.label(graph_id), collapsed, made)
            saved = self.save(self.graph_nodes, block, folder=folder)
            self.graphs.replace(graph_id, data)
            unportable = (found for found in warnings if found.code == ONLY_IN_FIXIR)
            return Saved(saved.id, (*saved.warnings, *unportable))

    def insert(
        self,
        node_id: str,
        graph_id: str,
        *,
        id: str | None = None,
        inputs: Iterable[Connection] = (),
        outputs: Iterable[Connection] = (),
    ) -> Saved:
        """Add a snapshot of a graph node to a graph. The result has the composite's id."""
        block = _load(self.graph_nodes, node_id)
        with self.graphs.locked():
            graph = _load(self.graphs, graph_id)
            graph = insert(graph, block, id=id, inputs=inputs, outputs=outputs)
            made: str = graph["nodes"][-1]["id"]
            data, warnings = _storable(self.graphs.label(graph_id), graph, made)
            self.graphs.replace(graph_id, data)
        return Saved(made, warnings)


def _load(catalog: Catalog, id: str) -> Document:
    graph, _ = accept(catalog.label(id), catalog.read(id))
    spell_names_as_text(graph)
    return graph


def _storable(name: str, graph: Document, made: str) -> tuple[bytes, Warnings]:
    data = _contents(graph)
    return data, accept(name, data, made=made)[1]


def _contents(graph: Document) -> bytes:
    data = serialise(graph)
    if len(data) > (limit := DEFAULT_LIMITS.source_bytes):
        message = f"the graph would be larger than the limit of {limit:,} bytes"
        raise FixirError("limit_exceeded", message)
    return data


def _entry(catalog: Catalog, id: str) -> Entry:
    try:
        return Entry(id, **heading_of(load(catalog.label(id), catalog.read(id))))
    except FixirError as error:
        return Entry(id, error=error.message)
