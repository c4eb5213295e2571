"""Plain values to msgpack and back, exactly."""

from typing import Any

import msgpack

_BIG_INTEGER = 1  # The one extension type: big-endian two's complement.


def pack(value: object) -> bytes:
    """Raises TypeError for a value that is not plain data, and ValueError for one too deep."""
    packed: bytes = msgpack.packb(value, default=_extend, unicode_errors="surrogatepass")
    return packed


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
