"""Runs the fixtures of `random_graphs` straight from their data, recursively, with no inlining."""

from types import SimpleNamespace

from support.random_graphs import HANDLERS

REDUCERS = {
    "append": lambda prior, update: prior + update,
    "merge": lambda prior, update: prior | update,
    None: lambda prior, update: update,
}


def evaluate(fixture):
    """Return the final state, and what each node's completed event should say."""
    [case] = fixture["cases"]
    scope = {}
    for site in (fixture, case, case["graph"]):
        if "subgraph" in site:
            scope[site["subgraph"]["name"]] = site["subgraph"]
        scope |= site.get("subgraphs", {})
    events = []

    def run(graph, given, way):
        fields = graph["state"]["fields"]
        state = {name: field["default"] for name, field in fields.items()} | given
        name = graph["entry"]
        while name != "END":
            node, before = graph["nodes"][name], state
            for update in updates(node, name, state, way):
                state = state | {
                    key: REDUCERS[fields[key].get("reducer")](state[key], value)
                    for key, value in update.items()
                }
            if "subgraph" not in node:
                events.append((way, name, before, state))
            [edge] = [edge for edge in graph["edges"] if edge["from"] == name]
            test = edge.get("condition")
            name = test["then" if value_of(test["if"], state) else "else"] if test else edge["to"]
        return state

    def include(use, state, way, extra=None):
        inputs = use.get("inputs") or {name: name for name in use.get("projects_in", [])}
        given = {inner: state[outer] for inner, outer in inputs.items()} | (extra or {})
        return run(scope[use["subgraph"]], given, way)

    def outputs(use, final):
        pairs = use.get("outputs") or {name: name for name in use["projects_out"]}
        return {outer: final[inner] for outer, inner in pairs.items()}

    def updates(node, name, state, way):
        if "subgraph" in node:
            yield outputs(node, include(node, state, (*way, (name, None, None, state))))
        elif fan := node.get("fan_out"):
            seeds = [{}] * fan["count"] if "count" in fan else [{"n": n} for n in state["items"]]
            finals = [
                include(fan, state, (*way, (name, index, None, state)), seed)
                for index, seed in enumerate(seeds)
            ]
            yield {fan["target_field"]: [final[fan["collect_field"]] for final in finals]}
        elif "parallel_branches" in node:
            for label, branch in node["parallel_branches"]["branches"].items():
                if "when" in branch and not value_of(branch["when"]["if"], state):
                    continue
                if "call" in branch:
                    yield act(branch["call"], state)
                else:
                    yield outputs(
                        branch, include(branch, state, (*way, (name, None, label, state)))
                    )
        else:
            yield act(node, state)

    return run(case["graph"], {}, ()), events


def act(node, state):
    if "handler" in node:
        return HANDLERS[node["handler"]](state, SimpleNamespace(config=node["with"]))
    if "set" in node:
        return {name: value_of(text, state) for name, text in node["set"].items()}
    if "update_from_field" in node:
        return {"m": state["n"] * node["update_from_field"]["multiplier"]}
    return node["update"]


def value_of(expression, state):
    """The generator's expressions are Python too, which makes Python an independent judge."""
    return eval(expression, {"__builtins__": {"len": len}}, state)
