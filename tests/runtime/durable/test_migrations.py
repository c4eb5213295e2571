"""Saved states reach the current schema version by the one shortest chain of migrations."""

import pytest

from fixir import Migration, RunError
from support import graph, link
from support.crashes import crashed, resumed


def versioned(version, field="n", **more):
    add = {"set": {field: f"{field} + 1"}}
    source = graph({"a": add, "b": add}, {field: 0}, **more)
    source["state"]["schema_version"] = version
    return source


def times(factor):
    return lambda state: {"n": state["n"] * factor}


def after(migrations, version="v3"):
    store = crashed(link(versioned("v1")), 1)
    migrations = [Migration(*parts) for parts in migrations]
    return resumed(link(versioned(version)), store, migrations=migrations)[0]["n"]


def test_the_shortest_chain_is_taken():
    chain = [("v2", "v3", times(3)), ("v1", "v2", times(2)), ("v2", "v1", times(0))]
    assert after(chain) == 7
    assert after([*chain, ("v1", "v3", times(10))]) == 11
    assert after(chain, "v1") == 2


DIAMOND = [("v1", "x"), ("v1", "y"), ("x", "v2"), ("y", "v2"), ("v2", "v3")]


@pytest.mark.parametrize(
    ("migrations", "fault", "details"),
    [
        ([("v5", "v6", dict)], "missing", {"to_version": "v3", "registered_migrations_count": 1}),
        ([("v1", "v2", dict)] * 2, "chain_ambiguous", {"to_version": "v2"}),
        ([(*pair, dict) for pair in DIAMOND], "chain_ambiguous", {"to_version": "v3"}),
        ([("v1", "v2", lambda s: s["gone"]), ("v2", "v3", dict)], "failed", {"to_version": "v2"}),
        ([("v1", "v3", lambda s: None)], "failed", {"to_version": "v3"}),
        ([("v1", "v3", "unregistered")], "failed", {"to_version": "v3"}),
    ],
)
def test_errors_carry_their_versions(migrations, fault, details):
    with pytest.raises(RunError) as raised:
        after(migrations)
    assert raised.value.category == f"checkpoint_state_migration_{fault}"
    assert raised.value.details.items() >= ({"from_version": "v1"} | details).items()


def test_a_migrated_state_must_fit():
    with pytest.raises(RunError, match=r"checkpoint_record_invalid: the migrated state.*`n`"):
        after([("v1", "v3", lambda _: {"n": "one"})])


def test_the_source_names_its_migrations_among_the_handlers():
    listed = [{"from_version": "v1", "to_version": "v2", "migrate": "rename"}]
    flow = link(versioned("v2", "m", migrations=listed), {"rename": lambda s: {"m": s["n"]}})
    assert resumed(flow, crashed(link(versioned("v1")), 1)) == ({"m": 2}, ["b"])


def test_every_open_graph_is_migrated_and_only_once():
    def nested(version, fields):
        nodes = {"s": {"subgraph": "inner", "outputs": {"n": "n"}}}
        source = graph(nodes, fields, subgraphs={"inner": versioned("")})
        source["state"]["schema_version"] = version
        return link(source)

    def migrate(state, path):
        paths.append(path)
        return state | {"n": state["n"] * 10, "added": 4}

    paths, store = [], crashed(nested("v1", {"n": 0}), 1)
    flow = nested("v2", {"n": 0, "added": 0})
    for _ in range(2):
        state, _ = resumed(flow, store, migrations=[Migration("v1", "v2", migrate)])
        assert state == {"n": 11, "added": 4}
    assert paths == [(), ("s",)]
