"""Keeps Python's cycle collector out of passes that build many objects and no cycles."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Without this, the collector's sweeps take up to half of a large compile or load."""
    if not gc.isenabled():  # Another thread may enable it at any moment, which must then last.
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
