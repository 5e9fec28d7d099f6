"""A time limit on the transport's clock."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from swfkit.clock import Clock
from swfkit.definitions.durations import Duration, seconds


@asynccontextmanager
async def within(clock: Clock, timeout: Duration | None, what: str) -> AsyncIterator[None]:
    """Like `asyncio.timeout`. `what` starts the message of the `TimeoutError`."""
    if timeout is None:
        yield
        return
    allowed = seconds("timeout", timeout)
    limit = asyncio.timeout(None)

    async def expire() -> None:
        await clock.sleep(allowed)
        limit.reschedule(0)

    try:
        async with limit:
            timer = asyncio.create_task(expire())
            try:
                yield
            finally:
                timer.cancel()
    except TimeoutError:
        if not limit.expired():
            raise
        raise TimeoutError(f"{what} within {allowed:g} s.") from None
