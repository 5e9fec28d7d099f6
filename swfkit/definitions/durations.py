"""Durations as users give them and as SWF takes them."""

import math
from datetime import timedelta
from typing import TypeAlias

from swfkit.protocol import limits

Duration: TypeAlias = float | timedelta


def seconds(what: str, value: Duration, most: float = limits.RUN_SECONDS) -> float:
    """Check a duration and return it in seconds."""
    number = value.total_seconds() if isinstance(value, timedelta) else value
    if isinstance(number, bool) or not isinstance(number, int | float):
        raise TypeError(f"{what} must be seconds or a timedelta, not {value!r}.")
    if not 0 <= number <= most:
        raise ValueError(f"{what} must be between 0 and {most:,.0f} seconds, not {value!r}.")
    return number


def timeout(what: str, value: Duration | None, most: float = limits.RUN_SECONDS) -> int | None:
    """Check a timeout and round it up to SWF's whole seconds. None stays None: no limit."""
    if value is None:
        return None
    if not (whole := math.ceil(seconds(what, value, most))):
        raise ValueError(f"{what} must be more than zero.")
    return whole


def wire(value: int | None) -> str:
    """A timeout as SWF spells it."""
    return "NONE" if value is None else str(value)
