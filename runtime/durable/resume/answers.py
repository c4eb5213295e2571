"""Puts a signal, or the host's changes, into saved progress."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from ....ir.text import brief, listed
from ...errors import Fault, RunError
from ...machine.run import Run
from ...values import detached
from ..errors import RECORD_INVALID
from ..journal.places import retry_around
from ..journal.progress import Progress, Route, SavedPause
from .fit import Graph

Fields = Mapping[str, Any]


@contextmanager
def checked_signal(signal: Fields, pause: SavedPause) -> Iterator[None]:
    """Refuse a signal that the pause does not accept, or for which the block raises `Fault`."""
    with _fitting(signal, "suspension_resume_payload_invalid", "the signal does"):
        accepts = pause.accepts
        if accepts is not None and (others := [name for name in signal if name not in accepts]):
            message = f"the pause at `{pause.trace}` does not accept {listed(others)}"
            raise Fault("", message, f"it accepts {listed(accepts) or 'no field'}", fields=others)
        yield


def answer(progress: Progress, graphs: Sequence[Graph], run: Run, id: str, signal: Fields) -> None:
    """The signal stays within the innermost member around the pause."""
    route = next(r for r in progress.root.pauses() if r[-1][2].pause and r[-1][2].pause.id == id)
    frame, by_frame = route[-1][2], {graph[0]: graph for graph in graphs}
    assert frame.pause is not None
    start = max((at for at, (fork, _, _) in enumerate(route) if fork is not None), default=0)
    with checked_signal(signal, frame.pause):
        if frame in by_frame:
            _overlay([by_frame[each] for _, _, each in route[start:]], signal, start > 0)
        else:
            _answer_call(route, by_frame[route[-2][2]], signal)
    _keep_attempt(frame.pause, run)
    frame.pause = None
    for fork, member, _ in route:
        if fork is not None:
            fork.waiting.discard(member)


def change(outermost: Graph, changes: Fields) -> None:
    with _fitting(changes, RECORD_INVALID, "the changes do"):
        _overlay([outermost], changes, False)


def _answer_call(route: Route, outer: Graph, signal: Fields) -> None:
    """For a `call` branch, the signal joins its update."""
    (fork, member, frame), (parent, _, schema) = route[-1], outer
    assert fork is not None
    frame.state = schema.combine(frame.state or {}, detached(signal))
    schema.merge(parent.state or {}, frame.state)
    if frame.done:
        fork.outcomes[member] = frame.state
        del fork.under_way[member]


def _overlay(graphs: Sequence[Graph], fields: Fields, is_member: bool) -> None:
    """Put each field into the innermost of `graphs` that declares it."""
    owners = {field.name: graph for graph in graphs for field in graph[2].declared.fields}
    for name, value in fields.items():
        frame, _, schema = owners.get(name, graphs[-1])
        try:
            frame.state = schema.overlay(frame.state or {}, {name: value})
        except Fault as fault:
            if is_member and name not in owners:
                fault.help = fault.help or "a signal stays within its instance or branch"
            raise


def _keep_attempt(pause: SavedPause, run: Run) -> None:
    """A node that runs again after its signal is not being retried."""
    place = run.program.place_of(pause.node.path) if pause.attempt else None
    if place is not None and (retry := retry_around(run.program, place)) is not None:
        indices = [index for index in pause.instances if index is not None]
        for depth in range(len(indices) + 1):
            run.first_attempts[retry, *indices[:depth]] = pause.attempt


@contextmanager
def _fitting(fields: Fields, category: str, subject: str) -> Iterator[None]:
    try:
        if not isinstance(fields, Mapping):
            raise Fault(category, f"it must be a mapping of fields, not {brief(fields)}")
        yield
    except Fault as fault:
        message = f"{subject} not fit: {fault}"
        raise RunError(category, message, help=fault.help, details=fault.details) from None
