"""IR text as people edit it: what is accepted, and where mistakes are reported."""

import random
import re

import pytest

import fixir
from fixir.compiler.driver import compile_bytes
from fixir.ir.listing.printer import listing_text
from support import build, diagnose
from support.random_graphs import random_fixture

PROGRAM = """\
fxir 1
case main
schema 0
  field n int default=0
a:
  compute {n: (n + 1)}
  commit -> .halt
    arm (n < 3) -> a
.halt:
  halt
"""

# What to replace, and by what. The error must start at the `^`, and be the only one.
MISTAKES = [
    ("fxir 1\n", "^", "ir_syntax_error", "starts with the line"),
    ("fxir 1", "fxir ^3", "ir_version_unsupported", "none of the versions"),
    ("case main\n", "^", "ir_syntax_error", "belongs to no case"),
    ("case main", "^case", "ir_operand_invalid", "lacks its `name`"),
    ("case main", "case main dialect=^yaml", "ir_operand_invalid", "`fixture`, `canvas`"),
    ("case main", "case main\n^case main", "duplicate_key", "another case"),
    ("case main", "case main\nscenario initial_state=^3", "ir_malformed", "not a mapping"),
    ("case main", "case main\nscenario ^initial_state", "ir_operand_invalid", "key=value"),
    ("case main", "case main\nscenario k=1 ^k=2", "duplicate_key", "twice"),
    ("case main\nschema 0\n  field n int default=0", "^case main", "ir_malformed", "no schema"),
    ("schema 0", "schema ^1", "ir_operand_invalid", "`schema 0`"),
    ("int", "^integer", "ir_operand_invalid", "did you mean `int`"),
    ("field n int default=0", '^field n int default="0"', "ir_malformed", "expected int"),
    ("default=0", "default=0\n^field n int default=1", "ir_malformed", "same name"),
    ("default=0", "^defualt=0", "ir_operand_invalid", "did you mean `default`"),
    ("default=0", "default=^zero", "ir_operand_invalid", "double quotes"),
    ("default=0", 'default=^"zero', "ir_syntax_error", "does not end"),
    ("default=0", 'default=^"\\q"', "invalid_expression", "not an escape"),
    ("default=0", "default={1: 0, ^true: 1}", "duplicate_key", "earlier key"),
    ("default=0", "default=0 ^default=1", "ir_operand_invalid", "twice"),
    ("default=0", "default=^" + "9" * 5_000, "limit_exceeded", "digits"),
    ("default=0", "default=^0x" + "f" * 20_000, "limit_exceeded", "bits"),
    ("a:", "a: kind=^graph", "ir_operand_invalid", "only the root"),
    ("a:", "a: ^call f", "ir_operand_invalid", "name=value"),
    ("a:", "^a: name=b", "ir_label_invalid", "flat id, which is `b`"),
    ("a:", "a: parent=^b", "ir_label_invalid", "node `b`"),
    ("a:", "a:\n^a~2: name=a", "ir_label_invalid", "another node"),
    ("a:", "^b~2: name=b\na:", "ir_label_invalid", "flat id, which is `b`"),
    (".halt:", "^a:\n.halt:", "ir_label_invalid", "defined twice"),
    (".halt:", "^b.later:\n.halt:", "ir_label_invalid", "node `b`"),
    (".halt:", ".halt: ^kind=node", "ir_operand_invalid", "first label"),
    ("commit", "^comit", "ir_syntax_error", "did you mean `commit`"),
    ("commit -> .halt", "commit ^.halt", "ir_operand_invalid", "write `-> label`"),
    ("commit -> .halt", "^commit", "ir_operand_invalid", "`-> label`"),
    ("commit -> .halt", "commit -> ^.hlat", "ir_label_invalid", "did you mean `.halt`"),
    ("commit -> .halt", "commit otherwise=^2", "ir_operand_invalid", "expected a label"),
    ("commit -> .halt", "a.on:\n^commit -> a.on", "ir_malformed", "does not land on a node"),
    ("  commit", "^arm (n) -> a\ncommit", "ir_syntax_error", "directly under `commit`"),
    ("(n < 3)", "(n < ^* 3)", "invalid_expression", "unexpected `*`"),
    ("(n < 3)", "^n", "ir_operand_invalid", "in brackets"),
    ("{n: (n + 1)}", "^{n: (n + 1)", "ir_syntax_error", "never closed"),
    ("{n: (n + 1)}", "{n: (n + 1)}^}", "ir_syntax_error", "closes nothing"),
    ("{n: (n + 1)}", "{n: (n + 1) ^m: (2)}", "ir_syntax_error", "unexpected `m"),
    ("{n: (n + 1)}", "^[]", "ir_operand_invalid", "expected a mapping"),
    ("{n: (n + 1)}", "{n: (n + 1)} -> ^a", "ir_operand_invalid", "does not jump"),
    ("compute {n: (n + 1)}", "^compute {n: (m + 1)}", "ir_malformed", "no field `m`"),
    ("compute {n: (n + 1)}", "^compute {n: {op: pow}}", "ir_malformed", "not an operator"),
    ("compute {n: (n + 1)}", "enter schema=^true", "ir_operand_invalid", "an integer"),
    ("compute {n: (n + 1)}", "^leave", "ir_malformed", "out of place"),
    ("  halt", "  halt\n^halt", "ir_malformed", "after the halt"),
]


