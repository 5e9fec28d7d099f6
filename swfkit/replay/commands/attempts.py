"""Retries, which SWF leaves to the decider. Activities, local activities and Lambda tasks share them."""

from __future__ import annotations

import zlib
from typing import TYPE_CHECKING, Any

from swfkit.definitions.functions import Activity
from swfkit.definitions.retry import Retry
from swfkit.errors import ActivityError
from swfkit.payloads.failures import to_exception
from swfkit.protocol.fields import try_id
from swfkit.protocol.stored import ActivityMeta, Failure
from swfkit.replay.commands.base import TOO_LARGE, Attributes, Command
from swfkit.replay.commands.timer import Timer

if TYPE_CHECKING:
    from swfkit.replay.execution import Execution

_UNKNOWN_TYPE_TRIES = 12
"""With doubling waits, about an hour for a deploy to reach a worker."""


class Attempts(Command):
    """One call, tried until it completes or its recorded policy says to stop."""

    tries = 1
    attempt = 1
    progress: str | None = None
    control: str | None = None
    _unknown = 0
    _backoff: Timer | None = None

    def __init__(self, run: Execution, activity: Activity[..., Any], input: str) -> None:
        # A local activity has no activity id to choose, and its markers are told apart by their path.
        super().__init__(run, "activity", activity.label, None if self.local else activity.settings.id)
        self.activity = activity
        self.input = input
        self.cancellation = activity.settings.cancellation
        self.begin()

    @property
    def foreign(self) -> bool:  # type: ignore[override]
        return self.activity.converter.foreign

    @property
    def returns_nothing(self) -> bool:  # type: ignore[override]
        return self.activity.converter.returns_nothing

    def describe(self) -> str:
        return f"calls {self.activity.name}"

    def begin(self) -> None:
        """Start a try."""
        self.run.outbox.add(self)

    def full_input(self, headers: dict[str, str]) -> str:
        """The arguments, and what SWF does not tell a worker."""
        settings = self.activity.settings
        meta = ActivityMeta(
            attempt=self.attempt,
            call=None if self.id == self.path_id else self.path_id,
            heartbeat=settings.heartbeat or 0,
            start_to_close=settings.start_to_close or 0,
            decided=None if self.local else self.run.loop.now,
            progress=self.progress,
            headers=headers,
        )
        return self.activity.converter.with_meta(self.input, meta)

    def accepted(self, event_id: int, recorded: Attributes) -> None:
        self.run.by_event[event_id] = self
        self.control = recorded.get("control")

    def completed(self, result: str | None) -> None:
        """The try completed. A result that today's types cannot read stalls the run: the work is done."""
        self.complete(None if self.handle.done() else self.activity.converter.decode_result(result))

    def refused_for_good(self, cause: str, message: str) -> None:
        if cause == TOO_LARGE:
            self.failed(Failure("PayloadTooLargeError", message, retryable=False))
        elif cause == "ACTIVITY_TYPE_DOES_NOT_EXIST":
            self.failed(Failure(cause, "no worker has registered this type", excuse="unknown type"))
        else:
            self.failed(Failure(cause, message or "SWF refused to schedule it", retryable=False))

    def timed_out(self, timeout: str, progress: str | None = None) -> None:
        """The try timed out. Waiting in the same queue again would not cure a scheduling timeout."""
        retryable = not timeout.startswith("SCHEDULE_")
        self.in_doubt = self.in_doubt or timeout != "SCHEDULE_TO_START"
        self.failed(
            Failure("TimeoutError", f"{timeout} timeout", retryable=retryable, progress=progress), timeout
        )

    def failed(self, failure: Failure, timeout: str | None = None) -> None:
        """The try failed."""
        self.progress = failure.progress or self.progress
        if self.cancel_requested and failure.excuse:
            self.cancelled()
        elif self.cancel_requested or (delay := self._delay(failure)) is None:
            self._give_up(failure, timeout)
        else:
            self.tries += 1
            self.attempt += not failure.excuse
            self.id = try_id(self.call, self.tries)
            if failure.excuse == "drained":
                self.begin()
            else:
                self._backoff = Timer(self.run, self.id, self.run.loop.now + delay, self._retry, self.site)

    def _delay(self, failure: Failure) -> float | None:
        if failure.excuse == "drained":
            return 0
        if failure.excuse:
            self._unknown += 1
            return 2.0 ** (self._unknown - 1) if self._unknown <= _UNKNOWN_TYPE_TRIES else None
        if not failure.retryable:
            return None
        policy = Retry.from_control(self.control) if self.control else self.activity.settings.retry
        if failure.type in policy.non_retryable or self.attempt >= (policy.attempts or self.attempt + 1):
            return None
        if failure.retry_after is not None:
            return failure.retry_after
        jitter = zlib.crc32(f"{self.run.run_id}{self.id}".encode()) / 2**32
        return policy.delay(self.attempt) * (1 - jitter / 5)

    def _retry(self) -> None:
        self._backoff = None
        self.begin()

    def _give_up(self, failure: Failure, timeout: str | None) -> None:
        cause = to_exception(failure)
        count = "1 attempt" if self.attempt == 1 else f"{self.attempt} attempts"
        error = ActivityError(
            f"{self.activity.name} failed after {count}: {cause}",
            data={"activity": self.activity.name, "attempts": self.attempt, "timeout": timeout},
        )
        error.__cause__ = cause
        self.fail(error)

    def withdraw(self) -> bool:
        if self._backoff is None:
            return super().withdraw()
        self._backoff.cancel()
        return True
