"""LangGraph, over a `TypedDict`, which it does not validate."""

from itertools import count, pairwise
from typing import TypedDict

from langgraph.graph import END, START, StateGraph
from workloads import TYPES, increment, node_names

State = TypedDict("State", TYPES)


def in_a_row(nodes):
    built, names = StateGraph(State), node_names(len(nodes))
    for name, node in zip(names, nodes, strict=True):
        built.add_node(name, node)
    for source, target in pairwise([START, *names, END]):
        built.add_edge(source, target)
    return built.compile()


def looping(size):
    built = StateGraph(State).add_node("a", increment).add_edge(START, "a")
    return built.add_conditional_edges("a", lambda s: "a" if s["n"] < size else END, ["a", END])


def runner(graph, size):
    return lambda state: graph.invoke(state, {"recursion_limit": size + 10})


def chain(size):
    return runner(in_a_row([increment] * size), size)


def loop(size):
    return runner(looping(size).compile(), size)


def nest(size):
    graph = in_a_row([increment])
    for _ in range(size):
        graph = in_a_row([graph])
    return runner(graph, size)


def checkpointed(size):
    import sqlite3

    from langgraph.checkpoint.sqlite import SqliteSaver

    connection = sqlite3.connect(f"langgraph{size}.db", check_same_thread=False)
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA synchronous=NORMAL")
    graph, threads = looping(size).compile(checkpointer=SqliteSaver(connection)), count()

    def run(state):
        config = {"recursion_limit": size + 10, "configurable": {"thread_id": str(next(threads))}}
        return graph.invoke(state, config, durability="sync")  # Saved before the next step.

    return run
