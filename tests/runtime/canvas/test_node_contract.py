"""Node classes, private attributes of `ctx`, `ctx.step`, and what viewers show."""

import json
from collections import namedtuple
from types import SimpleNamespace

import pytest

import fixir
from fixir.runtime.machine.watcher import Watcher
from support import build, cli, link, write
from support.canvas_graphs import (
    block,
    canvas,
    composite,
    counting,
    graph_in,
    graph_out,
    increment,
    nested,
    node,
)

Port = namedtuple("Port", "name wire_type optional", defaults=["ANY", False])


class Work:
    node_type = "work"
    input_ports = (Port("x"),)
    output_ports = (Port("y"),)

    async def forward(self, inputs, ctx):
        return increment(inputs)


@pytest.mark.parametrize("handlers", [{"work": Work}, {"Work": Work}, {"*": Work}, [Work]])
def test_a_class_is_a_handler(handlers):
    assert fixir.link(build(counting(3)), handlers).run({"x": 0}).state == {"y": 3}


def test_each_firing_has_an_instance_of_its_own():
    made = []

    class Noted(Work):
        def __init__(self):
            self.config, self.node_id = {}, ""

        async def forward(self, inputs, ctx):
            made.append(self)
            return increment(inputs)

    graph = counting(2)
    graph["nodes"][3]["config"] = {"size": 2}
    flow = link(block(composite("c", graph)), {"work": Noted})
    assert made == []
    flow.run({"x": 0})
    assert made[0] is not made[1]
    assert [vars(each) for each in made] == [{"config": {"size": 2}, "node_id": "c__p"}] * 2


def test_a_class_says_which_inputs_are_required_and_which_collect():
    class Echo(Work):
        input_ports = (Port("x", "LIST[TEXT]"), Port("z", "TEXT", optional=True))
        output_ports = (Port("y"), Port("error"))

        async def forward(self, inputs, ctx):
            return {"y": inputs, "error": "only an output"}

    nodes = [graph_in("x"), graph_in("z"), node("p"), graph_out("y")]
    graph = canvas(nodes, "in_x p.x", "in_x p.x", "in_z p.z", "p.y out_y")
    flow = link(graph, {"work": Echo})
    assert flow.run({"x": "a"}).state == {"y": {"x": ["a", "a"]}}
    assert flow.run({"z": "a"}).state == {}
    overridden = link(graph, {"work": Echo}, ports={"p": {"required": []}})
    assert overridden.run({"z": "a"}).state == {"y": {"z": "a"}}


def test_a_class_may_derive_each_nodes_ports_from_its_config():
    class Derived(Work):
        @classmethod
        def _resolve_ports(cls, config):
            return [Port(name) for name in config["needs"]], []

    def result(**config):
        return link(block(node("p", **config)), {"work": Derived}).run({"x": 0}).state

    assert (result(needs=["z"]), result(needs=[]), result()) == ({}, {"y": 1}, {"y": 1})


def test_ports_without_names_are_refused():
    with pytest.raises(fixir.FixirError, match="the class `Odd`"):
        link(block(), {"work": type("Odd", (Work,), {"input_ports": [3]})})


CHILD = SimpleNamespace(node_type="work", inputs={})


@pytest.mark.parametrize("children", [SimpleNamespace(specs=[CHILD]), [CHILD]])
def test_child_calls_are_refused_at_their_node(children):
    class Spawner(Work):
        async def forward(self, inputs, ctx):
            return children

    with pytest.raises(fixir.RunError, match="list of child calls") as raised:
        link(nested(1), {"work": Spawner}).run({"x": 0})
    assert raised.value.trace == "c > p"


def test_a_module_gives_its_classes_by_their_node_type(tmp_path):
    write(tmp_path / "g.json", block())
    source = """
class Base:
    async def forward(self, inputs, ctx): ...

class Double(Base):
    node_type = "work"
    async def forward(self, inputs, ctx):
        return {"y": inputs["x"] * 2}
"""
    write(tmp_path / "doubling.py", source)
    done = cli("run", "g.json", "--handlers", "doubling.py", "--input", '{"x": 4}', cwd=tmp_path)
    assert json.loads(done.stdout) == {"y": 8}


def test_attributes_of_ctx_last_for_one_node_and_one_run():
    def work(inputs, ctx):
        ctx.seen = [*(ctx.seen or ()), ctx.step]
        ctx._lost = 1
        assert (ctx.private, hasattr(ctx, "_lost")) == ({"seen": ctx.seen}, False)
        return {"y": ctx.seen}

    graph = counting(2)
    graph["nodes"] += [node("after"), graph_out("z")]
    graph["edges"] += canvas([], *["l_out.final_v after.x", "after.y out_z"] * 9)["edges"][-2:]
    flow = link(graph, {"work": work})
    assert flow.run({"x": 0}).state == flow.run({"x": 0}).state == {"y": [0, 1], "z": [2]}


@pytest.mark.parametrize("name", ["trace", "frame", "config", "location", "run", "session"])
def test_a_class_may_use_any_name_that_the_canvas_leaves_free(name):
    class Counter(Work):
        async def forward(self, inputs, ctx):
            setattr(ctx, name, (getattr(ctx, name) or 0) + 10)
            return {"y": getattr(ctx, name) + ctx.step}

    assert link(counting(3), {"work": Counter}).run({"x": 0}).state == {"y": 32}


def test_a_function_cannot_overwrite_what_ctx_has():
    with pytest.raises(fixir.RunError, match=r"use `ctx.private\['frame'\]`"):
        link(block(), {"work": lambda _, ctx: setattr(ctx, "frame", 1)}).run({"x": 0})


@pytest.mark.parametrize("watchers", [[], [Watcher()]])
@pytest.mark.parametrize("stub", [{}, {"*": lambda _: None}])
def test_views_have_each_viewers_last_inputs(watchers, stub):
    inner = counting(3)
    inner["nodes"] += [node("text", "textViewer"), node("idle", "metrics")]
    inner["edges"] += canvas([], *["p.y text.text", "p.never idle.metrics"] * 9)["edges"][-2:]
    flow = link(block(composite("c", inner)), {"work": increment} | stub)
    assert flow.run({"x": 0}, watchers=watchers).views == {"c__text": {"text": 3}}


def test_evict_drops_one_key_of_every_state():
    def work(inputs, ctx):
        memory = ctx.containers["m"]
        if ctx.step == 0:
            for name, key in (("a", None), ("a", "one"), ("b", "one"), ("a", "two")):
                memory.write(name, data=5, key=key)
        if ctx.step == 1:
            memory.evict("one")
        return {"y": [memory.read(*at) for at in (["a"], ["a", "one"], ["b", "one"], ["a", "two"])]}

    containers = [{"id": "m", "states": {"a": {"type": "counter"}, "b": {}}}]
    flow = link(counting(3, containers=containers, grants=["p m"]), {"work": work})
    assert flow.run({"x": 0}).state == {"y": [5, 0, None, 5]}
