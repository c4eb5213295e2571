"""`fixir test`, and the pytest plugin."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest

import fixir
from fixir.tools.cli.main import main
from support import cli, write

FIXTURE = """
    state: {fields: {n: {type: int, default: 0}}}
    entry: a
    nodes: {a: {update: {n: 1}}}
    edges: [{from: a, to: END}]
    cases:
      - name: right
        expected: {final_state: {n: 1}}
        invariants: {all_is_well: true}
      - name: "wrong \\e<&>"
        expected: {final_state: {n: 2}}
      - name: hosted
        nodes: {a: {handler: seven}}
        expected: {final_state: {n: 7}}
"""
HANDLERS = """
    def seven(state):
        print("chatter")
        return {"n": 7}
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "flow.yaml", FIXTURE)
    write(tmp_path / "sevens.py", HANDLERS)
    write(tmp_path / "graphless.yaml", "mock_provider: {}")


@pytest.fixture
def cases(capsys):
    def run(*arguments):
        status = main(["test", *arguments, "--format", "json"])
        return status, json.loads(capsys.readouterr().out)["cases"]

    return run


def test_text_reports_each_case_that_needs_attention():
    done = cli("test", ".")
    assert done.returncode == 1
    assert "flow.yaml::right; unchecked: all_is_well" in done.stdout
    assert "flow.yaml::wrong \\x1b<&>" in done.stdout
    assert "flow.yaml:10:30" in done.stdout
    assert "flow.yaml::hosted: it needs the handler `seven`" in done.stdout
    assert done.stdout.endswith(
        "3 cases: 1 passed, 1 failed, 1 unsupported; 1 invariant unchecked; 1 file with no graph\n"
    )


def test_json_stays_apart_from_what_handlers_print():
    done = cli("test", "flow.yaml", "--handlers", "sevens.py", "--format", "json")
    rows = json.loads(done.stdout)["cases"]
    assert [(row["file"], row["status"], row["unchecked"]) for row in rows] == [
        ("flow.yaml", "passed", ["all_is_well"]),
        ("flow.yaml", "failed", []),
        ("flow.yaml", "passed", []),
    ]
    assert "chatter" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "statuses"),
    [
        (["-k", "RIGHT"], 0, ["passed"]),
        (["-k", "right", "-k", "hosted"], 0, ["passed", "unsupported"]),
        (["-k", "right", "--strict"], 1, ["failed"]),
        (["-k", "hosted", "--strict"], 1, ["unsupported"]),
        (["-k", "nothing"], 1, []),
    ],
)
def test_exit_status(cases, arguments, status, statuses):
    returned, rows = cases("flow.yaml", *arguments)
    assert (returned, [row["status"] for row in rows]) == (status, statuses)


def test_a_bundle_has_lines_unless_it_is_stripped_of_its_map(cases, tmp_path):
    bundle = fixir.compile("flow.yaml")
    bundle.save("whole.fxb")
    bundle.save("bare.fxb", strip=True)
    (tmp_path / "flow.yaml").unlink()
    runs = (["whole.fxb"], ["bare.fxb"], ["bare.fxb", "--map", "bare.fxb.map"])
    assert [cases(*run)[1][1]["failures"][0]["line"] for run in runs] == [10, None, 10]


def test_every_case_of_a_file_that_does_not_compile_fails(cases, tmp_path):
    write(tmp_path / "flow.yaml", FIXTURE.replace("entry: a", "entry: b"))
    status, rows = cases("flow.yaml", "absent.yaml")
    assert status == 1
    assert [(row["case"][:5], row["status"]) for row in rows] == [
        (name, "failed") for name in ("right", "wrong", "hoste", "defau")
    ]


def test_a_file_with_no_graph_gets_a_plain_message(capsys):
    assert main(["test", "graphless.yaml"]) == 1
    assert "graphless.yaml holds no graph" in capsys.readouterr().err


def test_junit(cases):
    cases("flow.yaml", "--junit", "report.xml")
    (suite,) = ElementTree.parse("report.xml").getroot()
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    assert [case[0].tag for case in suite] == ["system-out", "failure", "skipped"]
    assert "actual: 1" in suite[1][0].text


def run_pytest(tmp_path, settings):
    write(tmp_path / "pytest.ini", f"[pytest]\n{settings}")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120).stdout


def test_the_plugin_collects_each_case(tmp_path):
    output = run_pytest(tmp_path, "fixir_fixtures = **/*.yaml\nfixir_handlers = sevens.py")
    assert "1 failed, 2 passed" in output
    assert "flow.yaml:10:30" in output


@pytest.mark.slow
def test_the_plugin_skips_what_is_unsupported_unless_strict(tmp_path):
    assert "1 failed, 1 passed, 1 skipped" in run_pytest(tmp_path, "fixir_fixtures = flow.yaml")
    assert "3 failed" in run_pytest(tmp_path, "fixir_fixtures = flow.yaml\nfixir_strict = true")


@pytest.mark.slow
def test_the_plugin_is_off_unless_configured(tmp_path):
    write(
        tmp_path / "test_alone.py",
        """
        import sys

        def test_alone():
            loaded = {name for name in sys.modules if name.startswith("fixir.")}
            assert loaded == {"fixir.tools", "fixir.tools.pytest_plugin"}
        """,
    )
    assert "\n1 passed" in run_pytest(tmp_path, "")
