"""Whatever a user does at the prompt, the run is the same run."""

import random
from collections import Counter
from itertools import pairwise

import pytest

import fixir
from support import build
from support.debugger import Session
from support.random_graphs import random_fixture, visit

SEEDS = [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 30))]


def counting(calls):
    return {"visit": lambda state, ctx: calls.append(ctx.node_id) or visit(state, ctx)}


@pytest.mark.parametrize("seed", SEEDS)
def test_wandering_changes_neither_the_result_nor_the_calls(seed):
    bundle, plain, debugged = build(random_fixture(seed)), [], []
    expected = fixir.link(bundle, counting(plain)).run().state
    moves = ["s", "s", "s", "n", "r", "back", "rc", "c", "up", "where", "thread", "thread 2", "p"]
    script = ["b a", "watch n, n > 50", *random.Random(seed).choices(moves, k=60), "clear", "c"]
    assert Session(bundle, script, counting(debugged)).outcome.state == expected
    assert Counter(debugged) == Counter(plain)


@pytest.mark.parametrize("seed", SEEDS)
def test_each_hit_is_shown_once_however_one_moves_forwards(seed):
    bundle = build(random_fixture(seed))
    program = bundle.select().program
    breaks = [f"b {id}" for id in program.flat_ids[1::2]]

    def hits(moves):
        session = Session(bundle, [*breaks, "c", *moves, *"c" * 1_000], counting([]), 10_000)
        lines = "\n".join(session.replies).split("\n")
        assert session.outcome is not None
        pairs = pairwise(lines)
        return Counter(b.split("  ")[0] for a, b in pairs if a.startswith("Br") and b[0] == ">")

    assert hits(random.Random(seed).choices("snrc", k=40)) == hits([]) != Counter()
