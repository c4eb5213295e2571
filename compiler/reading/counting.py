"""Refuses a document with too many items, in a small part of the time that reading would take."""

from ...ir.limits import Limits
from ..report import Refusal

_ITEM_MARKS = (",", ":", "[", *(mark + gap for mark in "-?" for gap in " \t\n\x85\u2028\u2029"))


def check_items(text: str, limits: Limits) -> None:
    """The marks that part items are counted even within strings."""
    most = limits.source_items
    if len(text) > most and sum(map(text.count, _ITEM_MARKS)) > most:
        message = f"the file has more items than the limit of {most:,}"
        raise Refusal("limit_exceeded", message, (0, 0))
