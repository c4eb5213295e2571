"""fixir, from a bundle that has been saved and loaded. It checks the type of every update."""

import graphs
from workloads import EventCounter, double, expect, increment, increment_and_log

import fixir


def linked(source, work):
    fixir.compile(graphs.written(source)).save("flow.fxb")
    return fixir.link(fixir.load("flow.fxb"), {"work": work})


def runner(source, work=increment, **options):
    flow = linked(source, work)
    return lambda state: flow.run(state, **options).state


def chain(size):
    return runner(graphs.chain(size))


def loop(size):
    return runner(graphs.loop(size), max_steps=size + 1)


def append(size):
    return runner(graphs.loop(size), increment_and_log)


def nest(size):
    return runner(graphs.nest(size))


def checkpointed(size):
    return runner(graphs.loop(size), store=fixir.SQLiteStore(f"fixir{size}.db"))


def observed(size):
    flow, events = linked(graphs.loop(size), increment), EventCounter()

    async def run(state):
        result = await flow.arun(state, observers=[events])
        await flow.drain()
        expect(events.take(), 2 * size)
        return result.state

    return run


def fan_out(size):
    flow = linked(graphs.fan_out(), double)

    async def run(state):
        return (await flow.arun(state)).state

    return run
