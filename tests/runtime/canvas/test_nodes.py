"""`textParse` and `historyLog` give what the canvas's own give."""

import json

import pytest

from support import CORPUS, link
from support.canvas_graphs import canvas, graph_in, loop, node

OUTPUTS = {"textParse": ("value", "index", "rest"), "historyLog": ("history",)}


def outputs(type, config, firings):
    """Return what a node gives for each of its inputs, one to an iteration."""
    nodes = [graph_in("x"), *loop("l", budget=len(firings)), node("feed", "feed")]
    nodes += [node("n", type, **config), node("keep", "keep")]
    wires = ["in_x l_in.iterout_v", "l_in.step feed.step", "keep.v l_out.v"]
    wires += (f"feed.{port} n.{port}" for port in firings[0])
    wires += (f"n.{port} keep.{port}" for port in OUTPUTS[type])
    kept = []
    handlers = {"feed": lambda i: firings[i["step"]], "keep": lambda i: kept.append(i) or {"v": 0}}
    link(canvas(nodes, *wires), handlers).run({"x": 0})
    return kept


CHOICE = {"choices": "STOP, GO,GO_ON", "default": "GO"}
JSON = {"mode": "json_field", "json_key": "plan.next", "default": "?"}


@pytest.mark.parametrize(
    ("config", "text", "expected"),
    [
        (CHOICE, "stop?\nNo: go_on\n ", ("GO", 1, "stop?\nNo: _on")),
        (CHOICE, "go, stop\nthen", ("STOP", 0, "go, \nthen")),
        (CHOICE | {"scan": "full_text"}, "stop?\nNo: go_on", ("STOP", 0, "?\nNo: go_on")),
        (CHOICE, "stopped", ("STOP", 0, "ped")),
        (CHOICE, " wait ", ("GO", 1, " wait ")),
        ({"choices": "x", "default": "ai"}, " wait ", ("ai", -1, "wt")),
        ({"choices": ["a,b", "c"]}, "A,B", ("a,b", 0, "")),
        ({"pattern": "a"}, "a", ("", -1, "a")),
        ({"choices": "0"}, 0, ("", -1, "")),
        ({"mode": "other", "default": "d"}, "a", ("", -1, "a")),
        ({"mode": " regex ", "pattern": r"answer:\s*(.+)"}, "Hm.\nAnswer: 4\nSo", ("4\nSo", -1, "Hm.")),
        ({"mode": "regex", "pattern": r"(a)?b"}, "b", (None, -1, "")),
        ({"mode": "regex", "pattern": r"\d", "default": 7}, "none", ("7", -1, "none")),
        ({"mode": "regex", "default": "?"}, " a", ("?", -1, " a")),
        (JSON, 'So {"plan": {"next": [true]}}.', ("[True]", -1, 'So {"plan": {"next": [true]}}.')),
        (JSON, '{"plan": {"next": 0}}', ("0", -1, '{"plan": {"next": 0}}')),
        (JSON, '[{"plan": {"next": 1}}]', ("?", -1, '[{"plan": {"next": 1}}]')),
        (JSON, '{"plan": "next"}', ("?", -1, '{"plan": "next"}')),
        (JSON, "} {", ("?", -1, "} {")),
    ],
)  # fmt: skip
def test_text_parse(config, text, expected):
    [given] = outputs("textParse", config, [{"text": text}])
    assert tuple(given.values()) == expected


def histories(entries, **config):
    given = outputs("historyLog", config, [{"entry": entry} for entry in entries])
    return [each["history"] for each in given]


def test_a_history_leaves_out_blanks_and_counts_what_it_drops():
    assert histories([" ", " a\n", None, 0, "c"], max_entries="2") == [
        "(no history yet)",
        "Step 1: a",
        "Step 1: a",
        "Step 1: a\nStep 3: 0",
        "(...1 earlier steps omitted)\nStep 3: 0\nStep 4: c",
    ]
    assert histories(["a"] * 23)[-1].splitlines()[:2] == [
        "(...3 earlier steps omitted)",
        "Step 3: a",
    ]


@pytest.mark.parametrize(
    ("template", "line"),
    [
        ("{step:03d} {{{entry!r:>6}}}", "000 { 'abc'}"),
        ("{entry[0]} {entry:.2} {entry:.99999}", "a ab abc"),
        ("{entry:9<5}", "abc99"),
        *((bad, "Step 0: abc") for bad in ("{other}", "{}", "{", "{step[0]}", "{entry:d}")),
        *((reach, "Step 0: abc") for reach in ("{entry.__class__}", "{entry[0].upper}", "{step:{step.real}}")),
        *((wide, "Step 0: abc") for wide in ("{entry:>999999999}", "{step:.999999999f}", "{step:0999999999}")),
        ("{entry:9>9000}{entry:9000}", "Step 0: abc"),
        ("{entry:1{step}00000000}", "Step 0: abc"),
    ],
)  # fmt: skip
def test_templates(template, line):
    assert histories(["abc"], template=template) == [line]


def test_the_rows_recorded_from_the_canvas():
    path = CORPUS.parent / "cases/canvas/built_in_nodes.jsonl"
    if not path.exists():
        pytest.skip("the recorded rows lie beside the corpus")
    for row in map(json.loads, path.read_text().splitlines()):
        assert outputs(row["type"], row["config"], row["inputs"]) == row["outputs"], row
