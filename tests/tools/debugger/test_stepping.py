"""Moving through a run, forwards and backwards, alone and among other instances."""

import asyncio

import pytest

from support import appended, graph
from support.debugger import NESTED, Session

WHOLE_RUN = [
    *("first > twice", "first > bump", "second", "second > twice", "second > bump", "each"),
    *("each[0] > twice", "each[0] > bump", "each[1] > twice", "each[1] > bump", "last"),
]
SERIAL = NESTED.replace("target_field: ys}", "target_field: ys, concurrency: 1}")


def debug(*commands, source=NESTED, **options):
    """Unless the source is serial, both instances are sure to be under way at once."""
    both_instances = asyncio.Barrier(1 if source is SERIAL else 2)

    async def twice(state, ctx):
        if ctx.fan_out_index is not None:
            await both_instances.wait()
        return {"x": state["x"] * 2}

    return Session(source, commands, {"twice": twice}, **options)


def test_step_goes_into_subgraphs_and_instances():
    assert debug(*["step"] * 12, source=SERIAL).stops == [*WHOLE_RUN, "END"]


def test_next_goes_over_them_and_says_what_changed():
    session = debug("n", "n", "n", "n")
    assert session.stops == ["second", "each", "last", "END"]
    assert [reply.split("\n")[0] for reply in session.replies[1:]] == [
        "first changed a: 1 -> 3",
        "second changed b: 0 -> 7",
        "each changed ys += [21, 41]",
        "last changed nothing",
    ]


def test_return_goes_out_and_next_counts_from_the_selected_frame():
    assert debug("s", "r", "s", "up", "n", "r").stops == [
        *("first > twice", "second", "second > twice", "second", "each", "END")
    ]


def test_each_frame_has_its_own_state_and_index():
    commands = ["b each[1] > bump", "c", "p", "p fan_out_index", "w", "u", "p xs", "u", "d", "d"]
    replies = debug(*commands).replies
    assert replies[3:6] == [
        "x = 40",
        "1",
        "  each            flow.yaml:23\n> each[1] > bump  flow.yaml:8",
    ]
    assert replies[7] == "[10, 20]"
    assert "outermost frame" in replies[8] and "innermost frame" in replies[10]


def test_steps_stay_in_their_instance_while_others_run():
    session = debug("b each[1] > twice", "c", "s", "back", "n", "n")
    assert session.stops == [
        *("each[1] > twice", "each[1] > bump", "each[1] > twice", "each[1] > bump", "last")
    ]


def test_hits_of_other_instances_wait_for_the_step_and_are_not_lost():
    session = debug("b each > twice", "c", "n", "c", "p x", "n", "c")
    assert session.stops == [
        *("each[0] > twice", "each[0] > bump", "each[1] > twice", "each[1] > bump", "END")
    ]
    assert "Other threads hit 1 breakpoint" in session.replies[3]
    assert "(recorded)" in session.replies[4] and session.replies[5] == "20"


def test_a_waiting_hit_comes_before_the_end():
    source = NESTED.replace("{from: each, to: last}", "{from: each, to: END}")
    source = source.replace("  last: {noop: true}\n", "").replace("  - {from: last, to: END}\n", "")
    session = debug("b each > twice", "c", "r", "c", source=source)
    assert session.stops == ["each[0] > twice", "each[1] > twice", "END"]


def test_another_thread_can_be_selected_and_stepped():
    session = debug("b each[1] > twice", "c", "thread", "thread 2", "p x", "n", "thread 9")
    assert session.replies[3].split("\n") == [
        "  1 main     at each",
        "  2 each[0]  at twice",
        "> 3 each[1]  at twice",
    ]
    assert session.replies[5] == "10"
    assert session.stops[-1] == "each[0] > bump"
    assert "there is no thread 9" in session.replies[7]


def test_going_back_and_forth_calls_no_handler_again():
    calls = []
    handlers = {"twice": lambda state: calls.append(state["x"]) or {"x": state["x"] * 2}}
    session = Session(SERIAL, ["c", "reverse", *["step"] * 12, "back", "p ys"], handlers)
    assert session.stops == ["END", "first", *WHOLE_RUN, "END", "last"]
    assert session.replies[-1] == "[0, 21, 41]"
    assert calls == [1, 3, 10, 20]


def test_back_shows_the_old_state_and_the_run_resumes_from_the_present():
    session = debug("n", "back", "p x", "back", "p x", "back", "p a", "back", "c")
    assert session.stops == ["second", "first > bump", "first > twice", "first", "first", "END"]
    assert [session.replies[index] for index in (3, 5, 7)] == ["2", "1", "1"]
    assert "bump had changed x: 2 -> 3" in session.replies[2]
    assert "The run began here." in session.replies[8]
    assert session.outcome.state["ys"] == [0, 21, 41]


def test_reverse_finds_breakpoints_and_continue_finds_them_again():
    session = debug("c", "b 8, x < 10", "rc", "rc", "c", "c")
    assert session.stops == ["END", "second > bump", "first > bump", "second > bump", "END"]


def test_the_record_is_bounded():
    edges = [{"from": "count", "condition": {"if": "n < 500", "then": "count", "else": "END"}}]
    source = graph(
        {"count": {"set": {"n": "n + 1", "seen": "[n]"}}}, {"n": 0, "seen": appended()}, edges
    )
    session = Session(source, ["c", "reverse", "p [n, len(seen)]", "back"], history=5)
    assert session.replies[3] == "[495, 495]"
    assert "goes no further back" in session.replies[4]


def test_branches_are_frames_and_threads():
    branches = {
        "left": {"subgraph": "inner", "outputs": {"n": "n"}},
        "right": {"call": {"update": {"m": 2}}},
    }
    source = graph(
        {"both": {"parallel_branches": {"branches": branches}}, "after": {"noop": True}},
        {"n": 0, "m": 0},
        subgraphs={"inner": graph({"one": {"update": {"n": 1}}})},
    )
    assert Session(source, "ssss").stops == [
        "both > left",
        "both > left > one",
        "both > right",
        "after",
    ]
    assert Session(source, ["b left", "c", "n"]).stops == ["both > left", "after"]


def test_a_deep_stack():
    depth = 1_000
    subgraphs = {f"g{n}": graph({"in": {"subgraph": f"g{n + 1}"}}) for n in range(depth - 2)}
    subgraphs[f"g{depth - 2}"] = graph({"leaf": {"update": {"n": 7}}})
    source = graph({"in": {"subgraph": "g0"}}, subgraphs=subgraphs)
    session = Session(source, ["b leaf", "c", "where", "up 500", "return"])
    assert len(session.replies[3].split("\n")) == depth
    assert session.outcome.state == {"n": 7}


@pytest.mark.parametrize("commands", [["quit"], ["b each[0] > twice", "c", "q"], ["n", "n", "s"]])
def test_leaving_starts_no_further_handler(commands):
    calls = []
    handlers = {"twice": lambda state: calls.append(state["x"]) or {"x": state["x"]}}
    assert Session(NESTED, commands, handlers).outcome is None
    assert not {10, 20} & set(calls)
