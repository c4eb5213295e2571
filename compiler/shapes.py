"""A small language for the shape of a document, and the pass that holds a tree to a shape."""

import sys
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Literal

from attrs import evolve, frozen

from ..ir.reprs import SharedRepr
from ..ir.text import listed
from .readers.data import boolean
from .readers.tree import TWIN, Map, Scalar, Seq, Tree, describe, duplicate_key
from .report import Report


@frozen(repr=False)
class Anything(SharedRepr):
    pass


@frozen(repr=False)
class Leaf(SharedRepr):
    """A scalar. Any scalar is good as `text`, so that a node may be called `1` or `true`."""

    kind: Literal["text", "integer", "number", "boolean"]
    minimum: int | None = None
    nullable: bool = False
    maximum: int | None = None


@frozen(repr=False)
class Choice(SharedRepr):
    options: tuple[str, ...]


@frozen(repr=False)
class ListOf(SharedRepr):
    item: "Shape"


@frozen(repr=False)
class MapOf(SharedRepr):
    """A mapping whose keys are names of the author's choosing. An error within one of its values
    names that, if there is a `noun` for them.
    """

    value: "Shape"
    noun: str = ""


@frozen(repr=False)
class Record(SharedRepr):
    """A mapping with known keys. `patterns` are globs for further keys, which hold anything."""

    noun: str
    keys: Mapping[str, "Shape"]
    required: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()


@frozen(repr=False)
class Variants(SharedRepr):
    """One of several records, chosen by the value of the key `tag`; `untagged` if it is absent."""

    tag: str
    records: Mapping[str, Record]
    untagged: "Record | MapOf | None" = None


@frozen(repr=False)
class Either(SharedRepr):
    """One shape for a scalar, one for a list and one for a mapping."""

    scalar: Leaf | Choice | None = None
    list: ListOf | None = None
    map: MapOf | Record | Variants | None = None


@frozen(repr=False)
class Later(SharedRepr):
    """A part that is held to `shape` separately, so that its faults can be told from the rest."""

    shape: "Shape"


Shape = Anything | Leaf | Choice | ListOf | MapOf | Record | Variants | Either | Later

ANYTHING = Anything()
TEXT = Leaf("text")
INTEGER = Leaf("integer")
BOOLEAN = Leaf("boolean")
COUNT = Leaf("integer", minimum=0)
DURATION = Leaf("number", minimum=0)
TEXT_OR_NULL = Leaf("text", nullable=True)
NAMES = ListOf(TEXT)
VALUES = MapOf(ANYTHING)


def variants(tag: str, untagged: Record | MapOf | None = None, **records: Record) -> Variants:
    """Return `records` as variants, each of which has the key `tag` as well."""
    tagged = {
        name: Record(record.noun, {tag: TEXT, **record.keys}, record.required)
        for name, record in records.items()
    }
    return Variants(tag, tagged, untagged)


def conform(tree: Tree, shape: Shape, report: Report, what: str) -> Tree | None:
    """Report all that does not fit, and return the rest with its scalars typed as `shape` says.

    `what` names the tree in messages. An empty value counts as an empty list or mapping.
    """
    help = None
    match shape:
        case Leaf():
            if isinstance(tree, Scalar) and (leaf := _leaf(tree, shape)):
                return leaf
        case Anything() | Later():
            return tree
        case Record() | MapOf() | Variants():
            if isinstance(tree, Map):
                return _mapping(tree, shape, report)
            if _is_null(tree):
                return _mapping(Map({}, {}, tree.span), shape, report)
        case ListOf():
            if isinstance(tree, Seq):
                what = f"an item of {what}"
                items = [conform(item, shape.item, report, what) for item in tree.items]
                kept = [item for item in items if item is not None]
                return Seq(kept, tree.span, len(kept) < len(items))
            if _is_null(tree):
                return Seq([], tree.span)
        case Choice():
            if isinstance(tree, Scalar) and tree.text in shape.options:
                return tree
            help = report.guess(tree.text, shape.options) if isinstance(tree, Scalar) else None
        case Either():
            chosen = {Scalar: shape.scalar, Seq: shape.list, Map: shape.map}[type(tree)]
            if chosen:
                return conform(tree, chosen, report, what)
    message = f"{what} must be {expectation(shape)}, not {describe(tree)}"
    report.error("fixture_schema_invalid", message, tree.span, help=help)
    return None


