"""What an unquoted YAML scalar means, by the core schema of YAML 1.2."""

import re
from math import inf, nan

from ...ir.source import Span
from ..report import Refusal

_WORDS: dict[str, bool | float | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), nan),
    **{
        sign + word: -inf if sign == "-" else inf
        for sign in ("", "+", "-")
        for word in (".inf", ".Inf", ".INF")
    },
}
_NUMBER = re.compile(
    r"(?P<decimal>[-+]?[0-9]+)|(?P<prefixed>0o[0-7]+|0x[0-9a-fA-F]+)"
    r"|[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?"
)
_MOST_DIGITS = 4_300  # Beyond this Python refuses, because conversion takes quadratic time.


def resolve(text: str, span: Span) -> str | int | float | bool | None:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789+-." or not (number := _NUMBER.fullmatch(text)):
        return text
    if not number.lastgroup:
        return float(text)
    if len(text) > _MOST_DIGITS:
        message = f"this integer has more digits than the limit of {_MOST_DIGITS:,}"
        raise Refusal("limit_exceeded", message, span)
    return int(text, 0 if number["prefixed"] else 10)
