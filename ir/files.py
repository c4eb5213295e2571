"""Reading within a size limit, and writing that never leaves half a file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from .errors import FixirError

StrPath = str | os.PathLike[str]

_CHUNK = 2**16


def read_bytes(path: StrPath, limit: int) -> bytes:
    with reading(path) as file:
        return read_within(file, str(path), limit)


@contextmanager
def reading(path: StrPath) -> Iterator[BinaryIO]:
    try:
        with open(path, "rb") as file:
            yield file
    except (OSError, ValueError) as error:
        raise FixirError("file_unreadable", f"cannot read {path}: {_reason(error)}") from error


def read_within(file: BinaryIO, name: str, limit: int, start: bytes = b"") -> bytes:
    """Return `start` and the rest of `file`, which may be a pipe and so have no size to ask for."""
    chunks, size = [start], len(start)
    while size <= limit and (chunk := file.read(_CHUNK)):
        chunks.append(chunk)
        size += len(chunk)
    if size > limit:
        raise FixirError("limit_exceeded", f"{name} is larger than the limit of {limit:,} bytes")
    return b"".join(chunks)


def write_atomically(path: StrPath, data: bytes) -> None:
    """Give `path` the contents `data`, or leave it as it was."""
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".{os.urandom(8).hex()}.tmp")
    # Renaming over a device or a pipe would replace it.
    special = os.path.exists(path) and not os.path.isfile(path)
    try:
        with open(path if special else draft, "wb") as file:
            file.write(data)
            if not special:
                file.flush()
                os.fsync(file.fileno())
        if not special:
            os.replace(draft, target)
    except OSError as error:
        raise FixirError("file_unwritable", f"cannot write {path}: {_reason(error)}") from error
    finally:
        with suppress(OSError):
            os.unlink(draft)


def _reason(error: Exception) -> str:
    return (getattr(error, "strerror", None) or str(error)).lower()
