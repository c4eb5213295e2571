"""The command, and its page in headless Chromium and Firefox."""

import json
import shutil
import subprocess

import pytest

from fixir.tools.cli.main import main
from support import ROOT, cli, graph, node_command, unavailable, write

REPORT = ROOT / "examples" / "report"
COUNT = {"set": {"n": "n + 1"}}
FAILING = """
    # Characters beyond 16 bits, 🌊🌊🌊, must not shift what is highlighted.
    subgraphs:
      inner:
        state: {fields: {n: {type: int, default: 0}}}
        entry: explode
        nodes:
          explode: {raises: boom}
        edges: [{from: explode, to: END}]
    state: {fields: {n: {type: int, default: 0}, label: {type: string, default: x}}}
    entry: count
    nodes:
      count: {set: {n: "n + 1"}}
      outer: {subgraph: inner}
    edges:
      - {from: count, condition: {if: "n < 2", then: count, else: outer}}
      - {from: outer, to: END}
"""


@pytest.fixture
def view(tmp_path):
    def written(*arguments, status=0):
        page = tmp_path / "page.html"
        assert main(["view", *map(str, arguments), "-o", str(page)]) == status
        return page

    return written


@pytest.fixture(scope="module", params=["chromium", "firefox-esr"])
def browse(request):
    """It gives what a page shows at first and after each action. That may not fetch or complain."""
    if (program := shutil.which(request.param)) is None:
        unavailable(f"this needs {request.param} on the PATH")
    kind = "chrome" if request.param == "chromium" else "firefox"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(node_command("browse.js", kind, program), **pipes) as browser:

        def visit(page, *actions):
            print(json.dumps([str(page), actions]), file=browser.stdin, flush=True)
            seen = json.loads(browser.stdout.readline())
            assert seen["problems"] == []
            return seen["views"]

        yield visit


def box(name):
    return "#graph .node .name", name


@pytest.mark.slow
def test_a_click_in_one_pane_highlights_the_other_two(browse, view):
    first, in_graph, in_source, next_copy, in_listing, on_edge, cleared = browse(
        view(REPORT / "report.yaml"),
        ("click", *box("write")),
        ("click", "#source span", "raise_bar"),
        ("click", "#source span", "raise_bar"),
        ("click", "#listing .row", "call count_words"),
        ("click", "#graph .edge text", "len(words)"),
        ("press", "Escape"),
    )
    assert len(first["nodes"]) == 13 and not first["overflowing"] and not first["run"]
    assert sorted(first["labels"]) == ["else", "else", "len(words) > 3", "len(words) > 3"]

    assert (in_graph["chosen"], in_graph["source"]) == (["write"], "write")
    assert in_graph["listing"][0] == "survey__write:"
    assert in_graph["inSight"] == ["#graph", "#source", "#listing"]

    assert in_source["chosen"] == in_source["related"] == ["raise_bar"]
    assert in_source["listing"][0] == "survey__read__rank__raise_bar:"
    assert next_copy["selection"][0] == "survey > rank > raise_bar"

    assert in_listing["chosen"] == ["count"] and "count_words" in in_listing["source"]
    assert on_edge["lines"]["chosen"] and "from: select" in on_edge["source"]
    assert (cleared["chosen"], cleared["source"], cleared["listing"]) == ([], "", [])


@pytest.mark.slow
def test_the_graph_pans_and_zooms(browse, view):
    views = browse(
        view(REPORT / "report.yaml"),
        ("drag", 60, -40),
        ("wheel", -200),
        ("press", "-"),
        ("click", "button", "Fit"),
        ("dblclick", *box("find")),
    )
    first, dragged, wheeled, smaller, fitted, near = (seen["camera"] for seen in views)
    assert dragged == pytest.approx(first | {"x": first["x"] + 60, "y": first["y"] - 40})
    assert first["scale"] < smaller["scale"] < wheeled["scale"]
    assert fitted == first and near["scale"] > first["scale"]


@pytest.mark.slow
def test_a_failed_run_opens_at_its_failure_and_steps_by_keys(browse, tmp_path):
    write(tmp_path / "flow.yaml", FAILING)
    assert cli("compile", "flow.yaml", "-o", "flow.fxb", cwd=tmp_path).returncode == 0
    (tmp_path / "flow.yaml").unlink()
    done = cli("view", "flow.fxb", "--run", "-o", "run.html", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, "") and "boom" in done.stderr

    keys = ["ArrowLeft", "Home", "ArrowRight", "n", "End"]
    failed, entered, started, once, twice, last = browse(
        tmp_path / "run.html", *(("press", key) for key in keys)
    )
    assert failed["run"] == ["failed", "5 steps"]
    assert (failed["failed"], failed["source"]) == (["explode"], "explode")
    assert failed["step"][0] == "outer > explode failed" and "boom" in failed["step"][1]
    assert (entered["chosen"], entered["failed"], entered["visited"]) == (["outer"], [], ["count"])
    assert (started["state"], started["visited"]) == (["n", "0", "label", '"x"'], [])
    assert (once["changes"], once["state"]) == (["n", "0", "1"], ["n", "1", "label", '"x"'])
    assert twice["changes"] == ["n", "1", "2"]
    assert last["step"] == failed["step"]


