"""The least that plain Python can do: call each node, and make a new state of its update."""

from workloads import increment


def chain(size):
    nodes = [increment] * size

    def run(state):
        for node in nodes:
            state = {**state, **node(state)}
        return state

    return run


def loop(size):
    def unfinished(state):
        return state["n"] < size

    def run(state):
        while True:
            state = {**state, **increment(state)}
            if not unfinished(state):
                return state

    return run
