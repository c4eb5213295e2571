"""The rows of the table: which figures are compared, and what their ratio must be."""

from dataclasses import dataclass, replace
from typing import NamedTuple

PEERS = {
    "openarmature": "openarmature",
    "langgraph": "LangGraph",
    "pydantic_graph": "pydantic-graph",
    "burr": "Burr",
}


class Sample(NamedTuple):
    """The arguments of sample.py."""

    module: str
    function: str
    size: int


@dataclass(frozen=True)
class Figure:
    sample: Sample
    name: str = "seconds"


@dataclass(frozen=True)
class Row:
    """With `faster`, the ratio is `theirs` to `ours`, and the target is a minimum.

    Otherwise it is `ours` to `theirs`, or `ours` alone, and the target is a maximum.
    """

    group: str
    title: str
    ours: Figure
    against: str
    theirs: Figure | None
    target: float | None
    faster: bool = False


def figure(module, function, size, name="seconds"):
    return Figure(Sample(module, function, size), name)


def race(workload, size, title, floor=None, **targets):
    ours = figure("with_fixir", workload, size)
    for peer, target in targets.items():
        theirs = figure(f"with_{peer}", workload, size)
        yield Row(workload, title, ours, PEERS[peer], theirs, target, faster=True)
    if floor:
        theirs = figure("with_floor", workload, size)
        yield Row(workload, title, ours, "plain Python", theirs, floor)


def growth(group, title, ours, smaller, target):
    theirs = replace(ours, sample=ours.sample._replace(size=smaller))
    return Row(group, title, ours, f"the same, of {smaller:,}", theirs, target)


def start_up(way, title):
    ours, theirs = figure("start_up", way, 3), figure("start_up", "openarmature", 3)
    yield Row("start", title, ours, "openarmature", theirs, 2.5, faster=True)
    yield Row("start", title, replace(ours, name="resident"), "peak memory", None, 30)


def agent(workload, size, title, default, shared):
    """The targets are against LangGraph. The builder of pydantic-graph has no store."""

    def of(engine):
        return figure("agents", f"{workload}.{engine}", size)

    for peer, name in PEERS.items():
        target = default if peer == "langgraph" else None
        yield Row("agents", title, of("fixir"), name, of(peer), target, faster=True)
    sides = of("fixir.shared"), "LangGraph", of("langgraph")
    yield Row("agents", f"{title}, `copy=False`", *sides, shared, faster=True)
    for peer in ("openarmature", "langgraph", "burr"):
        sides = of("fixir.stored"), PEERS[peer], of(f"{peer}.stored")
        yield Row("stored", f"{title}, in SQLite", *sides, None, faster=True)
    sides = of("fixir.recorded"), "no record", of("fixir.stored")
    yield Row("stored", f"{title}, recorded", *sides, 1.5)


_CROWD, _ANSWER = figure("service", "crowd", 2_000), figure("service", "answer", 1_000)
_OTHERS = {"pydantic_graph": None, "burr": None}
_LOAD = figure("toolchain", "compile_and_load", 100_000)
_COMPILE = figure("toolchain", "compile_chain", 10_000)
_WIDE = figure("scale", "wide_fan_out", 100_000, "alive")

ROWS = [
    *agent("chat", 50, "chat of 50 messages", 15, 30),
    *agent("chat", 200, "chat of 200", 4, 25),
    *agent("chat", 1_000, "chat of 1,000", 1.5, 20),
    *agent("docs", 1_000, "50 steps over 1,000 documents", 1, 4),
    *race("chain", 5, "one run of 5 nodes", openarmature=None, langgraph=None, **_OTHERS),
    *race("chain", 1_000, "chain of 1,000", floor=4, openarmature=25, langgraph=100, **_OTHERS),
    *race("loop", 10_000, "loop of 10,000", floor=4, openarmature=25, langgraph=100, **_OTHERS),
    *race("nest", 50, "nesting 50 deep", openarmature=15, langgraph=None, **_OTHERS),
    Row(
        "nest",
        "nesting 50 deep, the first 5 runs",
        figure("service", "first_runs_of_fixir", 50),
        "openarmature",
        figure("service", "first_runs_of_openarmature", 50),
        15,
        faster=True,
    ),
    *race("fan_out", 10_000, "fan-out of 10,000 `async`", openarmature=15, pydantic_graph=None),
    *race("observed", 10_000, "loop of 10,000, observed", openarmature=10),
    *race("checkpointed", 1_000, "loop of 1,000, in SQLite", openarmature=15, langgraph=15),
    growth("append", "20,000 appends", figure("with_fixir", "append", 20_000), 5_000, 5),
    growth("pauses", "one answer among 1,000 pauses", _ANSWER, 100, 10),
    growth("pauses", "the store after it, in bytes", replace(_ANSWER, name="bytes"), 100, 10),
    *(
        Row("service", "2,000 stored runs at once", replace(_CROWD, name=name), what, None, None)
        for name, what in (
            ("seconds", "wall time"),
            ("threads", "peak threads"),
            ("resident", "peak memory"),
            ("stall", "longest stall of the loop"),
        )
    ),
    *start_up("library", "start to end of 3 nodes, from Python"),
    *start_up("command", "start to end of 3 nodes, by `fixir run`"),
    Row(
        "load",
        "load, verify and link 100,000 instructions",
        _LOAD,
        "compiling them",
        replace(_LOAD, name="compiling"),
        10,
        faster=True,
    ),
    growth("compile", "compile 10,000 nodes", _COMPILE, 1_000, 12),
    growth("compile", "compile 10,000 nodes", replace(_COMPILE, name="allocated"), 1_000, 12),
    Row(
        "check",
        "`check` the corpus",
        figure("toolchain", "check_corpus", 0),
        "PyYAML's C loader",
        figure("toolchain", "parse_corpus", 0),
        3,
    ),
    growth("flatten", "`flatten` 5,000 composites", figure("toolchain", "flatten", 5_000), 500, 15),
    Row(
        "memory",
        "instances alive in a fan-out of 100,000",
        _WIDE,
        "its `concurrency`",
        replace(_WIDE, name="concurrency"),
        1,
    ),
    growth(
        "memory",
        "loop of 1,000,000",
        figure("scale", "long_loop", 1_000_000, "resident"),
        10_000,
        1.05,
    ),
    Row(
        "workers",
        "CPU-bound fan-out on two workers, wall time",
        figure("scale", "on_workers", 2),
        "one worker",
        figure("scale", "on_workers", 1),
        1.6,
        faster=True,
    ),
]

PREPARATIONS = {"start": Sample("start_up", "prepare", 3)}
