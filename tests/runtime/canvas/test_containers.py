"""Reducers, lifetimes and grants."""

import pytest

import fixir
from support import link
from support.canvas_graphs import block, canvas, composite, counting, increment, node


def final(declaration, act=lambda memory, x: memory.write("s", x)):
    """Return the state `s` after a loop has acted on it with 1, 2 and 3."""

    def work(inputs, ctx):
        act(ctx.containers["m"], inputs["x"])
        return increment(inputs)

    graph = counting(3, containers=[{"id": "m", "states": {"s": declaration}}], grants=["p m"])
    flow = link(graph, {"work": work})
    flow.run({"x": 1})  # Nothing of one run may reach the next.
    return flow.run({"x": 1}).containers["m"]["s"]


@pytest.mark.parametrize(
    ("declaration", "expected"),
    [
        ({}, 3),
        ({"type": "counter"}, 6),
        ({"type": "counter", "config": {"initial_value": 0.5}}, 6.5),
        ({"type": "accumulator", "config": {"initial_value": [0]}}, [0, 1, 2, 3]),
        ({"type": "accumulator", "config": {"max_size": 2}}, [2, 3]),
        ({"type": "counter", "lifetime": "step"}, 0),
        ({"type": "counter", "lifetime": "run"}, 6),
        ({"type": "counter", "lifetime": "episode"}, 6),
        ({"type": "counter", "lifetime": "custom", "reset_on": ["step_start"]}, 3),
        ({"type": "counter", "reset_on": ["step_start"]}, 6),
    ],
)
def test_reducers_and_lifetimes(declaration, expected):
    assert final(declaration) == expected


def test_a_handler_reads_its_own_writes_as_copies():
    def act(memory, x):
        memory.write("s", x)
        memory.read("s").clear()
        memory.write("s", len(memory.read("s")))

    assert final({"type": "accumulator"}, act) == [1, 1, 2, 3, 3, 5]


@pytest.mark.parametrize(("lifetime", "expected"), [("forever", [1, 2, 4]), ("step", [1, 2, 3])])
def test_a_key_selects_a_separate_copy(lifetime, expected):
    seen = []

    def act(memory, x):
        memory.write("s", x, key=x % 2)
        seen.append(memory.read("s", key=x % 2))

    assert final({"type": "counter", "lifetime": lifetime}, act) == 0
    assert seen[3:] == expected


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda ctx: ctx.containers["other"], "`p` has no grant for the container `other`"),
        (lambda ctx: ctx.containers["m"].read("t"), "the container `m` has no state `t`"),
        (lambda ctx: ctx.containers["m"].write("s", "1"), "the counter `s` adds numbers"),
    ],
)
def test_misuse_fails_the_node(act, message):
    containers = [{"id": "m", "states": {"s": {"type": "counter"}}}, {"id": "other"}]
    flow = link(block(containers=containers, grants=["p m"]), {"work": lambda _, ctx: act(ctx)})
    with pytest.raises(fixir.RunError, match=message):
        flow.run({"x": 0})


def test_each_use_of_a_block_has_its_own_container_under_the_name_it_knows():
    def work(_, ctx):
        ctx.containers["m"].write("s", list(ctx.containers))
        ctx.graph_state.write("n", 1)

    inner = canvas(
        [node("p")], containers=[{"id": "m", "states": {"s": {}}}], grants=["p m", "p graph_state"]
    )
    shared = [{"id": "graph_state", "states": {"n": {"type": "counter"}}}]
    graph = canvas([composite("a", inner), composite("b", inner)], containers=shared)
    assert link(graph, {"work": work}).run().containers == {
        "graph_state": {"n": 2},
        "a__m": {"s": ["a__m", "graph_state"]},
        "b__m": {"s": ["b__m", "graph_state"]},
    }


@pytest.mark.parametrize("observers", [[], [lambda event: None]])
def test_a_handle_that_outlives_its_firing_reads_the_latest_and_cannot_write(observers):
    kept = []

    def work(inputs, ctx):
        kept.append(ctx.containers["m"])
        kept[-1].write("s", inputs["x"])
        kept[-1].write("brief", inputs["x"])
        return increment(inputs)

    states = {"s": {"type": "accumulator"}, "brief": {"lifetime": "step"}}
    graph = counting(3, containers=[{"id": "m", "states": states}], grants=["p m"])
    link(graph, {"work": work}).run({"x": 1}, observers=observers)
    assert (kept[0].read("s"), kept[0].read("brief")) == ([1, 2, 3], None)
    with pytest.raises(KeyError, match="a firing that has ended"):
        kept[0].write("s", 4)
