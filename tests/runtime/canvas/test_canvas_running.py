"""Ports, loops, built-in nodes, failures and events."""

import asyncio
import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

import fixir
from fixir.runtime.canvas.ports import ports
from fixir.runtime.machine.watcher import Watcher
from fixir.runtime.values import detached
from support import cli, link, write
from support.canvas_graphs import (
    block,
    canvas,
    composite,
    counting,
    graph_in,
    graph_out,
    increment,
    loop,
    nested,
    node,
)


def calls(graph, input=None, **options):
    """Run `graph` with nodes that give their `config`, and return each firing's id and inputs."""
    made = []

    def record(inputs, ctx):
        made.append((ctx.node_id, inputs))
        return ctx.config

    link(graph, {"*": record}, **options).run(input)
    return made


def counted(graph, x=0, **options):
    return link(graph, {"work": increment}).run({"x": x}, **options).state


def failure(flow, *arguments, **options):
    with pytest.raises(fixir.RunError) as raised:
        flow.run(*arguments, **options)
    return raised.value


def merging(a, b, *wires):
    return canvas([node("a", **a), node("b", **b), node("m", "merge")], *wires)


def test_an_absent_output_starves_its_branch_and_null_does_not():
    nodes = [node("s", yes=None), node("a"), node("b"), node("after")]
    graph = canvas(nodes, "s.no b.x", "s.yes a.x", "b.y after.x")
    assert calls(graph) == [("s", {}), ("a", {"x": None})]


def test_the_latest_wire_wins_unless_the_port_is_a_list():
    graph = merging({"y": [1, 2]}, {"y": 3}, "a.y m.x", "b.y m.x")
    assert calls(graph)[-1] == ("m", {"x": 3})
    assert calls(graph, ports={"merge": {"list": ["x"]}})[-1] == ("m", {"x": [1, 2, 3]})


def test_the_default_handle_carries_the_whole_result():
    graph = merging({"y": 1}, {"default": 2}, "a.default m.x", "b.default m.z")
    assert calls(graph)[-1] == ("m", {"x": {"y": 1}, "z": 2})


@pytest.mark.parametrize(
    ("own", "table", "fires"),
    [
        ([], {}, True),
        (["z"], {}, False),
        ([], {"merge": {"required": ["z"]}}, False),
        ([], {"m": {"required": ["z"]}}, False),
        (["z"], {"merge": {"required": []}}, True),
        (["z"], {"merge": {"list": ["x"]}}, False),
        ([], {"merge": {"required": ["z"]}, "m": {"required": ["x"]}}, True),
    ],
)
def test_the_most_specific_declaration_of_ports_holds(own, table, fires):
    fired = []
    handlers = {"merge": ports(required=own)(lambda i: fired.append(i)), "*": lambda _: {"y": 1}}
    link(merging({}, {}, "a.y m.x", "b.absent m.z"), handlers, ports=table).run()
    assert bool(fired) == fires


def test_the_file_declares_ports_too():
    declared = [{"name": "x", "wire_type": "LIST[TEXT]"}, {"name": "z", "required": True}]
    for z, expected in [({"y": 2}, [("m", {"x": [1], "z": 2})]), ({}, [])]:
        nodes = [node("a", y=1), node("b", **z), node("m", "llmCall", ports=declared)]
        assert calls(canvas(nodes, "a.y m.x", "b.y m.z"))[2:] == expected


def test_a_node_with_a_required_port_is_no_entry():
    assert calls(canvas([node("a"), node("b")]), ports={"a": {"required": ["x"]}}) == [("b", {})]


@pytest.mark.parametrize(
    "table", [[], {"a": []}, {"a": {"require": []}}, {"a": {"list": "x"}}, {"a": {"list": [1]}}]
)
def test_misshapen_ports_are_refused(table):
    with pytest.raises(fixir.FixirError) as raised:
        link(block(), {"work": increment}, ports=table)
    assert raised.value.code == "invalid_ports"


