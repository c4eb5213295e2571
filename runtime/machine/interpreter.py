"""The interpreter. It trusts the verifier, and so checks only what depends on values."""

from time import monotonic
from types import CoroutineType
from typing import Any

from ...ir.instructions import Halt, Return
from ...ir.text import brief
from ..errors import Fault, RunError
from ..values import State, StateView, Update, settled, view_of
from .calls import as_update, call, wrap
from .code import Call, Commit, Compute, Enter, Fire, Guard, Leave, Send, Trap, Wrap
from .context import Context
from .coroutines import awaited, is_own_ending
from .frames import Frame, Scope, new_frame
from .hooks import tell, tell_and_wait
from .locations import located
from .run import Run
from .suspension import Suspend
from .turns import CONCURRENT_PATIENCE, PATIENCE, after_handler, check_in


async def execute(run: Run, frame: Frame, pc: int, state: State, scope: Scope) -> dict[str, Any]:
    """Run from `pc` to the end of its range, and return the update; or to the halt, and the state.

    Subgraphs open frames within this one call. Only middleware and forks call it again.
    """
    linked, hooks, strand = run.linked, run.hooks, frame.strand
    code, place_at = linked.code, linked.place_at
    has_loop, patience = run.has_loop, CONCURRENT_PATIENCE if strand.concurrent else PATIENCE
    lend, is_intercepted = run.lend, run.around_calls
    update: Update | None = None
    try:
        while True:
            if hooks is not None and hooks.marks[pc]:
                pc, state = hooks.arrive(frame, pc, state, scope)
            op: Any = code[pc]  # Its class is asked for once, which no type checker can follow.
            kind = type(op)

            if kind is Commit:
                if update:
                    state = frame.schema.merge(state, update)
                jump = op.otherwise
                if op.arms:
                    for test, target in op.arms:
                        if test(state):
                            jump = target
                            break
                if hooks is not None and type(code[pc + jump]) is not Trap:
                    frame.update = update
                    for hook in hooks.commit:
                        if (hold := hook(frame, state)) is not None:
                            await hold
                update = None
                strand.steps += 1
                if strand.steps >= strand.next_check:
                    await check_in(run, frame, pc, state, looping=jump <= 0)
                pc += jump
                continue

            if kind is Call:
                function = op.function
                if function is None or is_intercepted or (strand.concurrent and op.callee.blocking):
                    context = Context(run, frame, pc, state, scope, update)
                    result = await call(op.callee, context, view_of(state, lend))
                    if op.is_held:
                        result = frame.schema.take(as_update(result), state)
                else:
                    view = StateView()
                    view._state, view._lend, view._copies = state, lend, None
                    result = function(view)
                if type(result) is not dict:
                    if type(result) is CoroutineType and has_loop:
                        result = await result
                    if type(result) is not dict:
                        result = as_update(await awaited(result, has_loop))
                if has_loop and (run.is_cancelled or monotonic() - run.last_turn > patience):
                    await after_handler(run, frame, scope, op.callee)
                pc += 1
            elif kind is Enter:
                if op.fit:
                    inner = op.schema.defaults.copy()
                    for name, field in op.inputs:
                        if field in state:
                            inner[name] = state[field]
                else:
                    inner = op.schema.project(op.inputs, state, frame.schema)
                frame = new_frame(frame, place_at[pc], op.schema, state, strand, None, None, update)
                update, state = None, inner
                if hooks is not None:
                    tell(hooks.enter, frame, state)
                pc += 1
                continue
            elif kind is Leave:
                assert frame.parent is not None
                inner, state, update = state, frame.outer, frame.pending
                frame = frame.parent
                if op.onward and update is None and hooks is None:
                    state = state.copy()
                    for name, field in op.outputs:
                        if field in inner:
                            state[name] = inner[field]
                    strand.steps += 1
                    pc += op.onward
                    continue
                result = {
                    name: settled(inner[field]) for name, field in op.outputs if field in inner
                }
                pc += 1
            elif kind is Compute:
                result = op.update(state)
                pc += 1
            elif kind is Return:
                return update or {}
            elif kind is Guard:
                jump, state, update = op.decide(run, state)
                pc += jump
                continue
            elif kind is Fire:
                state, update = await op.call(run, frame, pc, state, scope)
                if has_loop and (run.is_cancelled or monotonic() - run.last_turn > patience):
                    strand.next_check = 0
                pc += 1
                continue
            elif kind is Send:
                state = op.deliver(run, state, update)
                if hooks is not None:
                    frame.update = update
                    await tell_and_wait(hooks.commit, frame, state)
                strand.steps += 1
                if strand.steps >= strand.next_check:
                    await check_in(run, frame, pc, state, looping=op.then < 0)
                pc += op.then
                continue
            elif kind is Wrap:
                context = Context(run, frame, pc, state, scope, update)
                result = await wrap(op.middleware, context, state, scope, execute)
                pc += op.end
            elif kind is Halt:
                return state
            elif kind is Trap:
                shown = f": {brief(op.value(state))}" if op.value else ""
                raise Fault(op.op.category, op.op.message + shown)
            else:
                from .forks import group_of  # A program with no fork starts sooner without it.

                result = await group_of(run, frame, pc, state, scope, op).run_all(execute)
                pc += op.op.end

            update = result if update is None else frame.schema.combine(update, result)

    except Suspend as suspension:
        suspension.states[frame] = state
        place = place_at[pc]
        if suspension.frame is frame and suspension.place == place:
            suspension.state = state  # Middleware may have shown the node another state.
            if hooks is not None and place != scope.owner:
                tell(hooks.suspend, frame, suspension)
        raise
    except BaseException as raised:
        if not isinstance(raised, Exception) and not _is_callees(run, pc, raised):
            run.stopped_at = run.stopped_at or (frame, pc, state)
            raise
        # A node's own middleware sees what the handler raised. Everything further out sees it
        # located, as the cause of a `RunError`.
        within_node = place_at[pc] == scope.owner
        error = located(raised, run, frame, pc, state)
        if hooks is not None:
            tell(hooks.fail, frame, error, not within_node)
        if error is raised or (within_node and _passes_as_it_is(raised)):
            raise
        raise error from error.__cause__


def _is_callees(run: Run, pc: int, raised: BaseException) -> bool:
    """Tell whether an exit or a cancellation is only the failure of a handler or a middleware."""
    calls = type(run.linked.code[pc]) in (Call, Fire, Wrap)
    return calls and not run.is_cancelled and is_own_ending(raised)


def _passes_as_it_is(raised: BaseException) -> bool:
    return isinstance(raised, Exception) and not isinstance(raised, Fault | RunError)
