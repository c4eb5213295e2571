"""Small canvas graphs for the library's tests, and seeded random ones."""

import random
from itertools import count

from fixir.compiler.canvas.export import flatten_bytes
from fixir.tools.library.documents import serialise


def node(id, type="work", **config):
    return {"id": id, "type": type, "config": config}


def graph_in(id, port):
    return node(id, "graphIn", portName=port)


def graph_out(id, port):
    return node(id, "graphOut", portName=port)


def canvas(nodes, wires, **more):
    """A node may be given as its id, and a wire is `source.handle target.handle`."""
    keys = ("source", "sourceHandle", "target", "targetHandle")
    edges = [
        {"id": f"e{number}", **dict(zip(keys, wire.replace(".", " ").split(" "), strict=True))}
        for number, wire in enumerate(wires)
    ]
    nodes = [node(each) if isinstance(each, str) else each for each in nodes]
    return {"name": "Sample", "description": "", "nodes": nodes, "edges": edges, **more}


def chain(**more):
    return canvas(
        [graph_in("start", "text"), "a", "b", graph_out("end", "result")],
        ["start.value a.in", "a.out b.in", "b.out end.value"],
        **more,
    )


def pivots(name, **config):
    return [
        node(f"{name}_in", "iterIn", pairedWith=f"{name}_out", initPorts=[{"name": "v"}], **config),
        node(f"{name}_out", "iterOut", pairedWith=f"{name}_in", ports=[{"name": "v"}]),
    ]


def looping(**more):
    return canvas(
        ["seed", *pivots("loop"), "body", "viewer", graph_out("end", "result")],
        [
            "seed.out loop_in.init_v",
            "loop_in.init_v body.in",
            "loop_in.iterout_v body.in",
            "body.out loop_out.v",
            "body.out viewer.in",
            "loop_out.final_v end.value",
        ],
        **more,
    )


def container(id, *states):
    return {"id": id, "states": {state: {"type": "accumulator"} for state in states or ["log"]}}


def grants(*pairs):
    return [
        {"id": f"g{number}", "node_id": holder, "container_id": held}
        for number, (holder, held) in enumerate(pairs)
    ]


def nested(depth):
    graph = chain()
    for _ in range(depth):
        composite = {"id": "c", "type": "compositeNode", "subgraph": graph}
        nodes = [graph_in("start", "text"), composite, graph_out("end", "result")]
        graph = canvas(nodes, ["start.value c.text", "c.result end.value"])
    return graph


def flat(graph):
    flattening = flatten_bytes("graph.json", serialise(graph))
    assert flattening.graph, "\n".join(map(str, flattening.diagnostics))
    return flattening.graph


_IDS = ["a", "b", "a__b", "block", "block__a", "in_x", "out_x", "to_in_x", "節点", "é", "e0", "c"]
_HANDLES = ["x", "y", "x_2", "", "default", "input", "値"]


def random_canvas(seed):
    """Every node and container has a `tag`, an unused key that tells it apart under any id."""
    rng, tags = random.Random(seed), count()

    def level(depth, around):
        own = rng.sample(["mem", "graph_state", "block__mem"], rng.randint(0, 2))
        nodes, outputs, wires, workers = [graph_in("start", "x")], ["start.value"], [], []

        def feed(*inputs):
            wires.extend(f"{rng.choice(outputs)} {target}" for target in inputs)

        for id in rng.sample(_IDS, rng.randint(2, 3 if depth else 8)):
            kind = rng.random()
            if kind < 0.2 and depth < 2:
                nodes.append({"id": id, "subgraph": level(depth + 1, around + own)})
                feed(*[f"{id}.x"] * rng.randint(1, 2))
                outputs.append(f"{id}.y")
            elif kind < 0.3 and not depth:
                nodes += [*pivots(id, step_budget=2), node(id)]
                feed(f"{id}_in.init_v")
                wires += [f"{id}_in.init_v {id}.x", f"{id}.y {id}_out.v"]
                outputs.append(f"{id}_out.final_v")
                workers.append(id)
            else:
                nodes.append(node(id))
                feed(*(f"{id}.{handle}" for handle in rng.choices(_HANDLES, k=rng.randint(0, 3))))
                outputs += [f"{id}.{handle}" for handle in rng.sample(_HANDLES, 2)]
                workers.append(id)
        nodes.append(graph_out("end", "y"))
        feed("end.value", "end.value")
        rng.shuffle(wires)
        rng.shuffle(nodes)
        pairs = [(id, held) for id in workers for held in sorted({*own, *around})]
        return canvas(
            [each | {"tag": next(tags)} for each in nodes],
            wires,
            containers=[container(id) | {"tag": next(tags)} for id in own],
            access_grants=grants(*rng.sample(pairs, len(pairs) // 2)),
        )

    return level(0, [])
