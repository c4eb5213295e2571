"""One scenario of a source file, compiled."""

from typing import Any

from attrs import Factory, frozen

from .program import Program
from .reprs import SharedRepr


@frozen(repr=False)
class Case(SharedRepr):
    """A program, with how to run it and what to expect as plain data in `scenario`.

    `errors` and `warnings` are the codes that compiling it gave. It has no program if it failed
    to compile as it expects to, or if it holds no graph.
    """

    name: str
    program: Program | None
    scenario: dict[str, Any] = Factory(dict)
    errors: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
