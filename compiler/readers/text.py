"""From a file's bytes to its text."""

import codecs

from ...ir.limits import Limits
from ...ir.source import Source
from ..report import Refusal

# UTF-32 comes first, because its little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def decode(path: str, raw: bytes) -> tuple[Source, Refusal | None]:
    """Return the text, so far as it can be read, and why it must be refused if it must."""
    encoding = next((name for mark, name in _MARKS if raw.startswith(mark)), "utf-8")
    help = "save the file as UTF-8"
    try:
        text = _normalised(raw.decode(encoding))
    except UnicodeDecodeError as error:
        text = _normalised(raw.decode(encoding, "replace"))
        at = text.index("\ufffd")
        message = f"the byte 0x{error.object[error.start]:02x} is not valid {encoding.upper()}"
        return Source(path, text), Refusal("unknown_encoding", message, (at, at + 1), help)
    if (at := text.find("\0")) >= 0:
        message = "there is a zero byte: the file is binary, or UTF-16 without a byte order mark"
        return Source(path, text), Refusal("unknown_encoding", message, (at, at + 1), help)
    return Source(path, text), None


def _normalised(text: str) -> str:
    """Leave one kind of line break, and no byte order mark, though an editor may add two."""
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


_ITEM_MARKS = (",", ":", "[", *(mark + gap for mark in "-?" for gap in " \t\n\x85\u2028\u2029"))


def check_items(text: str, limits: Limits) -> None:
    """The marks that part items are counted even within strings."""
    most = limits.source_items
    if len(text) > most and sum(map(text.count, _ITEM_MARKS)) > most:
        message = f"the file has more items than the limit of {most:,}"
        raise Refusal("limit_exceeded", message, (0, 0))
