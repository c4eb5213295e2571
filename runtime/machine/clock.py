"""Time, as backoff, timing and mock delays see it."""

import time


class Clock:
    """The real clock. To replace it, pass a subclass as `clock=` to a run."""

    def monotonic(self) -> float:
        """Return seconds since an arbitrary moment."""
        return time.monotonic()

    async def sleep(self, seconds: float) -> None:
        import asyncio

        await asyncio.sleep(seconds)
