"""Any wiring is refused with a located error, or runs as its own flat form does."""

import json
import random

import pytest

import fixir
from fixir.compiler.canvas.export import flatten_bytes
from support import build
from support.canvas_graphs import canvas, composite, graph_in, graph_out, loop, node


def random_canvas(rng, depth, loops):
    nodes = [graph_in("x"), graph_out("y"), *(node(f"n{i}") for i in range(rng.randint(1, 4)))]
    for i in range(rng.randint(0, 2) if depth else 0):
        nodes.append(composite(f"k{i}", random_canvas(rng, depth - 1, loops)))
    ends = [(f"{each['id']}.x", f"{each['id']}.y") for each in nodes[2:]]
    rng.shuffle(ends)
    for i in range(rng.choice([0, 0, 1, 2]) if loops else 0):
        nodes += loop(f"l{i}", budget=2)
        ends.insert(at := rng.randint(0, len(ends)), (f"l{i}_in.iterout_v",) * 2)
        ends.insert(rng.randint(at + 1, len(ends)), (f"l{i}_out.v", f"l{i}_out.final_v"))
    sources, targets = ["in_x", *(out for _, out in ends)], [*(into for into, _ in ends), "out_y"]
    wires = [f"{source} {target}" for source, target in zip(sources, targets, strict=True)]
    wires += (f"{rng.choice(sources)} {rng.choice(targets)}" for _ in range(rng.randint(0, 2)))
    if rng.random() < 0.4:
        nodes.append(node("aside"))
        wires += (f"{rng.choice(sources)} aside.x", "aside.y out_y")
    if rng.random() < 0.2:
        wires += (f"gone.y {rng.choice(targets)}", f"{rng.choice(sources)} gone.x")
    rng.shuffle(nodes)
    return canvas(nodes, *wires)


def firings(graph):
    made = []

    def work(inputs, ctx):
        made.append((ctx.node_id, inputs))
        return {"y": len(made)}

    return fixir.link(build(graph), {"work": work}).run({"x": 0}).state, made


@pytest.mark.parametrize("seeds", [30, pytest.param(300, marks=pytest.mark.slow)])
def test_random_wiring(seeds):
    ran = 0
    for seed in range(seeds):
        graph = random_canvas(random.Random(seed), 2, loops=seed % 2)
        flattening = flatten_bytes("g.json", json.dumps(graph).encode())
        assert all(found.line for found in flattening.diagnostics), seed
        if flattening.graph:
            ran += 1
            assert firings(graph) == firings(flattening.graph), seed
    assert ran > seeds / 2