def test_input_feeds_the_root_ports_only():
    flow = link(block(composite("k", counting(1))), {"work": increment})
    assert flow.run({"x": 1}).state == {"y": 2}
    assert "no graphIn with the port name `z`" in failure(flow, {"z": 1}).message
    assert link(block(), {"work": increment}).run().state == {}


@pytest.mark.parametrize(
    ("graph", "iterations"),
    [
        (counting(), 500),
        (counting(step_budget=None), 1_000),
        (counting(maxIterations=4), 4),
        (counting(maxIterations=4, step_budget=5), 5),
        (counting("3", step_budget=5), 3),
        (block(composite("k", counting(step_budget=2)), step_budget=6), 6),
    ],
)
def test_budgets(graph, iterations):
    assert counted(graph) == {"y": iterations}


def test_stop_ends_a_loop():
    flow = link(counting(), {"work": lambda i: increment(i) | {"done": i["x"] == 6}})
    assert flow.run({"x": 0}).state == {"y": 7}


def around(inner, budget):
    graph = counting(budget)
    graph["nodes"][3] = composite("p", inner)
    del graph["edges"][3]
    return graph


def test_an_inner_loop_starts_afresh_and_inherits_its_budget():
    assert counted(around(counting(2), 3)) == {"y": 6}
    assert counted(around(around(counting(), None), 3)) == {"y": 27}


@pytest.mark.slow
def test_loops_nest_200_deep():
    graph = counting(2)
    for _ in range(200):
        graph = around(graph, 1)
    assert counted(graph) == {"y": 2}


def test_loops_in_sequence_each_run_to_their_end():
    nodes = [
        graph_in("x"),
        composite("b", counting(3)),
        composite("a", counting(2)),
        graph_out("y"),
    ]
    assert counted(canvas(nodes, "in_x a.x", "a.y b.x", "b.y out_y")) == {"y": 5}


def test_slots_persist_as_declared_and_a_wire_from_outside_serves_once():
    nodes = [node("s", y=1), *loop("l", seeds=["kept"], budget=2), node("p", y=2)]
    seeds = ["s.y l_in.init_kept", "s.y l_in.once", "s.y p.outside"]
    slots = ["l_in.init_kept p.kept", "l_in.once p.once", "l_in.iterout_v p.v", "l_in.step p.step"]
    graph = canvas(nodes, *seeds, *slots, "p.y l_out.v")
    assert calls(graph, ports={"p": {"required": ["kept"]}})[1:] == [
        ("p", {"outside": 1, "kept": 1, "once": 1, "step": 0}),
        ("p", {"kept": 1, "v": 2, "step": 1}),
    ]


def test_a_viewer_fires_before_the_loop_and_in_it():
    nodes = [node("s", y="first"), *loop("l", budget=2), node("p", y="later"), node("view")]
    wires = ["s.y l_in.iterout_v", "l_in.iterout_v p.x", "p.y l_out.v", "s.y view.x", "p.y view.x"]
    shown = [inputs["x"] for id, inputs in calls(canvas(nodes, *wires)) if id == "view"]
    assert shown == ["first", "later", "later"]


def test_a_latch_sends_its_latest_value_once_its_loop_ends():
    inner = counting(3)
    inner["edges"][4] |= {"source": "p", "sourceHandle": "y"}
    seen = []
    graph = canvas([graph_in("x"), composite("k", inner), node("t", "tell")], "in_x k.x", "k.y t.x")
    link(graph, {"work": increment, "tell": seen.append}).run({"x": 0})
    assert seen == [{"x": 3}]


def test_a_starved_root_loop_gives_what_it_last_carried():
    flow = link(counting(), {"work": lambda i: increment(i) if i["x"] < 2 else {}})
    assert flow.run({"x": 0}).state == {"y": 2}
    assert flow.run().state == {"y": None}


def test_a_starved_inner_loop_gives_nothing():
    flow = link(around(counting(), 5), {"work": lambda i: increment(i) if i["x"] < 2 else {}})
    assert flow.run({"x": 0}).state == {"y": 0}