@pytest.mark.slow
def test_a_stripped_bundle_shows_no_source_until_it_has_its_map(browse, view, tmp_path):
    bundle = tmp_path / "shipped.fxb"
    source = write(tmp_path / "secret.yaml", FAILING)
    assert main(["compile", str(source), "-o", str(bundle), "--strip"]) == 0

    page = view(bundle, "--run", status=1)
    assert "secret" not in page.read_text(encoding="utf-8")
    failed, clicked = browse(page, ("click", *box("count")))
    assert failed["selection"][:2] == ["outer > explode", "outer__explode"]
    assert "stripped" in failed["wholeSource"] and clicked["listing"][0] == "count:"

    _, mapped = browse(view(bundle, "--map", f"{bundle}.map"), ("click", *box("count")))
    assert mapped["source"] == "count" and mapped["selection"][1] == "count  at secret.yaml:12:3"


def wires(*ends):
    keys = ("source", "sourceHandle", "target", "targetHandle")
    return [
        {"id": f"e{index}", **dict(zip(keys, text.split(), strict=True))}
        for index, text in enumerate(ends)
    ]


@pytest.mark.slow
def test_a_canvas_run_shows_ports_containers_and_what_starved(browse, view, tmp_path):
    def port(id, type):
        return {"id": id, "type": type, "config": {"portName": id}}

    log = {
        "id": "log",
        "states": {"seen": {"type": "accumulator", "config": {"initial_value": [0]}}},
    }
    inner = {
        "nodes": [port("x", "graphIn"), {"id": "twice", "type": "double"}, port("y", "graphOut")],
        "edges": wires("x value twice n", "twice n y value"),
        "containers": [log],
        "access_grants": [{"id": "g", "node_id": "twice", "container_id": "log"}],
    }
    nodes = [port("n", "graphIn"), {"id": "block", "type": "compositeNode", "subgraph": inner}]
    nodes += [
        {"id": "quiet", "type": "quiet"},
        {"id": "starved", "type": "needy"},
        port("answer", "graphOut"),
    ]
    edges = wires(
        "n value block x", "block y answer value", "n value starved n", "quiet m starved m"
    )
    source = write(tmp_path / "canvas.json", {"nodes": nodes, "edges": edges})
    ports = write(tmp_path / "ports.json", {"needy": {"required": ["n", "m"]}})
    handlers = """
        def double(inputs, ctx):
            ctx.containers["log"].write("seen", inputs["n"])
            return {"n": 2 * inputs["n"]}

        def quiet(inputs):
            return {}

        def needy(inputs):
            raise AssertionError
    """
    options = ["--handlers", write(tmp_path / "blocks.py", handlers), "--ports", ports]

    started, clicked, fired, ended = browse(
        view(source, "--run", "--input", '{"n": 21}', *options),
        ("click", *box("twice")),
        ("press", "n"),
        ("press", "End"),
    )

    assert sorted(started["nodes"]) == ["answer", "block", "n", "quiet", "starved", "twice"]
    assert clicked["source"] == '"twice"' and "block__twice:" in clicked["listing"]
    assert clicked["selection"][2:] == ["n ← n.value", "n → answer.value"]
    assert fired["changes"] == ["out.n", "42", "container.block__log.seen", "[21]"]
    assert fired["state"] == ["in.n", "21", "out.n", "42", "container.block__log.seen", "[0, 21]"]
    final = dict(zip(ended["state"][::2], ended["state"][1::2], strict=True))
    assert (final["result.answer"], final["waiting.starved.n"]) == ("42", "21")
    assert "starved" not in ended["visited"]


@pytest.mark.slow
def test_names_and_values_stay_text(browse, view, tmp_path):
    names = [
        "</script><script>alert(1)</script>",
        '"><img src=x>',
        "</title></svg><b>",
        "<!-- $run",
    ]
    nodes = {name: {"update": {names[2]: name}} for name in names[:3]} | {
        names[3]: {"raises": names[0]}
    }
    source = graph(nodes, {names[2]: "&amp;\u202e"})
    source["edges"][0] = {
        "from": names[0],
        "condition": {"if": "'<i>' != ''", "then": names[1], "else": "END"},
    }
    path = write(tmp_path / "<u>&.json", source)

    failed, started, stepped = browse(
        view(path, "--run", status=1), ("press", "Home"), ("press", "ArrowRight")
    )

    assert failed["nodes"] == names and names[0] in failed["step"][1]
    assert failed["wholeSource"] == path.read_text() and "<i>" in failed["labels"][0]
    assert started["state"] == [names[2], '"&amp;\\u202e"']
    assert stepped["changes"][-1] == json.dumps(names[0])
    for seen in (failed, started, stepped):
        assert seen["scripts"] == 2 and not {"img", "b", "i", "u"}.intersection(seen["tags"])


