"""Tries a node again after a transient failure."""

from ...ir.intrinsics import Backoff, Classifier, Retry
from ..errors import Abort, RunError
from ..errors.causes import category_of, is_carrier, is_transient
from ..machine.calls import Next
from ..machine.context import Context
from ..machine.locations import error_at
from ..reports import MetadataChange
from ..values import StateMap, Update


async def retry(state: StateMap, call_next: Next, ctx: Context, config: Retry) -> Update:
    attempt = ctx.run.first_attempts.pop((ctx.pc, *ctx.frame.instances().values()), 0)
    metadata = ctx.frame.strand.metadata
    while True:
        try:
            return await call_next(state, attempt)
        except Exception as error:
            if ctx.frame.strand.metadata is not metadata:  # A failed attempt leaves none behind.
                ctx.frame.strand.metadata = metadata
                ctx.report(MetadataChange({}))
            last = attempt + 1 >= config.max_attempts
            if last or not await _worth_retrying(error, state, ctx, config.classifier):
                raise
            if attempt + 1 >= ctx.run.step_limit:
                message = f"the retries have not ended in {attempt + 1:,} attempts"
                stop = error_at(ctx.run, ctx.frame, ctx.pc, dict(state), "step_limit", message)
                raise Abort(stop) from error
            if config.on_retry.handler:
                await ctx.call_back(config.on_retry.handler, error, attempt)
        await ctx.clock.sleep(backoff_seconds(config.backoff, attempt))
        attempt += 1


async def _worth_retrying(error: Exception, state: StateMap, ctx: Context, by: Classifier) -> bool:
    suspects = _surface_and_cause(error, ctx)
    if by == Classifier():
        return any(map(is_transient, suspects))
    classes = {kind.__name__ for suspect in suspects for kind in type(suspect).__mro__}
    classes |= {"TimeoutError" for suspect in suspects if category_of(suspect) == "timeout"}
    return bool(
        any(category_of(suspect) in (by.transient_categories or ()) for suspect in suspects)
        or classes.intersection(by.exceptions or ())
        or (by.type and state["max_retries_remaining"] > 0)
        or (by.handler and await ctx.call_back(by.handler, error, state))
    )


def _surface_and_cause(error: BaseException, ctx: Context) -> list[BaseException]:
    """Look one cause deep, so that a failure deep inside is left to a retry down there.

    A fork's own wrapper does not count against a retry on that very node.
    """
    cause = error.__cause__
    kind = ctx.run.program.places[ctx.place].kind
    own_fork = kind in ("fan_out", "branches") and ctx.frame.place != ctx.place
    if own_fork and isinstance(cause, RunError) and is_carrier(error):
        error, cause = cause, cause.__cause__
    is_settled = category_of(error) is not None and not is_carrier(error)
    return [error] if cause is None or is_settled else [error, cause]


def backoff_seconds(backoff: Backoff, attempt: int) -> float:
    import random

    if backoff.seconds is not None:
        return float(backoff.seconds)
    return random.uniform(0, min(backoff.cap_seconds, backoff.base_seconds * 2 ** min(attempt, 64)))
