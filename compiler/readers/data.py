"""From a tree to plain values."""

from typing import Any

from ...ir.limits import VALUE_DEPTH
from ...ir.types import ANY, Type, Types
from ..report import Refusal
from .tree import Map, Scalar, Seq, Tree

_NO_TYPES: Types = {}
_YES_OR_NO = {"yes": True, "on": True, "no": False, "off": False}


def data(tree: Tree, expected: Type = ANY, types: Types = _NO_TYPES, depth: int = 0) -> Any:
    """Return the value of `tree`. The `expected` type settles only what YAML leaves open.

    That is: an unquoted `yes` or `off` where a bool belongs, and a key such as `1` where keys
    are strings. Any other value of the wrong type is left for a check to report.
    """
    if isinstance(tree, Scalar):
        if expected.name == "bool" and (truth := boolean(tree)) is not None:
            return truth
        return tree.value
    if depth >= VALUE_DEPTH:
        message = f"this value is nested deeper than the limit of {VALUE_DEPTH}"
        raise Refusal("limit_exceeded", message, tree.span)
    if isinstance(tree, Seq):
        element = expected.argument(0) if expected.name == "list" else ANY
        return [data(item, element, types, depth + 1) for item in tree.items]
    return _mapping(tree, expected, types, depth)


def boolean(scalar: Scalar) -> bool | None:
    if isinstance(scalar.value, bool):
        return scalar.value
    return _YES_OR_NO.get(scalar.text.lower()) if scalar.plain else None


def _mapping(tree: Map, expected: Type, types: Types, depth: int) -> dict[Any, Any]:
    key_type, item_type = map((expected if expected.name == "dict" else ANY).argument, (0, 1))
    record = types[expected.name].keys if expected.name in types else {}
    mapping = {}
    for name, scalar in tree.keys.items():
        key = scalar.text if record or key_type.name == "string" else data(scalar, key_type)
        if key in mapping:
            message = f"the key `{scalar.text}` equals an earlier key of this mapping"
            raise Refusal("duplicate_key", message, scalar.span)
        mapping[key] = data(tree.values[name], record.get(key, item_type), types, depth + 1)
    return mapping