@pytest.mark.slow
def test_a_failure_a_thousand_subgraphs_deep_is_in_sight(browse, view, tmp_path):
    nested = {f"g{depth}": graph({"n": {"subgraph": f"g{depth + 1}"}}) for depth in range(1, 1_000)}
    nested["g1000"] = graph({"leaf": {"raises": "boom"}})
    path = write(tmp_path / "deep.json", graph({"n": {"subgraph": "g1"}}, subgraphs=nested))

    (failed,) = browse(view(path, "--run", status=1))

    assert len(failed["nodes"]) == 1_001 and failed["failed"] == ["leaf"]
    assert failed["inSight"] == ["#graph", "#source", "#listing"]
    assert failed["step"][0] == "n > n > n > n > n > (991 more) > n > n > n > n > leaf failed"


@pytest.mark.slow
def test_the_page_says_what_it_left_out_of_a_long_run(browse, view, tmp_path):
    path = write(tmp_path / "loop.json", graph({"a": COUNT}, edges=[{"from": "a", "to": "a"}]))
    (failed,) = browse(view(path, "--run", "--max-steps", 4_000, status=1))
    assert failed["run"] == ["failed", "3,000 of 4,002 steps kept"]


@pytest.mark.slow
def test_a_node_is_found_by_search_and_by_keys(browse, view):
    _, _, found, _, following = browse(
        view(REPORT / "report.yaml"),
        ("press", "/"),
        ("type", "raise_b"),
        ("press", "Escape"),
        ("press", "]"),
    )
    assert (found["chosen"], found["matches"]) == (["raise_bar"], "1 of 2")
    assert any(
        "bound to" in line
        for line in browse(view(REPORT / "report.yaml"), ("click", *box("survey")))[1]["selection"]
    )
    assert following["chosen"] not in ([], ["raise_bar"])


@pytest.mark.slow
def test_a_narrow_window_keeps_its_controls_and_text_has_contrast(browse, view, tmp_path):
    page = view(write(tmp_path / "flow.yaml", FAILING), "--run", status=1)
    _, light, dark, _, narrow = browse(
        page, ("contrast", "light"), ("contrast", "dark"), ("press", "0"), ("resize", 500, 800)
    )
    assert min(light, dark) >= 4.5
    assert (narrow["offScreen"], narrow["fitted"]) == ([], True)


@pytest.mark.slow
def test_the_page_switches_cases_and_filters_steps(browse, view, tmp_path):
    cases = [{"name": name, **graph({name: COUNT, "last": {"raises": "boom"}})} for name in "ab"]
    page = view(write(tmp_path / "cases.json", {"cases": cases}), "--case", "b", "--run", status=1)
    _, failures, other = browse(page, ("select", "#kind", "failed"), ("select", "#case", "a"))
    assert len(failures["rows"]) == 1
    assert (other["nodes"], other["run"]) == (["a", "last"], [])


def test_the_same_input_gives_the_same_page(tmp_path):
    for seed in "12":
        done = cli(
            "view", REPORT / "report.yaml", "-o", tmp_path / seed, env={"PYTHONHASHSEED": seed}
        )
        assert done.returncode == 0
    page = (tmp_path / "1").read_text(encoding="utf-8")
    assert page == (tmp_path / "2").read_text(encoding="utf-8")
    assert "default-src 'none'" in page


def test_case_input_and_handlers_reach_the_run(view, tmp_path, capsys):
    cases = [{"name": name, **graph({name: {"handler": "double"}})} for name in ("one", "two")]
    source = write(tmp_path / "cases.json", {"cases": cases})
    handlers = write(
        tmp_path / "doubling.py", "def double(s):\n print('noise')\n return {'n': 2 * s['n']}"
    )

    assert not view(source, "--case", "two", "--run", status=1).exists()
    page = view(source, "--case", "two", "--run", "--handlers", handlers, "--input", '{"n": 21}')

    assert '"before":"21","after":"42"' in page.read_text(encoding="utf-8")
    printed = capsys.readouterr()
    assert printed.out == ""
    assert all(word in printed.err for word in ("missing_handler", "noise"))


def test_wrong_usage_loses_nothing(view, tmp_path, capsys):
    source = write(tmp_path / "page.html", FAILING)
    before = source.read_bytes()
    assert view(source, status=1).read_bytes() == before
    with pytest.raises(SystemExit, match="2"):
        view(REPORT / "report.yaml", "--input", "{}")
    errors = capsys.readouterr().err
    assert "would destroy an input" in errors and "--input needs --run" in errors
