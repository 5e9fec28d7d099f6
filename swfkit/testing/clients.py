"""The parts of a client that must know of the test's clock."""

import asyncio
import weakref
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from swfkit.client.histories import Histories
from swfkit.local import RunView
from swfkit.payloads.codecs import Codec, Codecs
from swfkit.protocol import limits
from swfkit.protocol.events import Event
from swfkit.testing.clock import WatchedClock
from swfkit.transport.calls import Transport


class PromptHistories(Histories):
    """Looks at a run again when its history has grown, instead of every few seconds for 30 days."""

    def __init__(
        self,
        transport: Transport,
        domain: str,
        find: Callable[[str], RunView | None],
        watch: Callable[[Callable[[], object], str], Awaitable[None]],
    ) -> None:
        super().__init__(transport, domain)
        self._find, self._watch = find, watch
        self._looks: weakref.WeakKeyDictionary[Any, tuple[RunView, int]] = weakref.WeakKeyDictionary()
        """The run that each task last read to its end, and how many events it had."""

    async def newest(self, workflow_id: str, run_id: str, *, after: int = 0, **options: Any) -> list[Event]:
        """As a client reads them."""
        __tracebackhide__ = True
        task = asyncio.current_task()
        self._looks.pop(task, None)
        events = await super().newest(workflow_id, run_id, after=after, **options)
        if run := self._find(run_id):
            self._looks[task] = run, events[0]["eventId"] if events else after
        return events

    async def pause(self, waited: float) -> None:
        """Wait for news. After a look that failed, back off as in production."""
        __tracebackhide__ = True
        if (look := self._looks.get(asyncio.current_task())) is None:
            return await super().pause(waited)
        run, seen = look
        await self._watch(lambda: len(run.events) > seen, f"the run {run.workflow_id}")


class HoldingCodecs(Codecs):
    """Time stands still while a codec works, in a thread or over the network."""

    def __init__(self, codecs: Sequence[Codec], clock: WatchedClock) -> None:
        super().__init__(codecs)
        self._clock = clock

    async def encode(
        self, text: str, what: str, limit: int = limits.PAYLOAD, *, foreign: bool = False
    ) -> str:
        """The text to send."""
        with self._clock.holding():
            return await super().encode(text, what, limit, foreign=foreign)

    async def decode(self, text: str) -> str:
        """The text that was encoded."""
        with self._clock.holding():
            return await super().decode(text)
