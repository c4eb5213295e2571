"""Plain values to msgpack and back, exactly."""

from collections.abc import Callable
from typing import Any

import msgpack

_BIG_INTEGER = 1  # The one extension type: big-endian two's complement.


def pack(value: object) -> bytes:
    """Raises TypeError for a value that is not plain data, and ValueError for one too deep."""
    packed: bytes = msgpack.packb(value, default=_extend, unicode_errors="surrogatepass")
    return packed


def packer() -> Callable[[object], bytes]:
    """Return a faster `pack`, for one thread."""
    own: Callable[[object], bytes] = msgpack.Packer(
        default=_extend, unicode_errors="surrogatepass"
    ).pack
    return own


def unpack_all(data: bytes) -> list[Any]:
    """Return the values that were packed one after another."""
    count, reader = 0, msgpack.Unpacker(max_buffer_size=0)
    reader.feed(data)
    try:
        while reader.tell() < len(data):
            reader.skip()
            count += 1
    except msgpack.UnpackException as error:
        raise ValueError("malformed msgpack") from error
    values: list[Any] = unpack(msgpack.Packer().pack_array_header(count) + data)
    return values


def unpack(data: bytes | memoryview) -> Any:
    """Raises ValueError for anything that `pack` could not have written."""
    try:
        return msgpack.unpackb(
            data, ext_hook=_restore, strict_map_key=False, unicode_errors="surrogatepass"
        )
    except (TypeError, OverflowError, msgpack.UnpackException) as error:
        raise ValueError(str(error) or "malformed msgpack") from error


def _extend(value: object) -> object:
    if isinstance(value, int):
        size = value.bit_length() // 8 + 1
        return msgpack.ExtType(_BIG_INTEGER, value.to_bytes(size, "big", signed=True))
    raise TypeError(f"a value of type `{type(value).__name__}` is not plain data")


def _restore(code: int, data: bytes) -> int:
    if code != _BIG_INTEGER:
        raise ValueError(f"unknown msgpack extension type {code}")
    return int.from_bytes(data, "big", signed=True)
