"""Per-activity limits on concurrency and rate.

A poll cannot choose a type, so a task may arrive that has to wait, while its `start_to_close` runs.
"""

import asyncio
import os
from collections.abc import Callable

from swfkit.clock import Clock
from swfkit.definitions.functions import Execution
from swfkit.transport.pacing import Pacer


class Gate:
    """Admits attempts, first come, first served."""

    def __init__(
        self, clock: Clock, concurrent: int | None, per_second: float | None, on_empty: Callable[[], None]
    ) -> None:
        self._places = asyncio.Semaphore(concurrent) if concurrent else None
        self._pacer = Pacer(clock, per_second=per_second, burst=1) if per_second else None
        self._on_empty = on_empty
        self.queued = 0

    @classmethod
    def of(cls, execution: Execution, clock: Clock, on_empty: Callable[[], None]) -> "Gate | None":
        """The gate of an activity, if it has any limit."""
        concurrent = execution.max_concurrent or ((os.cpu_count() or 1) if execution.process else None)
        if concurrent or execution.per_second:
            return cls(clock, concurrent, execution.per_second, on_empty)
        return None

    @property
    def shut(self) -> bool:
        """Whether `enter` would wait."""
        return bool((self._places and self._places.locked()) or (self._pacer and self._pacer.level < 1))

    async def enter(self) -> None:
        """Wait for a place, and then for a turn."""
        self.queued += 1
        try:
            if self._places:
                await self._places.acquire()
            try:
                if self._pacer:
                    await self._pacer.wait()
            except BaseException:
                self.leave()
                raise
        finally:
            self.queued -= 1
            if not self.queued:
                self._on_empty()

    def leave(self) -> None:
        """Give the place up."""
        if self._places:
            self._places.release()
