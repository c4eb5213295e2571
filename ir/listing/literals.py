"""Names and plain values as the listing spells them: exactly, and harmless on a terminal."""

import re
from collections.abc import Iterator
from math import inf, nan

from ..text import printable_json

CONSTANTS = {"true": True, "false": False, "null": None, "nan": nan, "inf": inf}
"""The words that stand for something other than themselves."""

DECIMAL_BITS = 4_096
"""A longer integer is written in hexadecimal, which converts in linear time."""

_WORD = re.compile(r"[^\W\d][\w~-]*")
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"})
_WIDTH = 100
_MOST_INDENT = 24


class _Mark(str):
    """Text that is spelt already."""


def quoted(text: str) -> str:
    return f'"{printable_json(text.translate(_ESCAPES))}"'


def word(name: str) -> str:
    """Return `name` itself if it reads back as that name, and else in quotes."""
    return name if _WORD.fullmatch(name) and name not in CONSTANTS else quoted(name)


def dotted(name: str) -> str:
    """Like `word`, for an operand, where a name such as `fixir.retry` cannot be a label."""
    return name if all(map(_WORD.fullmatch, name.split(".", 1))) and "." in name else word(name)


def literal(value: object) -> str:
    """Return a plain value of any depth on one line."""
    parts, pending = [], [value]
    while pending:
        item = pending.pop()
        if isinstance(item, list | dict):
            opener, closer = "[]" if isinstance(item, list) else "{}"
            inside: list[object] = []
            for key, entry in _entries(item):
                inside += _Mark(f", {key}" if inside else key), entry
            parts.append(opener)
            pending += _Mark(closer), *reversed(inside)
        else:
            parts.append(item if type(item) is _Mark else _atom(item))
    return "".join(parts)


def folded(before: str, value: object, after: str = "", indent: int = 0) -> Iterator[str]:
    """Yield a value on one line if it fits, and else with a line for each of its entries."""
    margin = " " * indent
    whole = f"{margin}{before}{literal(value)}{after}"
    if len(whole) <= _WIDTH or indent > _MOST_INDENT or not isinstance(value, list | dict):
        yield whole
        return
    opener, closer = "[]" if isinstance(value, list) else "{}"
    yield f"{margin}{before}{opener}"
    for key, entry in _entries(value):
        yield from folded(key, entry, ",", indent + 2)
    yield f"{margin}{closer}{after}"


def _entries(value: list[object] | dict[object, object]) -> Iterator[tuple[str, object]]:
    if isinstance(value, list):
        return (("", item) for item in value)
    return ((f"{word(k) if isinstance(k, str) else _atom(k)}: ", v) for k, v in value.items())


def _atom(value: object) -> str:
    match value:
        case str():
            return quoted(value)
        case None:
            return "null"
        case bool():
            return "true" if value else "false"
        case int() if value.bit_length() > DECIMAL_BITS:
            return hex(value)
        case bytes():
            return f'x"{value.hex()}"'
    return repr(value)
