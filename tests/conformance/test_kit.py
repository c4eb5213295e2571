"""fixir on the kit, as any other runtime would take it: from its files alone."""

import ast
import json
import re

import pytest

import fixir
from fixir.ir.expressions import ARITY, walk
from fixir.ir.instructions import OPERATIONS, expressions, imports
from fixir.ir.types import ReducerName
from fixir.runtime.canvas.nodes import BUILT_IN
from fixir.runtime.intrinsics.table import HANDLERS, MIDDLEWARE
from support import ROOT
from support.kit import HERE, files

KIT = {
    path.with_suffix(".fxb"): json.loads(path.read_bytes())
    for path in sorted(HERE.glob("kit/*.json"))
}
RUNS = [path for path in KIT if "refused" not in KIT[path]]


def refusal(path):
    with pytest.raises(fixir.BundleError, match="is not well formed") as refused:
        fixir.load(path)
    return refused.value.message


@pytest.mark.parametrize("path", RUNS, ids=lambda path: path.stem)
def test_a_bundle_ends_as_its_file_says(path):
    flow, found = fixir.link(fixir.load(path)), {"input": KIT[path]["input"]}
    try:
        result = flow.run(found["input"])
    except fixir.RunError as error:
        found["error"] = error.category
    else:
        found["state"] = result.state
        found |= {"signals": [pause.signal_id for pause in result.pauses]} if result.pauses else {}
    assert json.dumps(found, sort_keys=True) == json.dumps(KIT[path], sort_keys=True)


def test_every_instruction_operator_reducer_and_intrinsic_has_a_case():
    programs = [fixir.load(path).select().program for path in RUNS]
    code = [op for program in programs for op in program.code]
    used = {type(op) for op in code} | {name for op in code for name in imports(op)}
    used |= {expr.op for op in code for root in expressions(op) for expr, _ in walk(root)}
    used |= {f.reducer.name for program in programs for s in program.schemas for f in s.fields}
    assert {
        *OPERATIONS,
        *ARITY,
        *ReducerName.__args__,
        *HANDLERS,
        *MIDDLEWARE,
        *BUILT_IN,
    } - used == set()


def rules():
    """Yield a pattern for each complaint in the verifier's source."""
    for path in (ROOT / "ir" / "verify").glob("*.py"):
        tree = ast.parse(path.read_bytes())
        passed = {id(each.value) for each in ast.walk(tree) if isinstance(each, ast.Expr)}
        for each in ast.walk(tree):
            parts = each.values if isinstance(each, ast.JoinedStr) else [each]
            texts = [part.value for part in parts if isinstance(part, ast.Constant)]
            if id(each) not in passed and sum(str(text).count(" ") for text in texts) >= 3:
                yield ".*".join(map(re.escape, texts))


def test_each_rule_of_the_verifier_refuses_a_bundle():
    said = [refusal(path) for path in KIT if path not in RUNS]
    unmet = {rule for rule in rules() if not any(re.search(rule, text) for text in said)}
    # MessagePack cannot say a constant that is not plain data.
    assert [rule for rule in unmet if not re.search("constant.+of.+type|plain", rule)] == []


def test_the_files_are_those_of_their_sources():
    assert dict(files()) == {path.name: path.read_bytes() for path in HERE.glob("kit/*")}
