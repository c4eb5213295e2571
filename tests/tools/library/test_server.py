"""The real command, over a real loopback socket."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

import fixir
from fixir.ir.bundle import from_bytes
from fixir.tools.library.documents import serialise
from support import cli, write
from support.library_graphs import canvas, chain, nested
from support.library_server import serving

LIMIT = 500_000
CANVAS = "http://localhost:5173"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    options = ["--max-body", str(LIMIT), "--allow-origin", CANVAS]
    with serving(tmp_path_factory.mktemp("served") / "work", *options) as server:
        yield server


def test_a_graph_is_saved_listed_fetched_changed_and_deleted(server):
    graph = chain(name="Life cycle", description="all of it", viewport={"zoom": 2})
    path = f"/api/graphs/{(id := server.post(graph))}"

    assert server.get(path) == graph | {"_id": id, "folder": ""}
    listed = {entry["id"]: entry for entry in server.get("/api/graphs")}[id]
    assert (listed["name"], listed["description"]) == ("Life cycle", "all of it")
    assert server.ask("PUT", path, graph | {"name": "Renamed"}).status == 200
    assert server.get(path)["name"] == "Renamed"
    assert server.ask("DELETE", path).status == 204
    assert server.refusal("GET", path) == (404, "unknown_graph")
    assert server.refusal("PUT", path, graph) == (404, "unknown_graph")


@pytest.mark.parametrize("base", ["/api/graph-nodes", "/api/graph_nodes"])
def test_graph_nodes_have_a_folder_of_their_own(server, base):
    id = server.post(chain(name="Reusable", group="text"), base)

    assert (
        server.get(f"{base}/{id}").items()
        > chain(name="Reusable", group="text", kind="node").items()
    )
    assert id in [entry["id"] for entry in server.get(base)]
    assert (server.workspace / "graph_nodes" / f"{id}.json").is_file()
    assert server.refusal("GET", f"/api/graphs/{id}") == (404, "unknown_graph")


@pytest.mark.parametrize("depth", [1, 400])
def test_the_bundle_loads_and_runs(server, depth):
    reply = server.ask("GET", f"/api/graphs/{server.post(nested(depth))}/bundle")

    flow = fixir.link(from_bytes(reply.body), {"work": lambda ports: {"out": ports["in"] + "!"}})
    assert flow.run({"text": "go"}).state == {"result": "go!!"}


def test_hooks_are_stored_with_a_warning_and_never_run(server):
    witness = server.workspace / "ran"
    graph = chain(hooks=[{"event": "GraphStart", "command": f"touch {witness}"}])
    saved = json.loads(server.ask("POST", "/api/graphs", graph).body)

    assert "hooks_ignored" in [found["code"] for found in saved["diagnostics"]]
    assert server.ask("GET", f"/api/graphs/{saved['id']}/bundle").status == 200
    assert not witness.exists()


def test_saves_of_one_name_at_one_time_are_all_kept(server):
    graphs = [chain(name="Twin", description=str(number)) for number in range(24)]
    with ThreadPoolExecutor(12) as pool:
        ids = list(pool.map(server.post, graphs))

    assert [server.get(f"/api/graphs/{id}")["description"] for id in ids] == list(
        map(str, range(24))
    )


@pytest.mark.parametrize(
    "name",
    ["導航", "Граф", "Café ☕", "../../up", "/abs", "..", "a\0b", "a\\b", "x" * 5000, "\ud800"],
    ids=lambda name: ascii(name[:10]),
)
def test_any_name_is_kept_and_none_becomes_a_path(server, name):
    before = server.files()
    id = server.post(chain(name=name))

    assert server.files().keys() - before == {server.workspace / "graphs" / f"{id}.json"}
    assert server.get(f"/api/graphs/{id}")["name"] == name
    assert name in [entry["name"] for entry in server.get("/api/graphs")]
    assert server.ask("GET", f"/api/graphs/{id}/bundle").status == 200


@pytest.mark.parametrize(
    "id",
    ["../../outer", "..%2F..%2Fouter", "..%5C..%5Couter", "..", "%2e%2e", "a%00", "%ff", "x" * 999],
    ids=lambda id: id[:16],
)
@pytest.mark.parametrize("method", ["GET", "PUT", "DELETE"])
def test_no_id_leaves_the_workspace(server, id, method):
    write(server.workspace.parent / "outer.json", chain())
    assert server.refusal(method, f"/api/graphs/{id}", chain())[0] == 404


def test_a_link_is_neither_read_nor_written_through(server):
    outer = write(server.workspace.parent / "private.json", chain(name="Private"))
    (server.workspace / "graphs").mkdir(exist_ok=True)
    (server.workspace / "graphs" / "linked.json").symlink_to(outer)

    for method, suffix in (("GET", ""), ("GET", "/bundle"), ("PUT", ""), ("DELETE", "")):
        assert server.refusal(method, f"/api/graphs/linked{suffix}", chain())[0] == 404
    assert server.post(chain(name="linked")) == "linked_2"
    assert "Private" not in [entry["name"] for entry in server.get("/api/graphs")]
    assert json.loads(outer.read_bytes())["name"] == "Private"


@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("Host", "other.example"),
        ("Host", "other.example:{port}"),
        ("Host", "127.0.0.1.other.example:{port}"),
        ("Host", "localhost:{port}@other.example"),
        ("Origin", "http://other.example"),
        ("Origin", "http://localhost:{port}.other.example"),
        ("Origin", "http://localhost:1"),
        ("Origin", "null"),
    ],
)
@pytest.mark.parametrize("method", ["GET", "POST"])
def test_foreign_callers_are_refused(server, header, value, method):
    headers = {header: value.format(port=server.port)}
    refusal = server.refusal(method, "/api/graphs", chain(), **headers)
    assert refusal == (403, f"foreign_{header.lower()}")


def test_its_own_origin_and_the_allowed_one_are_admitted(server):
    own = f"localhost:{server.port}"
    assert server.ask("GET", "/api/graphs", Host=own, Origin=f"http://{own}").status == 200
    asking = {"Origin": CANVAS, "Access-Control-Request-Method": "POST"}
    reply = server.ask("OPTIONS", "/api/graphs", **asking)
    assert (reply.status, reply.getheader("access-control-allow-origin")) == (200, CANVAS)


@pytest.mark.parametrize("chunked", [False, True])
def test_the_limit_on_a_body_is_exact_and_its_reply_arrives(server, chunked):
    def body(size):
        padded = serialise(chain()).ljust(size)
        return (padded[at : at + 50_000] for at in range(0, size, 50_000)) if chunked else padded

    assert server.ask("POST", "/api/graphs", body(LIMIT)).status == 201
    for size in (LIMIT + 1, 40 * LIMIT):
        assert server.refusal("POST", "/api/graphs", body(size)) == (413, "body_too_large")


def test_a_declared_length_is_refused_before_the_body_comes(server):
    refusal = server.refusal("POST", "/api/graphs", b"", **{"Content-Length": str(10**12)})
    assert refusal == (413, "body_too_large")


def test_a_body_that_breaks_off_saves_nothing(server):
    before, body = server.files(), serialise(chain())
    head = (
        f"POST /api/graphs HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body) + 1}\r\n\r\n"
    )
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(head.encode() + body)
        connection.shutdown(socket.SHUT_WR)
        assert connection.recv(1) == b""
    server.get("/api/graphs")
    assert server.files() == before


BAD_BODIES = {
    "empty": (b"", "fixture_schema_invalid"),
    "cut short": (b'{"name": "a", "nodes": [', "fixture_schema_invalid"),
    "yaml": (b"name: a\nnodes: []", "fixture_schema_invalid"),
    "not a number": (b'{"name": "a", "nodes": [], "x": NaN}', "fixture_schema_invalid"),
    "infinite": (b'{"name": "a", "nodes": [], "x": 1e999}', "limit_exceeded"),
    "not utf-8": (b'{"name": "\xff"}', "unknown_encoding"),
    "deep": (b"[" * 200_000, "limit_exceeded"),
    "repeated key": (b'{"name": "a", "name": "b", "nodes": []}', "duplicate_key"),
    "a list": (b"[]", "not_a_canvas_graph"),
    "no nodes": ({"name": "a", "nodes": "none"}, "not_a_canvas_graph"),
    "no name": ({"nodes": [], "edges": []}, "invalid_heading"),
    "blank name": (chain(name=" "), "invalid_heading"),
    "odd description": (chain(description=[1]), "invalid_heading"),
    "odd shared containers": (chain(shared_containers=1), "invalid_heading"),
    "odd node": (chain() | {"nodes": [1]}, "canvas_schema_invalid"),
    "loose wire": (canvas(["a"], ["a.out b.in"]), "dangling_edge"),
}


@pytest.mark.parametrize(("body", "code"), BAD_BODIES.values(), ids=BAD_BODIES)
def test_bad_input_gets_diagnostics(server, body, code):
    assert server.refusal("POST", "/api/graphs", body) == (400, code)


def test_a_diagnostic_points_into_the_body_as_it_was_sent(server):
    reply = server.ask(
        "POST", "/api/graphs", b'{"name": "a", "nodes": [{"id": "a"},\n{"id": "a"}]}'
    )
    found = json.loads(reply.body)["diagnostics"][0]
    assert (found["code"], found["line"], found["column"]) == ("duplicate_id", 2, 8)


def test_other_paths_and_methods_get_diagnostics_too(server):
    assert server.refusal("POST", "/api/run") == (404, "unknown_route")
    assert server.refusal("DELETE", "/api/graphs") == (405, "wrong_method")


@pytest.mark.slow
def test_a_port_in_use_is_a_clear_error(server):
    done = cli("serve", server.workspace, "--port", server.port)
    assert (done.returncode, done.stdout) == (1, "")
    assert "error[port_unavailable]" in done.stderr
