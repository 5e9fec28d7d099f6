"""One attempt of an activity: its progress, its cancellation and its outcome."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

from swfkit.activity import Info
from swfkit.clock import Clock
from swfkit.definitions.functions import Activity
from swfkit.errors import CancellationRequested, CancelReason, PayloadTooLargeError, consists_of
from swfkit.payloads.failures import to_failure
from swfkit.protocol.stored import Failure
from swfkit.worker.logs import log
from swfkit.worker.observer import ActivityOutcome

Outcome: TypeAlias = str | Failure | None
"""The encoded result before codecs, a failure, or None when cancelled on request."""

OVERDUE_SECONDS = 60
"""How long an attempt may run on after its `start_to_close` before it is interrupted."""


class Cooperation:
    """The progress and cancellation of an attempt, which any thread may use."""

    def __init__(self, info: Info, progress_room: int) -> None:
        self.info = info
        self.progress = info.progress_json
        self.progress_room = progress_room
        self.reason: CancelReason | None = None
        """Why it was first asked to stop."""
        self.listening = False
        """It has looked for a cancellation, so it is worth asking SWF for one often."""
        self._raised = threading.Lock()

    def record(self, progress_json: str) -> None:
        """Keep the progress."""
        if (size := len(progress_json.encode())) > self.progress_room:
            raise PayloadTooLargeError(
                f"The progress of {self.info.name} takes {size:,} bytes, but a heartbeat has room for "
                f"{self.progress_room:,}. Record a position or a reference instead."
            )
        self.progress = progress_json

    def check(self) -> None:
        """Raise `CancellationRequested`, if it is due and has not been raised."""
        self.listening = True
        if self.reason is not None and self._raised.acquire(blocking=False):
            raise CancellationRequested(self.reason)


class Attempt(Cooperation):
    """An attempt in the worker. Only `record`, `check` and `sleep_sync` may be called off its loop."""

    task: asyncio.Task[None]
    """Runs the function, or waits for the thread that does."""

    def __init__(self, activity: Activity[..., Any], info: Info, clock: Clock, progress_room: int) -> None:
        super().__init__(info, progress_room)
        self.activity = activity
        self.name = info.name
        self.started = clock.monotonic()
        self.decided: float | None = None
        """When it was decided, in epoch seconds, if its input says so."""
        self._clock = clock
        self._loop = asyncio.get_running_loop()
        self.outcome: asyncio.Future[Outcome] = self._loop.create_future()
        self.requested = False
        """The workflow asked for the cancellation, perhaps after something else did."""
        self.deferred = False
        """It called `complete_later()`."""
        self.in_thread = False
        self.on_cancel: Callable[[], None] | None = None
        self._killed = False
        self._waits = 0
        self._interruptible: dict[asyncio.Task[Any], bool] = {}
        """The tasks inside `cancellable()`, and whether each has been interrupted."""

    @property
    def waiting(self) -> bool:
        """Whether it is in `activity.sleep`, or held back by a limit: only time or another can move it."""
        return self._waits > 0 and True not in self._interruptible.values()

    def cancel(self, reason: CancelReason) -> None:
        """Ask the activity to stop."""
        self.requested = self.requested or reason is CancelReason.REQUESTED
        if self.reason is not None:
            return
        self.reason = reason
        for task in self._interruptible:
            self._interruptible[task] = task.cancel()
        if self.on_cancel:
            self.on_cancel()

    def kill(self) -> None:
        """Stop waiting for cooperation: cancel the task. A subprocess is killed; a thread runs on."""
        self.cancel(CancelReason.WORKER_STOPPING)
        self._killed = True
        for task in {self.task, *self._interruptible}:
            task.cancel()

    async def expire(self) -> None:
        """Its `start_to_close` has passed. A hung attempt must not hold its slot for ever."""
        self.cancel(CancelReason.TIMED_OUT)
        await self._clock.sleep(OVERDUE_SECONDS)
        if self.task.done():
            return
        if self.in_thread:
            log.warning("An activity runs on past its start_to_close, in a thread", **self.info.log_fields)
        else:
            log.warning(
                "Interrupting an activity that ran on past its start_to_close", **self.info.log_fields
            )
            self.kill()

    @contextmanager
    def cancellable(self) -> Iterator[None]:
        """Turn a request to stop into a cancellation of the calling task, as `asyncio.timeout` does."""
        self.check()
        task = asyncio.current_task()
        assert task is not None
        outermost = task not in self._interruptible
        self._interruptible.setdefault(task, False)
        others = task.cancelling() - self._interruptible[task]
        try:
            yield
        except asyncio.CancelledError:
            if self._withdraw(task) and task.cancelling() <= others:
                assert self.reason is not None
                self._raised.acquire(blocking=False)
                raise CancellationRequested(self.reason) from None
            raise
        finally:
            if outermost:
                self._withdraw(task)
                del self._interruptible[task]

    def _withdraw(self, task: asyncio.Task[Any]) -> bool:
        if interrupted := self._interruptible[task]:
            self._interruptible[task] = False
            task.uncancel()
        return interrupted

    @contextmanager
    def idle(self) -> Iterator[None]:
        """A cancellable wait in which the attempt does no work."""
        self._waits += 1
        try:
            with self.cancellable():
                yield
        finally:
            self._waits -= 1

    async def sleep(self, seconds: float) -> None:
        """Wait on the clock."""
        with self.idle():
            await self._clock.sleep(seconds)

    def sleep_sync(self, seconds: float) -> None:
        """Wait on the clock from a thread."""
        self.check()
        asyncio.run_coroutine_threadsafe(self.sleep(seconds), self._loop).result()

    def settle(self, outcome: Outcome) -> None:
        """Give the attempt its outcome, unless it has one."""
        if isinstance(outcome, Failure):
            outcome.progress = self.progress
        if not self.outcome.done():
            self.outcome.set_result(outcome)

    def outcome_of(self, error: BaseException) -> Outcome:
        """What it means that `error` escaped."""
        ours = (CancellationRequested, asyncio.CancelledError) if self._killed else (CancellationRequested,)
        if self.reason is not None and consists_of(error, *ours):
            return self.stopped()
        return to_failure(error)

    def stopped(self) -> Outcome:
        """The outcome of an attempt that stopped because it was asked to."""
        if self.requested:
            return None
        if self.reason is CancelReason.WORKER_STOPPING:
            return handed_back(self.name)
        return self.timed_out()

    def timed_out(self) -> Failure:
        """The failure of an attempt that ran out of time."""
        return Failure("TimeoutError", f"{self.name} ran out of time.")

    def verdict(self, outcome: Outcome) -> ActivityOutcome:
        """An outcome's name."""
        if isinstance(outcome, Failure):
            return outcome.excuse or "failed"
        return "canceled" if outcome is None else "deferred" if self.deferred else "completed"


def handed_back(name: str) -> Failure:
    """The failure that returns a task to its list and spends no attempt."""
    message = f"The worker handed {name} back: it is stopping, or could not run it in time."
    return Failure("HandedBack", message, excuse="drained")


def hopeless(error: ValueError) -> Failure:
    """The failure for a payload that no retry could mend."""
    return Failure(type(error).__name__, to_failure(error).message, retryable=False)
