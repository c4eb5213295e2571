"""Users' text, made fit for a message."""

import re
import reprlib
import unicodedata
from collections.abc import Iterable
from itertools import islice

# C0 and C1 controls, line and paragraph separators, direction overrides and lone surrogates.
_UNSAFE = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
_MOST_CANDIDATES = 500
_LONGEST_CANDIDATE = 200


def printable(text: str) -> str:
    """Return `text` as one line in which no character can steer a terminal."""
    return text if text.isprintable() else re.sub(_UNSAFE, lambda m: ascii(m[0])[1:-1], text)


def printable_lines(text: str) -> str:
    """Like `printable`, but line breaks stay."""
    return "\n".join(map(printable, text.split("\n")))


def printable_json(text: str) -> str:
    """Like `printable_lines`, for JSON text: the result decodes to the same value."""
    if text.replace("\n", "").isprintable():
        return text
    return re.sub(_UNSAFE, lambda m: m[0] if m[0] == "\n" else f"\\u{ord(m[0]):04x}", text)


def width(text: str) -> int:
    """Return how many terminal cells `text` fills."""
    if text.isascii():
        return len(text)
    return sum(
        2 if unicodedata.east_asian_width(character) in "WF" else 1
        for character in text
        if unicodedata.category(character) not in ("Mn", "Me", "Cf")
    )


class _Brief(reprlib.Repr):
    def repr_int(self, x: int, level: int) -> str:
        bits = x.bit_length()
        return super().repr_int(x, level) if bits < 1_000 else f"<an integer of {bits} bits>"


_BRIEF = _Brief()
_BRIEF.maxstring = _BRIEF.maxother = 60
_BRIEF.maxlevel = 3


def brief(value: object) -> str:
    """Show a value of any size in a few dozen characters."""
    return _BRIEF.repr(value)


def listed(names: Iterable[str], most: int = 12) -> str:
    """Return "`a`, `b`, `c`", cut short after `most` names."""
    quoted = [f"`{name}`" for name in islice(names, most + 1)]
    return ", ".join(quoted[:most]) + (", ..." if len(quoted) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def closest(name: str, known: Iterable[str], likeness: float = 0.6) -> str | None:
    """Return the known name that `name` is most likely a misspelling of."""
    from difflib import get_close_matches  # Only a failing compile or run pays for it.

    if len(name) >= _LONGEST_CANDIDATE:
        return None
    candidates = [
        other
        for other in islice(known, _MOST_CANDIDATES)
        if isinstance(other, str) and len(other) < _LONGEST_CANDIDATE  # Keys may be of any type.
    ]
    same_letters = (other for other in candidates if other.casefold() == name.casefold())
    return next(same_letters, None) or next(
        iter(get_close_matches(name, candidates, n=1, cutoff=likeness)), None
    )


def did_you_mean(name: str, known: Iterable[str]) -> str | None:
    guess = closest(name, known)
    return None if guess is None else f"did you mean `{guess}`?"
