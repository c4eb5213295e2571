"""Every engine on state like an agent's. A sample is called `WORKLOAD.ENGINE`, and perhaps `.HOW`.

    chat  `size` steps. Each reads the history, and appends a message.
    docs  50 steps. Each reads `size` documents, and counts the good ones.

`HOW` is `stored`, for a SQLite transaction at each step; and for fixir also `recorded` or `shared`,
which is `copy=False`.
"""

import asyncio
import operator
import time
from itertools import count
from typing import Annotated, TypedDict

from meters import typical
from workloads import expect


def _chat(n, messages, docs):
    call = {"id": f"c{len(messages)}", "name": "search", "args": {"query": f"q{n}", "top": 5}}
    asks = {"role": "assistant", "content": "word " * 40, "tool_calls": [call]}
    answers = {"role": "tool", "content": "word " * 40, "tool_call_id": call["id"]}
    return {"n": n + 1, "messages": [answers if n % 2 else asks]}


def _docs(n, messages, docs):
    return {"n": n + 1, "good": sum(doc["score"] > 0.5 for doc in docs)}


def _reading(work):
    return lambda state: work(state["n"], state["messages"], state["docs"])


def _fixir(work, steps, how):
    import graphs

    import fixir

    fields = {name: {"type": "int", "default": 0} for name in ("n", "good")}
    fields["messages"] = {"type": "list<dict>", "default": [], "reducer": "append"}
    fields["docs"] = {"type": "list<dict>", "default": []}
    again = {"from": "a", "condition": {"if": f"n < {steps}", "then": "a", "else": "END"}}
    source = {"state": {"fields": fields}, "entry": "a", "nodes": {"a": {"handler": "work"}}}
    bundle = fixir.compile(graphs.written(source | {"edges": [again]}))
    flow = fixir.link(bundle, {"work": _reading(work)}, copy=how != "shared")
    store = fixir.SQLiteStore(f"{time.time_ns()}.db") if how in ("stored", "recorded") else None
    return lambda state: flow.run(state, store=store, record=how == "recorded").state


def _langgraph(work, steps, how):
    import sqlite3

    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.graph import END, START, StateGraph

    class State(TypedDict):
        n: int
        good: int
        messages: Annotated[list, operator.add]
        docs: list

    built = StateGraph(State).add_node("a", _reading(work)).add_edge(START, "a")
    built.add_conditional_edges("a", lambda state: "a" if state["n"] < steps else END, ["a", END])
    saver, threads = None, count()
    if how == "stored":
        connection = sqlite3.connect(f"{time.time_ns()}.db", check_same_thread=False)
        connection.execute("PRAGMA journal_mode=WAL")
        connection.execute("PRAGMA synchronous=NORMAL")
        saver = SqliteSaver(connection)
    graph, options = built.compile(checkpointer=saver), {"durability": "sync"} if saver else {}

    def run(state):
        config = {"recursion_limit": steps + 10, "configurable": {"thread_id": str(next(threads))}}
        return graph.invoke(state, config, **options)

    return run


def _openarmature(work, steps, how):
    from openarmature import graph as oa
    from openarmature.checkpoint import SQLiteCheckpointer
    from pydantic import create_model

    fields = {"n": (int, 0), "good": (int, 0), "docs": (list[dict], [])}
    fields["messages"] = (Annotated[list[dict], oa.append], [])
    state_class = create_model("State", __base__=oa.State, __module__=__name__, **fields)
    globals()["State"] = state_class  # Its checkpoints are pickles.

    async def step(state):
        return work(state.n, state.messages, state.docs)

    built = oa.GraphBuilder(state_class).add_node("a", step).set_entry("a")
    built = built.add_conditional_edge("a", lambda state: "a" if state.n < steps else oa.END)
    if how == "stored":
        built = built.with_checkpointer(SQLiteCheckpointer(f"{time.time_ns()}.db"))
    graph = built.compile()
    return lambda state: dict(asyncio.run(graph.invoke(state_class(**state))))


def _pydantic_graph(work, steps, how):
    from pydantic_graph import GraphBuilder

    built = GraphBuilder(state_type=dict, auto_instrument=False)

    @built.step
    async def step(ctx):
        update = _reading(work)(ctx.state)
        ctx.state["messages"] += update.pop("messages", [])
        ctx.state.update(update)
        return update["n"]

    again = built.match(int, matches=lambda n: n < steps).to(step)
    built.add_edge(built.start_node, step)
    built.add_edge(step, built.decision().branch(again).branch(built.match(int).to(built.end_node)))
    graph = built.build()

    def run(given):
        asyncio.run(graph.run(state=(state := given | {"messages": []}), infer_name=False))
        return state

    return run


def _burr(work, steps, how):
    from burr.core import ApplicationBuilder, Condition, action, default
    from burr.core.persistence import SQLitePersister

    @action(reads=["n", "messages", "docs"], writes=["n", "messages", "good"])
    def step(state):
        update = _reading(work)(state)
        return state.extend(messages=update.pop("messages", [])).update(**update)

    @action(reads=[], writes=[])
    def finish(state):
        return state

    again, store = Condition.lmda(lambda state: state["n"] < steps, ["n"]), None
    if how == "stored":
        (store := SQLitePersister(f"{time.time_ns()}.db")).initialize()
        store.connection.execute("PRAGMA journal_mode=WAL")
        store.connection.execute("PRAGMA synchronous=NORMAL")

    def run(state):
        built = ApplicationBuilder().with_actions(a=step, end=finish).with_entrypoint("a")
        built = built.with_transitions(("a", "a", again), ("a", "end", default)).with_state(**state)
        built = built.with_state_persister(store) if store else built
        return built.build().run(halt_after=["end"])[2]

    return run


def __getattr__(name):
    workload, engine, how = [*name.split("."), "", ""][:3]
    if not engine:
        raise AttributeError(name)

    def sample(size):
        steps, found = (size, 0) if workload == "chat" else (50, size)
        docs = [
            {"id": at, "text": "word " * 100, "score": at % 10 / 10, "meta": {"page": at}}
            for at in range(found)
        ]
        state = {"n": 0, "good": 0, "messages": [], "docs": docs}
        build, work = globals()[f"_{engine}"], globals()[f"_{workload}"]
        build(work, 3, how)(state)
        run = build(work, steps, how)

        def once():
            started = time.process_time()
            result = run(state)
            seconds = time.process_time() - started
            wanted = (steps, size - found, found * 4 // 10)
            expect((result["n"], len(result["messages"]), result["good"]), wanted)
            return seconds

        return {"seconds": typical(once)}

    return sample
