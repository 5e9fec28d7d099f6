"""A token bucket, to stay inside an API quota instead of being throttled by it."""

from swfkit.clock import Clock


class Pacer:
    """Allows `burst` calls at once and `per_second` after that, first come, first served."""

    def __init__(self, clock: Clock, *, per_second: float, burst: float) -> None:
        self._clock = clock
        self._per_second = per_second
        self._burst = burst
        self._level = burst
        self._updated = clock.monotonic()

    @property
    def level(self) -> float:
        """The calls that could be made now; below zero when more than that are waiting or were made."""
        now = self._clock.monotonic()
        self._level = min(self._burst, self._level + (now - self._updated) * self._per_second)
        self._updated = now
        return self._level

    def spend(self) -> None:
        """Count a call that cannot wait."""
        self._level = self.level - 1

    async def wait(self) -> None:
        """Wait for a turn."""
        self.spend()
        if self._level < 0:
            await self._clock.sleep(-self._level / self._per_second)
