"""Keeps the worker's activity tasks alive, and learns when one should stop."""

import asyncio
import math
from typing import Any

from swfkit.errors import (
    CancelReason,
    CodecUnavailableError,
    PayloadError,
    ServiceError,
    UnavailableError,
)
from swfkit.payloads.codecs import Codecs
from swfkit.protocol import limits
from swfkit.transport.calls import THROTTLED, Transport, backoff
from swfkit.worker.attempts import Attempt
from swfkit.worker.background import Background
from swfkit.worker.logs import log

HEARTBEAT = "RecordActivityTaskHeartbeat"
GONE = "UnknownResourceFault"

_PER_SECOND = 20
"""What one process sends, unless timeouts need more. The whole account gets 160."""
_SOONEST, _SOON = 1.0, 5.0
"""The interval for an activity that listens for cancellation, when it is new and when it is old."""
_USUAL_SHARE, _LATEST_SHARE = 1 / 3, 2 / 3
"""Intervals as parts of the heartbeat timeout. What is left over is for retries."""
_LATEST = 60.0
_THRIFT_SECONDS = 60
"""How long after a throttled heartbeat only the necessary ones are sent."""
_YOUNG_SECONDS = 0.125
_HUNG_SECONDS = 5.0
_GOLDEN = (math.sqrt(5) - 1) / 2


class Heartbeats:
    """What the leases of one worker share."""

    def __init__(self, transport: Transport, codecs: Codecs, background: Background) -> None:
        self.transport = transport
        self.codecs = codecs
        self.background = background
        self.leases: set[Lease] = set()
        self.listeners: set[Lease] = set()
        self.thrifty_until = -math.inf
        self.phase = 0.0
        self._young: dict[Lease, None] = {}
        self._timer: asyncio.Task[None] | None = None

    def add(self, lease: "Lease") -> None:
        """Most attempts end long before a heartbeat is due, so new leases share one timer."""
        self.leases.add(lease)
        self._young[lease] = None
        if self._timer is None:
            self._timer = self.background.spawn(self._come_of_age())

    def remove(self, lease: "Lease") -> None:
        """Forget a lease."""
        self.leases.discard(lease)
        self.listeners.discard(lease)
        self._young.pop(lease, None)
        if self._timer and not self._young:
            self._timer.cancel()
            self._timer = None

    async def _come_of_age(self) -> None:
        await self.transport.clock.sleep(_YOUNG_SECONDS)
        young, self._young, self._timer = self._young, {}, None
        for lease in young:
            lease.keep()


