"""Reading within a size limit, and writing that never leaves half a file."""

import os
from contextlib import suppress

from .errors import FixirError

StrPath = str | os.PathLike[str]


def read_bytes(path: StrPath, limit: int) -> bytes:
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            data = b"" if size > limit else file.read(size or limit + 1)  # A pipe has no size.
    except (OSError, ValueError) as error:
        raise FixirError("file_unreadable", f"cannot read {path}: {_reason(error)}") from error
    if max(size, len(data)) > limit:
        raise FixirError("limit_exceeded", f"{path} is larger than the limit of {limit:,} bytes")
    return data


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
