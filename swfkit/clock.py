"""The time that workers and clients wait by. Tests swap in one that skips."""

import asyncio
import time


class Clock:
    """Real time."""

    def now(self) -> float:
        """Epoch seconds, for comparing with SWF's timestamps."""
        return time.time()

    def monotonic(self) -> float:
        """Seconds that never run backwards, for deadlines."""
        return time.monotonic()

    async def sleep(self, seconds: float) -> None:
        """Wait."""
        await asyncio.sleep(seconds)
