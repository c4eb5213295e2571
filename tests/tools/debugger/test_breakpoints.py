"""Where a breakpoint lands, when it stops, and what a failure looks like."""

import pytest

import fixir
from support import build, graph
from support.debugger import NESTED, Session

SERIAL = NESTED.replace("target_field: ys}", "target_field: ys, concurrency: 1}")
EVERY_TWICE = ["first > twice", "second > twice", "each[0] > twice", "each[1] > twice"]


def debug(*commands, source=SERIAL, **options):
    return Session(source, commands, {"twice": lambda state: {"x": state["x"] * 2}}, **options)


@pytest.mark.parametrize(
    ("command", "stops"),
    [
        ("break flow.yaml:6", EVERY_TWICE),
        ("b some/folder/flow.yaml:6", EVERY_TWICE),
        ("b 6", EVERY_TWICE),
        ("b 7", EVERY_TWICE),
        ("b twice", EVERY_TWICE),
        ("b second__twice", ["second > twice"]),
        ("b each > twice", EVERY_TWICE[2:]),
        ("b each[1]>twice", EVERY_TWICE[3:]),
        ("b flow.yaml:6, x > 1 and x in [3, 20]", ["second > twice", "each[1] > twice"]),
        ("b 6 if x == 10", ["each[0] > twice"]),
        ("b 24", ["each"]),
        ("b first", ["first"]),
        ("watch b", ["second"]),
        ("watch ys", ["each"]),
        ("watch x, x > 20", ["each[0] > bump", "each[1] > twice", "each[1] > bump"]),
    ],
)
def test_where_it_stops(command, stops):
    assert debug(command, *["continue"] * 6).stops == [*stops, "END"]


def test_a_line_within_a_node_moves_to_its_name():
    assert debug("b 7").replies[1] == "Breakpoint 1 at flow.yaml:6: twice, in 3 copies"


def test_a_column_chooses_among_the_nodes_of_a_line():
    source = """
        state: {fields: {}}
        entry: a
        nodes: {a: {noop: true}, b: {noop: true}, c: {noop: true}}
        edges: [{from: a, to: b}, {from: b, to: c}, {from: c, to: END}]
    """
    assert Session(source, ["b 3", "c", "c", "c"]).stops == ["a", "b", "c"]
    assert Session(source, ["b flow.yaml:3:30", "c", "c"]).stops == ["b", "END"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("b 9", "cannot be set: no node of this program holds line 9"),
        ("b 11", "cannot be set"),
        ("b 0", "flow.yaml has 30 lines"),
        ("b 31", "flow.yaml has 30 lines"),
        ("b other.yaml:6", "comes from flow.yaml, not from other.yaml"),
        ("b twise", "did you mean `twice`?"),
        ("b first[0] > twice", "an index belongs to a fan-out"),
        ("b 6, x = 1", "compare with `==`"),
        ("watch yss", "did you mean `ys`?"),
        ("watch", "needs the name of a field"),
        ("clear 4", "there is no breakpoint 4"),
        ("p 1 / 0", "division by zero"),
        ("p xss", "did you mean `xs`?"),
        ("p __import__('os')", "there is no function"),
        ("up ²", "expected a number"),
        ("list 99", "the last line is 30"),
        ("next 3", "takes no argument"),
        ("contnue", "did you mean `continue`?"),
        ("help \x1b[2J", "\\x1b[2J"),
    ],
)
def test_a_bad_command_is_explained_and_changes_nothing(command, message):
    session = debug(command, "c")
    assert message in session.replies[1]
    assert session.stops == ["END"]


def test_a_condition_that_fails_in_some_copies_is_false_there():
    session = debug("b 6, fan_out_index == 1", "c", "c")
    assert session.stops == ["each[1] > twice", "END"]
    assert "".join(session.replies).count("warning:") == 1


def test_breakpoints_are_listed_marked_and_cleared():
    session = debug("b 6", "b 8", "watch b", "l 6, 8", "clear 1", "clear bump", "b", "cl", "b", "c")
    assert [line[:7] for line in session.replies[4].split("\n")] == [
        "B     6",
        "      7",
        "B     8",
    ]
    assert session.replies[7] == "Breakpoint 3 on a change of b"
    assert session.replies[9] == "None is set."
    assert session.stops == ["END"]


