"""Canvas runs with a store: crashes, pauses, sessions and replays."""

import json
import random

import pytest

import fixir
from fixir import MemoryStore, RunError
from support import ROOT, corpus, corpus_files, link
from support.canvas_graphs import canvas, graph_in, graph_out, node
from support.crashes import FrailStore, to_the_end

STATES = {
    "log": {"type": "accumulator"},
    "count": {"type": "counter"},
    "scratch": {"type": "counter", "lifetime": "run"},
}
SHARED = {
    "containers": [{"id": "memo", "states": STATES}],
    "access_grants": [{"id": "g", "node_id": "work", "container_id": "memo"}],
}
LINE = (
    canvas([graph_in("x"), node("work"), graph_out("y")], "in_x.value work.x", "work.y out_y")
    | SHARED
)


def note(inputs, ctx):
    for name, value in (("log", inputs["x"]), ("count", 1), ("scratch", 1)):
        ctx.containers["memo"].write(name, value)


def test_a_signal_gives_the_outputs_of_the_paused_node():
    def work(inputs, ctx):
        note(inputs, ctx)
        ctx.suspend("go", inputs["x"], accepts=["y"])

    for store in (None, MemoryStore()):
        flow = link(LINE, {"work": work})
        paused = flow.run({"x": 1}, store=store)
        assert [(pause.trace, pause.metadata) for pause in paused.pauses] == [("work", 1)]
        with pytest.raises(RunError, match="does not accept `z`"):
            flow.resume(paused.run_id, {"z": 2}, store=store)
        result = flow.resume(paused.run_id, {"y": 2}, store=store)
        assert (result.state, result.containers["memo"]["log"]) == ({"y": 2}, [1])


def test_a_node_that_runs_again_gets_the_signal_as_inputs_and_keeps_its_private_state():
    def work(inputs, ctx):
        note(inputs, ctx)
        ctx.asked = (ctx.asked or 0) + 1
        if "ok" not in inputs:
            ctx.suspend("go", mark_node_completed=False)
        return {"y": [inputs, ctx.asked]}

    flow, store = link(LINE, {"work": work}), MemoryStore()
    flow.run({"x": 1}, store=store, run_id="r", record=True)
    result = flow.resume("r", {"ok": True}, store=store)
    assert (result.state, result.containers["memo"]["count"]) == (
        {"y": [{"x": 1, "ok": True}, 2]},
        1,
    )
    assert fixir.replay(flow.linked.bundle, store, "r") == result


def test_a_session_holds_the_containers_that_outlive_a_run():
    def work(inputs, ctx):
        note(inputs, ctx)
        if inputs["x"] == "a":
            ctx.suspend("go", mark_node_completed=False)

    def again(inputs, ctx):
        note(inputs, ctx)

    options = {"store": MemoryStore(), "session_id": "s"}
    paused = link(LINE, {"work": work}).run({"x": "a"}, **options)
    flow = link(LINE, {"work": again})
    flow.run({"x": "b"}, **options)
    flow.resume(paused.run_id, {}, **options)
    memo = flow.run({"x": "c"}, **options).containers["memo"]
    assert memo == {"log": ["b", "a", "c"], "count": 3, "scratch": 1}


@pytest.mark.parametrize(
    ("work", "culprit"),
    [
        (lambda _: {"y": object()}, "the output `y` of `work`"),
        (lambda _, ctx: setattr(ctx, "model", object()), "the private value `model` of `work`"),
    ],
)
def test_a_value_that_cannot_be_stored_is_named(work, culprit):
    with pytest.raises(RunError, match=f"checkpoint_save_failed.*{culprit} cannot be stored"):
        link(LINE, {"work": work}).run({"x": 1}, store=MemoryStore())


def stub(ports):
    """Return a handler whose outputs depend on all that a run must save."""

    def fire(inputs, ctx):
        ctx.seen = [*(ctx.seen or []), len(inputs)][-3:]
        mark = len(json.dumps([sorted(inputs.items()), ctx.seen, ctx.step]))
        return dict.fromkeys(ports - {"error", "stop", "done"}, mark) | {
            "stop": ctx.step > 1,
            "done": ctx.step > 1,
        }

    return fire


def survives_every_kill(bundle, given=None):
    wires = (wire for op in bundle.select().program.code for wire in getattr(op, "wires", ()))
    flow = fixir.link(bundle, {"*": stub({wire.output for wire in wires})})
    expected, rng = flow.run(given), random.Random(0)
    saves = iter(range(10**9))
    store = FrailStore(lambda: next(saves) < 150 or rng.random() < 0.01)
    result = to_the_end(flow, store, rng, None, given, record=True)
    for each in (result, fixir.replay(bundle, store, "r")):
        assert (each.state, each.containers, each.views) == (
            expected.state,
            expected.containers,
            expected.views,
        )


def test_the_example_survives_a_kill_at_every_save():
    survives_every_kill(
        fixir.compile(ROOT / "examples/canvas/teaser.json"), {"title": "a", "text": "b"}
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", corpus_files("canvas/graphs/**/*.json"))
def test_a_real_graph_survives_a_kill_at_every_save(name):
    survives_every_kill(fixir.compile(corpus(name)))
