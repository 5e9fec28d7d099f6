"""A thread that names an activity which blocks the event loop, and heartbeats in the loop's place.

It measures real time, and exists only on a real connection, from the first activity.
"""

import asyncio
import inspect
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from typing import Any

from swfkit.errors import ServiceError
from swfkit.transport.calls import NoReplyError, Wire
from swfkit.worker.attempts import Attempt
from swfkit.worker.heartbeats import HEARTBEAT, Heartbeats, Lease
from swfkit.worker.logs import log, log_fault

_TICK_SECONDS = 0.1
_BLOCKED_SECONDS = 1.0
_OVERDUE_SHARE = 0.1
"""The part of its timeout by which a heartbeat must be late before this thread sends it."""
_RETRY_SECONDS = 0.25


class Watchdog:
    """Watches the loop while the worker runs activities, and sleeps otherwise."""

    def __init__(
        self,
        heartbeats: Heartbeats,
        attempts: dict[Attempt, None],
        report: Callable[[str | None, float], None],
    ) -> None:
        self._leases = heartbeats.leases
        self._attempts = attempts
        self._clock = heartbeats.transport.clock
        self._aws = getattr(heartbeats.transport.wire, "aws", None)
        self._report = report
        self._loop = asyncio.get_running_loop()
        self._loop_thread = threading.get_ident()
        self._thread: threading.Thread | None = None
        self._busy = threading.Event()
        self._closing = threading.Event()
        self._wire: Wire | None = None
        self._sending: dict[Lease, asyncio.Task[None]] = {}

    def wake(self) -> None:
        """An attempt is about to start."""
        if self._aws is None or self._busy.is_set():
            return
        self._busy.set()
        if self._thread is None:
            self._thread = threading.Thread(target=self._watch, name="swfkit-watchdog", daemon=True)
            self._thread.start()

    async def aclose(self) -> None:
        """End the thread."""
        self._closing.set()
        self._busy.set()
        while self._thread and self._thread.is_alive():
            await asyncio.sleep(0.002)

    def _watch(self) -> None:
        while not self._closing.is_set() and not self._loop.is_closed():
            self._busy.wait()
            answered, asked = threading.Event(), time.monotonic()
            try:
                self._loop.call_soon_threadsafe(self._answer, answered)
                if not self._closing.wait(_TICK_SECONDS) and not answered.is_set():
                    asyncio.run(self._stand_in(answered, asked))
            except Exception as error:
                log_fault("The watchdog failed", error)
                self._closing.wait(10)

    def _answer(self, answered: threading.Event) -> None:
        answered.set()
        if not self._leases and not self._attempts and not self._closing.is_set():
            self._busy.clear()

    async def _stand_in(self, answered: threading.Event, asked: float) -> None:
        """Heartbeat until the loop answers promptly again."""
        culprit: dict[str, Any] | None = None
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._hang_up)
            while not self._closing.is_set():
                waited = time.monotonic() - asked
                if answered.is_set():
                    if culprit is not None:
                        self._loop.call_soon_threadsafe(self._report, culprit.get("activity"), waited)
                    if waited < 2 * _TICK_SECONDS and not self._sending:
                        return
                    culprit, answered, asked = None, threading.Event(), time.monotonic()
                    self._loop.call_soon_threadsafe(self._answer, answered)
                elif waited > _BLOCKED_SECONDS and culprit is None:
                    culprit = self._culprit()
                    log.warning(
                        "The event loop is blocked. Make a blocking activity a plain def, to run in a thread",
                        **culprit,
                    )
                if not answered.is_set() and waited > _TICK_SECONDS:
                    await self._send_overdue(stack)
                await asyncio.sleep(_TICK_SECONDS / 2)

    def _culprit(self) -> dict[str, Any]:
        frames = list(traceback.walk_stack(sys._current_frames()[self._loop_thread]))
        stack = "".join(traceback.StackSummary.extract(iter(frames[:8][::-1])).format())
        task, codes = asyncio.current_task(self._loop), {frame.f_code for frame, _ in frames}
        attempts = self._attempts.copy()
        for attempt in attempts:
            if attempt.task is task:
                return {**attempt.info.log_fields, "traceback": stack}
        # In a task that an activity started: from Python 3.12 its context tells; before, its code may.
        for value in task.get_context().values() if task and hasattr(task, "get_context") else ():
            for attempt in attempts:
                if value is attempt:
                    return {**attempt.info.log_fields, "traceback": stack}
        for attempt in attempts:
            if getattr(inspect.unwrap(attempt.activity.fn), "__code__", None) in codes:
                return {"activity": attempt.name, "traceback": stack}
        return {"traceback": stack}

    async def _send_overdue(self, stack: AsyncExitStack) -> None:
        now = self._clock.monotonic()
        for lease in self._leases.copy():
            timeout = lease.attempt.info.heartbeat_timeout
            if not timeout or lease.lost or lease in self._sending or now >= min(lease.deadline, lease.lapse):
                continue
            if now > lease.confirmed + max(lease.interval, timeout / 3) + timeout * _OVERDUE_SHARE:
                if self._wire is None:
                    from swfkit.transport.aws import open_wire

                    assert self._aws is not None
                    self._wire = await stack.enter_async_context(open_wire(self._aws))
                    stack.push_async_callback(self._hang_up)
                self._sending[lease] = asyncio.create_task(self._send(self._wire, lease))

    async def _send(self, wire: Wire, lease: Lease) -> None:
        sent = self._clock.monotonic()
        try:
            await wire.send(HEARTBEAT, lease.request)
            # A cancel request shows in every reply, so the loop's own next heartbeat finds it.
            lease.confirmed = max(lease.confirmed, sent)
        except (ServiceError, NoReplyError):
            await asyncio.sleep(max(_RETRY_SECONDS, (lease.lapse - sent) / 3))
        finally:
            del self._sending[lease]

    async def _hang_up(self) -> None:
        self._wire = None
        for task in list(self._sending.values()):
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task
        self._sending.clear()