def test_a_failure_stops_where_it_began_and_can_be_stepped_back_from():
    handlers = {"twice": lambda state: {"x": 100 // (20 - state["x"])}}
    session = Session(SERIAL, ["c", "p x", "up", "p b", "n", "back", "back", "c"], handlers)
    assert "error[node_exception]: ZeroDivisionError" in session.replies[1]
    assert session.stops == [
        "each[1] > twice",
        "each",
        "each[1] > twice",
        "each",
        "each[1] > twice",
    ]
    assert (session.replies[2], session.replies[4]) == ("20", "8")
    assert "the run has ended" in session.replies[5]
    assert isinstance(session.outcome, fixir.RunError)


def test_catch_stops_once_for_each_attempt_of_a_recovered_failure():
    retry = {
        "type": "retry",
        "max_attempts": 2,
        "classifier": {"exceptions": ["TimeoutError"]},
        "backoff": {"type": "deterministic", "seconds": 0},
    }
    isolate = {"type": "failure_isolation", "event_name": "gave_up", "degraded_update": {}}
    source = graph(
        {"outer": {"subgraph": "inner", "middleware": [isolate]}},
        subgraphs={"inner": graph({"fetch": {"handler": "fetch", "middleware": [retry]}})},
    )
    error = TimeoutError("no reply")

    def fetch(state):
        raise error

    session = Session(source, ["catch", "c", "c", "c"], {"fetch": fetch})
    assert session.stops == ["outer > fetch", "outer > fetch", "END"]
    assert "failed: node_exception: TimeoutError: no reply" in session.replies[2]
    assert Session(source, ["c"], {"fetch": fetch}).stops == ["END"]


def test_an_endless_loop_stops_at_its_step_limit():
    edges = [{"from": "spin", "condition": {"if": "n > 0", "then": "spin", "else": "END"}}]
    session = Session(
        graph({"spin": {"set": {"n": "n + 1"}}}, edges=edges), ["c", "p n"], max_steps=9
    )
    assert "error[step_limit]" in session.replies[1] and session.replies[2] == "9"


def test_an_input_that_does_not_fit_is_an_ordinary_error():
    with pytest.raises(fixir.RunError, match="the input does not fit"):
        debug("c", input={"a": "one"})


def test_values_of_any_kind_are_shown_safely():
    class Incomparable:
        def __ne__(self, other):
            raise ValueError("ambiguous")

    source = graph(
        {"fill": {"handler": "fill"}},
        {
            "text": "",
            "thing": {"type": "any", "default": None},
            "map": {"type": "dict", "default": {"k": 1}},
        },
    )
    handlers = {"fill": lambda _: {"text": "\x1b[2J\x9b", "thing": Incomparable(), "map": {"k": 2}}}
    replies = Session(
        source, ["watch thing", "c", "p text"], handlers, input={"thing": Incomparable()}
    ).replies
    assert 'map["k"]: 1 -> 2' in replies[2] and "thing: " in replies[2]
    assert replies[3] == '"\\u001b[2J\\u009b"'


def test_a_stripped_bundle_has_flat_ids_but_no_lines(tmp_path):
    build(SERIAL).save(tmp_path / "flow.fxb", strip=True)
    session = debug("b 6", "list", "b second__bump", "c", source=fixir.load(tmp_path / "flow.fxb"))
    assert "--map" in session.replies[1] and "--map" in session.replies[2]
    assert session.replies[4].endswith("> second > bump  (second__bump)")


@pytest.mark.parametrize(
    ("commands", "stops"),
    [
        (["tbreak twice"], EVERY_TWICE[:1]),
        (["b twice", "condition 1 x >= 10"], EVERY_TWICE[2:]),
        (["b twice, x > 99", "condition 1"], EVERY_TWICE),
        (["b twice", "b last", "disable 1"], ["last"]),
        (["b twice", "b last", "disable", "enable twice"], EVERY_TWICE),
        (["b twice;; disable;;b last"], ["last"]),
    ],
)
def test_breakpoints_are_changed_as_in_pdb(commands, stops):
    assert debug(*commands, *["c"] * (len(stops) + 1)).stops == [*stops, "END"]


@pytest.mark.parametrize(
    ("command", "reply"),
    [
        ("xs", "[10, 20]"),
        ("xs[0] + a", "11"),
        ("len(xs)", "2"),
        ("!b", "0"),
        ("p state.xs", "[10, 20]"),
        ("p 'a;;b';; p 2", '"a;;b"\n2'),
        ("args", "a = 1\nb = 0\nxs = [10, 20]\nys = [0]"),
        ("list 22, 0", "     22 |   second: {subgraph: double, inputs: {x: a}, outputs: {b: x}}"),
    ],
)
def test_pdb_s_ways_to_look(command, reply):
    assert debug(command).replies[1] == reply


def test_longlist_shows_the_whole_node():
    assert debug("s", "ll").replies[2] == " ->   6 |       twice:\n      7 |         handler: twice"
