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
    yield Row("start", title, ours, "openarmature", theirs, 3, faster=True)
    yield Row("start", title, replace(ours, name="resident"), "peak memory", None, 30)


_OTHERS = {"pydantic_graph": None, "burr": None}
_LOAD = figure("toolchain", "compile_and_load", 100_000)
_COMPILE = figure("toolchain", "compile_chain", 10_000)
_WIDE = figure("scale", "wide_fan_out", 100_000, "alive")

ROWS = [
    *race("chain", 1_000, "chain of 1,000", floor=4, openarmature=25, langgraph=100, **_OTHERS),
    *race("loop", 10_000, "loop of 10,000", floor=4, openarmature=25, langgraph=100, **_OTHERS),
    *race("nest", 50, "nesting 50 deep", openarmature=15, langgraph=None, **_OTHERS),
    *race("fan_out", 10_000, "fan-out of 10,000 `async`", openarmature=15, pydantic_graph=None),
    *race("observed", 10_000, "loop of 10,000, observed", openarmature=10),
    *race("checkpointed", 1_000, "loop of 1,000, in SQLite", openarmature=15, langgraph=15),
    growth("append", "20,000 appends", figure("with_fixir", "append", 20_000), 5_000, 5),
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
