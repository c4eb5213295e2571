import pytest

import fixir
from support import appended, build, cli, diagnose, graph, link, write

STEP = {"set": {"n": "n + 1"}}


def nested(depth, wrapper):
    fields = {"n": 0, "out": appended()}
    subgraphs = {
        f"g{level}": graph({"x": wrapper(f"g{level + 1}")}, fields) for level in range(depth)
    }
    subgraphs[f"g{depth}"] = graph({"leaf": {"handler": "leaf"}}, fields)
    return subgraphs.pop("g0") | {"subgraphs": subgraphs}


WRAPPERS = {
    "subgraph": lambda name: {"subgraph": name},
    "middleware": lambda name: {"subgraph": name, "middleware": [{"type": "timing"}]},
    "branch": lambda name: {
        "parallel_branches": {"branches": {"b": {"subgraph": name, "outputs": {"n": "n"}}}}
    },
    "fan_out": lambda name: {
        "fan_out": {
            "subgraph": name,
            "count": 1,
            "collect_field": "n",
            "target_field": "out",
            "extra_outputs": {"n": "n"},
        }
    },
}


@pytest.mark.parametrize("kind", WRAPPERS)
@pytest.mark.slow
def test_a_thousand_levels_compile_run_and_fail_cleanly(kind):
    bundle, events = build(nested(1000, WRAPPERS[kind])), []
    flow = fixir.link(bundle, {"leaf": lambda state: {"n": 7}})
    assert flow.run(observers=[events.append]).state["n"] == 7
    assert max(len(event.namespace) for event in events[len(events) // 2 - 1 :][:2]) == 1001
    with pytest.raises(fixir.RunError) as raised:
        fixir.link(bundle, {"leaf": lambda state: 1 / 0}).run()
    assert raised.value.frames[-1].name == "leaf"
    assert raised.value.render().count("inlined at") >= 1000


def test_doubling_forty_times_is_refused_before_inlining():
    twice = {
        f"g{n}": graph({"l": {"subgraph": f"g{n + 1}"}, "r": {"subgraph": f"g{n + 1}"}})
        for n in range(40)
    }
    [error] = diagnose(
        graph({"a": {"subgraph": "g0"}}, subgraphs=twice | {"g40": graph({"z": STEP})})
    )
    assert error.code == "limit_exceeded"
    assert "8,796,093,022,206 instructions" in error.message


def test_colliding_flat_ids_go_to_the_shallower_and_then_the_earlier():
    subgraphs = {"one": graph({"b__c": STEP}), "two": graph({"c": STEP})}
    nodes = {
        "a": {"subgraph": "one"},
        "a__b": {"subgraph": "two"},
        "a__b__c": STEP,
        "a__b__c~3": STEP,
    }
    # The run visits them backwards, to show that "earlier" means in the source.
    backwards = graph(dict(reversed(nodes.items())), subgraphs=subgraphs) | {"nodes": nodes}
    program = build(backwards).select().program
    assert {program.trace(p): flat for p, flat in enumerate(program.flat_ids) if "c" in flat} == {
        "a__b__c": "a__b__c",
        "a > b__c": "a__b__c~2",
        "a__b__c~3": "a__b__c~3",
        "a__b > c": "a__b__c~4",
    }


def test_fan_outs_and_branches_add_their_names_to_the_path():
    seen = []
    inner = graph({"f": WRAPPERS["fan_out"]("leaf")}, {"n": 0, "out": appended()})
    subgraphs = {"inner": inner, "leaf": graph({"x": {"handler": "spy"}})}
    source = graph({"p": WRAPPERS["branch"]("inner")}, subgraphs=subgraphs)
    link(source, {"spy": lambda state, ctx: seen.append((ctx.node_id, ctx.trace))}).run()
    assert seen == [("p__b__f__x", "p > b > f > x")]


def test_the_same_source_gives_the_same_bytes_anywhere(tmp_path):
    from support.random_graphs import random_fixture

    for folder, seed in (("here", "1"), ("far/away", "2")):
        (tmp_path / folder).mkdir(parents=True)
        source = write(tmp_path / folder / "flow.json", random_fixture(5))
        argument, cwd = (source, None) if seed == "1" else ("flow.json", source.parent)
        cli(
            "compile",
            argument,
            "-o",
            tmp_path / f"{seed}.fxb",
            cwd=cwd,
            env={"PYTHONHASHSEED": seed},
        )
    assert (tmp_path / "1.fxb").read_bytes() == (tmp_path / "2.fxb").read_bytes()
