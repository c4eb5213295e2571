"""Type strings such as `list<dict<string,int>>` and `Message?`."""

from collections.abc import Collection, Mapping
from functools import lru_cache

from attrs import Factory, frozen
from lark import Token, Tree, UnexpectedInput

from ..grammar import describe, parser
from ..ir.limits import EXPRESSION_DEPTH
from ..ir.text import closest, counted
from ..ir.types import ANY, CONTAINER_ARITY, SCALARS, Type
from .readers.tree import Scalar
from .report import Report

BUILT_IN = (*SCALARS, *CONTAINER_ARITY, "any", "record")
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


@frozen
class TypeScope:
    """`names` gives, for each declared type as a file may write it, its name in the program.

    A name that is declared nowhere gets the file's `prefix`, so that no importer's can capture it.
    """

    names: Mapping[str, str] = Factory(dict)
    aliases: Collection[str] = ()
    prefix: str = ""


class _Invalid(Exception):
    def __init__(self, message: str, help: str | None = None) -> None:
        super().__init__(message)
        self.help = help


def parse_type(scalar: Scalar, scope: TypeScope, report: Report) -> Type:
    """Return the type that `scalar` names, or `any` after reporting why it names none."""
    undefined: list[str] = []
    try:
        parsed = _build(_parse(scalar.text), scope, undefined)
    except _Invalid as invalid:
        report.error("fixture_schema_invalid", str(invalid), scalar.span, help=invalid.help)
        return ANY
    for name in undefined:
        message = f"the record type `{name}` is defined nowhere, so it admits any value"
        help = "declare it under `types`, or write `record` or `any` to say so"
        report.warning(
            "opaque_type", message, scalar.span, help=report.guess(name, scope.names) or help
        )
    return parsed


@lru_cache(maxsize=1024)
def _parse(text: str) -> Tree[Token]:
    if text.count("<") + text.count("[") >= EXPRESSION_DEPTH:
        raise _Invalid(f"this type has more parts than the limit of {EXPRESSION_DEPTH}")
    try:
        return parser("types").parse(text)
    except UnexpectedInput as error:
        help = "a type looks like `int`, `list<string>` or `dict<string,int>`"
        raise _Invalid(f"`{text}` is not a type: {describe(error, text)[0]}", help) from error


def _build(tree: Tree[Token], scope: TypeScope, undefined: list[str]) -> Type:
    name = written = "string" if tree.children[0] == "str" else str(tree.children[0])
    parts = (part for part in tree.children if isinstance(part, Tree))
    arguments = tuple(_build(part, scope, undefined) for part in parts)
    if name not in BUILT_IN:
        name = scope.names.get(name) or _undefined(name, scope, undefined)
    arity = CONTAINER_ARITY.get(name, 0)
    if arguments and len(arguments) != arity:
        raise _Invalid(f"`{written}` takes {counted(arity, 'type argument')}, not {len(arguments)}")
    return Type(name, arguments, nullable=tree.children[-1] == "?")


def _undefined(name: str, scope: TypeScope, undefined: list[str]) -> str:
    guess = _FOREIGN.get(name.lower()) or closest(name, BUILT_IN, likeness=0.66)
    if guess or ("." in name and name.partition(".")[0] in scope.aliases):
        guess = closest(name, scope.names) or guess
        raise _Invalid(f"there is no type `{name}`", guess and f"did you mean `{guess}`?")
    undefined.append(name)
    return scope.prefix + name
