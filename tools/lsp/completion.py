"""What may be written at a place in a document that is half written.

A marker is put at the cursor, and the text is mended until the compiler's reader takes it. The way
to the marker then leads through the same shapes that the compiler checks.
"""

import re
from collections.abc import Iterator

from ...compiler.fixture.descriptions import description
from ...compiler.fixture.imports import Read
from ...compiler.fixture.parse_types import scope_of
from ...compiler.fixture.syntax import END, Graph
from ...compiler.fixture.vocabulary import ANY_FILE
from ...compiler.readers.document import read_document
from ...compiler.readers.tree import Map, Seq, Tree
from ...compiler.report import Refusal, Report
from ...compiler.shapes import Choice, Either, Later, Leaf, ListOf, MapOf, Record, Shape, Variants
from ...compiler.type_strings import BUILT_IN
from ...ir.limits import Limits
from ...ir.source import Source
from .symbols import Symbols, symbols_of

Way = list[tuple[Tree, str]]
"""Each mapping or list around something, outermost first, with the key that leads on from it."""

_MARKER = "__cursor__"
_CLOSERS = {"{": "}", "[": "]", '"': '"', "'": "'"}
_NODES = ("entry", "from", "to", "then", "else", "cases")
_FIELDS = (
    *("if", "if_field", "switch", "field", "set", "accepts", "projects_in", "projects_out"),
    *("items_field", "target_field", "errors_field", "count_field", "messages_from", "inputs"),
    *("stores_response_in", "stores_tool_calls_in", "appends_reply_to"),
)
_INNER_FIELDS = ("item_field", "collect_field", "outputs", "extra_outputs")
_KEYED_BY_FIELDS = (
    *("set", "update", "outputs", "extra_outputs", "degraded_update", "initial_state"),
    *("final_state", "final_state_includes", "returns", "signals"),
)


def completions(source: Source, offset: int, limits: Limits, read: Read) -> dict[str, str]:
    """Return each word with a line about it."""
    for text in _mended(source.text, offset):
        marked = Source(source.path, text)
        try:
            tree = read_document(marked, Report(), limits)
        except Refusal:
            continue
        if found := way_to(tree, text.index(_MARKER)):
            return _offers(*found, marked, limits, read)
    return {}


def key_description(tree: Tree, offset: int) -> str | None:
    way, is_key = way_to(tree, offset) or ([], False)
    if is_key:
        records = (each for each in _shapes(way[:-1], way[-1][0]) if isinstance(each, Record))
        return next((description(r, way[-1][1]) for r in records if way[-1][1] in r.keys), None)
    return None


def way_to(root: Tree, offset: int) -> tuple[Way, bool] | None:
    """Return the way to the scalar at an offset, and whether that is a key."""
    pending: list[tuple[Tree, Way]] = [(root, [])]
    seen = set()
    for tree, way in pending:
        if id(tree) in seen:
            continue
        seen.add(id(tree))
        if isinstance(tree, Map):
            for name, key in tree.keys.items():
                if key.span[0] <= offset <= key.span[1]:
                    return [*way, (tree, name)], True
            pending += ((value, [*way, (tree, name)]) for name, value in tree.values.items())
        elif isinstance(tree, Seq):
            pending += ((item, [*way, (tree, "")]) for item in tree.items)
        elif tree.text and tree.span[0] <= offset <= tree.span[1]:
            return way, False
    return None


def _mended(text: str, offset: int) -> Iterator[str]:
    start, end = text.rfind("\n", 0, offset) + 1, (text + "\n").index("\n", offset)
    before, rest, after = text[:offset] + _MARKER, text[offset:end], text[end:]
    line, is_open = text[start:offset], list[str]()
    for mark in line:
        if is_open and mark == _CLOSERS[is_open[-1]]:
            is_open.pop()
        elif mark in _CLOSERS and not (is_open and is_open[-1] in "\"'"):
            is_open.append(mark)
    closers = "".join(_CLOSERS[mark] for mark in reversed(is_open))
    is_bare_key = re.fullmatch(r"\s*\w*", line + rest)
    for tail in (after, ""):  # The fault may also be further down.
        for ending in (
            *[rest + ":"] * bool(is_bare_key),
            rest,
            rest + closers,
            closers,
            ": " + closers,
        ):
            yield before + ending + tail


def _shapes(way: Way, last: Tree | None) -> list[Shape]:
    """Return what may stand at the end of a way, where `last` stands now."""
    shapes: list[Shape] = [ANY_FILE]
    for tree, key in way:
        inner = (_within(each, tree, key) for shape in shapes for each in _forms(shape, tree))
        shapes = [shape for shape in inner if shape]
    return [each for shape in shapes for each in _forms(shape, last)]


