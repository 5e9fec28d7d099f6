"""Undoes the codecs in a history, for display."""

from collections.abc import Iterable

from swfkit.payloads.codecs import PREFIX, Codecs
from swfkit.payloads.history import decode_payloads
from swfkit.protocol import stored
from swfkit.protocol.events import Event, attributes, event_key

MAX_TOTAL = 256 * 1024 * 1024
"""Characters decoded in one call. A short history can point at gigabytes in S3."""


async def decode_events(events: Iterable[Event], codecs: Codecs) -> list[Event]:
    """The events with their payloads and contexts decoded. What cannot be decoded stays as it is."""
    known: dict[str, str] = {}
    room = MAX_TOTAL

    async def decode(text: str) -> str:
        nonlocal room
        if text not in known and room > 0:
            try:
                known[text] = await codecs.decode(text)
                room -= len(known[text])
            except Exception:  # A user's codec may raise anything, and the rest is still worth showing.
                known[text] = text
        return known.get(text, text)

    result = await decode_payloads(events, decode)
    for index, event in reversed(list(enumerate(result))):
        text = attributes(event).get("executionContext")
        if text and PREFIX in text and (context := stored.read_context(text)):
            context.state = context.state and await decode(context.state)
            context.error = context.error and await decode(context.error)
            values = {**attributes(event), "executionContext": stored.dump(context)}
            result[index] = {**event, event_key(event["eventType"]): values}
    return result
