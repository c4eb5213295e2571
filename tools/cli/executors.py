"""The arguments that send fan-out instances to other processes or to a cluster."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING

from ...ir.errors import FixirError
from .options import positive

if TYPE_CHECKING:
    from concurrent.futures import Executor

_SECONDS_TO_CONNECT = 10


def add_executor_arguments(parser: argparse.ArgumentParser) -> None:
    """Add what `executor_for` reads."""
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--workers", metavar="N", type=positive, help="run fan-out instances on N local processes"
    )
    choice.add_argument(
        "--dask", metavar="ADDRESS", help="run fan-out instances on the Dask cluster at ADDRESS"
    )


def executor_for(arguments: argparse.Namespace) -> AbstractContextManager["Executor | None"]:
    """Return a context that holds the executor which the arguments ask for, or None."""
    if arguments.workers is not None:
        return _process_pool(arguments.workers)
    if arguments.dask is not None:
        return _dask_cluster(arguments.dask)
    return nullcontext()


@contextmanager
def _process_pool(workers: int) -> Iterator["Executor"]:
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    # A fork would copy the store's connection, and the locks of threads that it leaves behind.
    context = multiprocessing.get_context("spawn")
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(workers, context, _become_worker) as pool:
        try:
            yield pool
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()  # Nobody wants what it is working on.
            raise


def _become_worker() -> None:
    """Leave standard output and Ctrl-C to the command, and do not outlive it."""
    import multiprocessing
    import signal
    import threading

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    sys.stdout = sys.stderr
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()


@contextmanager
def _dask_cluster(address: str) -> Iterator["Executor"]:
    import logging

    try:
        from distributed import Client
    except ImportError as error:
        help = "in a clone of fixir, run `pip install '.[dask]'`"
        raise FixirError("missing_extra", "`--dask` needs Dask", help=help) from error
    # It logs a traceback for each lost connection, where the command has one error to give.
    for name in ("distributed", "distributed.client"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        message = f"cannot reach a Dask scheduler at `{address}`: {error}"
        help = "an address looks like tcp://127.0.0.1:8786"
        raise FixirError("executor_failed", message, help=help) from error
    with client:
        yield client.get_executor(pure=False)  # type: ignore[no-untyped-call]
