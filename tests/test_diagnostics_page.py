"""Keeps docs/diagnostics.md complete, and its examples true."""

import ast
import re
import shutil

import pytest
import yaml

from support import ROOT, diagnose, write
from test_manual import BLOCK, execute

PAGE = (ROOT / "docs" / "diagnostics.md").read_text(encoding="utf-8")
BASE = BLOCK.search(PAGE)[3]
EXAMPLES = [
    (section.split("\n")[0], *row)
    for section in PAGE.split("\n## ")
    for row in re.findall(r"^\| `(\w+)`.* \| `([^`]+)` \|$", section, re.MULTILINE)
]
RAISERS = re.compile(r"(Error|Fault|Refusal|Diagnostic|Trap|\.error|\.warning|\.note|complain)$")


def changed(example):
    change = yaml.safe_load(example)
    return yaml.safe_load(BASE) | ({"nodes": change} if "a" in change else change)


@pytest.mark.parametrize(("section", "code", "example"), EXAMPLES, ids=[row[1] for row in EXAMPLES])
@pytest.mark.slow
def test_an_example_gives_its_code(section, code, example, tmp_path):
    compiled = {
        "Fixtures": lambda: diagnose(changed(example)),
        "Canvas graphs": lambda: diagnose(example, "f.json"),
        "IR text": lambda: diagnose(example.replace(" / ", "\n"), "f.fxir"),
    }
    if section in compiled:
        assert code in [found.code for found in compiled[section]()]
        return
    command = {"Running": "fixir run f.json", "Testing": "fixir test f.json --strict"}.get(section)
    if command:
        write(tmp_path / "f.json", changed(example))
    write(tmp_path / "base.yaml", BASE)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    printed = execute(["bash", "-c", command or example.replace("\\|", "|")], tmp_path).stdout
    assert f"error[{code}]" in printed


def test_every_code_in_the_source_is_on_the_page():
    folders = ("compiler", "ir", "runtime", "tools")
    trees = (ast.parse(path.read_bytes()) for top in folders for path in (ROOT / top).rglob("*.py"))
    calls = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call))
    firsts = (
        call.args[0] for call in calls if call.args and RAISERS.search(ast.unparse(call.func))
    )
    texts = {first.value for first in firsts if isinstance(first, ast.Constant)}
    codes = {text for text in texts if re.fullmatch(r"[a-z]+(_[a-z]+)+", str(text))}
    assert len(codes) > 60
    assert {code for code in codes if f"`{code}`" not in PAGE} == set()
