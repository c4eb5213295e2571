"""Canvas graphs as plain JSON values, so that an edit keeps every key that fixir does not use.

Python's own `json` recurses, and composites nest deeper than it can follow.
"""

import json
from collections.abc import Iterator
from typing import Any

from attrs import evolve

from ...compiler.canvas.check_portability import check_portability
from ...compiler.canvas.export import diagnosed
from ...compiler.canvas.pipeline import analyse, is_canvas
from ...compiler.driver import CompileError
from ...compiler.readers.document import read_document
from ...compiler.readers.tree import Map, Scalar, Seq, Tree, describe
from ...compiler.report import Refusal, Report
from ...ir.diagnostics import Diagnostic
from ...ir.limits import DEFAULT_LIMITS
from ...ir.source import Source, Span

Document = dict[str, Any]
"""A graph, or one of its nodes, edges, containers or grants."""

Warnings = tuple[Diagnostic, ...]

HEADING = ("name", "description", "group")
NEEDED = {
    "nodes": ("id",),
    "edges": ("id", "source", "target"),
    "containers": ("id",),
    "access_grants": ("id", "node_id", "container_id"),
}
"""The parts of a graph, and the keys that each must have."""

SHARED_CONTAINERS = "shared_containers"
"""The key that names those containers of a graph node which belong to the graph around it."""

_DEEPEST_INDENT = 24  # Below it all stays on one line, or a file would grow as its depth squared.
_DEEPEST_LISTED = 100
_scalar = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


def parse(name: str, raw: bytes) -> Document:
    """Return the graph in the file `name`, sound or not, or raise `CompileError`."""
    return _read(name, raw, checked=False)[0]


def accept(
    name: str, raw: bytes, *, named: bool = False, draft: bool = False, made: str | None = None
) -> tuple[Document, Warnings]:
    """Return a graph that is fit to store, or raise `CompileError`. It may have to be `named`.

    A `draft` need only be a graph that the canvas can load, and its errors come with the warnings.
    The composite that an edit has `made` is also checked against the canvas's own flattening.
    """
    try:
        return _read(name, raw, named=named, made=made)
    except CompileError as error:
        if draft and is_drawable(graph := _read(name, raw, named=named, checked=False)[0]):
            return graph, error.diagnostics
        raise


def load(name: str, raw: bytes) -> Document:
    """Like `parse`, for many files: `json` is quicker, and `parse` says what is wrong."""
    try:
        graph: Document = json.loads(raw, parse_constant=int)  # `int` refuses NaN.
        sound = isinstance(graph["nodes"], list) and all(
            isinstance(graph.get(key, ""), str) for key in HEADING
        )
    except (ValueError, RecursionError, TypeError, KeyError):
        sound = False
    return graph if sound else parse(name, raw)


def heading_of(graph: Document) -> dict[str, str]:
    return {key: graph.get(key) or "" for key in HEADING}


def without_reply_keys(graph: Document) -> Document:
    """A graph that was fetched from a server says where it lay. That is no part of it."""
    return {key: value for key, value in graph.items() if key not in ("_id", "_path", "folder")}


def is_drawable(graph: Document) -> bool:
    """Say whether every part, at any depth, has the keys that the canvas needs to load it."""
    levels = [graph]
    for level in levels:
        for kind, keys in NEEDED.items():
            items = level.get(kind) or []
            if not isinstance(items, list) or not all(_has(item, keys) for item in items):
                return False
        inner = (node.get("subgraph") for node in level.get("nodes") or ())
        levels += (each for each in inner if isinstance(each, dict))
    return True


def is_too_deep(graph: Document) -> bool:
    """Say whether a usual JSON parser would give up on it, and so on any listing that held it."""
    level = [graph]
    for _ in range(_DEEPEST_LISTED):
        nodes = (n for each in level if isinstance(each.get("nodes"), list) for n in each["nodes"])
        inner = (node.get("subgraph") for node in nodes if isinstance(node, dict))
        level = [each for each in inner if isinstance(each, dict)]
    return bool(level)


def _has(item: object, keys: tuple[str, ...]) -> bool:
    return isinstance(item, dict) and all(isinstance(item.get(key), str | int) for key in keys)


