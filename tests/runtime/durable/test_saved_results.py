"""The results of finished instances and branches, when a later program resumes the run."""

import pytest

from fixir import Migration, RunError
from support import appended, graph, link
from support.crashes import crashed, resumed

NUMBER = graph({"a": {"set": {"n": "n + 1"}}})
TEXT = graph({"a": {"update": {"n": "new"}}}, {"n": ""})
RENAMED = graph({"a": {"update": {"m": 7}}}, {"m": 0})


def fanning(subgraph, field="n", **more):
    options = {"count": 2, "collect_field": field, "target_field": "out", "concurrency": 1}
    return {"fan_out": {"subgraph": subgraph} | options | more}


def fan_out(leaf, field="n", **more):
    return graph(
        {"f": fanning("leaf", field, **more)}, {"out": appended()}, subgraphs={"leaf": leaf}
    )


def nested(name):
    middle = graph({name: fanning("leaf")}, {"out": appended()})
    subgraphs = {"middle": middle, "leaf": NUMBER}
    return graph({"f": fanning("middle", "out")}, {"out": appended()}, subgraphs=subgraphs)


def branches(leaf, field="n"):
    branch = {"subgraph": "leaf", "outputs": {"out": field}}
    node = {"parallel_branches": {"branches": {"x": branch}}}
    return graph({"p": node}, {"out": {"type": "any", "default": 0}}, subgraphs={"leaf": leaf})


@pytest.mark.parametrize(
    ("earlier", "later", "cause"),
    [
        (fan_out(NUMBER), fan_out(TEXT), "instance 0 of `f` does not fit: `n` has the wrong type"),
        (fan_out(NUMBER), fan_out(RENAMED, "m"), "instance 0 of `f` does not fit: it has no `m`"),
        (branches(NUMBER), branches(TEXT), "branch `x` of `p` does not fit: `n` has the wrong"),
        (branches(NUMBER), branches(RENAMED, "m"), "branch `x` of `p` does not fit: it has no `m`"),
        (nested("g"), nested("h"), "results of `f > g`, and the program has no such fan-out"),
    ],
)
def test_a_result_that_no_longer_fits_is_refused(earlier, later, cause):
    store = crashed(link(earlier), 2)
    before = store.runs(), store.journal("r")
    with pytest.raises(RunError, match=cause) as raised:
        link(later).resume("r", store=store)
    assert raised.value.category == "checkpoint_record_invalid"
    assert (store.runs(), store.journal("r")) == before


@pytest.mark.parametrize(
    ("earlier", "later", "out"),
    [(fan_out(NUMBER), fan_out(TEXT), ["new"] * 2), (branches(NUMBER), branches(RENAMED, "m"), 7)],
)
def test_after_a_migration_its_member_runs_again(earlier, later, out):
    store = crashed(link(earlier), 2)
    flow = link(later | {"state": later["state"] | {"schema_version": "v2"}})
    state, _ = resumed(flow, store, migrations=[Migration("", "v2", dict)])
    assert state == {"out": out}


def test_the_result_of_middleware_need_not_fit_the_instance():
    async def describe(state, call_next):
        return {"n": f"got {(await call_next(state))['n']}"}

    source = fan_out(NUMBER, instance_middleware=[{"handler": "describe"}])
    flow = link(source, {"describe": describe})
    assert resumed(flow, crashed(flow, 2)) == ({"out": ["got 1"] * 2}, ["f", "f[1] > a"])