class Lease:
    """The worker's hold on one activity task, from the poll until SWF has the answer."""

    def __init__(self, shared: Heartbeats, attempt: Attempt) -> None:
        self._shared = shared
        self._clock = shared.transport.clock
        self.attempt = attempt
        self.confirmed = attempt.started
        """When the last heartbeat that SWF accepted was sent."""
        self.interval = _SOONEST
        self.lost: CancelReason | None = None
        """Why SWF no longer knows the task."""
        self.answering = False
        """The answer is on its way, so a task that is gone is no news."""
        self.request: dict[str, Any] = {"taskToken": attempt.info.token}
        """Each heartbeat repeats the details, as a timeout event shows only the last one's."""
        self._progress: str | None = None
        self._sent = attempt.started
        self._beat: asyncio.Task[None] | None = None
        self._keeper: asyncio.Task[None] | None = None
        # Tasks that began together must not heartbeat together.
        self._phase = shared.phase = (shared.phase + _GOLDEN) % 1
        shared.add(self)

    @property
    def deadline(self) -> float:
        """When `start_to_close` ends."""
        return self.attempt.started + (self.attempt.info.start_to_close or math.inf)

    @property
    def lapse(self) -> float:
        """When the heartbeat timeout ends, as far as the worker knows."""
        return self.confirmed + (self.attempt.info.heartbeat_timeout or math.inf)

    @property
    def alive_until(self) -> float:
        """The last moment at which the task may be open: an unconfirmed heartbeat may have arrived."""
        return min(self.deadline, self.lapse + (self.attempt.info.heartbeat_timeout or 0))

    def keep(self) -> None:
        """Start heartbeating."""
        self._keeper = self._shared.background.spawn(self._keep())

    @property
    def routine(self) -> asyncio.Task[None] | None:
        """The task that heartbeats, if it only has the last heartbeat to repeat. Tests skip such repeats."""
        news = (self._beat and not self._beat.done()) or self.attempt.progress != self._progress
        over = self.lost or self._clock.monotonic() >= min(self.deadline, self.lapse)
        return None if news or over else self._keeper

    def replan(self) -> None:
        """The attempt's timeouts have changed."""
        if self._keeper:
            self._keeper.cancel()
            self.keep()

    def close(self) -> None:
        """Stop heartbeating."""
        for task in filter(None, (self._keeper, self._beat)):
            task.cancel()
        self._shared.remove(self)

    def _intervals(self, now: float) -> tuple[float, float]:
        """The seconds between heartbeats, and how soon to look again in case that changes."""
        shared, timeout = self._shared, self.attempt.info.heartbeat_timeout
        latest = timeout * _LATEST_SHARE if timeout else _LATEST
        usual = timeout * _USUAL_SHARE if timeout else math.inf
        crowd = latest if now < shared.thrifty_until else len(shared.leases) / _PER_SECOND
        relaxed = max(usual, min(latest, crowd))
        if self.attempt.listening:
            shared.listeners.add(self)
        if now >= shared.thrifty_until:
            crowd = len(shared.listeners) / _PER_SECOND
        soon = min(_SOON, max(_SOONEST, (self._sent - self.attempt.started) / 4))
        eager = min(relaxed, latest, max(soon, crowd))
        interval = eager if self.attempt.listening else relaxed
        if self._beat is None and len(shared.leases) > _PER_SECOND * interval:
            interval *= 1 - 0.75 * self._phase
        return interval, eager

    async def _keep(self) -> None:
        attempt, clock = self.attempt, self._clock
        while not self.lost and (now := clock.monotonic()) < (end := min(self.deadline, self.lapse)):
            self.interval, look = self._intervals(now)
            due = self._sent + self.interval
            if self._beat and not self._beat.done():
                due = max(due, self._sent + max(_HUNG_SECONDS, min(_LATEST, (end - self._sent) / 2)))
            # The progress that a retry gets after a timeout is the last that SWF has heard.
            last_call = self.deadline - min(1, (attempt.info.start_to_close or 0) / 4)
            if self._sent < last_call and (now < last_call or attempt.progress != self._progress):
                due = min(due, last_call)
            if now >= due:
                if self._beat:
                    self._beat.cancel()
                self._sent, self._beat = now, self._shared.background.spawn(self._send())
                due = now + self.interval
            await clock.sleep(max(0.001, min(due, end, now + look) - now))
        if self._beat:
            self._beat.cancel()
        if not self.lost and not attempt.task.done():
            which = "start_to_close" if self.deadline <= self.lapse else "heartbeat"
            log.warning(
                "An activity timed out, and is asked to stop", **attempt.info.log_fields, timeout=which
            )
            attempt.cancel(CancelReason.TIMED_OUT)
        if self.deadline < math.inf:
            await clock.sleep(max(0, self.deadline - clock.monotonic()))
            await attempt.expire()

    async def _send(self) -> None:
        shared, failures = self._shared, 0
        # A codec may be slow or down, and the heartbeat must not wait for it.
        if self.attempt.progress != self._progress:
            encoding = shared.background.spawn(self._encode())
            timer = shared.background.spawn(self._clock.sleep(self.interval / 4))
            try:
                await asyncio.wait([encoding, timer], return_when=asyncio.FIRST_COMPLETED)
            finally:
                timer.cancel()
        while True:
            sent = self._clock.monotonic()
            try:
                return self.accepted(sent, await shared.transport.call(HEARTBEAT, self.request, patience=0))
            except ServiceError as error:
                if error.code == GONE:
                    return self.gone(error)
                if error.code in THROTTLED:
                    shared.thrifty_until = sent + _THRIFT_SECONDS
                elif not failures and not isinstance(error, UnavailableError):
                    log.error("SWF refused a heartbeat", **self.attempt.info.log_fields, error=str(error))
            failures += 1
            await self._clock.sleep(backoff(failures, most=min(10, max(0.1, (self.lapse - sent) / 3))))

    async def _encode(self) -> None:
        progress, info = self.attempt.progress, self.attempt.info
        assert progress is not None
        self._progress = progress
        what, foreign = f"The progress of {info.name}", self.attempt.activity.converter.foreign
        try:
            details = await self._shared.codecs.encode(
                progress, what, limits.HEARTBEAT_DETAILS, foreign=foreign
            )
        except CodecUnavailableError:
            self._progress = None
        except PayloadError as error:
            log.warning("A heartbeat is sent without its progress", **info.log_fields, error=str(error))
        else:
            if self._progress is progress:
                self.request = {**self.request, "details": details}

    def accepted(self, sent: float, reply: dict[str, Any]) -> None:
        """SWF accepted a heartbeat."""
        self.confirmed = max(self.confirmed, sent)
        if reply.get("cancelRequested"):
            self.attempt.cancel(CancelReason.REQUESTED)

    def gone(self, error: ServiceError) -> None:
        """SWF no longer knows the task."""
        if not self.answering:
            self.lost = (
                CancelReason.RUN_CLOSED if "Unknown execution" in str(error) else CancelReason.TIMED_OUT
            )
            self.attempt.cancel(self.lost)
