"""One record of the IR as the text of a statement, by its `Notation`."""

from collections.abc import Callable, Iterable
from typing import Any, get_args

from attrs import has

from ..expressions import Expr
from ..types import Type
from .formulas import formula, type_string
from .literals import dotted, literal
from .notation import REFERENCES, entry_hints, notation, without_null

Refer = Callable[[Any, int], str]
"""Names what a number refers to, given which of `REFERENCES` its type is."""


def _numbered(_: Any, number: int) -> str:
    return str(number)


def statements(record: Any, refer: Refer = _numbered) -> list[str]:
    """Return the statement of `record`, and then those of its rows."""
    rows = notation(type(record)).rows
    own = _statement(record, refer, rows)
    return [own, *(_statement(row, refer) for name in rows for row in getattr(record, name))]


def keywords(record: Any, omitted: Iterable[str]) -> list[str]:
    """Return `name=value` for each field that is neither `omitted` nor at its default."""
    return [f"{name}={text}" for name, text in _stated(record, {*omitted}, _numbered).items()]


def _statement(record: Any, refer: Refer, omitted: Iterable[str] = ()) -> str:
    form = notation(type(record))
    stated = _stated(record, {*omitted}, refer)
    arrow = ["->", stated.pop(form.arrow)] if form.arrow else []
    positional = [stated.pop(name) for name in form.positional]
    return " ".join([form.mnemonic, *positional, *map("=".join, stated.items()), *arrow])


def _stated(record: Any, omitted: set[str], refer: Refer) -> dict[str, str]:
    form, stated = notation(type(record)), {}
    for name, hint in form.hints.items():
        value = getattr(record, name)
        if name not in omitted and (name not in form.defaults or value != form.defaults[name]):
            stated[name] = _term(value, hint, refer)
    return stated


def _term(value: Any, hint: Any, refer: Refer) -> str:
    hint = without_null(hint)
    if hint is Any or value is None:
        return literal(value)
    if hint in REFERENCES:
        return refer(hint, value)
    if isinstance(value, str):
        return dotted(value)
    if isinstance(value, Expr) and (text := formula(value)):
        return f"({text})"
    if isinstance(value, Type) and (text := type_string(value)):
        return text
    if has(type(value)):
        return _nested(value, refer)
    if hints := entry_hints(hint):
        entries = [
            f"{_term(key, hints[0], refer)}: {_term(item, hints[1], refer)}"
            for key, item in (value.items() if isinstance(value, dict) else value)
        ]
        return f"{{{', '.join(entries)}}}"
    if isinstance(value, tuple):
        return f"[{', '.join([_term(item, get_args(hint)[0], refer) for item in value])}]"
    return literal(value)


def _nested(record: Any, refer: Refer) -> str:
    """Return a mapping of the fields, or only the name if that says all, as `append` does."""
    stated = _stated(record, set(), refer)
    first = next(iter(notation(type(record)).hints))
    if list(stated) == [first] == ["name"] and not isinstance(record, Type):
        return stated[first]
    return f"{{{', '.join(map(': '.join, stated.items()))}}}"
