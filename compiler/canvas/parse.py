"""From a tree to a `Document`. Unknown keys are ignored, and null counts as a key left out."""

from collections.abc import Iterator
from typing import Any, TypeVar, get_args

from attrs import evolve

from ...ir.diagnostics import Note
from ...ir.instructions import Variable, VariableReducer
from ...ir.text import listed
from ..readers.data import data
from ..readers.tree import Map, Scalar, Seq, Tree, describe
from ..report import Report
from .syntax import Container, Document, Edge, End, Grant, Graph, Node, Port, Site
from .vocabulary import BOUNDARIES, COMPOSITE, ITER_IN, ITER_OUT, PIVOTS, PORTS_KEY

T = TypeVar("T", Map, Seq, Scalar)
Part = TypeVar("Part", Node, Edge, Container, Grant)

INVALID = "canvas_schema_invalid"
_DEFAULT_BUDGET, _NULL_BUDGET = 500, 1_000
_NOUNS: dict[type, str] = {Map: "an object", Seq: "a list", Scalar: "text"}
_REMOVED_TYPES = {
    "initialize": "wire the seeds to the `init_` slots of the iterIn",
    "termination": "wire the condition to the `stop` port of the iterOut",
}
_REMOVED_KEYS = {
    "init_ports": "declare the seeds in `initPorts`",
    "loop_ports": "declare the carried values in the `ports` of the iterOut",
}
_REFUSED_VALUE_TYPES = ("IMAGE", "DEPTH", "ACTION", "OBSERVATION", "STEP_RESULT", "STATE")
_LIFETIMES = {
    "forever": (),
    "step": ("step_end",),
    "run": ("run_end",),
    "episode": ("episode_reset",),
    "custom": (),
}


def parse(tree: Map, report: Report) -> Document:
    graphs = [Graph(tree)]
    for graph in graphs:
        faults = Report()
        _fill(graph, faults)
        report += (evolve(fault, notes=fault.notes + graph.notes) for fault in faults)
        graphs += (node.subgraph for node in graph.nodes.values() if node.subgraph)
    key = "step_budget" if "step_budget" in tree else "maxIterations"
    budget = (_count(tree, key, report) or _NULL_BUDGET) if key in tree else _DEFAULT_BUDGET
    return Document(tuple(graphs), budget)


def _fill(graph: Graph, report: Report) -> None:
    tree = graph.tree
    nodes = [_node(node, id, graph, report) for node, id in _parts(tree, "nodes", report, "id")]
    graph.nodes.update(_by_id(nodes, "node", report))
    for edge, id, source, target in _parts(tree, "edges", report, "id", "source", "target"):
        ends = (
            _end(edge, source, "sourceHandle", report),
            _end(edge, target, "targetHandle", report),
        )
        graph.edges.append(Edge(id, *ends, edge))
    containers = [
        Container(id, tuple(_variables(container, report)), container)
        for container, id in _parts(tree, "containers", report, "id")
    ]
    graph.containers.update(_by_id(containers, "container", report))
    grants = _parts(tree, "access_grants", report, "id", "node_id", "container_id")
    graph.grants.extend(Grant(id, node, container, grant) for grant, id, node, container in grants)
    # Nothing refers to an edge or a grant, so their ids cannot change a run.
    _by_id(graph.edges, "edge", report, harmless=True)
    _by_id(graph.grants, "grant", report, harmless=True)
    _warn_of_hooks(tree, report)


def _node(tree: Map, id: Scalar, graph: Graph, report: Report) -> Node:
    config = _object(tree, "config", report)
    _warn_of_hooks(config, report)
    inner = _get(tree, "subgraph", Map, report)
    if inner and (nodes := _get(inner, "nodes", Seq, report)) and nodes.items:
        site = Site(id, graph.containers, graph.site)
        return Node(id, COMPOSITE, {}, tree, id.text, subgraph=Graph(inner, site))
    named = _get(tree, "type", Scalar, report)
    trace = graph.tree.map("traces").text(id.text, id.text)
    node = Node(id, named.text if named else "unknown", data(config), tree, trace)
    if node.type in _REMOVED_TYPES:
        message = f"the node type `{node.type}` has been removed from the format"
        report.error("removed_spelling", message, node.type_span, help=_REMOVED_TYPES[node.type])
    if node.type in BOUNDARIES:
        _get(config, "portName", Scalar, report)
    if node.type in PORTS_KEY:
        node = evolve(node, ports=tuple(_ports(config, node.type, report)))
    if node.type in PIVOTS:
        partner = _get(config, "pairedWith", Scalar, report)
        node = evolve(node, paired_with=partner if partner and partner.text else None)
    if node.type == ITER_IN:
        for key in filter(config.__contains__, _REMOVED_KEYS):
            message = f"the key `{key}` has been removed from the format"
            report.error(
                "removed_spelling", message, config.keys[key].span, help=_REMOVED_KEYS[key]
            )
        node = evolve(node, budget=_count(config, "step_budget", report))
    return node


def _ports(config: Map, type: str, report: Report) -> Iterator[Port]:
    for (port,) in _parts(config, PORTS_KEY[type], report):
        blank = port.text("name", "?") == ""  # A row of a form that was never filled in.
        if blank or not (name := _name(port, "name", PORTS_KEY[type], report)):
            continue
        wire_type = _get(port, "wire_type", Scalar, report)
        yield Port(
            name.text,
            wire_type.text if wire_type else "ANY",
            _flag(port, "required", False, report),
            _flag(port, "persist", type == ITER_OUT, report),
            name.span,
        )


