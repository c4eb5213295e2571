"""What the canvas's editor expects its server to work out. The graph may be unfinished."""

from collections import defaultdict
from typing import Any

from ...compiler.canvas.vocabulary import INIT, ITER_IN, ITER_OUT, PIVOTS
from ...ir.canvas_names import CARRIED, FINAL, STEP, STOP
from .documents import Document, is_drawable
from .graphs import parts

_ANY, _TEXT = "ANY", "TEXT"

# The types that the canvas gives the ports of its built-in nodes. The compiler checks only those
# that a file declares, since a handler may replace a built-in.
_INPUTS = {
    "llmCall": {"pose": "POSE", "rgb": "LIST[IMAGE]", "image_labels": "LIST[TEXT]"}
    | dict.fromkeys(("scene", "history", "plan", "instruction", "context"), _TEXT)
    | dict.fromkeys(("system_prompt", "prompt"), _TEXT),
    "textParse": {"text": _TEXT},
    "historyLog": {"entry": _TEXT},
    "graphOut": {"value": _ANY},
    "textScroll": {"text": _TEXT},
    "textViewer": {"text": _TEXT},
    "actionLog": {"action": _ANY},
    "metrics": {"metrics": _ANY},
    "trajectoryViewer": {"pose": "POSE", "gt_pose": _ANY, "map_handle": _TEXT},
    "pointCloudViewer": {"cloud": _ANY, "camera_poses": _ANY},
}
_OUTPUTS = {
    "llmCall": {"response": _TEXT, "responses": "LIST[TEXT]"},
    "textParse": {"value": _TEXT, "index": "ACTION", "rest": _TEXT},
    "historyLog": {"history": _TEXT},
    "graphIn": {"value": _ANY},
}
_DECLARED = {"llmCall": _TEXT, "imageViewer": "IMAGE"}
"""The types whose inputs are their `config.ports`, each with those ports' default wire type."""


def for_editor(graph: Document) -> Document:
    """Give each iterIn its slots as `config.ports`, in place. The editor draws no others."""
    levels = [graph] if is_drawable(graph) else []
    for level in levels:
        nodes = {node["id"]: node for node in parts(level, "nodes")}
        levels += (n["subgraph"] for n in nodes.values() if isinstance(n.get("subgraph"), dict))
        wired = defaultdict(list)
        for edge in parts(level, "edges"):
            wired[edge["target"]].append(_handle(edge, "targetHandle"))
        for id, node in nodes.items():
            if node.get("type") == ITER_IN:
                partner = nodes.get(str(_config(node).get("pairedWith")), {})
                node["config"] = _config(node) | {"ports": _slots(node, partner, wired[id])}
    return graph | {"edges": parts(graph, "edges")}


def _slots(iter_in: Document, partner: Document, wired: list[str]) -> list[Document]:
    carried = _ports(partner, "ports") if partner.get("type") == ITER_OUT else []
    writers = (
        (INIT, "init", _ports(iter_in, "initPorts")),
        (CARRIED, ITER_OUT, carried),
        ("", "init", [{"name": handle} for handle in wired if handle]),
    )
    slots: dict[str, Document] = {}
    for prefix, origin, ports in writers:
        for port in ports:
            slot: Document = {
                "name": f"{prefix}{port['name']}",
                "wire_type": port.get("wire_type") or _ANY,
                "persist": bool(port.get("persist", origin == ITER_OUT)),
                "origin": origin,
                "writer_name": port["name"],
            }
            slots.setdefault(slot["name"], slot)
    return list(slots.values())


def wire_report(graph: Document) -> dict[str, Any]:
    """Compare the types at the ends of each top-level wire. One with an unknown end is skipped."""
    nodes = {node["id"]: node for node in for_editor(graph)["nodes"]}
    errors, unresolved, checked, skipped = [], set(), 0, 0
    for edge in parts(graph, "edges"):
        if edge["source"] not in nodes or edge["target"] not in nodes:
            continue
        ends = [(nodes[edge[end]], _handle(edge, f"{end}Handle")) for end in ("source", "target")]
        given, taken = _wire_type(*ends[0], leaving=True), _wire_type(*ends[1], leaving=False)
        if given is None or taken is None:
            skipped += 1
            unresolved |= {
                _type(n) for (n, _), t in zip(ends, (given, taken), strict=True) if not t
            }
            continue
        checked += 1
        if not _fits(given, taken):
            source, target = (f"`{node['id']}.{handle}`" for node, handle in ends)
            way = f"from {source} into {target}, which takes {taken}"
            errors.append(f"the edge '{edge['id']}' carries {given} {way}")
    coverage = {
        "checked": checked,
        "skipped": skipped,
        "total_edges": len(parts(graph, "edges")),
        "unresolved_node_types": sorted(unresolved),
    }
    return {"wire_errors": errors, "coverage": coverage}


def _wire_type(node: Document, handle: str, leaving: bool) -> str | None:
    type, ports = _type(node), _ports(node, "ports")
    if type in PIVOTS:
        name = handle.removeprefix(FINAL) if leaving and type == ITER_OUT else handle
        known = dict.fromkeys((STEP, STOP), _ANY) | _types(ports, _ANY)
        return known.get(name)
    if leaving and type == "nullSource":
        return str(_config(node).get("wire_type") or _ANY) if handle == "value" else None
    if not leaving and type in _DECLARED and ports:
        return _types(ports, _DECLARED[type]).get(handle)
    return (_OUTPUTS if leaving else _INPUTS).get(type, {}).get(handle)


def _fits(given: str, taken: str) -> bool:
    given, taken = (each.replace("DISCRETE_ACTION", "ACTION") for each in (given, taken))
    return _ANY in (given, taken) or taken in (given, f"LIST[{given}]")


def _types(ports: list[Document], default: str) -> dict[str, str]:
    return {str(port["name"]): str(port.get("wire_type") or default) for port in reversed(ports)}


def _ports(node: Document, key: str) -> list[Document]:
    ports = given if isinstance(given := _config(node).get(key), list) else []
    return [port for port in ports if isinstance(port, dict) and port.get("name")]


def _config(node: Document) -> Document:
    return given if isinstance(given := node.get("config"), dict) else {}


def _type(node: Document) -> str:
    return str(node.get("type", "unknown"))


def _handle(edge: Document, key: str) -> str:
    return str(edge.get(key) or "")
