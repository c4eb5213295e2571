"""Type strings such as `list<dict<string,int>>`."""

from functools import lru_cache

from lark import Token, Tree, UnexpectedInput

from ..grammar import describe, parser
from ..ir.limits import EXPRESSION_DEPTH
from ..ir.text import closest, counted
from ..ir.types import ANY, CONTAINER_ARITY, SCALARS, Type
from .readers.tree import Scalar
from .report import Report

_BUILT_IN = (*SCALARS, *CONTAINER_ARITY, "any", "record")
_FOREIGN = {
    "integer": "int",
    "number": "float",
    "double": "float",
    "boolean": "bool",
    "text": "string",
    "array": "list",
    "map": "dict",
    "mapping": "dict",
    "object": "dict",
}


class _Invalid(Exception):
    def __init__(self, message: str, help: str | None = None) -> None:
        super().__init__(message)
        self.help = help


def parse_type(scalar: Scalar, report: Report) -> Type:
    """Return the type that `scalar` names, or `any` after reporting why it names none."""
    try:
        parsed, records = _parse(scalar.text)
    except _Invalid as invalid:
        report.error("fixture_schema_invalid", str(invalid), scalar.span, help=invalid.help)
        return ANY
    for name in records:
        message = f"the record type `{name}` is defined nowhere, so it admits any value"
        report.warning(
            "opaque_type", message, scalar.span, help="write `record` or `any` to say so"
        )
    return parsed


@lru_cache(maxsize=1024)
def _parse(text: str) -> tuple[Type, tuple[str, ...]]:
    if text.count("<") + text.count("[") >= EXPRESSION_DEPTH:
        raise _Invalid(f"this type has more parts than the limit of {EXPRESSION_DEPTH}")
    try:
        tree = parser("types").parse(text)
    except UnexpectedInput as error:
        help = "a type looks like `int`, `list<string>` or `dict<string,int>`"
        raise _Invalid(f"`{text}` is not a type: {describe(error, text)[0]}", help) from error
    records: list[str] = []
    return _build(tree, records), tuple(records)


def _build(tree: Tree[Token], records: list[str]) -> Type:
    name = str(tree.children[0])
    name = "string" if name == "str" else name
    arguments = tuple(_build(part, records) for part in tree.children if isinstance(part, Tree))
    if name not in _BUILT_IN:
        if guess := _FOREIGN.get(name.lower()) or closest(name, _BUILT_IN, likeness=0.66):
            raise _Invalid(f"there is no type `{name}`", f"did you mean `{guess}`?")
        records.append(name)
    arity = CONTAINER_ARITY.get(name, 0)
    if arguments and len(arguments) != arity:
        raise _Invalid(f"`{name}` takes {counted(arity, 'type argument')}, not {len(arguments)}")
    return Type(name, arguments)
