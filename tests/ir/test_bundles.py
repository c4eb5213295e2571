import math
import random

import msgpack
import pytest
from attrs import evolve

import fixir
from fixir.ir import instructions as ops
from fixir.ir.bundle import BUNDLE_MAGIC, from_bytes, seal, unseal
from fixir.ir.expressions import Expr, read
from fixir.ir.program import Place
from fixir.ir.types import Field, Schema, Type
from support import appended, build, graph, link
from support.random_graphs import HANDLERS, random_fixture

STEP = {"set": {"n": "n + 1"}}
FAN_OUT = {"subgraph": "s", "count": 2, "collect_field": "n", "target_field": "out"}
SOURCE = graph(
    {
        "a": STEP | {"middleware": [{"type": "timing"}]},
        "b": {"subgraph": "s"},
        "c": {"fan_out": FAN_OUT},
        "d": {"parallel_branches": {"branches": {"x": {"subgraph": "s"}, "y": {"call": STEP}}}},
    },
    {"n": 0, "out": appended()},
    subgraphs={"s": graph({"inner": STEP})},
)


def test_values_survive_exactly():
    flow = link("""
        state:
          fields:
            x:
              type: any
              default:
                1: [123456789012345678901234567890, -18446744073709551617, 0x10, 1.0, -0.0, .inf]
                "1": "π 😀 \\0"
                null: ~
                2.5: {false: []}
            y: {type: list, default: [], reducer: append}
            z: {type: float, default: .nan}
        entry: a
        nodes: {a: {update: {y: [1]}}, b: {update: {y: [true]}}, c: {update: {y: [1.0]}}}
        edges: [{from: a, to: b}, {from: b, to: c}, {from: c, to: END}]
    """)
    state = flow.run().state
    numbers = [123456789012345678901234567890, -(2**64) - 1, 16, 1.0, -0.0, math.inf]
    assert repr(state["x"]) == repr({1: numbers, "1": "π 😀 \0", None: None, 2.5: {False: []}})
    assert (repr(state["y"]), math.isnan(state["z"])) == ("[1, True, 1.0]", True)
    assert link(graph({"a": {"noop": True}}, {"s": "\ud800"})).run().state == {"s": "\ud800"}


def test_every_truncation_and_every_altered_byte_is_refused():
    data = build(graph({"a": STEP})).to_bytes()
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]):
            with pytest.raises(fixir.BundleError):
                from_bytes(damaged)


def test_a_newer_bundle_and_an_oversized_one_say_so(tmp_path):
    data = build(SOURCE).to_bytes()
    with pytest.raises(fixir.BundleError, match="format version 3"):
        from_bytes(data[:4] + b"\0\3" + data[6:])
    (tmp_path / "f.fxb").write_bytes(data)
    with pytest.raises(fixir.FixirError, match="limit of 100 bytes"):
        fixir.load(tmp_path / "f.fxb", limits=fixir.Limits(bundle_bytes=100))


def replacing(kind, replace):
    def edit(program):
        at = next(at for at, op in enumerate(program.code) if type(op) is kind)
        code = (*program.code[:at], replace(program.code[at]), *program.code[at + 1 :])
        return evolve(program, code=code)

    return edit


def changing(kind, **changes):
    return replacing(kind, lambda op: evolve(op, **changes))


def with_schema(*fields):
    return lambda program: evolve(program, schemas=(*program.schemas, Schema(fields)))


MALFORMED = [
    (changing(ops.Commit, otherwise=1000), "does not land"),
    (changing(ops.Commit, otherwise=-1000), "does not land"),
    (changing(ops.Commit, otherwise=2), "does not land"),
    (changing(ops.Commit, otherwise=0), "does not land"),
    (changing(ops.Wrap, end=2), "range does not end"),
    (changing(ops.Wrap, end=-5), "out of place"),
    (changing(ops.Enter, schema=9), "schema 9 does not exist"),
    (changing(ops.Enter, schema=-1), "schema -1 does not exist"),
    (changing(ops.Enter, inputs=(("n", "ghost"),)), "no field `ghost`"),
    (changing(ops.FanOut, count=None), "items or a count"),
    (changing(ops.FanOut, end=100), "goes on after"),
    (changing(ops.Fork, branches=()), "do not tile"),
    (changing(ops.Compute, values={"n": Expr("exec")}), "not an operator"),
    (changing(ops.Compute, values={"n": Expr("+", (read("n"),))}), "number of operands"),
    (changing(ops.Compute, values={"n": read("ghost")}), "no field `ghost`"),
    (changing(ops.Wrap, config=msgpack.Timestamp(1)), "not plain data"),
    (changing(ops.Wrap, config=2**65_536), "more than the limit of 65,536 bits"),
    (replacing(ops.Enter, lambda _: ops.Leave()), "out of place"),
    (replacing(ops.Leave, lambda _: ops.Return()), "inlining tree"),
    (replacing(ops.Halt, lambda _: ops.Return()), "inlining tree"),
    (replacing(ops.Compute, lambda _: ops.Halt()), "out of place"),
    (lambda p: evolve(p, code=p.code[:-1], place_at=p.place_at[:-1]), "ends inside"),
    (lambda p: evolve(p, place_at=(99, *p.place_at[1:])), "does not exist"),
    (lambda p: evolve(p, places=(*p.places, Place(99, "x"))), "not inside an earlier"),
    (lambda p: evolve(p, places=(*p.places, Place(0, "a"))), "same path"),
    (lambda p: evolve(p, schemas=()), "no schema"),
    (with_schema(Field("x", Type("int"), default="one")), "expected int"),
    (with_schema(Field("x", Type("dict", (Type("int"),)), default={})), "type arguments"),
]


