"""The watcher that follows a run's saves, and ends it after the one that the fixture names."""

from ....runtime.errors import Abort
from ....runtime.machine.forks import Group
from ....runtime.machine.frames import Frame
from ....runtime.machine.locations import error_at
from ....runtime.machine.run import Run
from ....runtime.machine.watcher import Watcher
from ....runtime.values import State
from ..evidence import Invocation
from ..scenario import Written


class Crash(BaseException):
    """Stands for the death of the process."""


class Saboteur(Watcher):
    """`crash_injection` abandons a run. `abort_after_instance` fails it, unless it is a resume."""

    def __init__(self, invocation: Invocation, aborts: Written) -> None:
        self._seen = invocation
        self._crash = invocation.step.setting("crash_injection")
        self._aborts = aborts.of(list, [])
        self._saves_before: dict[Frame, int] = {}

    def start(self, run: Run) -> None:
        self._run = run

    def attempt(self, frame: Frame, state: State) -> None:
        self._saves_before[frame] = self._seen.storage.save_count

    def commit(self, frame: Frame, state: State) -> None:
        storage = self._seen.storage
        if self._saves_before.pop(frame, None) == storage.save_count:
            storage.held_back_in_instance.append(frame.instance() is not None)
        if self._crash["after_node"].value == self._run.program.places[frame.node].name:
            self._die()

    def settle(self, group: Group, index: int, frame: Frame) -> None:
        run = self._run
        instance = {"node": run.program.places[group.place].name, "index": frame.index}
        if self._crash["after_fan_out_instance"].value == instance:
            self._die()
        if instance in self._aborts and not run.resumed:
            message = f"the fixture aborts the run after instance {index}"
            raise Abort(
                error_at(run, group.frame, group.pc, group.state, "node_exception", message)
            )

    def _die(self) -> None:
        self._seen.crashed = True
        raise Crash
