"""The encoded payloads of a history."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from swfkit.payloads.codecs import PREFIX, codec_names
from swfkit.protocol import stored
from swfkit.protocol.events import Event, attributes, event_key
from swfkit.protocol.fields import PAYLOADS

AT_ONCE = 16
_BARE = frozenset(
    {"DecisionTaskScheduled", "DecisionTaskStarted", "DecisionTaskCompleted", "ActivityTaskStarted"}
)
"""Two thirds of a typical history, and none holds a payload of its own."""


def codecs_in(events: Iterable[Event]) -> set[str]:
    """The names of the codecs that these events' payloads have been through."""
    names: set[str] = set()
    for values in map(attributes, events):
        payloads = [values.get(member) for member in PAYLOADS]
        if PREFIX in (text := values.get("executionContext") or "") and (
            context := stored.read_context(text)
        ):
            payloads += [context.state, context.error]
        for payload in filter(None, payloads):
            names.update(codec_names(payload))
    return names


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