def _forms(shape: Shape | None, tree: Tree | None) -> list[Shape]:
    match shape:
        case Later():
            return _forms(shape.shape, tree)
        case Either():
            return [
                each
                for part in (shape.scalar, shape.list, shape.map)
                for each in _forms(part, tree)
            ]
        case Variants():
            tag = tree.text(shape.tag) if isinstance(tree, Map) else ""
            if tag in shape.records:
                return [shape.records[tag]]
            chooser = Record("a choice", {shape.tag: Choice(tuple(shape.records))})
            return [chooser, *_forms(shape.untagged, tree)]
    return [shape] if shape else []


def _within(shape: Shape, tree: Tree, key: str) -> Shape | None:
    if isinstance(tree, Seq):
        return shape.item if isinstance(shape, ListOf) else None
    if isinstance(shape, Record):
        return shape.keys.get(key)
    return shape.value if isinstance(shape, MapOf) else None


def _offers(way: Way, is_key: bool, source: Source, limits: Limits, read: Read) -> dict[str, str]:
    holder = way[-1][0] if is_key else None
    way = way[:-1] if is_key else way
    offers: dict[str, str] = {}
    for shape in _shapes(way, holder):
        if isinstance(shape, Record):  # A lone word where a mapping belongs is its first key.
            taken = holder.keys if isinstance(holder, Map) else {}
            offers |= {key: description(shape, key) for key in shape.keys if key not in taken}
        elif isinstance(shape, MapOf):
            is_key = True
        elif isinstance(shape, Choice) and not is_key:
            offers |= dict.fromkeys(shape.options, "")
        elif isinstance(shape, Leaf) and shape.kind == "boolean" and not is_key:
            offers |= dict.fromkeys(("true", "false"), "")
    symbols = None if offers else symbols_of(source, limits, read)
    return _names(way, is_key, symbols) if symbols else offers


def _names(way: Way, is_key: bool, symbols: Symbols) -> dict[str, str]:
    keys = [key for _, key in way if key]
    maps = [tree for tree, _ in reversed(way) if isinstance(tree, Map)] + [symbols.root.tree]
    # In a mapping of names, such as `set`, it is the key above that says what a value is.
    role = (
        keys[-2]
        if keys[1:] and keys[-2] in ("set", "inputs", "cases", *_INNER_FIELDS[2:]) and not is_key
        else "".join(keys[-1:])
    )
    if keys[-2:-1] == ["cases"] and "condition" not in keys:
        role = keys[-1]
    nodes = next((tree.map("nodes") for tree in maps if "nodes" in tree), maps[-1].map("nodes"))
    if (role in ("per_node", "mocks")) if is_key else (role in _NODES):
        return dict.fromkeys(
            [*nodes.keys, *[END] * (not is_key and role not in _NODES[:2])], "node"
        )
    if role in (_KEYED_BY_FIELDS if is_key else _FIELDS):
        state = next((tree.map("state") for tree in maps if "state" in tree), maps[-1].map("state"))
        return {
            name: state.map("fields").map(name).text("type") for name in state.map("fields").keys
        }
    subgraphs = _subgraphs(symbols, maps)
    if role == "inputs" if is_key else role in _INNER_FIELDS:
        used = next((tree.text("subgraph") for tree in maps if tree.scalar("subgraph")), "")
        fields = subgraphs[used].state.fields if used in subgraphs else {}
        return {name: str(field.type) for name, field in fields.items()}
    if role == "subgraphs" if is_key else role in ("subgraph", "inner_subgraph"):
        return dict.fromkeys(subgraphs, "subgraph")
    if not is_key and (keys[-3::2] == ["fields", "type"] or keys[-4::2] == ["types", "fields"]):
        return dict.fromkeys([*BUILT_IN, *scope_of(symbols.root).names], "type")
    return {}


def _subgraphs(symbols: Symbols, around: list[Map]) -> dict[str, Graph]:
    """Those of a case are in scope only within it."""
    document = symbols.document
    imported = (each for name in document.library_names for each in document.imported(name) or ())
    own = (
        each
        for case in document.cases
        for each in case.declarations
        if len(around) > 2 and any(t.span[0] <= each.name.span[0] <= t.span[1] for t in around[:-2])
    )
    return {each.name.text: each.graph for each in (*imported, *document.declarations, *own)}
