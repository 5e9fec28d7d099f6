"""Taking events and decisions through the codecs, and fitting a response into one request."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from swfkit.errors import PayloadError, PayloadTooLargeError
from swfkit.payloads.codecs import Codecs
from swfkit.payloads.history import decode_payloads
from swfkit.protocol import limits
from swfkit.protocol.events import Decision, Event, decision_key
from swfkit.protocol.fields import PAYLOADS
from swfkit.replay import Outgoing

T = TypeVar("T")
R = TypeVar("R")

_AT_ONCE = 32
_ROOM = limits.REQUEST - 400_000
"""The rest is for headers, the context, the close, 1,000 timer cancels and one decision too many."""


async def _each(work: Callable[[T], Awaitable[R]], items: Sequence[T]) -> list[R]:
    if len(items) == 1:
        return [await work(items[0])]
    results = await asyncio.gather(*map(work, items), return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return results  # type: ignore[return-value]


async def decode_events(events: list[Event], codecs: Codecs) -> list[Event]:
    """The events with their payloads decoded. One that nobody could decode stays as it is."""

    async def decode(text: str) -> str:
        try:
            return await codecs.decode(text)
        except PayloadError:
            return text

    return await decode_payloads(events, decode)


class Batch:
    """The decisions of one response."""

    def __init__(self, codecs: Codecs, *, concurrent: bool, late: Callable[[], bool]) -> None:
        self._codecs = codecs
        self._at_once = _AT_ONCE if concurrent else 1
        self._late = late
        self._size = 0
        self.decisions: list[Decision] = []
        self.replaced = False

    @property
    def full(self) -> bool:
        """Whether the response should go now, for its size or for the decision task's timeout."""
        return self._size >= _ROOM or (bool(self.decisions) and self._late())

    async def encode(self, item: Outgoing) -> Decision:
        """The decision as it is sent, or what stands in for it if its payload is too large."""
        try:
            return await self._encode(item.decision, item)
        except PayloadTooLargeError as error:
            if (substitute := item.instead(str(error))) is None:
                raise
            self.replaced = True
            return await self._encode(substitute, item)

    async def _encode(self, decision: Decision, item: Outgoing) -> Decision:
        members = decision[decision_key(decision["decisionType"])]
        for member in PAYLOADS:
            if member in members:
                members[member] = await self._codecs.encode(members[member], item.what, foreign=item.foreign)
        return decision

    def add(self, decision: Decision) -> None:
        """Add an encoded decision."""
        # Measured as botocore writes it, where one character can take twelve bytes.
        self._size += len(json.dumps(decision)) + 2
        self.decisions.append(decision)

    async def fill(self, items: Sequence[Outgoing]) -> int:
        """Add items in order while there is room, and return how many."""
        count = 0
        while count < len(items) and self._size < _ROOM:
            if count and self._at_once > 1 and self._late():
                break
            for decision in await _each(self.encode, items[count : count + self._at_once]):
                if self._size >= _ROOM:
                    break
                self.add(decision)
                count += 1
        return count
