"""Listing a program and compiling the listing gives the same program."""

import random
from math import inf, nan

import pytest

import fixir
from fixir.compiler.expressions import parse_expression
from fixir.ir.bundle import Bundle
from fixir.ir.case import Case
from fixir.ir.expressions import ARITY, Expr, apply, constant, read
from fixir.ir.instructions import Call, Commit, Compute, Halt
from fixir.ir.listing.formulas import formula
from fixir.ir.listing.printer import listing, listing_text
from fixir.ir.messagepack import pack
from fixir.ir.program import ROOT_PLACE, Place, Program
from fixir.ir.text import printable_lines
from fixir.ir.types import Field, Reducer, Schema, Type
from support import build, cli, corpus, corpus_files, graph, write
from support.listings import reassembled
from support.random_graphs import HANDLERS, random_fixture

NAMES = [
    *("", " ", "step 1", 'say "hi"', "it's", "back`tick", "back\\slash", "a.b", ".halt", "a:b"),
    *("line\nbreak", "\x1b[31m", "\x00", "\u2028", "\u202e", "\ud800", "\ud83d\ude00", "😀"),
    *("節点", "é", "नमस्ते", "true", "null", "nan", "in", "case", "halt", "1", "-", "a-", "a->b"),
    *("a~2", "__", "a__", "#", "(", "x", "list<int>", "a.b.c", "a.", "true.x"),
]
VALUES = [
    *(None, True, 0, 1, 1.0, -1, -0.0, 1e22, 1e-7, 0.1, inf, -inf, nan, b"", b"\x00\xff"),
    *(2**64, -(2**64), 2**4_096, -(2**20_000), [], {}, [[], {}], NAMES, dict.fromkeys(NAMES)),
    {1: "int", "1": "text", 2.5: "float", None: "null", False: "bool", b"k": "bytes", -inf: 0},
]


def one_node(op, schema=None, scenario=None):
    schemas = (schema or Schema(open=True),)
    program = Program((op, Commit(1), Halt()), (1, 1, 0), (ROOT_PLACE, Place(0, "a")), schemas)
    return Bundle((Case("main", program, scenario or {}),))


def outcome(bundle, name, handlers):
    visited = []

    def observe(event):
        visited.append((type(event), event.namespace))

    try:
        flow = fixir.link(bundle, handlers, name)
        state = flow.run(max_steps=300, clock=NoWaiting(), observers=[observe]).state
    except fixir.FixirError as error:
        return error.code, error.message, visited
    return repr(state), visited


class NoWaiting(fixir.Clock):
    async def sleep(self, seconds):
        pass


async def nothing(*_):
    return {}


@pytest.mark.parametrize("folder", ["openarmature", "generated", "canvas/graphs", "canvas/nested"])
@pytest.mark.slow
def test_every_program_of_the_corpus_lists_and_runs_the_same(folder):
    programs = 0
    for name in corpus_files(f"{folder}/**/*.yaml", f"{folder}/**/*.json"):
        try:
            bundle = fixir.compile(corpus(name))
        except fixir.CompileError:
            continue
        again = reassembled(bundle)
        for case, twin in zip(bundle.cases, again.cases, strict=True):
            assert pack(case.scenario) == pack(twin.scenario), name
            if case.program:
                programs += 1
                assert case.program.schemas == twin.program.schemas, name
                before, after = (outcome(b, case.name, {"*": nothing}) for b in (bundle, again))
                assert before == after, name
    assert programs


@pytest.mark.parametrize("seed", range(25))
def test_random_nested_graphs_list_and_run_the_same(seed):
    bundle = build(random_fixture(seed))
    results = [fixir.link(b, HANDLERS).run().state for b in (bundle, reassembled(bundle))]
    assert results[0] == results[1]


@pytest.mark.parametrize("name", NAMES, ids=ascii)
def test_any_text_may_be_a_name(name):
    field = Field(name, Type("list"), Reducer("dedupe_append", key=name), default=[])
    code = (
        Call(name),
        Compute({name: apply("index", read(name), constant(name))}),
        Commit(1),
        Halt(),
    )
    places = ROOT_PLACE, Place(0, name, subgraph=name), Place(1, name)
    program = Program(code, (1, 1, 1, 0), places, (Schema((field,), name),))
    case = Case(name, program, {name: name}, (name,))
    assert reassembled(Bundle((case,))).cases == (case,)
    text = listing_text([case])
    assert printable_lines(text) == text


