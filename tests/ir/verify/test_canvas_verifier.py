"""A canvas program that the verifier accepts links, and then runs to an end."""

import random

import pytest
from attrs import evolve, fields_dict

import fixir
from fixir.ir.instructions import Container, Loop, Repeat, Send, Start, Take, Variable, Wire
from fixir.ir.verify.verifier import faults
from support import build
from support.canvas_graphs import canvas, composite, counting, graph_in, loop

INNER = counting(2, containers=[{"id": "m", "states": {"s": {}}}], grants=["p m"])
WIRES = ("in_x l_in.iterout_v", "l_in.iterout_v k.x", "k.y l_out.v")
GRAPH = canvas([graph_in("x"), *loop("l", budget=2), composite("k", INNER)], *WIRES)


def replaced(column, index, value):
    return (*column[:index], value, *column[index + 1 :])


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        (Take, {"skip": 0}, "jumps astray"),
        (Send, {"then": -1}, "not followed by the rest of its node"),
        (Send, {"wires": (Wire("y", 99, "x"),)}, "with no code"),
        (Take, {"grants": (1,)}, "container that does not exist"),
        (Loop, {"end": 2}, "jumps astray"),
        (Repeat, {"budget": 0}, "budget"),
        (Repeat, {"skip": -3}, "does not land after the loop"),
        (Repeat, {"skip": 8}, "does not land after the loop"),
        (Start, {"containers": (Container("m", "m", (Variable("s", "counter"),)),)}, "a number"),
    ],
)
def test_rules(kind, change, message):
    program = build(GRAPH).select().program
    at = next(at for at, op in enumerate(program.code) if type(op) is kind)
    code = replaced(program.code, at, evolve(program.code[at], **change))
    [fault] = faults(evolve(program, code=code))
    assert message in fault.message


def test_the_dialects_do_not_mix():
    assert list(faults(evolve(build(GRAPH).select().program, dialect="fixture")))


def mutated(program, rng):
    at = rng.randrange(len(program.code))
    op = program.code[at]
    numbers = [name for name in fields_dict(type(op)) if isinstance(getattr(op, name), int)]
    if rng.random() < 0.2:
        return evolve(
            program, place_at=replaced(program.place_at, at, rng.choice(program.place_at))
        )
    if numbers and rng.random() < 0.7:
        op = evolve(op, **{rng.choice(numbers): rng.randint(-9, 9)})
    else:
        op = rng.choice(program.code)
    return evolve(program, code=replaced(program.code, at, op))


def test_any_accepted_mutation_runs_to_its_end():
    bundle, rng, accepted = build(GRAPH), random.Random(5), 0
    for _ in range(1_500):
        program = mutated(mutated(bundle.cases[0].program, rng), rng)
        if not any(faults(program)):
            accepted += 1
            changed = evolve(bundle, cases=(evolve(bundle.cases[0], program=program),))
            fixir.link(changed, {"work": lambda _: {"y": 1}}).run({"x": 0}, max_steps=5_000)
    assert 30 < accepted < 1_000
