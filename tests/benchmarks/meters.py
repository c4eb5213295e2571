"""Ways to measure. It imports little, because start-up is among the things measured."""

import sys
import time

_ENOUGH_SECONDS = 0.3


def typical(measure):
    """Return the median of as many measurements as add up to a time worth measuring."""
    seconds = [measure()]
    while sum(seconds) < _ENOUGH_SECONDS:
        seconds.append(measure())
    return sorted(seconds)[len(seconds) // 2]


def cpu_seconds(function):
    def once():
        started = time.process_time()
        function()
        return time.process_time() - started

    return typical(once)


def allocated_mib(function):
    """Return the most that Python had allocated at any moment of the call."""
    import tracemalloc

    tracemalloc.start()
    function()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 2**20


def resident_mib():
    """Return the process's peak. On Linux, `getrusage` would count that of its parent too."""
    if sys.platform == "linux":
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) for line in status if "VmHWM" in line) / 2**10
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
