"""Undoes the codecs in a history, for display."""

import asyncio
from collections.abc import Callable, Iterable

import msgspec

from swfkit.payloads.codecs import PREFIX, Codecs
from swfkit.protocol import stored
from swfkit.protocol.events import Event, attributes, event_key
from swfkit.protocol.fields import PAYLOADS
from swfkit.timeline.contents import is_encoded

AT_ONCE = 16
MAX_TOTAL = 256 * 1024 * 1024
"""Characters decoded in one call. A short history can point at gigabytes in S3."""


async def decode_events(events: Iterable[Event], codecs: Codecs) -> list[Event]:
    """The events with their payloads decoded. A payload that cannot be decoded stays as it is.

    The originals are not changed: an event that holds an encoded payload is copied.
    """
    texts: dict[str, str] = {}
    result = list(events)
    encoded = [
        index
        for index, event in enumerate(result)
        if _replaced(event, lambda text: texts.setdefault(text, text)) is not event
    ]
    # Newest first, because the end of a run matters most if the budget runs out.
    pending, room = reversed(list(texts)), MAX_TOTAL

    async def work() -> None:
        nonlocal room
        for text in pending:
            if room <= 0:
                return
            try:
                texts[text] = await codecs.decode(text)
            except Exception:  # A user's codec may raise anything, and the rest is still worth showing.
                continue
            room -= len(texts[text])

    if texts:
        await asyncio.gather(*(work() for _ in range(AT_ONCE)))
    for index in encoded:
        result[index] = _replaced(result[index], texts.__getitem__)
    return result


def _replaced(event: Event, replace: Callable[[str], str]) -> Event:
    values = attributes(event)
    changes = {name: replace(values[name]) for name in PAYLOADS if is_encoded(values.get(name))}
    text = values.get("executionContext")
    if text and PREFIX in text and (context := stored.read_context(text)):
        inner = {"state": context.state, "error": context.error}
        inner = {name: replace(value) for name, value in inner.items() if value and is_encoded(value)}
        changes["executionContext"] = stored.dump(msgspec.structs.replace(context, **inner))
    return {**event, event_key(event["eventType"]): values | changes} if changes else event
