import json

import pytest

import fixir
from fixir.compiler.driver import compile_bytes
from support import appended, diagnose, graph, link

CLEAN = """\
state:
  fields:
    text: {type: string, default: ""}
entry: é
nodes:
  é:
    update:
      text: |
        one
        𝄞 two
edges:
  - {from: é, to: END}
"""
EXPECTED = {"text": "one\n𝄞 two\n"}
AS_JSON = graph({"é": {"update": EXPECTED}}, {"text": ""})

ORDINARY = {
    "crlf.yaml": CLEAN.replace("\n", "\r\n").encode(),
    "cr.yaml": CLEAN.replace("\n", "\r").encode(),
    "bom.yaml": CLEAN.encode("utf-8-sig"),
    "utf16.yaml": CLEAN.encode("utf-16"),
    "utf16be.yaml": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "unended.yml": CLEAN.rstrip().encode(),
    "MARKED.YAML": f"%YAML 1.2\n---\n{CLEAN}...\n".encode(),
    "trailing marker.yaml": f"{CLEAN}---\n".encode(),
    "empty_state.yaml": f"{CLEAN}initial_state:\n".encode(),
    "minified.json": json.dumps(AS_JSON, separators=(",", ":")).encode(),
    "TABS.JSON": json.dumps(AS_JSON, indent="\t", ensure_ascii=False).encode("utf-8-sig"),
    "json_in.yaml": json.dumps(AS_JSON, indent="\t").encode(),
    "<stdin>": json.dumps(AS_JSON).encode("utf-16"),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_file_reads_like_a_clean_one(name):
    outcome = compile_bytes(name, ORDINARY[name])
    assert outcome.diagnostics == ()
    assert fixir.link(outcome.bundle).run().state == EXPECTED


def test_line_breaks_and_encodings_do_not_change_the_bundle():
    forms = [CLEAN.encode(), ORDINARY["crlf.yaml"], ORDINARY["utf16.yaml"]]
    assert len({compile_bytes("f.yaml", raw).bundle.to_bytes() for raw in forms}) == 1


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
BROKEN = [
    ("f.yaml", b"", "empty", 1, 1),
    ("f.yaml", b"# only this\n", "empty", 1, 1),
    ("f.json", b" \n", "empty", 1, 1),
    ("f.yaml", b"state:\n\tfields: {}\n", "tab", 2, 1),
    ("f.yaml", b"entry: a\n---\nentry: b\n", "several YAML documents", 3, 1),
    ("f.yaml", "entry: a\nname: café\n".encode("latin-1"), "0xe9 is not valid UTF-8", 2, 10),
    ("f.yaml", "entry: a".encode("utf-16-le"), "UTF-16 without a byte order mark", 1, 2),
    ("f.yaml", "é: \x07".encode(), "control characters", 1, 4),
    ("f.yaml", b"entry: [a\nnodes: {}", "starts on line 1", 2, 6),
    ("f.yaml", b"entry: *a", "anchor", 1, 8),
    ("f.yaml", b"entry: &a [*a]", "anchor", 1, 12),
    ("f.yaml", b"entry: !!python/name:os.system x", "tag", 1, 8),
    ("f.yaml", b"entry: {{ name }}", "key must be a scalar", 1, 9),
    ("f.yaml", b"- a\n", "must be a mapping", 1, 1),
    ("f.yaml", b"entry: " + b"9" * 5000, "digits", 1, 8),
    ("f.yaml", LAUGHS.encode(), "aliases expand", 18, 18),
    ("f.yaml", b"---\n" * 100_000, "several YAML documents", 3, 1),
    ("f.yaml", "\ufeff\ufeffentry: *a".encode(), "anchor", 1, 8),
    ("<stdin>", b'{"entry": None,}', "found `None`", 1, 11),
    ("<stdin>", b'{ // why\n"entry": 1}', "found `/`", 1, 3),
    ("f.json", b"[" * 100_000, "nested deeper", 1, 2001),
    ("f.json", b'{"entry": "a",\n}', "trailing comma", 1, 14),
    ("f.json", b'{"entry": [1,]}', "trailing comma", 1, 13),
    ("f.json", b"{'entry': 1}", "double quotes", 1, 2),
    ("f.json", b'{"entry": 1 // why\n}', "found `/`", 1, 13),
    ("f.json", b'{"entry": 1e999}', "too large for a float", 1, 11),
    ("f.json", b'{"entry": NaN}', "found `NaN`", 1, 11),
    ("f.json", b'{"entry": "\\q"}', "escape", 1, 12),
    ("f.json", b'{"entry": "a"} {}', "end of the file", 1, 16),
    ("f.json", b'{"entry": ', "found the end of the file", 1, 11),
]


@pytest.mark.parametrize(("name", "raw", "words", "line", "column"), BROKEN, ids=range(len(BROKEN)))
def test_a_broken_file_is_refused_with_the_cause_and_the_place(name, raw, words, line, column):
    [error] = compile_bytes(name, raw).diagnostics
    assert words in error.message
    assert (error.severity, error.line, error.column) == ("error", line, column)


SMALL = graph({"a": {"subgraph": "s"}}, subgraphs={"s": graph({"b": {"noop": True}})})


@pytest.mark.parametrize(
    "limit",
    ["source_items", "document_depth", "instructions", "inlining_depth", "flat_id_characters"],
)
def test_a_limit_can_be_adjusted(limit):
    assert diagnose(SMALL) == ()
    [error] = diagnose(SMALL, limits=fixir.Limits(**{limit: 1}))
    assert error.code == "limit_exceeded"


@pytest.mark.parametrize(
    "text",
    [
        "entry: " + "[" * 100_000,
        "entry:\n" + "- " * 100_000,
        "entry: [" + "1," * 3_000_000 + "]",
        "entry:\n" + "-\x85" * 3_000_000,
        json.dumps(graph({"a": {"set": {"n": "(" * 500 + "-" * 500 + "1" + ")" * 500}}})),
        json.dumps(graph({"a": {"set": {"n": "1" + " + 1" * 500}}})),
        json.dumps(graph({"a": {"handler": "h", "with": json.loads("[" * 300 + "]" * 300)}})),
        json.dumps(SMALL | {"description": "x" * 100_000, "cases": [{}] * 1_000}),
        json.dumps(
            graph(
                {f"n{i}": {"noop": True} for i in range(1_500)},
                middleware={"per_graph": [{"type": "timing"}] * 1_500},
            )
        ),
    ],
    ids=["flow", "block", "items", "breaks", "signs", "sum", "value", "cases", "middleware"],
)
def test_input_past_a_limit_is_refused(text):
    assert [error.code for error in diagnose(text)] == ["limit_exceeded"]


def test_names_stay_text_and_the_declared_type_settles_yes_and_no():
    seen = []
    flow = link("""
        state:
          fields:
            no: {type: string, default: no}
            day: {type: string, default: 2024-01-02}
            time: {type: string, default: 12:30}
            1: {type: bool, default: yes}
            flags: {type: list<bool>, default: [On, NO]}
            codes: {type: "dict<string,int>", default: {404: 010}}
        entry: on
        nodes:
          on: {update: {no: yes, 1: off}}
          1: {noop: yes}
          1.10: {noop: true}
          null: {noop: true}
        edges:
          - {from: on, condition: {if_field: 1, equals: no, then: 1, else: END}}
          - {from: 1, to: 1.10}
          - {from: 1.10, to: null}
          - {from: null, to: END}
    """)
    state = flow.run(observers=[lambda event: seen.append(event.node_name)]).state
    assert seen[::2] == ["on", "1", "1.10", "null"]
    assert state == {
        "no": "yes",
        "day": "2024-01-02",
        "time": "12:30",
        "1": False,
        "flags": [True, False],
        "codes": {"404": 10},
    }


def test_anchors_aliases_and_merge_keys():
    flow = link("""
        subgraphs:
          s:
            state: &state
              fields:
                n: &int {type: int, default: 1}
                m: {<<: *int, default: 2}
                k: {default: 3, <<: [*int, {type: string}]}
            entry: a
            nodes: {a: &step {set: {n: n + m + k}}}
            edges: [{from: a, to: END}]
        state: *state
        entry: a
        nodes:
          a: {subgraph: s, inputs: }
          b: *step
        edges: [{from: a, to: b}, {from: b, to: END}]
    """)
    assert flow.run().state == {"n": 11, "m": 2, "k": 3}


def test_carets_line_up_under_any_script_and_controls_are_escaped():
    source = graph({"名前e\u0301": {"update": {"\x1b[2J": 1}}}, {"log": appended()})
    [error] = diagnose(
        json.dumps(source["nodes"], ensure_ascii=False).join(
            ['{"state": {"fields": {}}, "entry": "名前e\u0301",\n\t"nodes": ', "}"]
        ),
        "f.json",
    )[1:]
    *_, line, carets, _ = error.render().split("\n")
    assert carets.index("^") == line.index('"\\u001b') + 2 - 1  # Two wide letters, and an accent.
    assert "`\\x1b[2J`" in error.render()
    assert "\x1b" not in error.render()


def test_a_snippet_of_a_minified_file_is_short():
    source = graph({f"n{i}": {"update": {"m" if i == 500 else "n": 1}} for i in range(1000)})
    [error] = diagnose(json.dumps(source), "f.json")
    assert len(error.render()) < 500
    assert '"m"' in error.render()
