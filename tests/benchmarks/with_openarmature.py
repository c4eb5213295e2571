"""openarmature. Its nodes must be `async`, and it validates the whole state at every step."""

from itertools import pairwise
from typing import Annotated

from openarmature import graph as oa
from pydantic import create_model
from workloads import TYPES, EventCounter, blank_state, expect, node_names

types = TYPES | {"log": Annotated[list[int], oa.append]}
fields = {name: (types[name], default) for name, default in blank_state().items()}
State = create_model("State", __base__=oa.State, __module__=__name__, **fields)


async def increment(state):
    return {"n": state.n + 1}


async def double(state):
    return {"item": state.item * 2}


def builder():
    return oa.GraphBuilder(State)


def only_node(built):
    return built.add_edge("a", oa.END).set_entry("a").compile()


def looping(size):
    built = builder().add_node("a", increment).set_entry("a")
    return built.add_conditional_edge("a", lambda state: "a" if state.n < size else oa.END)


def runner(graph):
    async def run(state):
        return dict(await graph.invoke(State(**state)))

    return run


def chain(size):
    built, names = builder(), node_names(size)
    for name, follower in pairwise([*names, oa.END]):
        built.add_node(name, increment).add_edge(name, follower)
    return runner(built.set_entry(names[0]).compile())


def loop(size):
    return runner(looping(size).compile())


def checkpointed(size):
    from openarmature.checkpoint import SQLiteCheckpointer

    store = SQLiteCheckpointer(f"openarmature{size}.db")
    return runner(looping(size).with_checkpointer(store).compile())


def observed(size):
    graph, events = looping(size).compile(), EventCounter()

    async def run(state):
        result = await graph.invoke(State(**state), observers=[events])
        await graph.drain()
        expect(events.take(), 2 * size)
        return dict(result)

    return run


def nest(size):
    graph = only_node(builder().add_node("a", increment))
    for _ in range(size):
        ports = oa.ExplicitMapping(inputs={"n": "n"}, outputs={"n": "n"})
        graph = only_node(builder().add_subgraph_node("a", graph, ports))
    return runner(graph)


def fan_out(size):
    each = only_node(builder().add_node("a", double))
    names = {"items_field": "items", "item_field": "item", "collect_field": "item"}
    built = builder().add_fan_out_node("a", subgraph=each, target_field="log", **names)
    return runner(only_node(built))
