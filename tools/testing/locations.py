"""Finds cases and assertions in a fixture's text. Only a failure pays for reading it again."""

from collections.abc import Callable
from functools import lru_cache

from ...compiler.cases_file import is_test_file
from ...compiler.fixture.parse_document import DEFAULT_CASE
from ...compiler.readers.document import read_document
from ...compiler.readers.tree import Map, Path, span_at
from ...compiler.report import Refusal, Report
from ...ir.limits import Limits
from ...ir.source import Source, Span


def locator(source: Source | None, case: int, limits: Limits) -> Callable[[Path], Span | None]:
    """Return what gives the span of a path in the scenario of the case with that index."""
    document = _document(source, limits)
    sites = [*document.maps("cases")[case : case + 1], document] if document else []

    def place(path: Path) -> Span | None:
        # A case takes what it lacks from its document, and `invariants` and `mocks` add up.
        depth = 2 if path[:1] in (("invariants",), ("mocks",)) else 1
        for site in sites if path else ():
            holder = site.map(str(path[0])) if len(path) >= depth == 2 else site
            if str(path[:depth][-1]) in holder:
                return span_at(site, path)
        return (sites[0].span[0], sites[0].span[0]) if sites else None

    return place


def test_of(source: Source, limits: Limits) -> Map | None:
    """Return the document, if it is a test file."""
    document = _document(source, limits)
    return document if document is not None and is_test_file(document) else None


def case_names(source: Source | None, limits: Limits) -> list[str]:
    """Return what the cases of a source that does not compile seem to be called."""
    document = _document(source, limits)
    if document is None:
        return [DEFAULT_CASE]
    cases = enumerate(document.maps("cases"), 1)
    names = [case.text("name") or f"case_{number}" for number, case in cases]
    return names or [document.text("name") or DEFAULT_CASE]


@lru_cache(maxsize=1)  # Every case of a file may fail.
def _document(source: Source | None, limits: Limits) -> Map | None:
    try:
        tree = read_document(source, Report(), limits) if source else None
    except Refusal:
        return None
    return tree if isinstance(tree, Map) else None
