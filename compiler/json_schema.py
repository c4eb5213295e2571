"""Turns the shapes that the parser checks into a JSON Schema, for editors."""

import re
from collections.abc import Callable
from typing import Any

from .shapes import Anything, Choice, Either, Later, Leaf, ListOf, MapOf, Record, Shape, Variants

Json = dict[str, Any]
Describe = Callable[[Record, str], str]

_LEAF_TYPES = {"text": ["string", "number", "boolean"]}
_YES_OR_NO = [
    spelling(word)
    for word in ("yes", "no", "on", "off")
    for spelling in (str.lower, str.title, str.upper)
]


def json_schema(root: Record, title: str, describe: Describe | None = None) -> Json:
    """Return a schema that accepts every document of that shape, and suggests its keys."""
    builder = _Builder(describe)
    body = builder.record(root)
    header = {"$schema": "http://json-schema.org/draft-07/schema#", "title": title}
    return header | body | {"definitions": builder.definitions}


class _Builder:
    """Each record is defined once and referred to, since many are used in several places."""

    def __init__(self, describe: Describe | None) -> None:
        self._describe = describe
        self.definitions: dict[str, Json] = {}
        self._names: dict[int, str] = {}

    def schema(self, shape: Shape) -> Json:
        match shape:
            case Anything():
                return {}
            case Later():
                return self.schema(shape.shape)
            case Leaf():
                return _leaf(shape)
            case Choice():
                return {"enum": list(shape.options)}
            case ListOf():
                return {"type": ["array", "null"], "items": self.schema(shape.item)}
            case MapOf():
                return {
                    "type": ["object", "null"],
                    "additionalProperties": self.schema(shape.value),
                }
            case Record():
                return self.reference(shape)
            case Variants():
                return {"anyOf": self.variants(shape)}
            case Either():
                options = (shape.scalar, shape.list, shape.map)
                return {"anyOf": [self.schema(option) for option in options if option]}

    def reference(self, record: Record) -> Json:
        if id(record) not in self._names:
            stem = "_".join(re.findall(r"\w+", re.sub(r"^an? ", "", record.noun)))
            name = stem if stem not in self.definitions else f"{stem}_{len(self.definitions)}"
            self._names[id(record)], self.definitions[name] = name, {}
            self.definitions[name] = self.record(record)
        return {"$ref": f"#/definitions/{self._names[id(record)]}"}

    def record(self, record: Record) -> Json:
        schema: Json = {
            "type": "object" if record.required else ["object", "null"],
            "properties": {key: self.key(record, key) for key in record.keys},
            "additionalProperties": False,
        }
        if record.required:
            schema["required"] = list(record.required)
        if record.patterns:
            globs = (f"^{glob.replace('*', '.*')}$" for glob in record.patterns)
            schema["patternProperties"] = {pattern: {} for pattern in globs}
        return schema

    def key(self, record: Record, key: str) -> Json:
        schema = self.schema(record.keys[key])
        if self._describe is None:
            return schema
        # In this draft, what stands beside a `$ref` is ignored.
        schema = {"allOf": [schema]} if "$ref" in schema else schema
        return {"description": self._describe(record, key)} | schema

    def variants(self, shape: Variants) -> list[Json]:
        tagged = [
            {
                "allOf": [
                    {
                        "properties": {shape.tag: self.key(record, shape.tag) | {"const": tag}},
                        "required": [shape.tag],
                    },
                    self.reference(record),
                ]
            }
            for tag, record in shape.records.items()
        ]
        return [*tagged, *([self.schema(shape.untagged)] if shape.untagged else [])]


def _leaf(leaf: Leaf) -> Json:
    if leaf.kind == "boolean":
        return {"enum": [True, False, *_YES_OR_NO, *[None] * leaf.nullable]}
    schema: Json = {"type": _LEAF_TYPES.get(leaf.kind, [leaf.kind]) + ["null"] * leaf.nullable}
    bounds = {"minimum": leaf.minimum, "maximum": leaf.maximum}
    return schema | {name: bound for name, bound in bounds.items() if bound is not None}
