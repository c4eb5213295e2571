"""A YAML or JSON document in which every key and value has a span."""

from typing import Any

from attrs import evolve, frozen

from ...ir.diagnostics import Note
from ...ir.reprs import SharedRepr
from ...ir.source import Span
from ...ir.text import brief
from ..report import Report

TWIN = "\0"
"""Ends the name of a key that has an earlier key's text but another type, like `1` after `"1"`."""


@frozen(repr=False)
class Scalar(SharedRepr):
    """`value` is typed by YAML 1.2's core rules. `text` is for where a name is expected.

    Only a `plain` (unquoted) scalar may be read as another type than that.
    """

    value: str | int | float | bool | None
    text: str
    span: Span
    plain: bool = False


@frozen(repr=False)
class Seq(SharedRepr):
    """`damaged` says that an invalid item was reported and left out."""

    items: list["Tree"]
    span: Span
    damaged: bool = False


@frozen(repr=False)
class Map(SharedRepr):
    """Keys and values, both by the key's text and in written order."""

    keys: dict[str, Scalar]
    values: dict[str, "Tree"]
    span: Span
    damaged: bool = False

    def __contains__(self, name: str) -> bool:
        return name in self.values

    def scalar(self, name: str) -> Scalar | None:
        value = self.values.get(name)
        return value if isinstance(value, Scalar) else None

    def text(self, name: str, default: str = "") -> str:
        value = self.scalar(name)
        return default if value is None else value.text

    def map(self, name: str) -> "Map":
        """Return the mapping under `name`, or an empty one."""
        value = self.values.get(name)
        return value if isinstance(value, Map) else Map({}, {}, self.span)

    def items(self, name: str) -> list["Tree"]:
        """Return the items of the list under `name`, or none."""
        value = self.values.get(name)
        return value.items if isinstance(value, Seq) else []

    def maps(self, name: str) -> list["Map"]:
        return [item for item in self.items(name) if isinstance(item, Map)]

    def entry_span(self, name: str) -> Span:
        """Return the span from the key `name` to the end of its value."""
        start, end = self.keys[name].span
        return start, max(end, self.values[name].span[1])

    def without(self, *names: str) -> "Map":
        if self.keys.keys().isdisjoint(names):
            return self
        keys = {name: key for name, key in self.keys.items() if name not in names}
        return Map(keys, {name: self.values[name] for name in keys}, self.span, self.damaged)


Tree = Scalar | Seq | Map

Path = tuple[str | int, ...]
"""The keys and indices that lead from a tree to one of its values."""


def span_at(tree: Tree, path: Path) -> Span:
    """Return the span of the entry or item at `path`, or of as much of the path as there is."""
    span = tree.span
    for step in path:
        if isinstance(tree, Map) and str(step) in tree:
            span, tree = tree.entry_span(str(step)), tree.values[str(step)]
        elif isinstance(tree, Seq) and isinstance(step, int) and step < len(tree.items):
            tree = tree.items[step]
            span = tree.span
        else:
            break
    return span


def shifted(root: Tree, by: int) -> Tree:
    """Return a tree with every span moved on. What aliases share stays shared."""
    done: dict[int, Any] = {}
    stack = [root]
    while stack:
        tree = stack[-1]
        parts = tree.items if isinstance(tree, Seq) else []
        parts = [*tree.keys.values(), *tree.values.values()] if isinstance(tree, Map) else parts
        if waiting := [part for part in parts if id(part) not in done]:
            stack += waiting
            continue
        moved: dict[str, Any] = {"span": (tree.span[0] + by, tree.span[1] + by)}
        if isinstance(tree, Seq):
            moved["items"] = [done[id(item)] for item in tree.items]
        elif isinstance(tree, Map):
            moved["keys"] = {name: done[id(key)] for name, key in tree.keys.items()}
            moved["values"] = {name: done[id(value)] for name, value in tree.values.items()}
        done[id(stack.pop())] = evolve(tree, **moved)
    result: Tree = done[id(root)]
    return result


def put(
    keys: dict[str, Scalar], values: dict[str, Tree], key: Scalar, value: Tree, report: Report
) -> None:
    """Add an entry to a mapping that is being read, unless it repeats a key."""
    name = key.text
    if name in keys and type(keys[name].value) is not type(key.value):
        name += TWIN
    if name in keys:
        duplicate_key(key, keys[name], report)
    else:
        keys[name], values[name] = key, value


def duplicate_key(key: Scalar, first: Scalar, report: Report) -> None:
    notes = [Note("it first appears", first.span)]
    report.error("duplicate_key", f"the key `{key.text}` appears twice", key.span, notes=notes)


def describe(tree: Tree) -> str:
    if isinstance(tree, Scalar):
        text = tree.text or ("" if tree.value in (None, "") else brief(tree.value))
        shown = text if len(text) <= 40 else f"{text[:40]}..."
        if isinstance(tree.value, str):
            return f"the text `{shown}`" if shown else "empty text"
        return f"`{shown}`" if shown else "nothing"
    return "a list" if isinstance(tree, Seq) else "a mapping"
