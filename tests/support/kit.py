"""Makes the files of the conformance kit. `PYTHONPATH=tests python -m support.kit` writes them."""

import json

import yaml
from attrs import evolve

from fixir.ir import instructions as ops
from fixir.ir.expressions import Expr, apply, constant, read
from fixir.ir.program import Place
from fixir.ir.sourcemap import ProgramMap
from fixir.ir.types import Field, Reducer, Type, Typedef
from support import ROOT, build, graph
from support.canvas_graphs import canvas, graph_out, node

HERE = ROOT / "tests" / "conformance"
RUNS = yaml.safe_load((HERE / "runs.yaml").read_text(encoding="utf-8"))


def _declared(field):
    return (
        field if isinstance(field, dict) and "type" in field else {"type": "any", "default": field}
    )


def _fixture(case):
    nodes = {f"n{at}": body for at, body in enumerate(case.get("chain") or [case["node"]])}
    more = {"subgraphs": {"inner": _fixture(case["inner"])}} if "inner" in case else {}
    more |= {"types": case["types"]} if "types" in case else {}
    fields = {name: _declared(field) for name, field in case["fields"].items()}
    return graph(nodes, fields, case.get("edges"), **more)


def _canvas(nodes, wires, results):
    made = [node(kind, kind) for kind in nodes.get("viewers", ())]
    made += [node(id, each[0], **each[1]) for id, each in nodes.items() if id != "viewers"]
    ends = (f"{source} out_{port}" for port, source in results.items())
    return canvas([*made, *map(graph_out, results)], *wires, *ends)


def _bundle(case):
    if "text" in case:
        return build(case["text"], "kit.fxir")
    return build(_canvas(**case["canvas"]) if "canvas" in case else _fixture(case))


def _expected(case):
    """A `state` in runs.yaml leaves out the fields that keep their defaults."""
    if "error" in case:
        return {"error": case["error"]}
    defaults = {name: _declared(field)["default"] for name, field in case.get("fields", {}).items()}
    return {"state": defaults | case["state"]} | (
        {"signals": case["signals"]} if "signals" in case else {}
    )


def _with(items, at, item):
    return (*items[:at], item, *items[at + 1 :])


def op(at, new=None, **changes):
    return lambda p: evolve(p, code=_with(p.code, at, new or evolve(p.code[at], **changes)))


def place(at, **changes):
    return lambda p: evolve(p, places=_with(p.places, at, evolve(p.places[at], **changes)))


def moved(at, to):
    return lambda p: evolve(p, place_at=_with(p.place_at, at, to))


def schema(**changes):
    return lambda p: evolve(p, schemas=_with(p.schemas, 0, evolve(p.schemas[0], **changes)))


def field(kind=Type("any"), **changes):  # noqa: B008
    return schema(fields=(Field("n", kind, **changes),))


def typedefs(*types):
    return schema(types=types)


def expression(expr):
    return op(0, ops.Compute({"n": expr}))


def inserted(at, new, own=0):
    return lambda p: evolve(
        p,
        code=(*p.code[:at], new, *p.code[at:]),
        place_at=(*p.place_at[:at], own, *p.place_at[at:]),
    )


def cut(start, stop):
    return lambda p: evolve(
        p, code=p.code[:start] + p.code[stop:], place_at=p.place_at[:start] + p.place_at[stop:]
    )


def variables(*each):
    return op(0, containers=(ops.Container("c", "c", each),))


def nested(wrap, leaf, depth):
    return leaf if depth == 0 else wrap(nested(wrap, leaf, depth - 1))


def _within_a_fork_that_cancels(p):
    inner = next(at for at, each in enumerate(p.code) if at and isinstance(each, ops.Fork))
    return op(inner, on_suspend="wait")(p)


def _chain_of_places(name, depth):
    return lambda p: evolve(
        p, places=(*p.places, *(Place(len(p.places) + at - 1, name) for at in range(depth)))
    )


_NESTED = {
    "fields": {"n": 0},
    "node": {"parallel_branches": {"branches": {"b": {"subgraph": "inner"}}}},
}
_FORK = {
    "fields": {"n": 0},
    "node": {"parallel_branches": {"branches": {"c": {"call": {"noop": True}}}}},
}
BASES = RUNS | {"nested_forks": _NESTED | {"inner": _FORK}}

