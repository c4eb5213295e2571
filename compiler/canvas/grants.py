"""Gives containers and grants their flat ids, and finds what each grant names."""

from ..report import Report
from .flat import FlatGrant, prefixed, unique
from .syntax import Container, Graph, Node, Site


def name_containers(graphs: dict[int, Graph], ids: list[str]) -> dict[Container, str]:
    """Of two containers with equal flat ids, the shallower keeps it."""
    owned = [(at, item) for at, graph in graphs.items() for item in graph.containers.values()]
    depths: dict[Site | None, int] = {None: 0}
    for site in filter(None, (graph.site for graph in graphs.values())):
        depths[site] = depths[site.outer] + 1
    ranked = sorted(owned, key=lambda pair: depths[graphs[pair[0]].site])
    names = unique([prefixed(ids, holder, item.id.text) for holder, item in ranked])
    id_of = {item: name for (_, item), name in zip(ranked, names, strict=True)}
    return {item: id_of[item] for _, item in owned}


def resolve_grants(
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