def _end(edge: Map, node: Scalar, key: str, report: Report) -> End:
    return End(node, _get(edge, key, Scalar, report) or Scalar("", "", node.span))


def _variables(container: Map, report: Report) -> Iterator[Variable]:
    states = _object(container, "states", report)
    for name in states.keys:
        yield _variable(name, _object(states, name, report), report)


def _variable(name: str, state: Map, report: Report) -> Variable:
    reducer: Any = _choice(state, "type", get_args(VariableReducer), report)
    lifetime = _choice(state, "lifetime", tuple(_LIFETIMES), report)
    signals: tuple[str, ...] = _LIFETIMES[lifetime]
    if lifetime == "custom" and (custom := _get(state, "reset_on", Seq, report)):
        signals = tuple(signal.text for signal in custom.items if isinstance(signal, Scalar))
    if (held := state.scalar("value_type")) and held.text in _REFUSED_VALUE_TYPES:
        message = f"a container cannot hold a value of type `{held.text}`"
        report.error("invalid_state_type", message, held.span, help="pass it along a wire")
    config = _object(state, "config", report)
    start = config.values.get("initial_value")
    initial = None if start is None else data(start)
    if initial is None or (initial == "" and reducer != "lastWrite"):
        initial = {"accumulator": [], "counter": 0}.get(reducer)
    most = None if config.text("max_size") == "0" else _count(config, "max_size", report)
    variable = Variable(name, reducer, initial, most, signals)
    if variable.misconfiguration:
        report.error(INVALID, variable.misconfiguration, (start or state).span)
    return variable


def _warn_of_hooks(tree: Map, report: Report) -> None:
    if "hooks" in tree and data(tree.values["hooks"]):
        message = "hooks are shell commands, and fixir never runs them"
        help = "to act around each firing, pass an observer to `run`"
        report.warning("hooks_ignored", message, tree.keys["hooks"].span, help=help)


def _by_id(parts: list[Part], noun: str, report: Report, harmless: bool = False) -> dict[str, Part]:
    known: dict[str, Part] = {}
    for part in parts:
        if (first := known.setdefault(part.id.text, part)) is not part:
            complain = report.warning if harmless else report.error
            notes = [Note("the first is", first.id.span)]
            message = f"two {noun}s have the id `{part.id.text}`"
            complain("duplicate_id", message, part.id.span, notes=notes)
    return known


def _parts(tree: Map, key: str, report: Report, *needed: str) -> Iterator[tuple[Any, ...]]:
    """Yield each object of the list under `key`, followed by its `needed` names."""
    found = _get(tree, key, Seq, report)
    for item in found.items if found else ():
        if not isinstance(item, Map):
            _misfit(f"an item of `{key}`", "an object", item, report)
            continue
        names = [_name(item, name, key, report) for name in needed]
        if all(names):
            yield (item, *names)


def _name(item: Map, key: str, within: str, report: Report) -> Scalar | None:
    value = item.values.get(key)
    if isinstance(value, Scalar) and value.value is not None and value.text:
        return value
    if value is None:
        report.error(INVALID, f"an item of `{within}` needs `{key}`", item.span)
    else:
        _misfit(f"`{key}`", "a name", value, report)
    return None


def _get(tree: Map, key: str, kind: type[T], report: Report) -> T | None:
    value = tree.values.get(key)
    if value is None or (isinstance(value, Scalar) and value.value is None):
        return None
    if isinstance(value, kind):
        return value
    _misfit(f"`{key}`", _NOUNS[kind], value, report)
    return None


def _object(tree: Map, key: str, report: Report) -> Map:
    return _get(tree, key, Map, report) or Map({}, {}, tree.span)


def _flag(tree: Map, key: str, default: bool, report: Report) -> bool:
    value = tree.values.get(key)
    given = None if value is None else data(value)
    if value is not None and not isinstance(given, bool | None):
        _misfit(f"`{key}`", "true or false", value, report)
    return given if isinstance(given, bool) else default


def _count(tree: Map, key: str, report: Report) -> int | None:
    """The canvas's forms store a number as text, and an empty field as empty text."""
    value = tree.values.get(key)
    if isinstance(value, Scalar):
        if value.value in (None, ""):
            return None
        digits = value.text.removesuffix(".0")
        if digits.isdecimal() and len(digits) < 19 and int(digits) > 0:
            return int(digits)
    if value is not None:
        _misfit(f"`{key}`", "a whole number of at least 1", value, report)
    return None


def _choice(tree: Map, key: str, options: tuple[str, ...], report: Report) -> str:
    """Return one of `options`. As in the canvas, anything else stands for the first."""
    given = _get(tree, key, Scalar, report)
    if given and given.text not in options:
        message = f"`{given.text}` is not a known `{key}`, so it acts as `{options[0]}`"
        help = report.guess(given.text, options) or f"it is one of {listed(options)}"
        report.warning("unknown_option", message, given.span, help=help)
    return given.text if given and given.text in options else options[0]


def _misfit(what: str, expected: str, found: Tree, report: Report) -> None:
    report.error(INVALID, f"{what} must be {expected}, not {describe(found)}", found.span)
