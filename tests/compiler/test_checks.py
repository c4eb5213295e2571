import pytest

import fixir
from support import appended, build, diagnose, graph, write

NOOP = {"noop": True}
LISTS = {"n": 0, "items": [], "out": appended()}
WORKER = graph({"w": {"set": {"n": "n + 1"}}}, {"n": 0, "out": []})


def with_field(**field):
    return graph({"a": NOOP}, {"x": field})


def with_edges(*edges, nodes=("a",)):
    return graph(dict.fromkeys(nodes, NOOP), edges=list(edges))


def using(node, inner=WORKER):
    return graph({"a": node}, LISTS, subgraphs={"worker": inner})


def fanning(*dropped, inner=WORKER, **changes):
    options = {"subgraph": "worker", "items_field": "items", "item_field": "n"}
    options |= {"collect_field": "n", "target_field": "out"} | changes
    return using({"fan_out": {k: v for k, v in options.items() if k not in dropped}}, inner)


def branching(**branches):
    return using({"parallel_branches": {"branches": branches}})


def choosing(**condition):
    return with_edges({"from": "a", "condition": {"then": "END", "else": "END"} | condition})


TO_END = {"from": "a", "to": "END"}
ISOLATION = {"type": "failure_isolation", "event_name": "e", "degraded_update": {"out": []}}
UNDECLARED = "mapping_references_undeclared_field"
INVALID, UNKNOWN = "fixture_schema_invalid", "fixture_directive_unknown"