def test_budgets_outrank_the_default_step_limit_but_not_a_given_one():
    assert counted(counting(40_000)) == {"y": 40_000}
    error = failure(link(counting(), {"work": increment}), {"x": 0}, max_steps=20)
    assert (error.category, error.node_id) == ("step_limit", "l_out")


@pytest.mark.slow
def test_a_pattern_that_backtracks_for_ever_fails_its_node():
    nodes = [graph_in("x"), node("t", "textParse", mode="regex", pattern="(a+)+$"), graph_out("y")]
    flow = link(canvas(nodes, "in_x t.text", "t.value out_y"))
    with pytest.raises(fixir.RunError, match="`pattern` takes longer than the limit") as raised:
        flow.run({"x": "a" * 80 + "b"})
    assert raised.value.raised_from == "t"
    assert signal.getsignal(signal.SIGVTALRM) is signal.SIG_DFL
    assert signal.getitimer(signal.ITIMER_VIRTUAL) == (0, 0)
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(flow.run, {"x": "baa"}).result().state == {"y": "aa"}


def test_the_other_built_ins_need_no_handler():
    log = node("h", "historyLog", max_entries=2, template="{step}={entry}")
    nodes = [graph_in("x"), *loop("l", seeds=["x"], budget=3), log, node("v", "textViewer")]
    nodes += [node("n", "note"), node("z", "nullSource"), graph_out("y"), graph_out("z")]
    wires = ["in_x l_in.init_x", "l_in.init_x h.entry", "h.history l_out.v", "h.history v.text"]
    graph = canvas(nodes, *wires, "l_out.final_v out_y", "z out_z")
    assert link(graph).run({"x": "a"}).state == {
        "y": "(...1 earlier steps omitted)\n1=a\n2=a",
        "z": None,
    }


def test_a_name_beats_the_fallback_which_beats_a_built_in():
    graph = canvas([node("z", "nullSource"), graph_out("y")], "z out_y")
    fallback = {"*": lambda _: {"value": "fallback"}}
    assert link(graph, fallback).run().state == {"y": "fallback"}
    assert link(graph, fallback | {"nullSource": lambda _: {"value": 1}}).run().state == {"y": 1}


def test_missing_handlers_are_reported_together():
    with pytest.raises(fixir.LinkError) as raised:
        link(canvas([node("a", "llmCall"), node("b", "env"), node("c", "note")]))
    assert raised.value.missing == ("llmCall", "env")


@pytest.mark.parametrize(
    ("handler", "category"),
    [
        (lambda _: 1 / 0, "node_exception"),
        (lambda _: {"error": "no reply"}, "node_exception"),
        (lambda _: [], "state_validation_error"),
    ],
)
def test_a_failure_is_mapped_through_its_composites(handler, category):
    error = failure(link(nested(2), {"work": handler}), {"x": 0})
    assert (error.category, error.node_id, error.trace) == (category, "c__c__p", "c > c > p")
    assert error.render().count("in `c`, inlined at flow.json:") == 2


def test_error_is_an_ordinary_output_if_it_is_wired_or_declared():
    graph = canvas([node("a"), graph_out("y")], "a.error out_y")
    assert link(graph, {"work": lambda _: {"error": "e"}}).run().state == {"y": "e"}
    handler = ports(outputs=["error"])(lambda _: {"error": "e", "y": 1})
    assert link(block(), {"work": handler}).run({"x": 0}).state == {"y": 1}


def test_a_handler_cannot_change_what_a_sibling_gets():
    graph = canvas(
        [graph_in("x"), node("a"), node("b"), graph_out("y")], "in_x a.x", "in_x b.x", "b.y out_y"
    )
    given = {"x": []}
    flow = link(graph, {"work": lambda i: i["x"].append(1) or {"y": i["x"]}})
    assert (flow.run(given).state, given) == ({"y": [1]}, {"x": []})


def test_async_handlers():
    async def slow(inputs):
        await asyncio.sleep(0)
        return increment(inputs)

    flow = link(counting(3), {"work": slow})
    assert flow.run({"x": 0}).state == asyncio.run(flow.arun({"x": 0})).state == {"y": 3}


