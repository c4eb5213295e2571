"""The source and the listing, as rows of HTML that know what they belong to."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from html import escape
from itertools import chain, islice, pairwise, starmap

from ...ir.bundle import Selection
from ...ir.listing.printer import Line, listing
from ...ir.source import Source, Span
from ...ir.sourcemap import SourceMap
from ...ir.text import printable
from .layout import TooLarge

MOST_CHARACTERS = 40_000_000

_ROWS_IN_A_CHUNK = 100  # The browser lays out only the chunks that are in sight.
_STRIPPED = """<p class="note">This bundle is stripped.
<code>fixir view --map FILE</code> shows its source.</p>"""


def text(raw: str) -> str:
    """Return HTML that shows `raw` as it is, whether in an element or in an attribute."""
    return escape(printable(raw))


def source_pane(source_map: SourceMap | None, spans: Iterable[Span]) -> str:
    """Return the source, in which the page can mark any of `spans`."""
    if source_map is None:
        return _STRIPPED
    files, cuts = source_map.source.files, sorted(set(chain.from_iterable(spans)))

    def rows(base: int, file: Source) -> Iterator[str]:
        if len(files) > 1:
            yield f'<div class="row file">{text(file.path)}</div>'
        lines = range(1, len(file.line_starts) + (not file.text.endswith("\n")))
        yield from (_source_row(file, base, line, cuts) for line in lines)

    return _chunked(chain.from_iterable(starmap(rows, files.items())), "source")


def listing_pane(selection: Selection) -> str:
    lines = pairwise(chain([Line("")], listing([selection.case])))
    return _chunked((_listing_row(line, above) for above, line in lines), "listing")


def _source_row(file: Source, base: int, line: int, cuts: list[int]) -> str:
    """A row is cut wherever a span begins or ends, so the page never counts characters itself."""
    first, last = (base + offset for offset in file.line_span(line))
    inner = cuts[bisect_right(cuts, first) : bisect_left(cuts, last)]
    pieces = "".join(
        f'<span data-at="{start}">{text(file.text[start - base : end - base].expandtabs(4))}</span>'
        for start, end in pairwise([first, *inner, last])
    )
    return f'<div class="row" data-number="{line}">{pieces}</div>'


def _listing_row(line: Line, above: Line) -> str:
    number = line.address if line.address != above.address else None
    data = {"number": number, "address": line.address, "place": line.place}
    attributes = "".join(f' data-{key}="{at}"' for key, at in data.items() if at is not None)
    return f'<div class="row"{attributes}>{text(line.text)}</div>'


def _chunked(rows: Iterable[str], what: str) -> str:
    remaining: Iterator[str] = iter(rows)
    chunks, length = [], 0
    while chunk := "".join(islice(remaining, _ROWS_IN_A_CHUNK)):
        chunks.append(f'<div class="chunk">{chunk}</div>')
        length += len(chunk)
        if length > MOST_CHARACTERS:
            raise TooLarge(f"the {what} would take more than {MOST_CHARACTERS:,} characters")
    return "\n".join(chunks)
