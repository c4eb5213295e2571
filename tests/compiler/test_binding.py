import itertools

import pytest

import fixir
from support import build, diagnose, graph, link

RANKED = list(itertools.product(["document", "case", "graph"], ["subgraph", "subgraphs"]))
WHICH = {"which": ""}


def saying(text):
    return graph({"say": {"update": {"which": text}}}, WHICH)


def using(name):
    return graph({"use": {"subgraph": name}}, WHICH)


@pytest.mark.parametrize(("first", "second"), list(itertools.permutations(RANKED, 2)))
def test_site_ranks_before_form_and_written_order_means_nothing(first, second):
    sites = {"document": {}, "case": {}, "graph": using("pick")}
    for site, form in (first, second):
        body = saying(f"{site} {form}")
        sites[site][form] = {"pick": body} if form == "subgraphs" else {"name": "pick", **body}
    source = sites["document"] | {"cases": [sites["case"] | {"graph": sites["graph"]}]}
    assert link(source).run().state["which"] == " ".join(max(first, second, key=RANKED.index))


def test_names_inside_a_shared_body_resolve_per_case():
    cases = [
        {"name": "own", "subgraphs": {"leaf": saying("the case's")}, **using("mid")},
        {"name": "shared", **using("mid")},
    ]
    bundle = build({"subgraphs": {"mid": using("leaf"), "leaf": saying("shared")}, "cases": cases})
    results = [fixir.link(bundle, case=name).run().state["which"] for name in ("own", "shared")]
    assert results == ["the case's", "shared"]


def test_another_cases_declaration_is_invisible_but_pointed_to():
    cases = [{"name": "x", "subgraphs": {"s": saying("")}, **using("s")}, using("s")]
    [error] = diagnose({"cases": cases})
    assert error.code == "unknown_subgraph"
    assert "only case `x` sees" in error.render()


def test_a_cycle_is_shown_once_wherever_cases_enter_it():
    subgraphs = {"a": using("b"), "b": using("c"), "c": using("a")}
    [error] = diagnose({"subgraphs": subgraphs, "cases": [using("a"), using("c")]})
    assert error.message.endswith("a > b > c > a")


def test_shadowing_can_break_a_cycle():
    case = {"subgraphs": {"b": saying("fine")}, **using("a")}
    source = {"subgraphs": {"a": using("b"), "b": using("a")}, "cases": [case]}
    assert link(source).run().state == {"which": "fine"}


def test_keys_beside_cases_apply_to_all_of_them():
    cases = [{"name": "x"}, {"name": "y", "initial_state": {"n": 5}}]
    bundle = build(graph({"a": {"set": {"n": "n + 1"}}}, initial_state={"n": 1}, cases=cases))
    assert [fixir.link(bundle, case=name).run().state["n"] for name in "xy"] == [2, 6]
    with pytest.raises(fixir.FixirError, match="`x`, `y`"):
        fixir.link(bundle)


def test_other_spellings_mean_the_same():
    stateless = {key: value for key, value in saying("inner").items() if key != "state"}
    call = {"subgraph_call": {"subgraph": "s", "mapping": {"outputs": {"which": "which"}}}}
    source = graph({"a": call}, WHICH, inner_subgraphs={"s": stateless})
    assert [found.code for found in diagnose(source)] == ["undeclared_state"]
    assert link(source).run().state == {"which": "inner"}