def conform_map(tree: Tree, shape: Record | MapOf, report: Report, what: str) -> Map:
    """Like `conform`, but what is no such mapping at all becomes an empty, damaged one."""
    result = conform(tree, shape, report, what)
    return result if isinstance(result, Map) else Map({}, {}, tree.span, damaged=True)


def expectation(shape: Shape) -> str:
    match shape:
        case Leaf():
            noun = {"text": "text", "integer": "an integer", "number": "a number"}
            bound = "" if shape.minimum is None else f" of at least {shape.minimum}"
            if shape.maximum is not None:
                bound = f" from {shape.minimum} to {shape.maximum:,}"
            return noun.get(shape.kind, "true or false") + bound
        case Choice():
            return f"one of {listed(shape.options)}"
        case ListOf():
            return "a list"
        case Either():
            options = (shape.scalar, shape.list, shape.map)
            return " or ".join(expectation(option) for option in options if option)
    return "a mapping"


def _is_null(tree: Tree) -> bool:
    return isinstance(tree, Scalar) and tree.value is None


def _leaf(scalar: Scalar, shape: Leaf) -> Scalar | None:
    value = scalar.value
    if value is None and shape.nullable:
        return scalar
    if shape.kind == "text":
        return _as_text(scalar) if isinstance(value, str) or scalar.text else None
    if shape.kind == "boolean":
        truth = boolean(scalar)
        return None if truth is None else evolve(scalar, value=truth)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    if isinstance(value, float) and shape.kind == "integer":
        return None
    least = -sys.float_info.max if shape.minimum is None else shape.minimum
    most = sys.float_info.max if shape.maximum is None else shape.maximum
    return scalar if least <= value <= most else None


def _as_text(scalar: Scalar) -> Scalar:
    return scalar if isinstance(scalar.value, str) else evolve(scalar, value=scalar.text)


def _mapping(tree: Map, shape: Record | MapOf | Variants, report: Report) -> Map | None:
    if isinstance(shape, Variants):
        variant = _variant(tree, shape, report)
        return _mapping(tree, variant, report) if variant else None
    keys: dict[str, Scalar] = {}
    values: dict[str, Tree] = {}
    excused: list[str] = []
    noun = shape.noun if isinstance(shape, MapOf) else ""
    for name, key in tree.keys.items():
        if name != key.text and name.endswith(TWIN):
            duplicate_key(key, tree.keys[key.text], report)
        elif part := _part(shape, name):
            faults_before = len(report)
            value = conform(tree.values[name], part, report, f"`{name}`")
            if noun and len(report) > faults_before:
                report.blame(f"the {noun} `{name}`", faults_before)
            if value is None and isinstance(shape, MapOf) and isinstance(part, Record):
                value = Map({}, {}, tree.values[name].span, damaged=True)  # The name still counts.
            if value is not None:
                keys[name], values[name] = _as_text(key), value
        elif isinstance(shape, Record):
            help = report.guess(name, shape.keys) or f"its keys are {listed(shape.keys)}"
            message = f"`{name}` is not a key of {shape.noun}"
            report.error("fixture_directive_unknown", message, key.span, help=help)
            excused.append(help)
    if isinstance(shape, Record) and not all(map(keys.__contains__, shape.required)):
        for name in shape.required:
            if name not in tree and f"did you mean `{name}`?" not in excused:
                report.error("fixture_schema_invalid", f"{shape.noun} needs `{name}`", tree.span)
        return None
    return Map(keys, values, tree.span, tree.damaged or len(keys) < len(tree.keys))


def _part(shape: Record | MapOf, name: str) -> Shape | None:
    if isinstance(shape, MapOf):
        return shape.value
    if name in shape.keys:
        return shape.keys[name]
    return ANYTHING if any(fnmatchcase(name, pattern) for pattern in shape.patterns) else None


def _variant(tree: Map, shape: Variants, report: Report) -> Record | MapOf | None:
    if shape.tag not in tree:
        if shape.untagged is None:
            message = f"this needs `{shape.tag}`: one of {listed(shape.records)}"
            report.error("fixture_schema_invalid", message, tree.span)
        return shape.untagged
    tag = tree.text(shape.tag)
    if tag not in shape.records:
        help = report.guess(tag, shape.records) or f"it is one of {listed(shape.records)}"
        value = tree.values[shape.tag]
        shown = f"`{tag}`" if tag else describe(value)
        message = f"{shown} is not a known `{shape.tag}` here"
        report.error("fixture_directive_unknown", message, value.span, help=help)
    return shape.records.get(tag)
