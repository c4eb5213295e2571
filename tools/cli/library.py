"""Keep canvas graphs and reusable graph nodes in a workspace folder.

fixir library save workspace agent.json
fixir library freeze workspace agent --nodes plan act --name "Plan and act"
fixir library insert workspace plan_and_act other_agent
fixir library list workspace
"""

import argparse
from collections.abc import Callable
from pathlib import Path

from attrs import asdict

from ...compiler.canvas.vocabulary import BOUNDARIES
from ...ir.collector import collector_paused
from ...ir.errors import FixirError
from ...ir.limits import DEFAULT_LIMITS
from ...ir.text import listed, printable, printable_json, width
from ..files import STANDARD_INPUT, read_argument
from ..library.catalog import Catalog
from ..library.documents import HEADING, Document, accept, parse, serialise, without_reply_keys
from ..library.graphs import ports
from ..library.workspace import Saved, Workspace
from ..terminal import SUCCESS, print_json, print_line, say, show


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)

    def action(function: Callable[[argparse.Namespace], None]) -> Callable[..., object]:
        name, summary = function.__name__.strip("_"), function.__doc__
        subparser = actions.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        subparser.set_defaults(action=function)
        subparser.add_argument("workspace", metavar="WORKSPACE", help="the workspace's folder")
        return subparser.add_argument

    add = action(_save)
    add("file", metavar="FILE", help="a canvas graph, or - for standard input")
    add("--node", action="store_true", help='as a graph node, as if it said `kind: "node"`')
    add("--replace", metavar="ID", help="overwrite that one, rather than take a new id")
    add("--draft", action="store_true", help="store it even if it has errors, and report them")
    _add_heading(add)

    action(_list)("--format", choices=("text", "json"), default="text")

    for function in (_show, _delete, _move):
        add = action(function)
        add("id", metavar="ID", help="its path in the workspace, such as examples/agent")
        add("--node", action="store_true", help="a graph node, rather than a graph")
    add("new_id", metavar="NEW_ID", help="its new path")

    add = action(_freeze)
    add("graph", metavar="GRAPH", help="the id of a graph")
    add("--nodes", metavar="ID", nargs="+", action="extend", help="these only, not the whole graph")
    add("--replace", action="store_true", help="also put it in their place in the graph")
    _add_heading(add)

    add = action(_insert)
    add("node", metavar="GRAPH_NODE", help="the id of a graph node")
    add("graph", metavar="GRAPH", help="the id of the graph that gets it")
    add("--id", help="the composite's id; by default a free one")
    for flag, way in (("--input", "from"), ("--output", "to")):
        help = f"wire the composite's PORT {way} that handle of a node"
        add(flag, metavar=("PORT", "NODE", "HANDLE"), nargs=3, action="append", help=help)


@collector_paused()
def main(arguments: argparse.Namespace) -> int:
    arguments.action(arguments)
    return SUCCESS


def _save(arguments: argparse.Namespace) -> None:
    """check a graph, store it, and print its id"""
    graph, warnings = accept(*read_argument(arguments.file, DEFAULT_LIMITS), draft=arguments.draft)
    if not graph.get("name") and arguments.file != STANDARD_INPUT:
        graph["name"] = Path(arguments.file).stem
    workspace = Workspace(arguments.workspace, create=True)
    is_node = arguments.node or graph.get("kind") == "node"
    catalog = workspace.graph_nodes if is_node else workspace.graphs
    graph = without_reply_keys(graph) | _heading(arguments)
    id = workspace.store(catalog, graph, arguments.replace, folder=arguments.folder)
    _announce(Saved(id, warnings), f"saved {workspace.path / catalog.label(id)}")


def _list(arguments: argparse.Namespace) -> None:
    """list the graphs and the graph nodes"""
    workspace = Workspace(arguments.workspace)
    catalogs = {each: workspace.entries(each) for each in (workspace.graphs, workspace.graph_nodes)}
    if arguments.format == "json":
        print_json(
            {catalog.name: list(map(asdict, entries)) for catalog, entries in catalogs.items()}
        )
        return
    table = [("KIND", "ID", "GROUP", "NAME")] + [
        (
            catalog.noun,
            each.id,
            each.group,
            f"(unreadable: {each.error})" if each.error else each.name,
        )
        for catalog, entries in catalogs.items()
        for each in entries
    ]
    rows = [list(map(printable, row)) for row in table]
    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (cell + " " * (most - width(cell)) for cell, most in zip(row, widths, strict=True))
        print_line("  ".join(cells).rstrip())


def _show(arguments: argparse.Namespace) -> None:
    """print a graph or a graph node"""
    _, catalog = _catalog_holding(arguments)
    print(printable_json(serialise(_stored(catalog, arguments.id)).decode()), end="")


def _delete(arguments: argparse.Namespace) -> None:
    """delete a graph or a graph node; inserted copies stay"""
    workspace, catalog = _catalog_holding(arguments)
    workspace.delete(catalog, arguments.id)
    say(f"deleted {workspace.path / catalog.label(arguments.id)}")


def _move(arguments: argparse.Namespace) -> None:
    """give a graph or a graph node another id, in any folder"""
    workspace, catalog = _catalog_holding(arguments)
    workspace.move(catalog, arguments.id, arguments.new_id)
    _announce(
        Saved(arguments.new_id, ()), f"saved {workspace.path / catalog.label(arguments.new_id)}"
    )


def _freeze(arguments: argparse.Namespace) -> None:
    """make a graph node of a graph or of some of its nodes, and print its id"""
    workspace = Workspace(arguments.workspace)
    heading, catalog = _heading(arguments), workspace.graph_nodes
    saved = workspace.freeze(
        arguments.graph,
        heading,
        arguments.nodes,
        replace=arguments.replace,
        folder=arguments.folder,
    )
    block = _stored(catalog, saved.id)
    inputs, outputs = (listed(ports(block, way)) or "none" for way in BOUNDARIES)
    path = workspace.path / catalog.label(saved.id)
    _announce(saved, f"saved {path} (inputs: {inputs}; outputs: {outputs})")


def _insert(arguments: argparse.Namespace) -> None:
    """copy a graph node into a graph as a composite, and print the composite's id"""
    workspace = Workspace(arguments.workspace)
    saved = workspace.insert(
        arguments.node,
        arguments.graph,
        id=arguments.id,
        inputs=arguments.input or (),
        outputs=arguments.output or (),
    )
    _announce(saved, f"changed {workspace.path / workspace.graphs.label(arguments.graph)}")


def _add_heading(add: Callable[..., object]) -> None:
    add("--folder", metavar="PATH", default="", help="the folder of the new id")
    for key in HEADING:
        add(f"--{key}", metavar="TEXT", help=f"the {key} to store")


def _heading(arguments: argparse.Namespace) -> Document:
    return {key: value for key in HEADING if (value := getattr(arguments, key)) is not None}


def _catalog_holding(arguments: argparse.Namespace) -> tuple[Workspace, Catalog]:
    workspace, id = Workspace(arguments.workspace), arguments.id
    if not arguments.node and workspace.graph_nodes.holds(id) and not workspace.graphs.holds(id):
        raise FixirError("unknown_graph", f"`{id}` is a graph node", help="add `--node`")
    return workspace, workspace.graph_nodes if arguments.node else workspace.graphs


def _stored(catalog: Catalog, id: str) -> Document:
    return parse(catalog.label(id), catalog.read(id))


def _announce(saved: Saved, news: str) -> None:
    for warning in saved.warnings:
        show(warning)
    say(news)
    print_line(saved.id)