# Each source has one mistake: its code, and the text that the caret must start at.
ERRORS = [
    (graph({"a": NOOP}) | {"entry": None}, "no_declared_entry", '"nodes"'),
    (graph({"a": NOOP}) | {"entry": "b"}, "dangling_edge", '"b"'),
    (with_edges({"from": "a", "to": "bb"}, {"from": "b", "to": "END"}, nodes="ab"),
     "dangling_edge", '"bb"'),
    (with_edges(TO_END, {"from": "z", "to": "END"}), "dangling_edge", '"z"'),
    (with_edges(TO_END, nodes="ab"), "unreachable_node", '"b"'),
    (with_edges(TO_END, TO_END), "multiple_outgoing_edges", "{"),
    (with_edges({"from": "a"}), INVALID, "{"),
    (with_edges({"form": "a", "to": "END"}), UNKNOWN, '"form"'),
    (with_field(type="list", default=[], reducer="append", alt_reducer="merge"),
     "conflicting_reducers", '"merge"'),
    (with_field(type="list", reducer={"bounded_append": {"max_len": 0}}),
     "reducer_configuration_invalid", "0"),
    (with_field(type="list", reducer={"bounded_append": {"max_len": "2"}}),
     "reducer_configuration_invalid", '"2"'),
    (with_field(type="list", reducer="merge_by_key"), "reducer_configuration_invalid", '"merge_by'),
    (with_field(type="list", reducer="apend"), INVALID, '"apend"'),
    (with_field(type="int", default="1"), INVALID, '"1"'),
    (with_field(type="int", default=True), INVALID, "true"),
    (with_field(type="list<int>", default=[1, "x"]), INVALID, "["),
    (with_field(type="int", default=1, required=True), INVALID, '"default"'),
    (with_field(type="strng"), INVALID, '"strng"'),
    (with_field(type="integer"), INVALID, '"integer"'),
    (with_field(type="list<int"), INVALID, '"list<int"'),
    (with_field(type="dict<int>"), INVALID, '"dict<int>"'),
    (graph({"a": {"updat": {}}}), UNKNOWN, '"updat"'),
    (graph({"a": {"raises": {"cause": {"cause": {"mesage": "x"}}}}}), UNKNOWN, '"mesage"'),
    (graph({"a": {"flaky": {"failure_sequence": [{"cause": "x"}]}}}), INVALID, '"x"'),
    (graph({"a": {"sleep_ms": 10**400}}), INVALID, "1000"),
    (graph({"a": NOOP}, run_count=10_001), INVALID, "10001"),
    (branching(x={"call": {"middleware": []}}), "parallel_branches_invalid_branch_spec", '"x"'),
    (graph({"a": {}}), INVALID, '"a"'),
    (graph({"a": ["noop"]}), INVALID, "["),
    (graph({"a": NOOP | {"with": {}}}), INVALID, '"with"'),
    (graph({"a": NOOP | {"inputs": {}}}), INVALID, '"inputs"'),
    (graph({"a": NOOP | {"middleware": [{"type": "retri"}]}}), UNKNOWN, '"retri"'),
    (graph({"a": NOOP}, middleware={"per_node": {"b": []}}), INVALID, '"b"'),
    (graph({"a": NOOP}, colour="red"), UNKNOWN, '"colour"'),
    (graph({"a": NOOP}, conformance_version="9.0.0", new=1), "fixture_version_unsupported", '"9.0'),
    (graph({"a": {"update": {"m": 1}}}), "undeclared_field", '"m"'),
    (graph({"a": {"update_from_field": {"n": "m"}}}), "undeclared_field", '"m"'),
    (graph({"a": {"set": {"n": "n + mm"}}}), "undeclared_field", "mm"),
    (graph({"a": {"set": {"n": "n +* 1"}}}), "invalid_expression", "* 1"),
    (graph({"a": {"set": {"n": "abs(n)"}}}), "invalid_expression", "abs"),
    (graph({"a": {"set": {"n": "len(n)"}}}), "expression_type_mismatch", '"len'),
    (graph({"a": {"set": {"n": "n + 'x'"}}}), "expression_type_mismatch", '"n +'),
    (choosing(if_field="m", equals=1), "undeclared_field", '"m"'),
    (choosing(**{"if": "n = 1"}), "invalid_expression", "= 1"),
    (choosing(if_field="n"), INVALID, "{"),
    (using({"subgraph": "werker"}), "unknown_subgraph", '"werker"'),
    (using({"subgraph": "worker"}, graph({"w": {"subgraph": "worker"}})),
     "recursive_subgraph", '"worker"'),
    (using({"subgraph": "worker", "inputs": {"q": "n"}}), UNDECLARED, '"q"'),
    (using({"subgraph": "worker", "outputs": {"q": "n"}}), UNDECLARED, '"q"'),
    (using({"subgraph": "worker", "projects_in": ["items"]}), UNDECLARED, '"items"'),
    (using({"subgraph": "worker", "projects_out": ["q"]}), UNDECLARED, '"q"'),
    (using({"subgraph": "worker", "projects_in": [], "inputs": {}}),
     "conflicting_projection_forms", '"inputs"'),
    (using({"subgraph": "worker"}, with_field(type="int")), "missing_input", '"worker"'),
    (fanning(items_field="n"), "fan_out_field_not_list", '"n"'),
    (fanning(count=2), "fan_out_count_mode_ambiguous", '"fan_out"'),
    (fanning("items_field", "item_field"), "fan_out_count_mode_ambiguous", '"fan_out"'),
    (fanning("items_field", count=2), "fan_out_count_mode_ambiguous", '"n"'),
    (fanning("item_field"), INVALID, '"fan_out"'),
    (fanning("target_field"), INVALID, '"collect_field"'),
    (fanning(on_empty="skip"), INVALID, '"skip"'),
    *((fanning(**{key: "q"}), UNDECLARED, '"q"')
      for key in ("items_field", "item_field", "collect_field", "target_field",
                  "errors_field", "count_field")),
    (fanning(count_field="items"), UNDECLARED, '"items"'),
    (fanning(extra_outputs={"out": "q"}), UNDECLARED, '"q"'),
    (fanning(instance_middleware=[ISOLATION]),
     "fan_out_degraded_update_missing_collect_field", "{"),
    (branching(), "parallel_branches_no_branches", '"branches"'),
    (branching(x={}), "parallel_branches_invalid_branch_spec", '"x"'),
    (branching(x={"subgraph": "worker", "call": NOOP}),
     "parallel_branches_invalid_branch_spec", '"x"'),
    (branching(x={"call": NOOP, "when": {"field": "q"}}), "undeclared_field", '"q"'),
    (branching(x={"subgraph": "worker", "inputs": {"n": "q"}}), UNDECLARED, '"q"'),
]  # fmt: skip

