"""Finds each loop's scope, its latches and the loop around it, and refuses loops that overlap."""

from collections.abc import Callable, Container, Iterable, Iterator
from typing import TypeVar

from attrs import Factory, define, frozen

from ...ir.diagnostics import Note
from ..report import Report
from .flat import Flat
from .vocabulary import BOUNDARIES, GRAPH_OUT, ITER_IN, ITER_OUT

T = TypeVar("T")


@define(eq=False, repr=False)
class Loop:
    """`scope` has the two pivots, and every node on a path from one to the other."""

    iter_in: int
    iter_out: int
    scope: set[int]
    outer: "Loop | None" = None
    latches: list[int] = Factory(list)

    def lineage(self) -> Iterator["Loop"]:
        """Yield this loop and then those around it."""
        loop: Loop | None = self
        while loop:
            yield loop
            loop = loop.outer


@frozen
class Loops:
    """`all` is in file order. `innermost` has the loop of each node that is in a scope."""

    all: list[Loop]
    innermost: dict[int, Loop]
    root: Loop | None


def find_loops(flat: Flat, report: Report) -> Loops:
    confines = _confines(flat)
    loops = [_loop(flat, iter_in, within) for iter_in, within in confines.items()]
    _find_latches(flat, loops)
    _nest(flat, loops, confines)
    for loop in loops:
        if loop.outer is None:  # The `final_` values of an outermost loop pass straight through.
            inside = loop.scope - {loop.iter_out}
            loop.latches = [at for at in loop.latches if not inside.isdisjoint(flat.sources(at))]
    _latch_dead_ends(flat, loops, confines)
    innermost = _innermost(flat, loops, report)
    if not report.failed:
        _check_crossings(flat, innermost, report)
    return Loops(loops, innermost, next((loop for loop in loops if not loop.outer), None))


def reachable(starts: Iterable[T], following: Callable[[T], Iterable[T]]) -> list[T]:
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for place in found:
        for other in following(place):
            if other not in seen:
                seen.add(other)
                found.append(other)
    return found


def _confines(flat: Flat) -> dict[int, range]:
    """Return, for each iterIn, the places of its graph. Being depth first, they are one range."""
    ends = list(range(1, len(flat.places) + 1))
    for index in reversed(range(len(ends))):
        parent = flat.places[index].parent
        ends[parent] = max(ends[parent], ends[index])
    return {
        place: _narrowed(flat, place, range(parent := flat.places[place].parent, ends[parent]))
        for place, node in flat.nodes.items()
        if node.type == ITER_IN
    }


def _narrowed(flat: Flat, place: int, graph: range) -> range:
    """In a graph that was flattened before, the traces show where each composite was."""
    if not (home := flat.nodes[place].former_home):
        return graph

    def is_outside(other: int) -> bool:
        return not flat.written[other].trace.startswith(f"{home} > ")

    before = next(filter(is_outside, range(place, graph.start, -1)), graph.start)
    return range(before + 1, next(filter(is_outside, range(place, graph.stop)), graph.stop))


def _ahead(flat: Flat, start: int, stops: Container[int], within: range) -> set[int]:
    def following(place: int) -> Iterable[int]:
        return () if place in stops else filter(within.__contains__, flat.targets(place))

    return set(reachable([start], following))


def _loop(flat: Flat, iter_in: int, within: range) -> Loop:
    iter_out = flat.partners[iter_in]
    ahead = _ahead(flat, iter_in, [iter_out], within)

    def preceding(place: int) -> Iterable[int]:
        return () if place == iter_in else filter(ahead.__contains__, flat.sources(place))

    return Loop(iter_in, iter_out, {iter_in, *reachable([iter_out], preceding)})


def _find_latches(flat: Flat, loops: list[Loop]) -> None:
    """A graphOut is a latch of the innermost loop of its own graph that it leads out of."""
    holders: dict[int, Loop] = {}
    for loop in sorted(loops, key=lambda loop: -len(loop.scope)):
        home = flat.home(loop.iter_in)
        for target in {target for place in loop.scope for target in flat.targets(place)}:
            leaves = target not in loop.scope and flat.home(target) == home
            if leaves and flat.nodes[target].type == GRAPH_OUT and flat.leaving[target]:
                holders[target] = loop
    for latch in sorted(holders):
        holders[latch].latches.append(latch)


