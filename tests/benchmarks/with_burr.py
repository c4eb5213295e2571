"""Burr. It does not validate the state, and nests by running an application within an action."""

from itertools import pairwise

from burr.core import ApplicationBuilder, Condition, action, default
from burr.core.graph import GraphBuilder
from workloads import blank_state, node_names


@action(reads=["n"], writes=["n"])
def increment(state):
    return state.update(n=state["n"] + 1)


@action(reads=[], writes=[])
def finish(state):
    return state


def runner(actions, *transitions):
    graph = GraphBuilder().with_actions(**actions).with_transitions(*transitions).build()
    names = list(actions)

    def run(state):
        built = ApplicationBuilder().with_graph(graph).with_entrypoint(names[0]).with_state(**state)
        _, _, final = built.build().run(halt_after=[names[-1]])
        return final

    return run


def chain(size):
    names = node_names(size)
    return runner(dict.fromkeys(names, increment), *pairwise(names))


def loop(size):
    again = Condition.lmda(lambda state: state["n"] < size, ["n"])
    return runner({"a": increment, "end": finish}, ("a", "a", again), ("a", "end", default))


def nest(size):
    def around(inner):
        @action(reads=["n"], writes=["n"])
        def descend(state):
            return state.update(n=inner(blank_state() | {"n": state["n"]})["n"])

        return runner({"a": descend})

    run = runner({"a": increment})
    for _ in range(size):
        run = around(run)
    return run
