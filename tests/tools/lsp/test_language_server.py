"""The real command, driven by pygls's client. `|` marks the cursor."""

import asyncio
import sys

import pytest
from lsprotocol import types
from pygls.lsp.client import LanguageClient

LIBRARY = """\
types: {Doc: {fields: {title: string}}}
subgraphs:
  rank:
    state: {fields: {docs: {type: list<Doc>, default: [], reducer: append}}}
    entry: sort
    nodes: {sort: {noop: true}}
    edges: [{from: sort, to: END}]
"""
MAIN = """\
imports: {rag: lib.yaml}
state:
  fields:
    found: {type: list<rag.Doc>, default: [], reducer: append}
    n: {type: int, default: 0}
entry: search
nodes:
  search: {subgraph: rag.rank, outputs: {found: docs}}
  count: {description: "😀😀", set: {n: n + len(found)}}
edges:
  - {from: search, to: count}
  - {from: count, to: END}
"""


class Editor:
    def __init__(self, folder):
        self.folder, self.client, self.versions = folder, LanguageClient("test", "1"), {}
        self.shown = asyncio.Queue()
        published = self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        published(lambda params: self.shown.put_nowait(params))

    async def start(self):
        await self.client.start_io(sys.executable, "-m", "fixir", "lsp")
        params = types.InitializeParams(types.ClientCapabilities(), root_uri=self.folder.as_uri())
        await self.client.initialize_async(params)
        self.client.initialized(types.InitializedParams())

    async def stop(self):
        await self.client.shutdown_async(None)
        self.client.exit(None)
        await self.client.stop()

    async def type(self, name, text, shown_for=None):
        """Return the diagnostics that follow."""
        uri, text = (self.folder / name).as_uri(), text.replace("|", "")
        version = self.versions[name] = self.versions.get(name, 0) + 1
        if version == 1:
            item = types.TextDocumentItem(uri, "yaml", 1, text)
            self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        else:
            document = types.VersionedTextDocumentIdentifier(version, uri)
            change = types.TextDocumentContentChangeWholeDocument(text)
            self.client.text_document_did_change(
                types.DidChangeTextDocumentParams(document, [change])
            )
        while not (shown := await self.shown.get()).uri.endswith(shown_for or name):
            pass
        return shown.diagnostics

    async def ask(self, method, text, name="main.yaml", **more):
        await self.type(name, text)
        *lines, last = text.partition("|")[0].split("\n")
        position = types.Position(len(lines), len(last.encode("utf-16-le")) // 2)
        document = types.TextDocumentIdentifier((self.folder / name).as_uri())
        params = getattr(types, f"{method.title().removesuffix('s')}Params")
        request = getattr(self.client, f"text_document_{method}_async")
        return await request(params(text_document=document, position=position, **more))


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a project")
    (folder / "lib.yaml").write_text(LIBRARY)
    editor = Editor(folder)
    with asyncio.Runner() as runner:
        runner.run(editor.start())
        yield editor, lambda work: runner.run(asyncio.wait_for(work, 10))
        runner.run(editor.stop())


def places(locations):
    return sorted(
        (at.uri.rpartition("/")[2], at.range.start.line, at.range.start.character)
        for at in locations
    )


def test_diagnostics_follow_unsaved_text_in_any_file(session):
    editor, run = session
    assert list(run(editor.type("main.yaml", MAIN))) == []
    [fault] = run(editor.type("main.yaml", MAIN.replace("len(found)", "len(fuond)")))
    assert (fault.range.start.line, fault.range.start.character) == (8, 48)  # In UTF-16.
    assert "did you mean `found`" in fault.message
    run(editor.type("main.yaml", MAIN))
    [fault] = run(editor.type("lib.yaml", LIBRARY.replace("rank", "rang"), shown_for="main.yaml"))
    assert fault.code == "unknown_subgraph"
    assert list(run(editor.type("lib.yaml", LIBRARY, shown_for="main.yaml"))) == []


@pytest.mark.parametrize(
    "text",
    [
        "services: {web: [",
        "kind: Cluster\napiVersion: 1\nnodes: []",
        "- 1",
        "",
        "test:\n  script: pytest",
        "name: prod\nnodes: [a]",
    ],
)
def test_a_file_that_is_no_graph_gets_none(session, text):
    editor, run = session
    assert list(run(editor.type("other.yaml", text))) == []


@pytest.mark.parametrize(
    ("marked", "target", "hover"),
    [
        ("rag.ra|nk", ("lib.yaml", 2, 2), "the only declaration in scope"),
        ("len(fo|und)", ("main.yaml", 3, 4), "found: list<rag.Doc>, reducer append"),
        ("found: do|cs", ("lib.yaml", 3, 21), "docs: list<rag.Doc>"),
        ("to: co|unt", ("main.yaml", 8, 2), "node count"),
        ("<rag.D|oc>", ("lib.yaml", 0, 8), "title: string"),
    ],
)
def test_a_name_leads_to_its_declaration(session, marked, target, hover):
    editor, run = session
    text = MAIN.replace(marked.replace("|", ""), marked)
    assert places(run(editor.ask("definition", text))) == [target]
    assert hover in run(editor.ask("hover", text)).contents.value


def test_the_innermost_site_wins_and_a_key_is_described(session):
    editor, run = session
    text = MAIN.replace("rag.rank", "rag.r|ank") + "subgraphs:\n  rag.rank: {state: {fields: {}}}\n"
    assert places(run(editor.ask("definition", text))) == [("main.yaml", 13, 2)]
    assert "runs first" in run(editor.ask("hover", MAIN.replace("entry", "en|try"))).contents.value


def test_references_cross_files(session):
    editor, run = session
    (editor.folder / "closed.yaml").write_text(MAIN)
    run(editor.type("main.yaml", MAIN))
    text, context = (
        LIBRARY.replace("rank", "ra|nk"),
        types.ReferenceContext(include_declaration=False),
    )
    found = run(editor.ask("references", text, "lib.yaml", context=context))
    assert places(found) == [("closed.yaml", 7, 21), ("main.yaml", 7, 21)]


@pytest.mark.parametrize(
    ("old", "new", "offered", "withheld"),
    [
        ("to: END}", "to: |", {"search", "count", "END"}, "n"),
        ("entry: search", "entry: s|", {"search", "count"}, "END"),
        ("entry: search", "ent|", {"entry", "subgraphs"}, "nodes"),
        ("edges:", "  more:\n    han|\nedges:", {"handler", "fan_out"}, "entry"),
        ("edges:", "  more:\n    noop: true\n    |\nedges:", {"middleware"}, "noop"),
        ("edges:", "  more: {subgraph: |\nedges:", {"rag.rank"}, "search"),
        ("edges:", "  more: {middleware: [{type: |\nedges:", {"retry", "timeout"}, "int"),
        ("edges:", "  more: {middleware: [{type: retry, |\nedges:", {"backoff"}, "seconds"),
        ("edges:", "  more: {fan_out: {subgraph: rag.rank, item_field: |}}\nedges:", {"docs"}, "n"),
        ("n + len(found)}}", '"n + f|', {"found", "n"}, "docs"),
        ("{n: n + len(found)}", "{|}", {"found", "n"}, "count"),
        ("type: int,", "type: list<|>,", {"rag.Doc", "string"}, "retry"),
        ("  - {from: count, to: END}", "  - from: count\n    |", {"to", "condition"}, "from"),
    ],
)
def test_completion_in_a_half_written_document(session, old, new, offered, withheld):
    editor, run = session
    labels = {item.label for item in run(editor.ask("completion", MAIN.replace(old, new)))}
    assert labels >= offered
    assert withheld not in labels
