"""Takes any exception to another process. Pickle alone drops causes, and fails on many classes."""

import pickle
import traceback
from contextlib import suppress
from io import BytesIO
from typing import Any

from attrs import frozen

from .causes import message_of
from .likeness import MOST_CAUSES, Likeness, likeness_of, stand_in

Pickler = type[pickle.Pickler]
"""Python's own, or Dask's, which also carries closures and what `__main__` defines."""


@frozen
class _Likeness:
    """An exception, and what retries and reports would ask of it should it not arrive whole."""

    whole: bytes
    kind: bytes
    attributes: dict[str, bytes]
    traits: Likeness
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
        chain: list[_Likeness] = []
        cause: BaseException | None = self.error
        while cause is not None and not isinstance(cause, self.until):
            chain.append(self._likeness(cause))
            cause = cause.__cause__ if len(chain) < MOST_CAUSES else None
        return _chained, (chain, cause)

    def _likeness(self, error: BaseException) -> _Likeness:
        attributes = vars(error) | {"args": error.args}
        return _Likeness(
            self._attempt(error),
            self._attempt(type(error)),
            {name: self._attempt(value) for name, value in attributes.items()},
            likeness_of(error),
            "".join(traceback.format_tb(error.__traceback__)[-1:]).rstrip(),
        )

    def _attempt(self, value: object) -> bytes:
        with suppress(Exception):
            return dumps(value, self.pickler)
        return b""


def dumps(value: object, pickler: Pickler) -> bytes:
    pickler(file := BytesIO()).dump(value)
    return file.getvalue()


def _chained(chain: list[_Likeness], cause: BaseException | None) -> BaseException | None:
    for likeness in reversed(chain):
        error = _revived(likeness)
        if likeness.traceback:
            error.add_note(f"Raised in another process:\n{likeness.traceback}")
        error.__cause__, cause = cause, error
    return cause


def _revived(likeness: _Likeness) -> BaseException:
    for revive in (_unpickled, _without_init):
        with suppress(Exception):
            if message_of(error := revive(likeness)) == likeness.traits["message"]:
                return error
    return stand_in(likeness.traits)


def _unpickled(likeness: _Likeness) -> BaseException:
    error: BaseException = pickle.loads(likeness.whole)
    return error


def _without_init(likeness: _Likeness) -> BaseException:
    """For a class whose `__init__` does not take its `args`, or that holds a lock or a socket."""
    kind = pickle.loads(likeness.kind)
    error: BaseException = kind.__new__(kind)
    for name, value in likeness.attributes.items():
        with suppress(Exception):
            setattr(error, name, pickle.loads(value))
    return error
