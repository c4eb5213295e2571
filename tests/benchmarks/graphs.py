"""The workloads as fixir's sources."""

from itertools import pairwise

import yaml
from workloads import blank_state, node_names

TYPE_STRINGS = {"items": "list<int>", "log": "list<int>", "meta": "dict<string,string>"}
SCALARS = {int: "int", str: "string", float: "float", bool: "bool"}


def graph(nodes, edges=None):
    fields = {
        name: {"type": TYPE_STRINGS.get(name) or SCALARS[type(default)], "default": default}
        for name, default in blank_state().items()
    }
    fields["log"]["reducer"] = "append"
    in_order = [{"from": one, "to": other} for one, other in pairwise([*nodes, "END"])]
    return {
        "state": {"fields": fields},
        "entry": next(iter(nodes)),
        "nodes": nodes,
        "edges": edges or in_order,
    }


def chain(size):
    return graph({name: {"handler": "work"} for name in node_names(size)})


def loop(size):
    back = {"from": "a", "condition": {"if": f"n < {size}", "then": "a", "else": "END"}}
    return graph({"a": {"handler": "work"}}, [back])


def nest(size):
    def around(level):
        use = {"subgraph": f"level{level}", "inputs": {"n": "n"}, "outputs": {"n": "n"}}
        return graph({"a": use})

    levels = {f"level{level + 1}": around(level) for level in range(size - 1)}
    return around(size - 1) | {"subgraphs": {"level0": chain(1), **levels}}


def fan_out(**options):
    fields = {"items_field": "items", "item_field": "item", "collect_field": "item"}
    node = {"fan_out": {"subgraph": "each", "target_field": "log", **fields, **options}}
    return graph({"a": node}) | {"subgraphs": {"each": chain(1)}}


def composites(size):
    """A canvas graph: a row of composites, each with one node between its two ports."""

    def row(nodes):
        ends = [{"id": "in", "type": "graphIn"}, *nodes, {"id": "out", "type": "graphOut"}]
        wires = [
            {
                "id": f"wire{number}",
                "source": source["id"],
                "sourceHandle": "value" if source is ends[0] else "output",
                "target": target["id"],
                "targetHandle": "value" if target is ends[-1] else "input",
            }
            for number, (source, target) in enumerate(pairwise(ends))
        ]
        return {"nodes": ends, "edges": wires}

    inner = row([{"id": "work", "type": "work"}])
    return row([{"id": n, "type": "compositeNode", "subgraph": inner} for n in node_names(size)])


def written(source, path="flow.yaml"):
    with open(path, "w", encoding="utf-8") as file:
        yaml.dump(source, file, yaml.CSafeDumper, sort_keys=False, default_flow_style=None)
    return path
