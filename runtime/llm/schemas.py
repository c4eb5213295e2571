"""The JSON Schemas of tools and of structured output."""

from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from ...ir.text import brief
from .errors import invalid_request


def check_schema(schema: Any, noun: str) -> None:
    if not isinstance(schema, dict) or schema.get("type") != "object":
        raise invalid_request(f"{noun} must be a JSON Schema with `type: object`")
    try:
        validator_for(schema, Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        raise invalid_request(f"{noun} is no JSON Schema: {error.message}") from None


def violation(value: Any, schema: dict[str, Any]) -> str | None:
    """Say which rule `value` breaks, without quoting it: spans show this, but hide payloads."""
    # With the default registry, a `$ref` in a bundle would be fetched from wherever it points.
    validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    try:
        error = best_match(validator.iter_errors(value))
    except Unresolvable as unresolvable:
        raise invalid_request(f"the schema refers to `{unresolvable.ref}`, outside it") from None
    if error is None:
        return None
    if error.validator == "required":
        return f"at `{error.json_path}`, {error.message}"
    return f"`{error.json_path}` does not meet `{error.validator}: {brief(error.validator_value)}`"


def is_strict(schema: Any) -> bool:
    """Tell whether OpenAI's strict mode takes it: each object is closed, and requires all."""
    if isinstance(schema, list):
        return all(map(is_strict, schema))
    if not isinstance(schema, dict):
        return True
    properties = schema.get("properties", {})
    if (properties or schema.get("type") == "object") and (
        schema.get("additionalProperties") is not False
        or set(schema.get("required", ())) != set(properties)
    ):
        return False
    named = [*properties.values(), *schema.get("$defs", {}).values()]
    loose = schema.keys() & {"oneOf", "allOf", "not", "if", "patternProperties", "prefixItems"}
    return not loose and is_strict([*named, schema.get("items"), schema.get("anyOf")])
