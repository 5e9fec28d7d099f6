"""Taking the payloads of a history through a decoding function."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from swfkit.payloads.codecs import PREFIX
from swfkit.protocol.events import Event, event_key
from swfkit.protocol.fields import PAYLOADS

AT_ONCE = 16
_BARE = frozenset(
    {"DecisionTaskScheduled", "DecisionTaskStarted", "DecisionTaskCompleted", "ActivityTaskStarted"}
)
"""Two thirds of a typical history, and none holds a payload of its own."""


async def decode_payloads(events: Iterable[Event], decode: Callable[[str], Awaitable[str]]) -> list[Event]:
    """The events with each encoded payload replaced, several at a time and the newest first.

    The originals are not changed: an event that holds an encoded payload is copied.
    """
    result = list(events)
    places: dict[str, list[tuple[int, str, str]]] = {}
    for index, event in enumerate(result):
        if event["eventType"] not in _BARE:
            key = event_key(event["eventType"])
            values: dict[str, Any] = event.get(key) or {}
            for member in PAYLOADS:
                if member in values and str(values[member]).startswith(PREFIX):
                    places.setdefault(values[member], []).append((index, key, member))

    async def work() -> None:
        while places:
            encoded, uses = places.popitem()
            try:
                text = await decode(encoded)
            except BaseException:
                places.clear()
                raise
            for index, key, member in uses:
                result[index] = {**result[index], key: {**result[index][key], member: text}}

    if len(places) == 1:
        await work()
    elif places:
        await asyncio.gather(*(work() for _ in range(min(len(places), AT_ONCE))))
    return result
