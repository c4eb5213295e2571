"""Where in a run something is, in the terms that handlers and observers are given."""

from typing import TYPE_CHECKING

from ..ir.source import Location
from .frames import Frame

if TYPE_CHECKING:
    from .run import Run


class Position:
    """A node in one of its frames. `run`, `frame` and `place` are the engine's own."""

    __slots__ = ()
    run: "Run"
    frame: Frame
    place: int

    @property
    def run_id(self) -> str:
        return self.run.run_id

    @property
    def node_name(self) -> str:
        return self.run.program.places[self.place].name

    @property
    def node_id(self) -> str:
        """The flat id, such as `outer__inner__node`."""
        return self.run.program.flat_ids[self.place]

    @property
    def trace(self) -> str:
        """The way to this node, such as `outer > inner > node`."""
        return self.run.program.trace(self.place)

    @property
    def location(self) -> Location | None:
        return self.run.linked.selection.location(self.place)

    @property
    def fan_out_index(self) -> int | None:
        """The index of the innermost instance around this node."""
        instance = self.frame.instance()
        return instance.index if instance else None
