"""Random nested graphs whose forks all wait, with handlers that ask before they act."""

import random
from collections import Counter

from fixir.runtime.machine.watcher import Watcher
from support.random_graphs import random_fixture, visit


def waiting_fixture(seed):
    """Every `visit` node gets a field `ok`, which a signal sets."""

    def rewrite(value):
        if isinstance(value, list):
            return list(map(rewrite, value))
        if not isinstance(value, dict):
            return value
        value = {key: rewrite(item) for key, item in value.items()}
        for key in value.keys() & {"fan_out", "parallel_branches"}:
            value[key] |= {"on_suspend": "wait"}
        if "fields" in value:
            value["fields"] |= {"ok": {"type": "bool", "default": False}}
        return value

    return rewrite(random_fixture(seed))


def asking(seed):
    """Return a `visit` that pauses at some nodes, and that then does what the plain one does."""

    def handler(state, ctx):
        if random.Random(f"{seed} {ctx.config['mark']}").random() < 0.6 and not state["ok"]:
            ctx.suspend("ok", {"mark": ctx.config["mark"]}, mark_node_completed=False)
        return plain(state, ctx)

    return handler


def plain(state, ctx):
    return visit(state, ctx) | {"ok": False}


class Commits(Watcher):
    """Counts the nodes that ran and were saved, by their instances."""

    def __init__(self):
        self.counts, self.attempted = Counter(), set()

    def attempt(self, frame, state):
        self.attempted.add(frame)

    def commit(self, frame, state):
        if frame in self.attempted:
            self.counts[frame.node, *frame.instances().items()] += 1
        self.attempted.discard(frame)
