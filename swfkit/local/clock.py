"""A clock for tests."""


class VirtualClock:
    """Epoch seconds that pass only when told to. Call it to read the time."""

    def __init__(self, start: float = 1_700_000_000.0) -> None:
        self._now = float(start)

    def __call__(self) -> float:
        """The time now."""
        return self._now

    def advance(self, seconds: float) -> None:
        """Move forward. What falls due happens at the service's next call or tick."""
        # `deadline - clock()` can be just below zero: the service rounds time to milliseconds.
        if not seconds > -0.001:
            raise ValueError(f"A clock only moves forward, so it cannot advance by {seconds} seconds.")
        self._now += max(seconds, 0)
