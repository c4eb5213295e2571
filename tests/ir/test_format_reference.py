"""docs/ir.md is what another runtime is written from, so it may not fall behind the code."""

import re

import pytest

from fixir.ir.expressions import ARITY
from fixir.ir.instructions import OPERATIONS, Arm, Branch, Container, Variable, Wire
from fixir.ir.listing.notation import notation
from fixir.ir.program import Place
from fixir.ir.types import Field, Reducer, Schema
from fixir.runtime.canvas.nodes import BUILT_IN
from fixir.runtime.intrinsics.table import HANDLERS, MIDDLEWARE
from support import ROOT

PAGE = (ROOT / "docs" / "ir.md").read_text(encoding="utf-8")
RECORDS = (*OPERATIONS, Arm, Branch, Container, Variable, Wire, Place, Field, Reducer, Schema)


def test_the_opcodes_are_those_of_the_bundle():
    documented = set(re.findall(r"^\| (\d+) \| `(\w+)` \|", PAGE, re.MULTILINE))
    assert documented == {(str(n), notation(op).mnemonic) for n, op in enumerate(OPERATIONS)}


@pytest.mark.parametrize(
    "names",
    [[name for r in RECORDS for name in notation(r).hints], ARITY, HANDLERS, MIDDLEWARE, BUILT_IN],
    ids=["fields", "operators", "handlers", "middleware", "canvas nodes"],
)
def test_every_name_is_documented(names):
    assert [name for name in names if f"`{name}`" not in PAGE] == []