def serialise(graph: Any) -> bytes:
    # The escape of a lone surrogate is the same in Python as in JSON.
    return "".join(_pieces(graph)).encode("utf-8", "backslashreplace")


def _read(
    name: str, raw: bytes, *, named: bool = False, checked: bool = True, made: str | None = None
) -> tuple[Document, Warnings]:
    def work(source: Source, report: Report) -> Document:
        # Under any other name, what is not JSON would be tried as YAML.
        tree = read_document(evolve(source, path=".json"), report, DEFAULT_LIMITS)
        if not isinstance(tree, Map) or not _is_graph(tree):
            help = "a canvas graph is an object with a list of `nodes`"
            raise Refusal("not_a_canvas_graph", "this is not a canvas graph", _start(tree), help)
        _check_heading(tree, named, report)
        if checked and not report.failed:
            found = analyse(tree, report, DEFAULT_LIMITS)
            if found and made is not None:
                check_portability(found.flat, found.loops, made, report)
            report[:] = map(_for_editing, report)
        return _plain(tree)

    diagnostics, graph = diagnosed(name, raw, work)
    if graph is None:
        raise CompileError(diagnostics)
    return graph, diagnostics


def _is_graph(tree: Map) -> bool:
    return isinstance(tree.values.get("nodes"), Seq) and is_canvas(tree)


def _start(tree: Tree) -> Span:
    return tree.span[0], tree.span[0] + 1


def _for_editing(found: Diagnostic) -> Diagnostic:
    """A run can pass over a wire with a loose end. An edit could give that end a node."""
    return evolve(found, severity="error") if found.code == "dangling_edge" else found


def _check_heading(tree: Map, named: bool, report: Report) -> None:
    start = _start(tree)
    for key in HEADING:
        value = tree.values.get(key, Scalar(None, "", start))
        if not (isinstance(value, Scalar) and isinstance(value.value, str | None)):
            report.error(
                "invalid_heading", f"`{key}` must be text, not {describe(value)}", value.span
            )
        elif named and key == "name" and not (value.value or "").strip():
            report.error("invalid_heading", "the graph needs a `name`", value.span)
    shared = tree.values.get(SHARED_CONTAINERS, Seq([], start))
    if not (isinstance(shared, Seq) and all(isinstance(id, Scalar) for id in shared.items)):
        report.error("invalid_heading", f"`{SHARED_CONTAINERS}` must list ids", shared.span)


def _plain(tree: Tree) -> Document:
    top: dict[Any, Any] = {}
    pending: list[tuple[Any, Any, Tree]] = [(top, None, tree)]
    while pending:
        owner, key, item = pending.pop()
        if isinstance(item, Map):
            owner[key] = dict.fromkeys(item.values)
            pending += ((owner[key], name, value) for name, value in item.values.items())
        elif isinstance(item, Seq):
            owner[key] = [None] * len(item.items)
            pending += ((owner[key], index, value) for index, value in enumerate(item.items))
        else:
            owner[key] = item.value
    graph: Document = top[None]
    return graph


def _pieces(graph: Document) -> Iterator[str]:
    """The stack has, for each open collection, its remaining items and the mark that closes it."""
    stack: list[tuple[Iterator[tuple[str, Any]], str]] = [(iter([("", graph)]), "\n")]
    while stack:
        items, closer = stack[-1]
        for lead, value in items:
            if value and isinstance(value, dict | list):
                opener, closer = "{}" if isinstance(value, dict) else "[]"
                yield lead + opener
                depth = len(stack)
                stack.append((_items(value, _line(depth, depth)), _line(depth, depth - 1) + closer))
                break
            yield lead + _scalar(value)
        else:
            yield closer
            stack.pop()


def _items(collection: Document | list[Any], line: str) -> Iterator[tuple[str, Any]]:
    for index, item in enumerate(collection):
        lead = f",{line}" if index else line
        if isinstance(collection, dict):
            yield f"{lead}{_scalar(item)}: ", collection[item]
        else:
            yield lead, item


def _line(depth: int, indent: int) -> str:
    return "\n" + "  " * indent if depth <= _DEEPEST_INDENT else ""
