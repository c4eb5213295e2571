"""Canvas graphs for tests, written briefly."""

from itertools import pairwise


def node(id, type="work", **config):
    return {"id": id, "type": type, "config": config}


def graph_in(port, id=None):
    return node(id or f"in_{port}", "graphIn", portName=port)


def graph_out(port, id=None):
    return node(id or f"out_{port}", "graphOut", portName=port)


def loop(name, carried=("v",), seeds=(), budget=None, required=True):
    """Return the pivots `<name>_in` and `<name>_out`. The `seeds` persist."""
    slots = [{"name": seed, "persist": True} for seed in seeds]
    ports = [{"name": port, "required": required} for port in carried]
    return [
        node(f"{name}_in", "iterIn", pairedWith=f"{name}_out", initPorts=slots, step_budget=budget),
        node(f"{name}_out", "iterOut", pairedWith=f"{name}_in", ports=ports),
    ]


def canvas(nodes, *wires, grants=(), **more):
    """A wire is `source.handle target.handle`, where `value` may be left out.

    A grant is `node container`.
    """
    edges = []
    for number, wire in enumerate(wires):
        (source, _, output), (target, _, input) = (end.partition(".") for end in wire.split())
        ends = {"source": source, "sourceHandle": output or "value", "target": target}
        edges.append({"id": f"e{number}", **ends, "targetHandle": input or "value"})
    access = [
        {"id": f"g{number}", "node_id": grant.split()[0], "container_id": grant.split()[1]}
        for number, grant in enumerate(grants)
    ]
    return {"eval_graph": False, "nodes": nodes, "edges": edges, "access_grants": access, **more}


def composite(id, subgraph):
    return {"id": id, "type": "compositeNode", "subgraph": subgraph}


def block(inner=None, **more):
    """Return a graph from the port `x`, through `inner` or else a node `p`, to the port `y`."""
    inner = inner or node("p")
    nodes = [graph_in("x"), inner, graph_out("y")]
    return canvas(nodes, f"in_x {inner['id']}.x", f"{inner['id']}.y out_y", **more)


def siblings(count):
    """Return a chain of `count` composites."""
    names = [f"c{number}" for number in range(count)]
    nodes = [graph_in("x"), *(composite(name, block()) for name in names), graph_out("y")]
    links = (f"{a}.y {b}.x" for a, b in pairwise(names))
    return canvas(nodes, f"in_x {names[0]}.x", *links, f"{names[-1]}.y out_y")


def nested(depth):
    """Return a node `p` within `depth` composites, each called `c`."""
    graph = block()
    for _ in range(depth):
        graph = block(composite("c", graph))
    return graph


def counting(budget=None, **more):
    """Return a graph that takes `x` round the loop `l` through the node `p`, and gives `y`."""
    nodes = [graph_in("x"), *loop("l", budget=budget), node("p"), graph_out("y")]
    wires = ["in_x l_in.iterout_v", "l_in.iterout_v p.x", "p.y l_out.v", "p.done l_out.stop"]
    return canvas(nodes, *wires, "l_out.final_v out_y", **more)


def increment(inputs):
    return {"y": inputs["x"] + 1}
