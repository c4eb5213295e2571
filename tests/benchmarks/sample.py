"""Takes one sample in this process, and prints its figures: `sample.py MODULE FUNCTION SIZE`."""

import sys
import time

from meters import resident_mib, typical
from workloads import first_state, verify

_WARM_UP_SIZE = 3


def run_once(run, workload, size):
    """Return the CPU time of a run, without that of starting an event loop for it."""
    state, started = first_state(workload, size), time.process_time()
    result = run(state)
    if hasattr(result, "__await__"):
        import asyncio

        result, seconds = asyncio.run(awaited(result))
    else:
        seconds = time.process_time() - started
    verify(workload, size, result)
    return seconds


async def awaited(result):
    started = time.process_time()
    return await result, time.process_time() - started


def engine_sample(build, workload, size):
    run_once(build(_WARM_UP_SIZE), workload, _WARM_UP_SIZE)
    run = build(size)
    return {"seconds": typical(lambda: run_once(run, workload, size))}


if __name__ == "__main__":
    module, name, size = sys.argv[1], sys.argv[2], int(sys.argv[3])
    function = getattr(__import__(module), name)
    figures = engine_sample(function, name, size) if module.startswith("with_") else function(size)
    print({"resident": resident_mib(), **figures})
