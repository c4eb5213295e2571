"""The ECMA-426 map of a listing, and the map file of a stripped bundle."""

import json

import pytest

import fixir
from fixir.tools.cli.main import main
from support import cli, node, write
from support.listings import dump

SOURCE = """
    # A confidential remark.
    subgraphs:
      inner:
        state: {fields: {n: {type: int, default: 0}}}
        entry: divide
        nodes: {"😀": {update: {n: 0}}, divide: {set: {n: "1 // n"}}}
        edges: [{from: divide, to: "😀"}, {from: "😀", to: END}]
    cases:
      - name: first
        state: {fields: {n: {type: int, default: 0}}}
        entry: outer
        nodes:
          outer: {subgraph: inner}
        edges: [{from: outer, to: END}]
      - name: second
        state: {fields: {n: {type: int, default: 0}}}
        entry: only
        nodes:
          only: {handler: work}
        edges: [{from: only, to: END}]
"""


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "secret_name.yaml", SOURCE)


@pytest.fixture
def stripped(source, tmp_path):
    assert main(["compile", str(source), "-o", str(tmp_path / "out.fxb"), "--strip"]) == 0
    source.unlink()
    return tmp_path / "out.fxb"


def origins(capsys, tmp_path, *arguments):
    """Return where npm's `source-map` says that each line of the listing comes from."""
    lines = [line.strip() for line in dump(capsys, *arguments).splitlines()]
    path = tmp_path / "listing.map"
    path.write_text(dump(capsys, *arguments, "--format", "sourcemap"), encoding="utf-8")
    found = json.loads(node("read_source_map.js", path, len(lines)))
    return dict(zip(lines, found, strict=True))


def test_an_independent_reader_finds_the_source_of_each_line(stripped, tmp_path, capsys):
    found = origins(capsys, tmp_path, stripped, "--map", f"{stripped}.map")
    for listed, line, name, text in [
        ("outer: kind=subgraph subgraph=inner", 13, "outer", "outer: {subgraph"),
        ("enter schema=1", 13, "outer", "inner}"),
        ("outer__divide:", 6, "outer__divide", "divide: {set"),
        ("compute {n: (1 // n)}", 6, "outer__divide", "set: {n"),
        ("commit -> outer.leave", 7, "outer__😀", '{from: "😀"'),
        ("call work config={}", 19, "only", "handler: work"),
    ]:
        origin = found[listed]
        assert (origin["source"], origin["line"], origin["name"]) == (
            "secret_name.yaml",
            line,
            name,
        )
        assert origin["text"].startswith(text)
    assert found["case first"] is found["schema 0"] is None


def test_the_map_of_one_case_fits_the_listing_of_that_case(source, tmp_path, capsys):
    found = origins(capsys, tmp_path, source, "--case", "second")
    assert "case first" not in found
    assert found["call work config={}"]["line"] == 19


def test_a_stripped_bundle_holds_no_source_text_or_path(stripped, tmp_path):
    data, map_data = stripped.read_bytes(), (tmp_path / "out.fxb.map").read_bytes()
    for secret in (b"confidential", b"secret_name", b"1 // n"):
        assert secret in map_data
        assert secret not in data
    assert str(tmp_path).encode() not in data + map_data


def test_a_stripped_bundle_still_reports_flat_ids(stripped, capsys):
    with pytest.raises(fixir.RunError) as raised:
        fixir.link(fixir.load(stripped), case="first").run()
    assert "outer > divide" in raised.value.render()
    assert "secret_name" not in raised.value.render()
    assert "outer__divide:" in dump(capsys, stripped)
    assert main(["locate", str(stripped), "outer__divide", "--case", "first"]) == 0
    assert capsys.readouterr().out == "outer > divide\n"
    assert main(["dump", str(stripped), "--format", "sourcemap"]) == 1
    assert "--map" in capsys.readouterr().err


def test_its_map_brings_the_positions_back(stripped):
    options = "--case", "first", "--map", f"{stripped}.map"
    assert "secret_name.yaml:6:" in cli("locate", stripped, "outer__divide", *options).stdout
    assert 'divide: {set: {n: "1 // n"}}' in cli("run", stripped, *options).stderr


@pytest.mark.parametrize("command", [["run"], ["dump"], ["debug"], ["locate", "outer"]], ids=str)
def test_a_map_from_another_build_is_refused(command, stripped, tmp_path, capsys):
    other = write(tmp_path / "secret_name.yaml", SOURCE.replace("remark", "Remark"))
    fixir.compile(other).save(tmp_path / "other.fxb", strip=True)
    options = "--case", "first", "--map", str(tmp_path / "other.fxb.map")
    assert main([command[0], str(stripped), *command[1:], *options]) == 1
    assert "error[map_mismatch]" in capsys.readouterr().err
