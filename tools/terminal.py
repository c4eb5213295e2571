"""Results to standard output, all else to standard error, and users' text kept harmless."""

import io
import json
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, TextIO

from ..ir.errors import FixirError
from ..ir.text import printable, printable_json, width

if TYPE_CHECKING:
    from ..ir.diagnostics import Diagnostic

SUCCESS, FAILURE, SUSPENDED, INTERRUPTED = 0, 1, 3, 130  # argparse exits with 2 itself.


def prepare_streams() -> None:
    """Results are UTF-8 in any locale. Messages keep the locale, and escape what it lacks."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # The process was started with it closed.
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")


def has_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def columns() -> int:
    try:
        return os.get_terminal_size(2).columns or 80
    except OSError:
        return 80


def say(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


def show(problem: "FixirError | Diagnostic") -> None:
    print(problem.render(has_colour(sys.stderr)), end="\n\n", file=sys.stderr, flush=True)


def print_line(line: str = "") -> None:
    print(printable(line))


def print_table(rows: Sequence[Sequence[str]]) -> None:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (cell + " " * (room - width(cell)) for cell, room in zip(row, widths, strict=True))
        print("  ".join(padded).rstrip())


def print_json(value: object) -> None:
    print(to_json(value, indent=2))


def to_json(value: object, indent: int | None = None) -> str:
    """Return JSON that is safe on a terminal. An object that JSON lacks becomes its `repr`."""
    digits = sys.get_int_max_str_digits()
    sys.set_int_max_str_digits(0)
    try:
        text = json.dumps(value, indent=indent, ensure_ascii=False, default=repr)
        json.loads(text, object_pairs_hook=_distinct_keys)
        return printable_json(text)
    except (TypeError, RecursionError) as error:
        raise FixirError("not_json", f"the result cannot be written as JSON: {error}") from error
    finally:
        sys.set_int_max_str_digits(digits)


def _distinct_keys(entries: list[tuple[str, object]]) -> None:
    """JSON writes the keys 1 and "1" alike, and a reader would keep only one of their values."""
    seen = set()
    for key, _ in entries:
        if key in seen:
            raise TypeError(f"two keys of one mapping would both be written as {json.dumps(key)}")
        seen.add(key)
