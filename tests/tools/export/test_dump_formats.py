"""JSON, Mermaid and DOT."""

import html
import json
import re

import pytest

import fixir
from fixir.tools.cli.main import main
from fixir.tools.export.outline import outline
from support import ROOT, build, graph, write
from support.listings import dump

LOWERING = ROOT / "tests" / "compiler" / "lowering"
HOSTILE = [
    '"]; x --> y',
    "<img src=x>",
    "`**b**`",
    "%%{init: {}}%%",
    "\\N&amp;#35;",
    "$$x$$",
    "end",
    "direction LR",
]


def nested():
    inner = graph(
        {"count": {"set": {"n": "n + 1"}}},
        edges=[{"from": "count", "condition": {"if": "n < 3", "then": "count", "else": "END"}}],
    )
    return graph({"outer": {"subgraph": "loop"}}, subgraphs={"loop": inner})


def arrows(program):
    picture = outline(program)
    names = [box.name for box in picture.boxes]
    return {(names[a.source], names[a.target], a.label, a.kind) for a in picture.arrows}


def test_the_outline_of_a_fixture_has_its_edges():
    assert arrows(build(nested()).cases[0].program) == {
        ("START", "outer", "", "edge"),
        ("outer", "END", "", "edge"),
        ("START", "count", "", "edge"),
        ("count", "count", "n < 3", "edge"),
        ("count", "END", "else", "edge"),
    }


def test_mermaid_nests_boxes(tmp_path, capsys):
    assert dump(
        capsys, write(tmp_path / "f.json", nested()), "--format", "mermaid"
    ).splitlines() == [
        "flowchart TD",
        '  subgraph c0n1["outer (loop)"]',
        '    c0n2["count"]',
        '    c0n3(["START"])',
        '    c0n4(["END"])',
        "  end",
        '  c0n5(["START"])',
        '  c0n6(["END"])',
        "  c0n3 --> c0n2",
        '  c0n2 -->|"n #60; 3"| c0n2',
        '  c0n2 -->|"else"| c0n4',
        "  c0n5 --> c0n1",
        "  c0n1 --> c0n6",
    ]


def test_dot_nests_clusters_and_ends_arrows_at_them(tmp_path, capsys):
    text = dump(capsys, write(tmp_path / "f.json", nested()), "--format", "dot")
    assert re.search(r'subgraph cluster_c0n1 { label="outer \(loop\)";[^}]*label="count"', text)
    assert "c0n5 -> c0n1 [lhead=cluster_c0n1];" in text


def test_names_stay_text(tmp_path, capsys):
    source = write(
        tmp_path / "f.json", graph({name: {"noop": True} for name in [*HOSTILE, "\x1b"]})
    )
    shown = [*HOSTILE, "\\x1b"]
    labels = re.findall(r'^  c0n\d+\["(.*)"\]$', dump(capsys, source, "--format", "mermaid"), re.M)
    assert not any("direction " in label for label in labels)
    assert not set('"<>`*%$\\&') & set("".join(labels))
    assert [re.sub(r"#(\d+);", lambda code: chr(int(code[1])), text) for text in labels] == shown
    drawn = dump(capsys, source, "--format", "dot")
    labels = re.findall(r'^  c0n\d+ \[label=("(?:[^"\\]|\\.)*")\];$', drawn, re.M)
    assert [html.unescape(json.loads(label)) for label in labels] == shown


def test_several_cases_are_boxes_of_one_picture(tmp_path, capsys):
    cases = [{"name": name, **graph({"a": {"noop": True}})} for name in ("one", "two")]
    source = write(tmp_path / "f.json", {"cases": cases})
    both = dump(capsys, source, "--format", "mermaid")
    assert re.findall(r"subgraph (.*)", both) == ['c0["case one"]', 'c1["case two"]']
    assert "subgraph" not in dump(capsys, source, "--format", "mermaid", "--case", "two")
    assert main(["dump", str(source), "--case", "tow"]) == 1
    assert "did you mean `two`" in capsys.readouterr().err


@pytest.mark.parametrize("format", ["text", "json", "mermaid", "dot", "sourcemap"])
@pytest.mark.slow
def test_every_format_takes_a_thousand_levels(format, tmp_path, capsys):
    subgraphs = {f"g{i}": graph({"n": {"subgraph": f"g{i + 1}"}}) for i in range(1_000)}
    subgraphs["g1000"] = graph({"innermost": {"noop": True}})
    source = write(tmp_path / "f.json", graph({"n": {"subgraph": "g0"}}, subgraphs=subgraphs))
    assert "innermost" in dump(capsys, source, "--format", format)


def test_json_has_absolute_jumps_flat_ids_and_positions(tmp_path, capsys):
    source = write(tmp_path / "f.json", nested())
    program = json.loads(dump(capsys, source, "--format", "json"))["cases"][0]["program"]
    code, places = program["code"], program["places"]
    assert [op["op"] for op in code] == ["enter", "compute", "commit", "leave", "commit", "halt"]
    assert (code[2]["arms"][0]["target"], code[2]["otherwise"]) == (1, 3)
    assert [place["id"] for place in places] == ["", "outer", "outer__count"]
    where = places[2]["source"]
    assert source.read_text().split("\n")[where["line"] - 1][where["column"] :].startswith("count")


def test_json_stays_json_for_values_that_it_lacks(tmp_path, capsys):
    source = """
        state: {fields: {x: {type: any, default: [.nan, {1: a}, 1]}}}
        entry: a
        nodes: {a: {noop: true}}
        edges: [{from: a, to: END}]
    """
    printed = json.loads(dump(capsys, write(tmp_path / "f.yaml", source), "--format", "json"))
    default = printed["cases"][0]["program"]["schemas"][0]["fields"][0]["default"]
    assert default == [{"$literal": "nan"}, {"$literal": '{1: "a"}'}, 1]


def test_a_canvas_composite_is_a_box_and_its_wires_have_ports(capsys):
    source = LOWERING / "canvas_composite.json"
    assert arrows(fixir.compile(source).cases[0].program) == {
        ("START", "question", "text → value", "wire"),
        ("question", "ask", "value → prompt", "wire"),
        ("ask", "answer", "text → value", "wire"),
        ("answer", "END", "value → summary", "wire"),
    }
    drawn = dump(capsys, source, "--format", "mermaid")
    assert re.search(r'subgraph \w+\["think"\]\n +\w+\["ask \(llmCall\)"\]\n +end', drawn)


def test_what_a_canvas_loop_carries_back_is_dashed(capsys):
    source = LOWERING / "canvas_loop.json"
    carried = ("bottom", "top", "text → iterout_text", "loop")
    assert carried in arrows(fixir.compile(source).cases[0].program)
    assert '-.->|"text → iterout_text"|' in dump(capsys, source, "--format", "mermaid")
    assert 'iterout_text", style=dashed' in dump(capsys, source, "--format", "dot")