REFUSED_PROGRAMS = {
    "loop": {
        "places_too_few": lambda p: evolve(p, place_at=p.place_at[1:]),
        "unknown_place": moved(0, 9),
        "root_has_a_name": place(0, name="x"),
        "parent_comes_later": place(1, parent=1),
        "same_path": lambda p: evolve(p, places=(*p.places, p.places[1])),
        "places_too_deep": _chain_of_places("x", 5_001),
        "flat_ids_too_long": _chain_of_places("x" * 16, 4_990),
        "no_schema": lambda p: evolve(p, schemas=()),
        "same_field": schema(fields=(Field("n", Type("any")),) * 2),
        "default_of_another_type": field(Type("int"), default="x"),
        "type_arguments": field(Type("list", (Type("int"),) * 2), default=[]),
        "type_too_deep": field(nested(lambda t: Type("list", (t,)), Type("int"), 101), default=[]),
        "no_max_len": field(reducer=Reducer("bounded_append")),
        "no_key": field(reducer=Reducer("merge_by_key")),
        "same_type": typedefs(*[Typedef("T", members=(1,))] * 2),
        "built_in_type": typedefs(Typedef("int", members=(1,))),
        "enum_with_fields": typedefs(Typedef("T", (("k", Type("int")),), (1,))),
        "float_member": typedefs(Typedef("T", members=(1.5,))),
        "same_key": typedefs(Typedef("T", (("k", Type("int")),) * 2)),
        "constant_too_large": op(0, ops.Update({"n": 2**65_536})),
        "constant_too_deep": op(0, ops.Update({"n": nested(lambda v: [v], 0, 210)})),
        "unknown_field": op(0, ops.Update({"m": 0})),
        "unknown_operator": expression(apply("**", read("n"), read("n"))),
        "operand_count": expression(apply("+", read("n"))),
        "field_name": expression(Expr("field", value=1)),
        "expression_too_deep": expression(nested(lambda e: apply("neg", e), constant(0), 101)),
        "code_after_halt": inserted(3, ops.Halt()),
        "no_halt": cut(2, 3),
        "node_at_the_root": moved(0, 0),
        "instruction_of_another_node": moved(1, 0),
        "stray_return": op(0, ops.Return()),
        "jump_astray": op(1, otherwise=0),
    },
    "subgraph": {"unknown_schema": op(0, schema=9), "kind_of_holder": place(1, kind="node")},
    "failing_instance": {
        "items_and_count": op(0, count=constant(1)),
        "no_return": op(4, ops.Update({})),
        "range_goes_on": lambda p: op(0, end=p.code[0].end + 1)(inserted(4, ops.Update({}), 1)(p)),
    },
    "failing_branch": {
        "no_branches": op(0, branches=()),
        "kind_of_branch": place(2, kind="branch"),
    },
    "nested_forks": {"wait_within_cancel": _within_a_fork_that_cancels},
    "canvas_loop": {
        "no_start": cut(0, 1),
        "stray_guard": op(1, ops.Send()),
        "guard_without_send": op(2, ops.Call("x")),
        "send_of_another_node": moved(2, 0),
        "wire_to_nowhere": op(0, wires=(ops.Wire("seed", 99, "x"),)),
        "unknown_container": op(5, grants=(0,)),
        "loop_without_end": cut(8, 11),
        "no_budget": op(8, budget=0),
        "skip_backwards": op(8, skip=-1),
        "shared_loop_place": lambda p: evolve(
            p, place_at=(*p.place_at[:5], *[p.place_at[3]] * 3, *p.place_at[8:])
        ),
        "same_container": op(0, containers=(ops.Container("c", "c"),) * 2),
        "same_variable": variables(*[ops.Variable("v")] * 2),
        "accumulator_start": variables(ops.Variable("v", "accumulator")),
        "counter_start": variables(ops.Variable("v", "counter")),
        "no_max_size": variables(ops.Variable("v", max_size=0)),
    },
}


def _mapped(change):
    def changed(bundle):
        programs = change(bundle.source_map.programs)
        return evolve(bundle, source_map=evolve(bundle.source_map, programs=programs))

    return changed


REFUSED_BUNDLES = {
    "same_case": lambda b: evolve(b, cases=b.cases * 2, source_map=None),
    "initial_state": lambda b: evolve(
        b, cases=(evolve(b.cases[0], scenario={"initial_state": 1}),)
    ),
    "map_of_no_case": _mapped(lambda programs: ()),
    "map_too_short": _mapped(lambda programs: (ProgramMap(),)),
    "span_outside": _mapped(lambda programs: (evolve(programs[0], names=[(0, 10**6)] * 2),)),
}


def _entries():
    for name, case in RUNS.items():
        bundle = evolve(_bundle(case), source_map=None)
        yield name, bundle, {"input": case.get("input", {})} | _expected(case)
    for base, changes in REFUSED_PROGRAMS.items():
        bundle = evolve(_bundle(BASES[base]), source_map=None)
        for name, change in changes.items():
            case = evolve(bundle.cases[0], program=change(bundle.cases[0].program))
            yield f"refused_{name}", evolve(bundle, cases=(case,)), {"refused": True}
    for name, change in REFUSED_BUNDLES.items():
        yield f"refused_{name}", change(_bundle(RUNS["loop"])), {"refused": True}


def files():
    for name, bundle, expected in _entries():
        yield f"{name}.fxb", bundle.to_bytes()
        yield f"{name}.json", f"{json.dumps(expected, ensure_ascii=False)}\n".encode()


if __name__ == "__main__":
    for name, data in files():
        (HERE / "kit" / name).write_bytes(data)
