"""From the start of the process to the end of a short chain. Imports are part of the time."""

import sys
import time
from io import StringIO

from workloads import blank_state, expect, increment

HANDLERS = {"work": increment}


def prepare(size):
    """Write the bundle. Running each way once also leaves Python's own caches warm."""
    import graphs

    import fixir

    fixir.compile(graphs.written(graphs.chain(size))).save("start.fxb")
    return library(size) | command(size)


def library(size):
    import fixir

    return _finished(fixir.link(fixir.load("start.fxb"), HANDLERS).run().state, size)


def command(size):
    import json

    from fixir.tools.cli.main import main

    sys.stdout = printed = StringIO()
    sys.argv = ["fixir", "run", "start.fxb", "--handlers", __name__]
    main()
    sys.stdout = sys.__stdout__
    return _finished(json.loads(printed.getvalue()), size)


def openarmature(size):
    import asyncio

    from with_openarmature import chain

    return _finished(asyncio.run(chain(size)(blank_state())), size)


def _finished(state, size):
    expect(state["n"], size)
    return {"seconds": time.process_time()}