ROUND_TRIP = "projection_reducer_round_trip"
WARNINGS = [
    (choosing(if_field="n", equals=1, then="ghost"), "dangling_edge"),
    (with_edges(), "missing_edge"),
    (with_edges(choosing(**{"if": "n > 0"})["edges"][0], nodes="ab"), "unreachable_node"),
    (with_edges(TO_END | {"when": {"field": "n", "gt": 0}}, TO_END), "multiple_outgoing_edges"),
    (graph({"a": NOOP}, initial_state={"extra": 1}), "undeclared_field"),
    (graph({"a": NOOP}, initial_state={"n": "x"}), "state_validation_error"),
    (graph({"a": NOOP}, expected_compile_error="dangling_edge"), "expected_error_missing"),
    (with_field(type="list[Message]", default=[]), "opaque_type"),
    (fanning("items_field", "item_field", count=-1), "fan_out_invalid_count"),
    (fanning(concurrency=0), "fan_out_invalid_concurrency"),
    (fanning(target_field="n"), "state_validation_error"),
    (fanning(inputs={"out": "n"}), "state_validation_error"),
    (using({"subgraph": "worker", "inputs": {"n": "items"}}), "state_validation_error"),
    (using({"subgraph": "worker", "outputs": {"n": "out"}}), "state_validation_error"),
    (fanning("collect_field"), "fan_out_collects_nothing"),
    (fanning(item_field="unused", inner=graph({"w": {"update": {"n": 1}}})), UNDECLARED),
    (using({"subgraph": "worker", "inputs": {"out": "out"}}), ROUND_TRIP),
    (using({"subgraph": "worker", "projects_in": ["out"], "projects_out": ["out"]}), ROUND_TRIP),
    (fanning(items_field="out"), ROUND_TRIP),
    (fanning(inputs={"out": "out"}, collect_field="out"), ROUND_TRIP),
    (branching(x={"subgraph": "worker", "inputs": {"out": "out"}, "outputs": {"out": "out"}}),
     ROUND_TRIP),
]  # fmt: skip


@pytest.mark.parametrize(("source", "code", "text"), ERRORS)
def test_one_mistake_gives_one_located_error(source, code, text):
    [error] = diagnose(source)
    assert (error.severity, error.code) == ("error", code)
    assert error.source.line(error.line)[error.column - 1 :].startswith(text)


@pytest.mark.parametrize(("source", "code"), WARNINGS)
def test_a_tolerated_defect_is_a_warning_unless_strict(source, code):
    assert [(found.severity, found.code) for found in diagnose(source)] == [("warning", code)]
    assert build(source).select().program
    assert [found.severity for found in diagnose(source, strict=True)] == ["error"]


def test_independent_errors_come_together_and_once_however_many_cases_share_them():
    broken = graph({"w": {"update": {"nn": 1}}})
    cases = [graph({"a": {"subgraph": "s"}, "b": {"subgraph": "s"}}, name=name) for name in "xy"]
    cases[1]["edges"][0]["to"] = "bee"
    found = diagnose({"subgraphs": {"s": broken}, "cases": cases})
    assert [error.code for error in found] == ["undeclared_field", "dangling_edge"]
    assert found[0].help == "did you mean `n`?"
    assert len(found[0].notes) == 2


def test_a_subgraph_that_nothing_uses_is_checked_too():
    unused = graph({"w": {"update": {"m": 1}}, "v": {"subgraph": "nowhere"}})
    found = diagnose(graph({"a": NOOP}, subgraphs={"unused": unused}))
    assert [error.code for error in found] == ["undeclared_field", "unknown_subgraph"]


def test_a_duplicate_key_shows_both_places():
    [error] = diagnose("""
        state: {fields: {}}
        entry: a
        nodes:
          a: {noop: true}
          a: {raises: boom}
        edges: [{from: a, to: END}]
    """)
    assert error.code == "duplicate_key"
    assert "flow.yaml:5:3" in error.render()
    assert "first appears at flow.yaml:4:3" in error.render()


def test_a_case_that_fails_as_it_expects_to_has_no_program():
    bad = with_edges(TO_END, nodes="ab") | {"name": "bad"}
    bundle = build({"cases": [bad | {"expected_compile_error": "unreachable_node"}]})
    assert (bundle.cases[0].program, bundle.cases[0].errors) == (None, ("unreachable_node",))
    with pytest.raises(fixir.FixirError, match="unreachable_node"):
        fixir.link(bundle)
    [error] = diagnose({"cases": [bad | {"expected_compile_error": "dangling_edge"}]})
    assert error.code == "unreachable_node"


def test_compile_raises_with_every_diagnostic(tmp_path):
    path = write(tmp_path / "flow.json", graph({"a": {"update": {"x": 1, "y": 2}}}))
    with pytest.raises(fixir.CompileError) as raised:
        fixir.compile(path)
    assert raised.value.diagnostics == fixir.check(path)
    assert [found.file for found in raised.value.diagnostics] == [str(path)] * 2
    with pytest.raises(fixir.CompileError, match="no such file"):
        fixir.compile(tmp_path / "absent.yaml")


def test_a_target_must_be_declared_even_if_nothing_is_collected():
    found = diagnose(fanning("collect_field", target_field="q"))
    assert [each.code for each in found if each.severity == "error"] == [UNDECLARED]


def test_no_edge_leaves_the_end():
    [error] = diagnose(with_edges(TO_END, {"from": "END", "to": "a"}))
    assert error.help == "`END` can only be the target of an edge"
