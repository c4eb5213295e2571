"""The way back from a program to the text that it was compiled from."""

from attrs import frozen

from .source import Source, Span


@frozen
class ProgramMap:
    """A span for each instruction; and for each place, that of its name and of its whole text.

    With the program's inlining tree, this gives the span of every node that inlined an instruction.
    """

    instructions: tuple[Span, ...] = ()
    names: tuple[Span, ...] = ()
    extents: tuple[Span, ...] = ()


@frozen
class SourceMap:
    """The embedded source, and one map for each case of the bundle."""

    source: Source
    programs: tuple[ProgramMap, ...]
