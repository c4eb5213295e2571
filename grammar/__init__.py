"""Lark grammars, and their parsers, which are built on first use."""

from functools import cache
from pathlib import Path

from lark import Lark, UnexpectedCharacters, UnexpectedInput, UnexpectedToken


@cache
def parser(name: str) -> Lark:
    """Return the LALR parser of `<name>.lark`."""
    grammar = Path(__file__).with_name(f"{name}.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", maybe_placeholders=False)


def describe(error: UnexpectedInput, text: str) -> tuple[str, int, int]:
    """Say what the parser met, and between which offsets of `text`."""
    if isinstance(error, UnexpectedCharacters):
        return (
            f"unexpected `{error.char}`",
            error.pos_in_stream or 0,
            (error.pos_in_stream or 0) + 1,
        )
    if isinstance(error, UnexpectedToken) and error.token.type != "$END":
        start = error.token.start_pos or 0
        return f"unexpected `{error.token}`", start, start + len(error.token)
    return "it ends too soon", max(len(text) - 1, 0), len(text)
