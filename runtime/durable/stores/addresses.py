"""Stores that are named by a path or a URL. All who name one at once share its connection."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from ....ir.errors import FixirError
from .protocol import StoreError, StorePath, public

if TYPE_CHECKING:
    from .postgres import PostgresStore
    from .sqlite import SQLiteStore

Named: TypeAlias = "SQLiteStore | PostgresStore"
Own = TypeVar("Own")

_SCHEME = re.compile(r"\s*([A-Za-z][\w+.-]+)://")


class _Shared:
    """A store that is open for as long as it has users."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.store: Named | None = None


_shared: dict[str, _Shared] = {}
_guard = threading.Lock()


@contextmanager
def opened(store: "Own | StorePath", *, create: bool = False) -> Iterator["Own | Named"]:
    """Open a path or a URL for the length of the block. Anything else is taken to be a store."""
    if not isinstance(store, str | os.PathLike):
        yield store
        return
    address = os.fspath(store)
    key = address if _SCHEME.match(address) else os.path.realpath(address)
    with _guard:
        shared = _shared.setdefault(key, _Shared())
        shared.users += 1
    try:
        with shared.lock:  # A store that is slow to open holds up no other.
            shared.store = shared.store or _open(address, create)
        yield shared.store
    finally:
        with _guard:
            shared.users -= 1
            is_last = not shared.users and _shared.get(key) is shared
            if is_last:
                del _shared[key]
        if is_last and shared.store is not None:
            shared.store.close()


def _open(address: str, create: bool) -> Named:
    if (url := _SCHEME.match(address)) is None:
        from .sqlite import SQLiteStore

        return SQLiteStore(address, create=create)
    if url[1] not in ("postgresql", "postgres"):
        message = f"cannot open the store {public(address)}: fixir knows no `{url[1]}://`"
        help = "give the path of an SQLite file, or a URL that begins with `postgresql://`"
        raise StoreError("store_unavailable", message, help=help)
    return _postgres()(address, create=create)


def _postgres() -> "type[PostgresStore]":
    try:
        from .postgres import PostgresStore
    except ImportError as error:
        message = f"a PostgreSQL store needs psycopg 3 and its pool: {error}".partition("\n")[0]
        help = "in a clone of fixir, run `pip install '.[postgres]'`"
        raise FixirError("missing_extra", message, help=help) from None
    return PostgresStore


def __getattr__(name: str) -> object:
    """`fixir.PostgresStore` comes this way, so that a missing extra is named."""
    if name != "PostgresStore":
        raise AttributeError(name)
    return _postgres()


if hasattr(os, "register_at_fork"):  # A child must not use its parent's connections.
    os.register_at_fork(after_in_child=_shared.clear)
