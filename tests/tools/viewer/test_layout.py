import random
from itertools import combinations, pairwise

import pytest

import fixir
from fixir.ir.errors import FixirError
from fixir.tools.export.outline import outline
from fixir.tools.viewer import drawing as boxes
from fixir.tools.viewer import layout
from fixir.tools.viewer.layout import Link, lay_out
from support import build, corpus, corpus_files, graph

COUNT = {"set": {"n": "n + 1"}}


def overlap(a, b):
    return a.left < b.right and b.left < a.right and a.top < b.bottom and b.top < a.bottom


def holds(outer, x, y, slack=0.01):
    """A negative `slack` leaves the border out."""
    across = outer.left - slack <= x <= outer.right + slack
    return across and outer.top - slack <= y <= outer.bottom + slack


def along(route):
    for (x0, y0), (x1, y1) in pairwise(route.points):
        for t in (step / 8 for step in range(9)):
            yield x0 + (x1 - x0) * t, y0 + (y1 - y0) * t


def drawing(source):
    return boxes.draw(outline(build(source).select().program))


@pytest.mark.parametrize("seed", range(40))
def test_nothing_overlaps_and_no_edge_crosses_a_box(seed):
    choose = random.Random(seed)
    count = choose.randint(1, 14)
    sizes = [(choose.randint(20, 300), choose.choice([28, 40, 200])) for _ in range(count)]
    ends = {(choose.randrange(count), choose.randrange(count)) for _ in range(2 * count - seed % 9)}
    links = [
        Link(*pair, choose.choice([None, (90, 18)]), choose.random() < 0.2) for pair in sorted(ends)
    ]

    laid = lay_out(sizes, links)

    assert [(box.width, box.height) for box in laid.boxes] == sizes
    rects = [*laid.boxes, *(route.label for route in laid.routes if route.label)]
    assert not any(overlap(a, b) for a, b in combinations(rects, 2))
    whole = type(rects[0])(0, 0, *laid.size)
    assert all(holds(whole, r.left, r.top) and holds(whole, r.right, r.bottom) for r in rects)
    for link, route in zip(links, laid.routes, strict=True):
        assert holds(laid.boxes[link.source], *route.points[0])
        assert holds(laid.boxes[link.target], *route.points[-1])
        assert (route.label is None) == (link.label is None)
        assert not any(holds(box, x, y, -0.01) for x, y in along(route) for box in laid.boxes)


def test_only_the_edge_that_closes_a_loop_runs_upwards():
    laid = lay_out([(40, 20)] * 4, [Link(0, 1), Link(1, 2), Link(2, 0), Link(3, 0)])
    assert laid.boxes[0].top < laid.boxes[1].top < laid.boxes[2].top
    assert [route.returns for route in laid.routes] == [False, False, True, False]


def test_a_link_that_is_known_to_close_a_loop_runs_upwards():
    laid = lay_out([(40, 20)] * 2, [Link(0, 1, returns=True), Link(1, 0)])
    assert [route.returns for route in laid.routes] == [True, False]


@pytest.mark.parametrize("name", corpus_files("canvas/graphs/*.json"))
def test_every_node_and_wire_of_a_canvas_graph_is_drawn(name):
    picture = outline(fixir.compile(corpus(name)).select().program)
    drawn = boxes.draw(picture)
    assert {shape.index for shape in drawn.shapes} >= set(range(1, len(picture.boxes)))
    assert {arrow for line in drawn.lines for arrow in line.arrows} == set(
        range(len(picture.arrows))
    )
    leaves = [shape.rect for shape in drawn.shapes if not shape.holds_others]
    assert not any(overlap(a, b) for a, b in combinations(leaves, 2))


def test_composites_hold_their_nodes():
    branches = {"left": {"subgraph": "inner"}, "right": {"call": COUNT}}
    nodes = {"a": {"subgraph": "inner"}, "b": {"parallel_branches": {"branches": branches}}}
    drawn = drawing(graph(nodes, subgraphs={"inner": graph({"x": COUNT, "y": COUNT})}))

    shapes = {shape.index: shape for shape in drawn.shapes}
    assert {shape.box.name for shape in drawn.shapes if shape.holds_others} == {"a", "b", "left"}
    for shape in drawn.shapes:
        if shape.depth:
            outer, rect = shapes[shape.box.parent].rect, shape.rect
            assert holds(outer, rect.left, rect.top, -1) and holds(
                outer, rect.right, rect.bottom, -1
            )


@pytest.mark.slow
def test_a_graph_of_thousands_of_nodes_is_drawn():
    drawn = drawing(graph({f"n{index}": COUNT for index in range(3_000)}))
    tops = [shape.rect.top for shape in drawn.shapes if shape.box.kind == "node"]
    assert len(tops) == 3_000 and tops == sorted(set(tops))


@pytest.mark.parametrize(("module", "limit"), [(boxes, "MOST_BOXES"), (layout, "MOST_NODES")])
def test_a_graph_over_a_limit_is_refused(monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 5)
    with pytest.raises(FixirError, match="too large to draw") as refusal:
        drawing(graph(dict.fromkeys("abcd", COUNT)))
    assert refusal.value.code == "too_large_to_view"
