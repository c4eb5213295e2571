"""Seeded random fixtures: nested, with shadowed declarations, loops, forks and colliding names.

Every graph has the same fields, and every run ends. `handler: visit` nodes need `HANDLERS`.
"""

import random

NODE_NAMES = ["a", "b", "c", "a__b", "b__c", "step 1", "é", "a~2"]
LEVELS = [["outer", "mid"], ["inner", "worker"], ["leaf", "tip"]]


def visit(state, ctx):
    return {"n": (state["n"] * 3 + 1) % 101, "trail": [ctx.config["mark"]]}


HANDLERS = {"visit": visit}


def random_fixture(seed):
    """Return a fixture with one case, `main`."""
    rng = random.Random(seed)
    document, case, block = {}, {"name": "main"}, {}
    for depth, names in enumerate(LEVELS, 1):
        for name in names:
            for site in rng.sample([document, case, block], rng.randint(1, 2)):
                body = _graph(rng, depth)
                if "subgraph" not in site and rng.random() < 0.3:
                    site["subgraph"] = {"name": name, **body}
                    if rng.random() < 0.5:
                        continue
                site.setdefault("subgraphs", {})[name] = _graph(rng, depth)
    case["graph"] = block | _graph(rng, 0)
    return document | {"cases": [case]}


def _graph(rng, depth):
    names = rng.sample(NODE_NAMES, rng.randint(1 if depth else 2, 3))
    nodes = {name: _node(rng, depth) for name in names}
    edges = [{"from": a, "to": b} for a, b in zip(names, [*names[1:], "END"], strict=True)]
    if len(names) == 3 and rng.random() < 0.4:
        condition = {"if": "n % 2 == 0", "then": names[1], "else": names[2]}
        edges[0] = {"from": names[0], "condition": condition}
    if rng.random() < 0.4:
        nodes["again"] = {"set": {"laps": "laps + 1"}}
        edges[-1] = {"from": names[-1], "to": "again"}
        condition = {"if": "laps < 2", "then": rng.choice(names), "else": "END"}
        edges.append({"from": "again", "condition": condition})
    fields = {
        "n": {"type": "int", "default": rng.randint(0, 9)},
        "m": {"type": "int", "default": rng.randint(0, 9)},
        "laps": {"type": "int", "default": 0},
        "items": {"type": "list<int>", "default": rng.sample(range(9), rng.randint(1, 3))},
        "sums": {"type": "list<int>", "default": [], "reducer": "append"},
        "trail": {"type": "list<string>", "default": [], "reducer": "append"},
        "notes": {"type": "dict<string,int>", "default": {}, "reducer": "merge"},
    }
    written = rng.sample(list(nodes), len(nodes))
    return {
        "state": {"fields": fields},
        "entry": names[0],
        "nodes": {name: nodes[name] for name in written},
        "edges": rng.sample(edges, len(edges)),
    }


def _node(rng, depth):
    if depth == len(LEVELS) or rng.random() < 0.4:
        return _action(rng)
    return rng.choice([_inclusion, _fan_out, _branches])(rng, LEVELS[depth])


def _action(rng):
    mark = f"m{rng.randrange(1000)}"
    return rng.choice(
        [
            {"handler": "visit", "with": {"mark": mark}},
            {"handler": "visit", "with": {"mark": mark}},
            {"update": {"trail": [mark], "notes": {rng.choice("xyz"): rng.randrange(9)}}},
            {"update_from_field": {"m": "n", "multiplier": 2}},
            {"set": {"n": "(n + m + len(trail)) % 53"}},
        ]
    )


def _inclusion(rng, names):
    # Every form names its outputs, since `laps` coming out by name would make a loop endless.
    projection = rng.choice(
        [
            {"outputs": {"n": "m", "trail": "trail"}},
            {"inputs": {"m": "n"}, "outputs": {"m": "n", "notes": "notes", "trail": "trail"}},
            {"projects_in": ["n", "m"], "projects_out": ["n", "sums", "trail"]},
        ]
    )
    return {"subgraph": rng.choice(names), **projection}


def _fan_out(rng, names):
    mode = rng.choice([{"items_field": "items", "item_field": "n"}, {"count": rng.randint(1, 2)}])
    options = {"collect_field": "n", "target_field": "sums", "concurrency": rng.randint(1, 3)}
    return {"fan_out": {"subgraph": rng.choice(names), "inputs": {"m": "n"}, **mode, **options}}


def _branches(rng, names):
    def branch():
        outputs = rng.choice([{"trail": "trail", "n": "n"}, {"notes": "notes", "m": "n"}])
        inclusion = {"subgraph": rng.choice(names), "inputs": {"n": "m"}, "outputs": outputs}
        guard = {"when": {"if": "n % 3 != 0"}} if rng.random() < 0.3 else {}
        return rng.choice([inclusion, inclusion, {"call": _action(rng)}]) | guard

    return {
        "parallel_branches": {"branches": {name: branch() for name in rng.sample(NODE_NAMES, 2)}}
    }
