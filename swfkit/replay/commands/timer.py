"""A durable sleep."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from swfkit.protocol import limits
from swfkit.protocol.events import Decision, decision
from swfkit.replay.commands.base import Entry
from swfkit.replay.frames import Site
from swfkit.replay.outbox import TIMERS

if TYPE_CHECKING:
    from swfkit.replay.execution import Execution


def start_timer(timer_id: str, seconds: float) -> Decision:
    """A StartTimer decision. SWF takes whole seconds; float noise must not add one."""
    whole = math.ceil(round(min(max(seconds, 0), limits.DURATION), 4))
    return decision("StartTimer", timerId=timer_id, startToFireTimeout=str(whole))


class Timer(Entry):
    """SWF wakes nobody for TimerCanceled, so a cancel takes effect at once and is never matched."""

    quota = TIMERS
    _cancelled = False

    def __init__(
        self, run: Execution, timer_id: str, deadline: float, fire: Callable[[], None], site: Site | None
    ) -> None:
        if math.isnan(deadline):
            raise ValueError("A timer's delay cannot be NaN.")
        self.run, self.id, self.site = run, timer_id, site
        self._deadline, self._fire = deadline, fire
        run.outbox.add(self, deadline)

    def describe(self) -> str:
        return "starts a timer"

    def decision(self, headers: dict[str, str]) -> Decision:
        return start_timer(self.id, self._deadline - self.run.loop.now)

    def accepted(self, event_id: int, recorded: object) -> None:
        self.run.timers[self.id] = self

    def refused(self, cause: str, message: str) -> None:
        if not self._cancelled:
            self.run.outbox.put_back(self)

    def fired(self) -> None:
        """TimerFired."""
        self._close()
        if not self._cancelled:
            self._fire()

    def cancel(self) -> None:
        """As `asyncio.TimerHandle.cancel`."""
        if self.queued:
            self.run.outbox.remove(self)
        elif self.run.timers.get(self.id) is self:
            self._close()
            self.run.timer_cancels[self.id] = None
        self._cancelled = True

    def cancelled(self) -> bool:
        """As `asyncio.TimerHandle.cancelled`."""
        return self._cancelled

    def when(self) -> float:
        """As `asyncio.TimerHandle.when`."""
        return self._deadline

    def _close(self) -> None:
        del self.run.timers[self.id]
        self.run.outbox.lanes[TIMERS].open -= 1
