"""pydantic-graph. It changes one state in place, and nests by running a graph within a node."""

from dataclasses import make_dataclass
from itertools import pairwise

from pydantic_graph import GraphBuilder, reduce_list_append
from workloads import TYPES, node_names

State = make_dataclass("State", TYPES.items())


async def increment(ctx):
    ctx.state.n += 1
    return ctx.state.n


def builder():
    return GraphBuilder(state_type=State, auto_instrument=False)


def in_a_row(functions):
    built, names = builder(), node_names(len(functions))
    steps = [built.step(each, node_id=name) for each, name in zip(functions, names, strict=True)]
    for source, target in pairwise([built.start_node, *steps, built.end_node]):
        built.add_edge(source, target)
    return built.build()


def runner(graph):
    async def run(given):
        state = State(**given)
        await graph.run(state=state, infer_name=False)
        return vars(state)

    return run


def chain(size):
    return runner(in_a_row([increment] * size))


def loop(size):
    built = builder()
    step = built.step(increment)
    again = built.match(int, matches=lambda n: n < size).to(step)
    built.add_edge(built.start_node, step)
    built.add_edge(step, built.decision().branch(again).branch(built.match(int).to(built.end_node)))
    return runner(built.build())


def nest(size):
    def around(inner):
        async def descend(ctx):
            await inner.run(state=ctx.state, infer_name=False)

        return in_a_row([descend])

    graph = in_a_row([increment])
    for _ in range(size):
        graph = around(graph)
    return runner(graph)


def fan_out(size):
    built = builder()

    @built.step
    async def spread(ctx):
        return ctx.state.items

    @built.step
    async def double(ctx):
        return ctx.inputs * 2

    @built.step
    async def keep(ctx):
        ctx.state.log = ctx.inputs

    gather = built.join(reduce_list_append, initial_factory=list)
    built.add_edge(built.start_node, spread)
    built.add_mapping_edge(spread, double)
    for source, target in pairwise([double, gather, keep, built.end_node]):
        built.add_edge(source, target)
    return runner(built.build())
