"""The way back from a program to the text that it was compiled from."""

from collections.abc import Iterable, Sequence
from itertools import chain
from operator import le
from typing import overload

from attrs import field, frozen

from .reprs import SharedRepr
from .source import Source, Span


class Spans(Sequence[Span]):
    """Spans as one list of starts and ends in turn, so that loading makes no object for each."""

    def __init__(self, offsets: Sequence[int]) -> None:
        self.offsets = offsets

    def __len__(self) -> int:
        return len(self.offsets) // 2

    @overload
    def __getitem__(self, index: int) -> Span: ...
    @overload
    def __getitem__(self, index: slice) -> list[Span]: ...
    def __getitem__(self, index: int | slice) -> Span | list[Span]:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        return self.offsets[2 * index], self.offsets[2 * index + 1]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spans) and self.offsets == other.offsets

    def __hash__(self) -> int:
        return hash(self.offsets)

    def lie_within(self, length: int) -> bool:
        starts, ends = self.offsets[::2], self.offsets[1::2]
        in_order = len(starts) == len(ends) and all(map(le, starts, ends))
        return in_order and min(starts, default=0) >= 0 and max(ends, default=0) <= length


def _spans(spans: Iterable[Span]) -> Spans:
    return spans if isinstance(spans, Spans) else Spans(tuple(chain.from_iterable(spans)))


@frozen(repr=False)
class ProgramMap(SharedRepr):
    """A span for each instruction; and for each place, that of its name and of its whole text.

    With the program's inlining tree, this gives the span of every node that inlined an instruction.
    """

    instructions: Spans = field(default=Spans(()), converter=_spans)
    names: Spans = field(default=Spans(()), converter=_spans)
    extents: Spans = field(default=Spans(()), converter=_spans)


@frozen(repr=False)
class SourceMap(SharedRepr):
    """The embedded source, and one map for each case of the bundle."""

    source: Source
    programs: tuple[ProgramMap, ...]