@pytest.mark.parametrize(("edit", "words"), MALFORMED)
def test_a_malformed_program_with_a_valid_checksum_is_refused(edit, words):
    bundle = build(SOURCE)
    case = evolve(bundle.cases[0], program=edit(bundle.cases[0].program))
    with pytest.raises(fixir.BundleError, match=words):
        from_bytes(evolve(bundle, cases=(case,)).to_bytes())


def test_an_unknown_key_of_any_type_is_refused():
    contents = unseal(BUNDLE_MAGIC, build(SOURCE).to_bytes(), "")
    contents["cases"][0]["program"]["schemas"][0][7] = None
    with pytest.raises(fixir.BundleError, match="unknown key `7`"):
        from_bytes(seal(BUNDLE_MAGIC, contents))


@pytest.mark.parametrize(
    ("kind", "data", "words"),
    [
        (ops.Take, {"skip": 1, "required": "ab"}, "expected list, found str"),
        (ops.Take, {"skip": True}, "expected int, found bool"),
        (ops.Take, {"skip": None}, "expected int, found null"),
        (ops.Take, {}, "skip"),
        (ops.Leave, {"outputs": [["a", "b", "c"]]}, "expected 2 items, found 3"),
        (ops.Leave, [], "expected dict, found list"),
        (ops.Update, {"values": {1: 2}}, "expected str, found int"),
        (ops.Fork, {"end": 1, "branches": [], "error_policy": []}, "none of fail_fast, collect"),
        (
            ops.Trap,
            {"category": "", "message": "", "value": {"op": "not", "operands": [3]}},
            "expected dict",
        ),
    ],
)
def test_an_operand_of_the_wrong_type_is_refused(kind, data, words):
    contents = unseal(BUNDLE_MAGIC, build(SOURCE).to_bytes(), "")
    contents["cases"][0]["program"]["pool"].append([ops.OPERATIONS.index(kind), data])
    with pytest.raises(fixir.BundleError, match=words):
        from_bytes(seal(BUNDLE_MAGIC, contents))


@pytest.mark.parametrize(
    ("table", "row", "words"),
    [
        ("code", 2**20_000, "no entry <an integer"),
        ("pool", [2**20_000, {}], "no operation has"),
        ("pool", [-1, {}], "no operation has"),
    ],
    ids=["index", "opcode", "negative"],
)
def test_an_index_far_out_of_range_is_refused(table, row, words):
    contents = unseal(BUNDLE_MAGIC, build(SOURCE).to_bytes(), "")
    contents["cases"][0]["program"][table][0] = row
    with pytest.raises(fixir.BundleError, match=words):
        from_bytes(seal(BUNDLE_MAGIC, contents))


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


@pytest.mark.parametrize("seed", range(12))
def test_a_resealed_mutant_is_refused_or_runs_without_a_crash(seed):
    rng = random.Random(seed)
    data = build(SOURCE if seed % 2 else random_fixture(seed)).to_bytes()
    refused = 0
    for _ in range(100):
        contents = unseal(BUNDLE_MAGIC, data, "")
        holder, key = rng.choice([*slots(contents["cases"])])
        nearby = holder[key] + rng.choice([-1, 1]) if type(holder[key]) is int else 0
        holder[key] = rng.choice([nearby, nearby, -1, 2**70, None, "n", [], {}, True, 0.5, b""])
        try:
            bundle = from_bytes(seal(BUNDLE_MAGIC, contents))
            fixir.link(bundle, HANDLERS).run(
                max_steps=200, observers=[lambda event: event.namespace]
            )
        except fixir.FixirError as error:
            assert error.render()
            refused += isinstance(error, fixir.BundleError)
    assert refused > 30
