"""What a run and a worker say to each other."""

from typing import Any

from attrs import frozen

from ..machine.forks import Outcome
from ..values import State
from .moments import Entry

SLICE_SECONDS = 0.2
"""A batch starts no instance after this long, so that results come back often."""


@frozen
class Opening:
    """One of the frames around a fan-out, without its state."""

    place: int
    schema: int
    index: int | None


@frozen
class Batch:
    """Some instances of the fan-out at `pc`, of which at most `width` may run at once."""

    pc: int
    lineage: tuple[Opening, ...]
    attempt: int
    collecting: bool
    shared: State
    indices: list[int]
    items: list[Any]
    width: int
    run: dict[str, Any]
    """The arguments of the worker's `Run`."""
    watched: bool
    stop_file: str
    """Appears once the instances are no longer wanted: an executor cannot stop a running call."""


@frozen
class Report:
    """`outcomes` match the batch's `indices`, with None for those that have not finished."""

    outcomes: list[Outcome | None]
    stop: tuple[int, Any] | None
    """The instance that ended the batch, and its exception or `frameless` suspension."""
    moments: list[Entry]
    steps: int
    records: dict[str, list[Any]]
    memory: dict[Any, Any]
    """The entries of the run's memory that have changed."""
    saved_session: bool
    seconds: float
    cpu_seconds: float
