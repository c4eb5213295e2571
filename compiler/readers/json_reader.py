"""JSON with positions. libyaml would do, but it rejects surrogate pairs, tabs and long keys."""

import json
import re
from math import inf
from typing import NoReturn

from attrs import Factory, define

from ...ir.limits import Limits
from ...ir.source import Span
from ..report import Refusal, Report
from .scalars import resolve
from .tree import Map, Scalar, Seq, Tree, put

_TOKEN = re.compile(
    r"""[ \t\n]*(?:
        (?P<string>"(?:[^"\\\n]++|\\.)*+")
      | (?P<word>-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|true|false|null)(?![\w.])
      | (?P<mark>[\[\]{}:,])
      | (?P<other>\w+|.|\Z))""",
    re.VERBOSE,
)
_HINTS = {
    "'": "JSON strings take double quotes",
    "/": "JSON has no comments",
    "#": "JSON has no comments",
    '"': "this string does not end on its line",
}


@define
class _Open:
    start: int
    closer: str
    items: list[Tree] = Factory(list)
    keys: dict[str, Scalar] = Factory(dict)
    values: dict[str, Tree] = Factory(dict)
    key: Scalar | None = None


def read_json(text: str, report: Report, limits: Limits) -> Tree:
    if not text.strip():
        raise Refusal("fixture_schema_invalid", "the file is empty", (0, 0))
    return _Reader(text, report, limits).document()


class _Reader:
    kind: str
    token: str
    span: Span

    def __init__(self, text: str, report: Report, limits: Limits) -> None:
        self.tokens = _TOKEN.finditer(text)
        self.report = report
        self.limits = limits
        self.stack: list[_Open] = []
        self.advance()

    def advance(self) -> None:
        match = next(self.tokens)
        self.kind = kind = match.lastgroup or "other"
        self.token, self.span = match[kind], match.span(kind)

    def document(self) -> Tree:
        while True:
            value = self.start_value()
            while value is not None:
                if not self.stack:
                    if self.token:
                        self.refuse("the end of the file")
                    return value
                value = self.add(self.stack[-1], value)

    def start_value(self) -> Tree | None:
        """Return a whole value, or None after opening a collection whose first item comes next."""
        if self.token not in ("[", "{"):
            return self.scalar()
        if len(self.stack) >= self.limits.document_depth:
            message = f"the document is nested deeper than the limit of {len(self.stack):,}"
            raise Refusal("limit_exceeded", message, self.span)
        self.stack.append(top := _Open(self.span[0], "]" if self.token == "[" else "}"))
        self.advance()
        if self.token == top.closer:
            return self.close()
        self.start_item(top)
        return None

    def start_item(self, top: _Open) -> None:
        if top.closer == "}":
            if self.kind != "string":
                self.refuse("a key in double quotes")
            top.key = self.scalar()
            if self.token != ":":
                self.refuse("`:`")
            self.advance()

    def add(self, top: _Open, value: Tree) -> Tree | None:
        """Add `value` to `top`, and return `top`'s tree if that was its last item."""
        if top.key is None:
            top.items.append(value)
        else:
            put(top.keys, top.values, top.key, value, self.report)
        if self.token == top.closer:
            return self.close()
        if self.token != ",":
            self.refuse(f"`,` or `{top.closer}`")
        comma = self.span
        self.advance()
        if self.token == top.closer:
            message = "invalid JSON: a trailing comma"
            raise Refusal("fixture_schema_invalid", message, comma, "remove the comma")
        self.start_item(top)
        return None

    def close(self) -> Tree:
        top = self.stack.pop()
        span = top.start, self.span[1]
        self.advance()
        return Seq(top.items, span) if top.closer == "]" else Map(top.keys, top.values, span)

    def scalar(self) -> Scalar:
        token, span = self.token, self.span
        if self.kind == "word":
            scalar = Scalar(resolve(token, span), token, span)
            if scalar.value in (inf, -inf):  # JSON could not write it again.
                raise Refusal("limit_exceeded", "this number is too large for a float", span)
        elif self.kind == "string":
            text = token[1:-1] if "\\" not in token and token.isprintable() else self.unescaped()
            scalar = Scalar(text, text, span)
        else:
            self.refuse("a value")
        self.advance()
        return scalar

    def unescaped(self) -> str:
        try:
            text: str = json.loads(self.token)
        except json.JSONDecodeError as error:
            at = self.span[0] + error.pos
            message = f"invalid JSON: {error.msg.lower().removesuffix(' at')} in a string"
            raise Refusal("fixture_schema_invalid", message, (at, at + 1)) from error
        return text

    def refuse(self, expected: str) -> NoReturn:
        found = f"`{self.token[:40]}`" if self.token else "the end of the file"
        message = f"invalid JSON: expected {expected}, found {found}"
        raise Refusal("fixture_schema_invalid", message, self.span, _HINTS.get(self.token))
