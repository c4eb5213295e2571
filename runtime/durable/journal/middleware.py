"""Keeps apart the calls of `next` that the host's middleware makes around a subgraph or a fork.

Middleware starts again on a resume. Its calls that had ended then get their saved outcomes, and
only the one that was under way gets the saved progress.
"""

from collections.abc import Mapping
from typing import Any

from attrs import evolve

from ...errors import Fault, RunError
from ...machine.code import Callee, Proceed
from ...machine.context import Context
from ...machine.locations import located
from ...values import Update, detached, viewed
from ..stores.encoding import fingerprint
from .entries import calling
from .progress import SavedCall
from .recorder import Recorder, Track


async def save_calls(
    recorder: Recorder, context: Context, callee: Callee, given: tuple[Any, ...], proceed: Proceed
) -> Any:
    kind = context.run.program.places[context.place].kind
    if callee.is_intrinsic or kind in ("node", "call") or context.frame.track.saved is None:
        return await proceed(*given)
    view, call_next = given
    return await proceed(view, _Calls(recorder, context, call_next).call)


class _Calls:
    """`saved` are those that an earlier invocation made, and that this one has yet to repeat."""

    def __init__(self, recorder: Recorder, context: Context, call_next: Proceed) -> None:
        self._recorder, self._context, self._call_next = recorder, context, call_next
        self._is_own = context.place == context.frame.place
        self._layer = [
            int(not self._is_own),
            context.pc - context.run.program.starts[context.place],
        ]
        self._track: Track = context.frame.track
        self._latest: SavedCall | None = None
        self._saved: list[SavedCall] = []
        self._has_plan = False
        if (plan := self._track.plan) is not None:
            self._saved = [call for call in plan.calls if call.layer == self._layer]
            self._has_plan = bool(
                self._saved or plan.inner or plan.forks or (self._is_own and plan.node)
            )
            plan.calls = [call for call in plan.calls if call.layer != self._layer]

    async def call(self, state: Mapping[str, Any], attempt: int | None = None) -> Update:
        shown = viewed(state) or (detached(state) if isinstance(state, Mapping) else None)
        call = SavedCall(self._layer, fingerprint(shown) or b"")
        if (ended := self._ended(call.digest)) is not None:
            return self._repeated(ended)
        # Calls that overlapped may have mixed their progress.
        is_mixed = any(
            c.outcome is None and c.digest != self._saved[-1].digest for c in self._saved
        )
        if is_mixed or not self._has_plan:
            self._begin(call)
        self._latest, self._saved, self._has_plan = call, [], False
        try:
            update: Update = await self._call_next(state, attempt)
        except RunError as error:
            self._end(call, [error.category, error.message])
            raise
        self._end(call, detached(update))
        return update

    def _ended(self, digest: bytes) -> SavedCall | None:
        """A state that matches no call has been changed by a signal, or holds the time of day."""
        alike = [call for call in self._saved if call.digest == digest]
        found = next((call for call in alike or self._saved if type(call.outcome) is dict), None)
        if found is None and alike and alike[-1].outcome is not None:
            found = alike[0]
        self._saved = [call for call in self._saved if call is not found]
        return found

    def _repeated(self, call: SavedCall) -> Update:
        if isinstance(call.outcome, list):
            context = self._context
            where = context.run, context.frame, context.pc, context._state
            raise located(Fault(*call.outcome), *where)
        update: Update = detached(call.outcome)
        return update

    def _begin(self, call: SavedCall) -> None:
        frame, track = self._context.frame, self._track
        if self._is_own:
            frame.resume_at, track.returning = None, False
        else:
            self._recorder.anchor(frame, self._context.place)
        track.plan = None
        self._recorder.writer.pending.append(calling(track.number, call, self._latest))

    def _end(self, call: SavedCall, outcome: Any) -> None:
        if self._latest is call:
            self._latest = evolve(call, outcome=outcome)
