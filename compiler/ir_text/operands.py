"""From the terms of a statement to a record of the IR. A field's type says how to read its term.

Every function here raises `Refusal`, with a span within the statement.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, get_args, get_origin

from attrs import Factory, evolve, frozen, has
from lark import Token, Tree

from ...ir.expressions import Expr
from ...ir.limits import EXPRESSION_DEPTH, Limits
from ...ir.listing.literals import CONSTANTS
from ...ir.listing.notation import REFERENCES, entry_hints, notation, without_null
from ...ir.text import counted, did_you_mean, listed
from ...ir.types import Type
from ..expressions import parse_expression
from ..expressions import unquoted as unquoted
from ..readers import scalars
from ..readers.tree import Scalar
from ..report import Refusal, Report
from ..type_strings import TypeScope, parse_type
from .syntax import Statement, Term, span_of

Resolve = Callable[[Any, Token], int]
"""Gives the number that a label stands for, as one of `REFERENCES`."""

_NOUNS = {int: "an integer", bool: "`true` or `false`", float: "a number"}


def invalid(message: str, term: Term, help: str | None = None) -> Refusal:
    return Refusal("ir_operand_invalid", message, span_of(term), help)


def name_of(term: Term) -> str:
    if _kind(term) not in ("WORD", "STRING", "DOTTED"):
        raise invalid("expected a name", term, "a name may be any text in double quotes")
    assert isinstance(term, Token)
    if term.type == "DOTTED" and term.startswith('"'):
        raise invalid("expected a name, not a label", term)
    return unquoted(term) if term.type == "STRING" else str(term)


def no_label(_: Any, target: Token) -> int:
    raise invalid("only an instruction can refer to a label", target)


@frozen
class Operands:
    """Reads one statement."""

    statement: Statement
    limits: Limits
    resolve: Resolve = no_label
    types: TypeScope = Factory(TypeScope)

    def record(self, cls: type, **given: Any) -> Any:
        """Return the `cls` that has the `given` fields, and its others from the statement."""
        return cls(**given, **self.fields(cls, given))

    def fields(self, cls: type, given: Iterable[str]) -> dict[str, Any]:
        form, statement, given = notation(cls), self.statement, {*given}
        slots = [name for name in form.positional if name not in given]
        if len(statement.positional) > len(slots):
            message = f"`{statement.head}` takes {counted(len(slots), 'operand')} without a name"
            help = (
                "write `-> label`" if form.arrow and not statement.arrow else "write `name=value`"
            )
            raise invalid(message, statement.positional[len(slots)], help)
        terms = dict(zip(slots, statement.positional, strict=False))
        if statement.arrow is not None:
            if form.arrow is None:
                raise invalid(f"`{statement.head}` does not jump", statement.arrow)
            terms[form.arrow] = statement.arrow
        return self.named(cls, statement.head, terms, statement.keywords, given, 0)

    def named(
        self,
        cls: type,
        whole: Term,
        terms: dict[str, Term],
        keywords: Iterable[tuple[Term, Term]],
        given: set[str],
        depth: int,
    ) -> dict[str, Any]:
        form = notation(cls)
        known = [name for name in form.hints if name not in given]
        for key, term in keywords:
            if (name := name_of(key)) not in known:
                help = did_you_mean(name, known) or f"it takes {listed(known) or 'none'}"
                raise invalid(f"`{form.mnemonic}` has no operand `{name}`", key, help)
            if name in terms:
                raise invalid(f"`{name}` is given twice", key)
            terms[name] = term
        for name in known:
            if name not in terms and name not in form.defaults:
                what = "`-> label`" if name == form.arrow else f"its `{name}`"
                raise invalid(f"`{form.mnemonic}` lacks {what}", whole)
        return {name: self.typed(term, form.hints[name], depth) for name, term in terms.items()}

    def typed(self, term: Term, declared: Any, depth: int) -> Any:
        hint, kind = without_null(declared), _kind(term)
        if hint is not declared and kind == "WORD" and term == "null":
            return None
        if hint is Any:
            return self.plain(term)
        if hint in REFERENCES:
            if kind not in ("WORD", "STRING", "DOTTED") or not isinstance(term, Token):
                raise invalid("expected a label", term)
            return self.resolve(hint, term)
        if hint is str:
            return name_of(term)
        if get_origin(hint) is Literal:
            return _chosen(term, get_args(hint))
        if hint in _NOUNS:
            value = None if kind == "WORD" and term not in CONSTANTS else self.plain(term)
            if type(value) is not hint or (isinstance(value, int) and value.bit_length() > 63):
                raise invalid(f"expected {_NOUNS[hint]}", term)
            return value
        if has(hint):
            return self.nested(term, hint, depth + 1)
        if hints := entry_hints(hint):
            pairs = [
                (self.typed(key, hints[0], depth), self.typed(item, hints[1], depth))
                for key, item in _entries(term)
            ]
            return _mapping(term, pairs) if get_origin(hint) is dict else tuple(pairs)
        return tuple([self.typed(item, get_args(hint)[0], depth) for item in _items(term)])

    def nested(self, term: Term, cls: type, depth: int) -> Any:
        """Any record may be a mapping of its fields. Each also has a short form."""
        if depth > EXPRESSION_DEPTH + 1:
            message = f"this is nested deeper than the limit of {EXPRESSION_DEPTH}"
            raise Refusal("limit_exceeded", message, span_of(term))
        if _kind(term) == "mapping":
            return cls(**self.named(cls, term, {}, _entries(term), set(), depth))
        if cls is Expr:
            return self.expression(term)
        if cls is Type:
            return self.type(term)
        first = next(iter(notation(cls).hints))
        return cls(**self.named(cls, term, {first: term}, (), set(), depth))

    def expression(self, term: Term) -> Expr:
        if _kind(term) != "formula":
            raise invalid("expected an expression", term, "write it in brackets, as in `(n + 1)`")
        start, end = span_of(term)
        try:
            return parse_expression(self.statement.text[start + 1 : end - 1]).expr
        except Refusal as refusal:
            first, last = refusal.diagnostic.span or (0, 0)
            span = start + 1 + first, start + 1 + last
            refusal.diagnostic = evolve(refusal.diagnostic, span=span)
            raise

    def type(self, term: Term) -> Type:
        if not isinstance(term, Token):
            raise invalid("expected a type, such as `list<int>`", term)
        report = Report()  # That a record type is opaque was said when the source was compiled.
        parsed = parse_type(Scalar(str(term), str(term), span_of(term)), self.types, report)
        if report.failed:
            raise invalid(report[0].message, term, report[0].help)
        return parsed

    def plain(self, root: Term) -> Any:
        """Return a value of any depth, which is built from its leaves upwards."""
        terms = [root]
        for term in terms:
            if _kind(term) == "list":
                terms += _items(term)
            elif _kind(term) == "mapping":
                terms += (item for _, item in _entries(term))
        values: dict[int, Any] = {}
        for term in reversed(terms):
            if _kind(term) == "list":
                values[id(term)] = [values[id(item)] for item in _items(term)]
            elif _kind(term) == "mapping":
                pairs = [(self.key(key), values[id(item)]) for key, item in _entries(term)]
                values[id(term)] = _mapping(term, pairs)
            else:
                values[id(term)] = self.atom(term)
        return values[id(root)]

    def key(self, term: Term) -> Any:
        is_name = _kind(term) in ("WORD", "DOTTED") and term not in CONSTANTS
        return name_of(term) if is_name else self.atom(term)

    def atom(self, term: Term) -> Any:
        match term:
            case Token("STRING", _):
                return unquoted(term)
            case Token("BYTES", text):
                return bytes.fromhex(text[2:-1])
            case Token("WORD", text) if text in CONSTANTS:
                return CONSTANTS[text]
            case Token("NUMBER", _):
                return self.number(term)
        raise invalid("expected a value", term, "text goes in double quotes")

    def number(self, token: Token) -> Any:
        if token == "-inf":
            return float(token)
        number = int(token, 16) if "x" in token else scalars.resolve(str(token), span_of(token))
        if isinstance(number, int) and number.bit_length() > self.limits.integer_bits:
            message = f"this integer has more than the limit of {self.limits.integer_bits:,} bits"
            raise Refusal("limit_exceeded", message, span_of(token))
        return number


def _kind(term: Term) -> str:
    return term.type if isinstance(term, Token) else term.data


def _inside(term: Term, kind: str, example: str) -> list[Any]:
    if not isinstance(term, Tree) or term.data != kind:
        raise invalid(f"expected a {kind}, such as `{example}`", term)
    return term.children[1:-1:2]


def _items(term: Term) -> list[Term]:
    return _inside(term, "list", "[a, b]")


def _entries(term: Term) -> list[tuple[Term, Term]]:
    return [tuple(entry.children) for entry in _inside(term, "mapping", "{a: b}")]


def _mapping(term: Term, pairs: list[tuple[Any, Any]]) -> Mapping[Any, Any]:
    mapping = {}
    for (written, _), (key, value) in zip(_entries(term), pairs, strict=True):
        if key in mapping:
            message = f"the key `{written}` equals an earlier key of this mapping"
            raise Refusal("duplicate_key", message, span_of(written))
        mapping[key] = value
    return mapping


def _chosen(term: Term, options: tuple[str, ...]) -> str:
    if (name := name_of(term)) not in options:
        raise invalid(
            f"`{name}` is not one of {listed(options)}", term, did_you_mean(name, options)
        )
    return name
