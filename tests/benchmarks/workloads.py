"""What every engine is given: a state of ten fields, the work of a node, and the right answer.

Each `with_*` module has a function for each workload that it takes part in. Given a size, that
builds the graph and returns `run(state)`, which gives the final state or an awaitable of it.

    chain         `size` nodes in a row, each adding 1 to `n`
    loop          one such node, and an edge back to it until `n` is `size`
    observed      `loop`, with an `async` observer that counts events
    checkpointed  `loop`, with a SQLite transaction for each step
    append        `loop`, also appending to the list `log`
    nest          one such node within `size` subgraphs
    fan_out       `size` instances that each double an item, collected in `log`
"""

TYPES = {
    "n": int,
    "item": int,
    "items": list[int],
    "log": list[int],
    "name": str,
    "note": str,
    "score": float,
    "done": bool,
    "tries": int,
    "meta": dict[str, str],
}


def blank_state():
    return {name: kind() for name, kind in TYPES.items()}


def first_state(workload, size):
    return blank_state() | {"items": list(range(size if workload == "fan_out" else 0))}


def node_names(size):
    return [f"node{number}" for number in range(size)]


def increment(state):
    return {"n": state["n"] + 1}


def increment_and_log(state):
    return {"n": state["n"] + 1, "log": [state["n"]]}


async def double(state):
    return {"item": state["item"] * 2}


class EventCounter:
    def __init__(self):
        self.count = 0

    async def __call__(self, event):
        self.count += hasattr(event, "phase")

    def take(self):
        count, self.count = self.count, 0
        return count


def verify(workload, size, state):
    if workload == "fan_out":
        expect(sorted(state["log"]), list(range(0, 2 * size, 2)))
    else:
        expect(state["n"], 1 if workload == "nest" else size)
    if workload == "append":
        expect(list(state["log"]), list(range(size)))


def expect(actual, wanted):
    if actual != wanted:
        raise AssertionError(f"wrong result: {actual!r:.60} instead of {wanted!r:.60}")