@pytest.mark.parametrize("value", VALUES, ids=range(len(VALUES)))
def test_values_survive_exactly(value):
    schema = Schema((Field("x", Type("any"), default=value),))
    (case,) = reassembled(one_node(Call("f", value), schema, {"key": value})).cases
    kept = case.program.code[0].config, case.program.schemas[0].fields[0].default, case.scenario
    assert pack(kept) == pack((value, value, {"key": value}))
    computed = fixir.link(reassembled(one_node(Compute({"x": constant(value)})))).run().state
    assert pack(computed) == pack({"x": value})


def test_the_deepest_values_and_expressions_survive():
    value, expr = nan, constant(nan)
    for _ in range(200):
        value = [value]
    for _ in range(99):
        expr = apply("neg", expr)
    scenario = value
    for _ in range(198):
        scenario = {"k": scenario}
    reassembled(one_node(Compute({"x": expr, "y": constant(value)}), None, {"key": scenario}))


def random_expression(rng, depth):
    op = rng.choice(list(ARITY) if depth else ["const", "field"])
    if op in ("const", "field"):
        return Expr(op, value=rng.choice(["a", "not", "a b"] + [1, 2.5, None] * (op == "const")))
    count = rng.choice([0, 2]) if ARITY[op] is None else ARITY[op]
    return apply(op, *(random_expression(rng, depth - 1) for _ in range(count)))


def test_a_printed_expression_parses_to_itself():
    rng = random.Random(0)
    for _ in range(1_000):
        expr = random_expression(rng, 3)
        assert parse_expression(formula(expr)).expr == expr


@pytest.mark.parametrize(
    "text", ["a - (b - c) * -d", "not a == b or c and d", "(a < b) == c", "len(a.b[0]) in [1, {}]"]
)
def test_an_expression_has_no_needless_brackets(text):
    assert formula(parse_expression(text).expr) == text


def test_a_type_with_no_syntax_is_spelt_out():
    schema = Schema((Field("x", Type("list", (Type("a b"),)), presence="optional"),))
    assert reassembled(one_node(Call("f"), schema)).cases[0].program.schemas == (schema,)


def test_colliding_ids_keep_their_numbers_when_code_runs_in_another_order():
    def holding(name):
        return graph({name: {"noop": True}})

    nodes = {"a": {"subgraph": "first"}, "a__b": {"subgraph": "second"}}
    edges = [{"from": "a__b", "to": "a"}, {"from": "a", "to": "END"}]
    subgraphs = {"first": holding("b__c"), "second": holding("c")}
    bundle = build(graph(nodes, edges=edges, entry="a__b", subgraphs=subgraphs))
    program = reassembled(bundle).cases[0].program
    assert program.path(program.flat_ids.index("a__b__c~2")) == ("a__b", "c")


@pytest.mark.slow
def test_deep_nesting_is_not_indented_without_end():
    subgraphs = {f"g{i}": graph({"n": {"subgraph": f"g{i + 1}"}}) for i in range(1_000)}
    subgraphs["g1000"] = graph({"n": {"set": {"n": "n + 1"}}})
    again = reassembled(build(graph({"n": {"subgraph": "g0"}}, subgraphs=subgraphs)))
    assert fixir.link(again).run().state == {"n": 1}
    assert max(len(line.text) - len(line.text.lstrip()) for line in listing(again.cases)) <= 52


def test_every_instruction_has_a_line_that_knows_it():
    cases = build(random_fixture(3)).cases
    lines = [line for line in listing(cases) if line.address is not None]
    assert {(line.case, line.address, line.place) for line in lines} == {
        (0, address, place) for address, place in enumerate(cases[0].program.place_at)
    }


def test_dump_compile_dump_from_the_command_line(tmp_path):
    counting = graph({"count": {"set": {"n": "n + 1"}}})
    cases = [
        {"name": "from five", **counting, "initial_state": {"n": 5}},
        {
            "name": "broken",
            **counting,
            "entry": "none",
            "expected_compile_error": "no_declared_entry",
        },
    ]
    cases[1].pop("entry")
    text = cli("dump", write(tmp_path / "flow.json", {"cases": cases})).stdout
    assert "case broken errors=[no_declared_entry]" in text
    (tmp_path / "flow.fxir").write_text(text)
    assert cli("compile", "flow.fxir", "-o", "flow.fxb", cwd=tmp_path).returncode == 0
    assert cli("dump", "flow.fxb", cwd=tmp_path).stdout == text
    assert '"n": 6' in cli("run", "-", "--case", "from five", stdin=text).stdout
    line = text.split("\n").index("count:") + 1
    located = cli("locate", "flow.fxb", "count", "--case", "from five", cwd=tmp_path)
    assert f"flow.fxir:{line}:1" in located.stdout
