"""Inlines every composite of a checked document. Time is linear in the input and the output."""

from ...ir.limits import Limits
from ...ir.program import ROOT, ROOT_PLACE, Place, flat_ids
from ...ir.verify.verifier import excesses
from ..report import Refusal, Report
from .check_wires import Pairs
from .flat import Flat, FlatGrant, prefixed, unique
from .splice import splice
from .syntax import Container, Document, Graph, Node, Site
from .vocabulary import ITER_IN, is_port


def flatten(document: Document, pairs: Pairs, report: Report, limits: Limits) -> Flat:
    root = document.graphs[0]
    places, written = _inlining_tree(root)
    for excess in excesses(places, limits):
        raise Refusal("limit_exceeded", excess, root.tree.span)
    ids = flat_ids(places)
    graphs = {ROOT: root} | {at: n.subgraph for at, n in written.items() if n.subgraph}
    place_of = {node: place for place, node in written.items()}
    container_ids = _container_ids(graphs, ids)
    return Flat(
        places,
        ids,
        written,
        {place: node for place, node in written.items() if not node.subgraph},
        graphs,
        {place_of[pivot]: place_of[partner] for pivot, partner in pairs.items()},
        splice(graphs, place_of, limits),
        {id: container for container, id in container_ids.items()},
        _resolve_grants(graphs, ids, place_of, container_ids, report),
    )


def _inlining_tree(root: Graph) -> tuple[tuple[Place, ...], dict[int, Node]]:
    places, written = [ROOT_PLACE], {}
    pending = [(ROOT, node) for node in reversed(root.nodes.values())]
    while pending:
        parent, node = pending.pop()
        place, inner = len(places), node.subgraph
        written[place] = node
        if inner is None:
            places.append(Place(parent, node.id.text))
            continue
        places.append(Place(parent, node.id.text, "subgraph", inner.tree.text("name")))
        keeps_boundary = any(child.type == ITER_IN for child in inner.nodes.values())
        pending += (
            (place, child)
            for child in reversed(inner.nodes.values())
            if keeps_boundary or not is_port(child)
        )
    return tuple(places), written


def _container_ids(graphs: dict[int, Graph], ids: list[str]) -> dict[Container, str]:
    """Of two containers with equal flat ids, the shallower keeps it."""
    owned = [(at, item) for at, graph in graphs.items() for item in graph.containers.values()]
    depths: dict[Site | None, int] = {None: 0}
    for site in filter(None, (graph.site for graph in graphs.values())):
        depths[site] = depths[site.outer] + 1
    ranked = sorted(owned, key=lambda pair: depths[graphs[pair[0]].site])
    names = unique([prefixed(ids, holder, item.id.text) for holder, item in ranked])
    id_of = {item: name for (_, item), name in zip(ranked, names, strict=True)}
    return {item: id_of[item] for _, item in owned}


def _resolve_grants(
    graphs: dict[int, Graph],
    ids: list[str],
    place_of: dict[Node, int],
    id_of: dict[Container, str],
    report: Report,
) -> list[FlatGrant]:
    """A grant names the nearest enclosing container. One that dangles is kept, with a warning."""
    containers = set(id_of.values())
    node_ids = {ids[place] for node, place in place_of.items() if not node.subgraph}
    given = [(holder, grant) for holder, graph in graphs.items() for grant in graph.grants]
    names = unique([prefixed(ids, holder, grant.id.text) for holder, grant in given])
    grants = []
    for (holder, grant), name in zip(given, names, strict=True):
        graph = graphs[holder]
        node, nearest = graph.nodes.get(grant.node.text), _nearest(graph, grant.container.text)
        # A name that is not declared may still be a flat id, as it may in the canvas.
        node_id = (
            ids[place_of[node]] if node in place_of else prefixed(ids, holder, grant.node.text)
        )
        container = id_of[nearest] if nearest else prefixed(ids, holder, grant.container.text)
        for noun, end, found, known in (
            ("node", grant.node, node_id in node_ids, graph.nodes),
            ("container", grant.container, container in containers, graph.containers),
        ):
            if not found:
                fault = "runs no handler" if end.text in known else "does not exist"
                message = (
                    f"the grant `{grant.id.text}` names the {noun} `{end.text}`, which {fault}"
                )
                help = None if end.text in known else report.guess(end.text, known)
                report.warning("dangling_grant", message, end.span, notes=graph.notes, help=help)
        grants.append(FlatGrant(name, node_id, container, grant))
    return grants


def _nearest(graph: Graph, name: str) -> Container | None:
    around = (site.containers[name] for site in graph.sites() if name in site.containers)
    return graph.containers.get(name) or next(around, None)
