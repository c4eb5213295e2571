"""Claims on runs, as locks on single bytes of an empty file. They lapse when their process dies.

Such locks belong to a process, which loses them all on closing any descriptor of the file. So a
process opens each file once, and tells its own claims apart by itself.
"""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import blake2b

_guard = threading.Lock()
_open: dict[str, tuple[int, set[str]]] = {}
"""By path, the descriptor and the runs that this process has claimed."""


def claim(path: str, run_id: str) -> bool:
    with _at_byte_of(path, run_id) as (descriptor, own):
        taken = run_id not in own and _succeeds(descriptor, "lock")
        if taken:
            own.add(run_id)
        return taken


def release(path: str, run_id: str) -> None:
    with _at_byte_of(path, run_id) as (descriptor, own):
        if run_id in own:
            own.remove(run_id)
            _operate(descriptor, "unlock")


def is_claimed(path: str, run_id: str) -> bool:
    with _at_byte_of(path, run_id) as (descriptor, own):
        return run_id in own or not _succeeds(descriptor, "test")


@contextmanager
def _at_byte_of(path: str, run_id: str) -> Iterator[tuple[int, set[str]]]:
    # 40 bits are within the largest offset of common file systems.
    digest = blake2b(run_id.encode(errors="surrogatepass"), digest_size=5).digest()
    with _guard:
        if path not in _open:
            _open[path] = os.open(path, os.O_RDWR | os.O_CREAT, 0o666), set()
        descriptor, own = _open[path]
        try:
            os.lseek(descriptor, int.from_bytes(digest), os.SEEK_SET)
            yield descriptor, own
        finally:
            if not own:
                os.close(_open.pop(path)[0])


def _succeeds(descriptor: int, operation: str) -> bool:
    with suppress(PermissionError, BlockingIOError):  # Systems differ in how they say "held".
        _operate(descriptor, operation)
        return True
    return False


if sys.platform == "win32":
    import msvcrt

    def _operate(descriptor: int, operation: str) -> None:
        if operation != "unlock":
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        if operation != "lock":
            msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)

else:
    _COMMANDS = {"lock": os.F_TLOCK, "unlock": os.F_ULOCK, "test": os.F_TEST}

    def _operate(descriptor: int, operation: str) -> None:
        os.lockf(descriptor, _COMMANDS[operation], 1)

    os.register_at_fork(after_in_child=_open.clear)  # A child inherits no locks.
