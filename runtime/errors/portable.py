"""Takes any exception to another process. Pickle alone drops causes, and fails on many classes."""

import pickle
import traceback
from contextlib import suppress
from io import BytesIO
from typing import Any

from attrs import frozen

from .causes import message_of
from .stand_ins import MOST_CAUSES, Traits, stand_in, traits_of

Pickler = type[pickle.Pickler]
"""Python's own, or Dask's, which also carries closures and what `__main__` defines."""


@frozen
class _Pickled:
    """An exception, and what retries and reports would ask of it should it not arrive whole."""

    whole: bytes
    kind: bytes
    attributes: dict[str, bytes]
    traits: Traits
    traceback: str


@frozen
class Portable:
    """Unpickles as the exception itself, with its causes, and where it was raised as a note.

    A cause of the class `until` pickles itself, with all below it.
    """

    error: BaseException
    until: type[BaseException]
    pickler: Pickler = pickle.Pickler

    def __reduce__(self) -> tuple[Any, ...]:
        chain: list[_Pickled] = []
        cause: BaseException | None = self.error
        while cause is not None and not isinstance(cause, self.until):
            chain.append(self._pickled(cause))
            cause = cause.__cause__ if len(chain) < MOST_CAUSES else None
        return _chained, (chain, cause)

    def _pickled(self, error: BaseException) -> _Pickled:
        attributes = vars(error) | {"args": error.args}
        return _Pickled(
            self._attempt(error),
            self._attempt(type(error)),
            {name: self._attempt(value) for name, value in attributes.items()},
            traits_of(error),
            "".join(traceback.format_tb(error.__traceback__)[-1:]).rstrip(),
        )

    def _attempt(self, value: object) -> bytes:
        with suppress(Exception):
            return dumps(value, self.pickler)
        return b""


def dumps(value: object, pickler: Pickler) -> bytes:
    pickler(file := BytesIO()).dump(value)
    return file.getvalue()


def _chained(chain: list[_Pickled], cause: BaseException | None) -> BaseException | None:
    for pickled in reversed(chain):
        error = _revived(pickled)
        if pickled.traceback:
            error.add_note(f"Raised in another process:\n{pickled.traceback}")
        error.__cause__, cause = cause, error
    return cause


def _revived(pickled: _Pickled) -> BaseException:
    for revive in (_unpickled, _without_init):
        with suppress(Exception):
            if message_of(error := revive(pickled)) == pickled.traits["message"]:
                return error
    return stand_in(pickled.traits)


def _unpickled(pickled: _Pickled) -> BaseException:
    error: BaseException = pickle.loads(pickled.whole)
    return error


def _without_init(pickled: _Pickled) -> BaseException:
    """For a class whose `__init__` does not take its `args`, or that holds a lock or a socket."""
    kind = pickle.loads(pickled.kind)
    error: BaseException = kind.__new__(kind)
    for name, value in pickled.attributes.items():
        with suppress(Exception):
            setattr(error, name, pickle.loads(value))
    return error
