import json

import pytest

import fixir
from support import cli, corpus, corpus_files


@pytest.mark.parametrize("name", corpus_files("generated/*.yaml"))
def test_a_generated_fixture_gives_its_final_state_from_a_saved_bundle(name, tmp_path):
    fixir.compile(corpus(name)).save(tmp_path / "flow.fxb")
    bundle = fixir.load(tmp_path / "flow.fxb")
    for case in bundle.cases:
        result = fixir.link(bundle, case=case.name).run()
        assert result.state == case.scenario["expected"]["final_state"]


@pytest.mark.slow
def test_every_fixture_checks_and_compiles(tmp_path):
    checked = cli("check", corpus("openarmature"), "--format", "json")
    severities = {found["severity"] for found in json.loads(checked.stdout)["diagnostics"]}
    assert severities == {"warning", "note"}
    compiled = cli("compile", corpus("openarmature"), "-o", tmp_path)
    assert (checked.returncode, compiled.returncode) == (0, 0)
    sources = len(list(corpus("openarmature").glob("*/*.yaml")))
    assert f"({sources - len(list(tmp_path.glob('*/*.fxb')))} with no graph)" in compiled.stderr
