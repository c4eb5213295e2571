"""From the text of an expression to an `Expr`."""

import re
from collections.abc import Iterator
from typing import Any

from attrs import frozen
from lark import Token, Tree, UnexpectedInput

from ..grammar import describe, parser
from ..ir.expressions import ARITY, Expr, apply, constant, read, walk
from ..ir.limits import EXPRESSION_DEPTH
from ..ir.source import Span
from .readers.scalars import resolve
from .report import Refusal

_WORDS = {"true": True, "True": True, "false": False, "False": False, "null": None, "None": None}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_LONGEST = 100_000
_FUNCTIONS = {"len": "one argument", "get": "a mapping and a key"}


@frozen
class Parsed:
    """An expression, and where in its text each field is read."""

    expr: Expr
    reads: tuple[tuple[str, Span], ...]


def parse_expression(text: str) -> Parsed:
    """Raises `Refusal`, with a span within `text`."""
    whole = 0, len(text)
    if len(text) > _LONGEST:
        message = f"this expression is longer than the limit of {_LONGEST:,} characters"
        raise Refusal("limit_exceeded", message, whole)
    try:
        tree = parser("expressions").parse(text)
    except UnexpectedInput as error:
        problem, start, end = describe(error, text)
        help = "compare with `==`" if text[start:end] == "=" else None
        raise _invalid(problem, (start, end), help) from error
    builder = _Builder(whole)
    expr = builder.build(tree, 1)
    if any(depth > EXPRESSION_DEPTH for _, depth in walk(expr)):
        raise _too_deep(whole)
    return Parsed(expr, tuple(builder.reads))


class _Builder:
    def __init__(self, whole: Span) -> None:
        self.whole = whole
        self.reads: list[tuple[str, Span]] = []

    def build(self, tree: Tree[Token], depth: int) -> Expr:
        if depth > EXPRESSION_DEPTH:
            raise _too_deep(self.whole)
        tokens = [part for part in tree.children if isinstance(part, Token)]
        operands = [self.build(part, depth + 1) for part in _operands(tree)]
        match tree.data:
            case "number":
                return constant(resolve(tokens[0].value, _span(tokens[0])))
            case "string":
                return constant(unquoted(tokens[0]))
            case "name" if tokens[0].value in _WORDS:
                return constant(_WORDS[tokens[0].value])
            case "name" | "quoted_name":
                self.reads.append((name := tokens[0].value.strip("`"), _span(tokens[0])))
                return read(name)
            case "key":
                return apply("index", operands[0], constant(tokens[0].value))
            case "call" if tokens[0].value not in _FUNCTIONS:
                problem = f"there is no function `{tokens[0]}`"
                raise _invalid(problem, _span(tokens[0]), "the functions are `len` and `get`")
            case "call" if len(operands) != ARITY[tokens[0].value]:
                raise _invalid(f"`{tokens[0]}` takes {_FUNCTIONS[tokens[0]]}", _span(tokens[0]))
            case "call":
                return apply(tokens[0].value, *operands)
            case "unary":
                return apply("not" if tokens[0].value == "not" else "neg", *operands)
            case "binary":
                return apply(tokens[0].value, *operands)
            case "comparison":
                return self.chain(tree, operands)
        return apply(str(tree.data), *operands)

    def chain(self, tree: Tree[Token], operands: list[Expr]) -> Expr:
        """`a < b < c` means `a < b and b < c`."""
        marks: list[Any] = tree.children[1::2]
        for middle in operands[1:-1]:
            if any(part.op == "and" for part, _ in walk(middle)):  # Copies of copies would explode.
                raise _invalid("this chain of comparisons needs an `and`", self.whole)
        pairs = zip(marks, operands, operands[1:], strict=False)
        first, *others = (apply(" ".join(mark.children), a, b) for mark, a, b in pairs)
        for other in others:
            first = apply("and", first, other)
        return first


def _operands(tree: Tree[Token]) -> Iterator[Tree[Token]]:
    for part in tree.children:
        if isinstance(part, Tree) and part.data == "pair":
            yield from _operands(part)
        elif isinstance(part, Tree) and part.data != "comparator":
            yield part


def unquoted(token: Token) -> str:
    def unescape(escape: re.Match[str]) -> str:
        if len(escape[1]) > 1:
            return chr(int(escape[1][1:], 16))
        if escape[1] not in _ESCAPES:
            raise _invalid(f"`{escape[0]}` is not an escape", _span(token))
        return _ESCAPES[escape[1]]

    return _ESCAPE.sub(unescape, token.value[1:-1])


def _span(token: Token) -> Span:
    return token.start_pos or 0, token.end_pos or 0


def _invalid(problem: str, span: Span, help: str | None = None) -> Refusal:
    return Refusal("invalid_expression", f"invalid expression: {problem}", span, help)


def _too_deep(span: Span) -> Refusal:
    message = f"this expression is nested deeper than the limit of {EXPRESSION_DEPTH}"
    return Refusal("limit_exceeded", message, span)