def test_events_show_ports_and_leave_out_skipped_nodes():
    events = []
    graph = nested(1)
    graph["nodes"].append(node("idle"))
    graph["edges"].append({"id": "z", "source": "idle", "target": "idle"})
    counted(graph, 4, observers=[events.append])
    assert [(e.phase, e.step, e.namespace, e.pre_state, e.post_state) for e in events[2:4]] == [
        ("started", 1, ("c", "p"), {"x": 4}, None),
        ("completed", 1, ("c", "p"), {"x": 4}, {"y": 5}),
    ]
    assert [event.node_id for event in events[::2]] == ["in_x", "c__p", "out_y"]


def test_the_states_that_a_watcher_keeps_never_change():
    kept = []

    class Keeper(Watcher):
        def commit(self, frame, state):
            kept.append((state, detached(state)))

        enter = reach = commit

    def work(inputs, ctx):
        ctx.containers["m"].write("s", inputs["x"])
        return increment(inputs)

    memory = [{"id": "m", "states": {"s": {"type": "accumulator"}}}]
    graph = counting(3, containers=memory, grants=["p m"])
    link(graph, {"work": work}).run({"x": 0}, watchers=[Keeper()])
    assert len(kept) == 1 + 2 * 11
    assert all(state == then for state, then in kept)


def test_the_command_line_takes_ports_and_never_runs_a_hook(tmp_path):
    hooks = [{"event": "GraphStart", "command": "touch ran"}]
    write(tmp_path / "g.json", block(hooks=hooks))
    write(tmp_path / "ports.json", {"work": {"list": ["x"]}})
    write(tmp_path / "h.py", "def work(inputs): return {'y': inputs['x']}")
    options = ["--handlers", "h.py", "--ports", "ports.json", "--input", '{"x": 1}', "--trace"]
    done = cli("run", "g.json", *options, cwd=tmp_path)
    assert json.loads(done.stdout) == {"y": [1]}
    assert "hooks_ignored" in done.stderr
    assert "completed p  y = [1]" in done.stderr
    assert not (tmp_path / "ran").exists()


def test_a_wire_with_a_missing_end_carries_nothing_but_makes_its_target_no_entry():
    graph = canvas([node("a"), node("b"), node("c")], "a.y gone.x", "gone.y b.x", "a.y c.x")
    fired = []
    link(graph, {"work": lambda _, ctx: fired.append(ctx.node_id) or {"y": 1}}).run()
    assert fired == ["a", "c"]


def in_a_loop(inner):
    """Return a graph that goes twice through the composite `inner`, and then a node `after`."""
    nodes = [graph_in("x"), *loop("o", budget=2), composite("k", inner), node("after")]
    wires = ["in_x o_in.iterout_v", "o_in.iterout_v k.x", "k.y after.x", "after.y o_out.v"]
    return canvas([*nodes, graph_out("y")], *wires, "o_out.final_v out_y")


def test_a_block_may_wire_into_its_own_loop_wherever_it_is_used():
    nodes = [graph_in("x"), node("before"), *loop("l", budget=1), node("p"), graph_out("y")]
    seeds = ["in_x before.x", "before.y p.z", "in_x l_in.iterout_v"]
    inner = canvas(nodes, *seeds, "l_in.iterout_v p.x", "p.y l_out.v", "l_out.final_v out_y")
    flow = link(in_a_loop(inner), {"work": increment}, ports={"k__p": {"required": ["x", "z"]}})
    assert flow.run({"x": 0}).state == {"y": 4}


def test_a_dead_end_of_an_inner_loop_feeds_a_latch():
    nodes = [graph_in("x"), *loop("l", budget=3), node("p"), node("end"), graph_out("y")]
    wires = ["in_x l_in.iterout_v", "l_in.iterout_v p.x", "p.y l_out.v", "p.y end.x", "end.y out_y"]
    seen = []

    def work(inputs, ctx):
        if ctx.node_id == "after":
            seen.append(inputs["x"])
        return increment(inputs)

    assert link(in_a_loop(canvas(nodes, *wires)), {"work": work}).run({"x": 0}).state == {"y": 10}
    assert seen == [4, 9]