def _latch_dead_ends(flat: Flat, loops: list[Loop], confines: dict[int, range]) -> None:
    """Nor may an inner loop's body run on into the outer one's, by way of a dead end."""
    taken = {latch for loop in loops for latch in loop.latches}
    for loop in sorted(loops, key=lambda loop: len(loop.scope)):
        if loop.outer and (home := flat.home(loop.iter_in)) != flat.home(loop.outer.iter_in):
            body = _ahead(flat, loop.iter_in, [loop.iter_out], confines[loop.iter_in])
            ends = (at for at in sorted(body - loop.scope) if flat.nodes[at].type == GRAPH_OUT)
            found = [at for at in ends if at not in taken and flat.home(at) == home]
            loop.latches += found
            taken.update(found)


def _nest(flat: Flat, loops: list[Loop], confines: dict[int, range]) -> None:
    """A loop is in the deepest scope that has its iterIn, or else a dead end of a loop's body."""
    in_scope_of: dict[int, list[Loop]] = {loop.iter_in: [] for loop in loops}
    in_body_of: dict[int, list[Loop]] = {loop.iter_in: [] for loop in loops}
    for loop in loops:
        within = confines[loop.iter_in]
        body = _ahead(flat, loop.iter_in, {loop.iter_out, *loop.latches}, within)
        held = {place for place in body if place in confines and place != loop.iter_in}
        later = _ahead(flat, loop.iter_out, (), within) if held - loop.scope else set()
        for iter_in in held:
            if iter_in in loop.scope:
                in_scope_of[iter_in].append(loop)
            if iter_in in loop.scope or iter_in not in later:
                in_body_of[iter_in].append(loop)
    for loop in loops:
        around = in_scope_of[loop.iter_in] or in_body_of[loop.iter_in]
        outer = max(around, key=lambda other: len(in_body_of[other.iter_in]), default=None)
        if outer and loop not in outer.lineage():
            loop.outer = outer


def _innermost(flat: Flat, loops: list[Loop], report: Report) -> dict[int, Loop]:
    innermost: dict[int, Loop] = {}
    for loop in sorted(loops, key=lambda loop: len(list(loop.lineage()))):
        around = set(loop.lineage())
        for place in sorted(loop.scope):
            other = innermost.get(place)
            if other and (other not in around or place in (other.iter_in, other.iter_out)):
                first, second, shared = (
                    flat.ids[at] for at in (other.iter_in, loop.iter_in, place)
                )
                report.error(
                    "overlapping_loops",
                    f"the loops of `{first}` and `{second}` overlap, but do not nest",
                    flat.span(loop.iter_in),
                    notes=[Note(f"both hold `{shared}`", flat.span(place)), *flat.notes(place)],
                )
                break
        innermost |= dict.fromkeys(loop.scope, loop)
    return innermost


def _check_crossings(flat: Flat, innermost: dict[int, Loop], report: Report) -> None:
    """Each graph answers for its own loops: a block that is sound is so wherever it is used."""
    for wire in flat.wires:
        left, entered = innermost.get(wire.source), innermost.get(wire.target)
        if not left or not entered or left is entered:
            continue
        leaves = flat.nodes[wire.source].type in (ITER_OUT, *BOUNDARIES)
        enters = flat.nodes[wire.target].type in (ITER_IN, *BOUNDARIES)
        if not leaves and not enters and flat.home(left.iter_in) == flat.home(entered.iter_in):
            report.error(
                "wire_crosses_loops",
                f"the edge `{wire.first.id.text}` goes from the loop of `{flat.ids[left.iter_in]}` "
                f"straight into that of `{flat.ids[entered.iter_in]}`",
                wire.first.id.span,
                notes=flat.graphs[wire.holder].notes,
                help="a value enters an inner loop by its iterIn, and leaves by its iterOut",
            )
