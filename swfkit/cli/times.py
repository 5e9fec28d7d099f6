"""Lengths of time and moments, as they are typed."""

import re
from datetime import UTC, datetime, timedelta

import typer

_LENGTH = re.compile(r"(\d{1,9}(?:\.\d+)?)([smhd]?)")
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3_600, "d": 86_400}


def length(text: str) -> float:
    """The seconds in `90`, `90s`, `5m`, `2h` or `7d`."""
    if not (match := _LENGTH.fullmatch(text)):
        raise typer.BadParameter(f"{text!r} is not a length of time such as 90s, 5m, 2h or 7d.")
    return float(match[1]) * _SECONDS[match[2]]


def moment(text: str) -> datetime:
    """A length of time ago, or an ISO 8601 date or time, in UTC unless it names a zone."""
    try:
        if (match := _LENGTH.fullmatch(text)) and match[2]:
            return datetime.now(UTC) - timedelta(seconds=length(text))
        when = datetime.fromisoformat(text)
    except (ValueError, OverflowError):
        raise typer.BadParameter(
            f"{text!r} is neither a time ago, such as 2h or 7d, nor a date such as 2026-03-01T14:00Z."
        ) from None
    return when if when.tzinfo else when.replace(tzinfo=UTC)
