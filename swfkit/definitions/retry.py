"""The retry policy."""

import dataclasses
from collections.abc import Collection
from functools import cached_property

import msgspec

from swfkit.definitions.durations import Duration, seconds


@dataclasses.dataclass(frozen=True, kw_only=True)
class Retry:
    """How often an activity is tried, and how long to wait between tries.

    The wait starts at `initial`, grows by `multiplier` up to `maximum`, and is shortened by up to a
    fifth at random. `attempts=None` never gives up. `non_retryable` lists exception classes or their
    names; subclasses do not match, since only the name travels through history.
    """

    attempts: int | None = 5
    initial: Duration = 1
    multiplier: float = 2
    maximum: Duration = 3600
    non_retryable: Collection[str | type[BaseException]] = ()

    def __post_init__(self) -> None:
        if self.attempts is not None and (not isinstance(self.attempts, int) or self.attempts < 1):
            raise ValueError(
                f"Retry attempts must be 1 or more, or None for no limit, not {self.attempts!r}."
            )
        if not 1 <= self.multiplier <= 100:
            raise ValueError(f"The Retry multiplier must be between 1 and 100, not {self.multiplier!r}.")
        if isinstance(self.non_retryable, str | type):
            raise TypeError("Retry's non_retryable must be a list of exception classes or names.")
        names = tuple(item if isinstance(item, str) else item.__name__ for item in self.non_retryable)
        object.__setattr__(self, "non_retryable", names)
        object.__setattr__(self, "initial", seconds("Retry initial", self.initial))
        object.__setattr__(self, "maximum", seconds("Retry maximum", self.maximum))

    def delay(self, failures: int) -> float:
        """The seconds to wait after this many failures, before jitter."""
        grown = seconds("initial", self.initial) * float(self.multiplier) ** min(failures - 1, 100)
        return min(grown, seconds("maximum", self.maximum))

    @cached_property
    def control(self) -> str:
        """The policy as it is recorded with each attempt."""
        return msgspec.json.encode(dataclasses.asdict(self)).decode()

    @classmethod
    def from_control(cls, control: str) -> "Retry":
        """The policy that an attempt recorded."""
        return cls(**msgspec.json.decode(control))


DEFAULT_RETRY = Retry()
UNDO_RETRY = Retry(attempts=84)
"""Three days at most. It replaces the default in a saga's undo, which nothing else would make up for."""