@pytest.mark.parametrize(("old", "new", "code", "words"), MISTAKES, ids=range(len(MISTAKES)))
def test_a_mistake_gives_one_error_in_its_place(old, new, code, words):
    marked = PROGRAM.replace(old, new, 1)
    (found,) = diagnose(marked.replace("^", ""), "edited.fxir")
    assert (found.code, found.span[0]) == (code, marked.index("^")), found.render()
    assert words in found.render()


def test_all_mistakes_are_reported_together_up_to_a_bound():
    assert [d.line for d in diagnose(PROGRAM + "?\nhalt\n?\n", "f.fxir")] == [11, 13]
    found = diagnose(PROGRAM + "?\n" * 1_000, "f.fxir")
    assert (len(found), found[-1].code) == (51, "limit_exceeded")


def test_layout_and_comments_are_free():
    edited = """
        # Counts to three.
        fxir 1  # (
        case "main"
        schema 0
        field name=n type=int default=0x0

        a:  # it's the only node
        compute values = {
            "n": (n +
                  1),  # ]
        }
        commit otherwise=.done
        arm (n < 3)->a
        .done:
        halt"""
    bundle = build(edited.replace("\n", "\r\n"), "<stdin>")
    assert listing_text(bundle.cases) == listing_text(build(PROGRAM, "f.FXIR").cases)
    assert fixir.link(bundle).run().state == {"n": 3}


def test_a_failure_at_run_time_points_into_the_listing():
    with pytest.raises(fixir.RunError) as raised:
        fixir.link(build(PROGRAM.replace("n + 1", "1 // n"), "edited.fxir")).run()
    assert "edited.fxir:6:3" in raised.value.render()


@pytest.mark.parametrize(
    ("text", "limits"),
    [
        (PROGRAM, {"instructions": 2}),
        (PROGRAM, {"source_items": 10}),
        (PROGRAM, {"document_depth": 1}),
        (PROGRAM + "a__b:\na__b__c:\n", {"inlining_depth": 2}),
        (PROGRAM.replace("default=0", "default=256"), {"integer_bits": 8}),
        (PROGRAM.replace("default=0", "default=" + "[" * 100_000), {}),
        (PROGRAM.replace("(n + 1)", "{op: neg, operands: [" * 150 + "(n)" + "]}" * 150), {}),
        (PROGRAM.replace("(n + 1)", "(" + "-" * 5_000 + "n)"), {}),
    ],
    ids=range(8),
)
def test_limits_hold(text, limits):
    found = diagnose(text, "f.fxir", limits=fixir.Limits(**limits))
    assert [d.code for d in found] == ["limit_exceeded"]


def test_a_program_may_reach_the_limit_of_instructions():
    assert diagnose(PROGRAM, "f.fxir", limits=fixir.Limits(instructions=3)) == ()


def test_mutated_listings_compile_or_get_located_errors():
    rng, accepted = random.Random(0), 0
    texts = [listing_text(build(random_fixture(seed)).cases) for seed in range(12)]
    tokens = re.findall(r'\w+|"[^"\n]*"|\s+|.', min(texts, key=len))
    for _ in range(250):
        mutant = tokens.copy()
        at = rng.randrange(len(mutant))
        mutant[at : at + rng.randrange(3)] = rng.sample(tokens, rng.randrange(2))
        outcome = compile_bytes("f.fxir", "".join(mutant).encode())
        accepted += outcome.bundle is not None
        assert outcome.bundle or all(found.line for found in outcome.diagnostics)
    assert 0 < accepted < 250
