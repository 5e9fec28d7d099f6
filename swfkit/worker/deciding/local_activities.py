"""Running a decision task's local activities."""

import asyncio
import dataclasses
import functools
from collections import deque
from collections.abc import Callable, Iterable
from typing import Protocol, TypeAlias

from swfkit.clock import Clock
from swfkit.errors import CancelReason, PayloadTooLargeError
from swfkit.payloads.failures import fitted
from swfkit.protocol.stored import Failure
from swfkit.replay import Outgoing, Replay
from swfkit.replay.commands.local import LocalCommand
from swfkit.worker.deciding.coding import Batch
from swfkit.worker.deciding.threads import WorkflowThreads

_FIRST_HOLD = 2.0
_FORGET_AFTER = 600.0
_FAILURE_ROOM = 12_000

_Key: TypeAlias = tuple[str, str, int]


class LocalAttempt(Protocol):
    """A local activity in progress."""

    @property
    def outcome(self) -> asyncio.Future[str | Failure | None]:
        """The encoded result, a failure, or None if it was cancelled on request."""

    def cancel(self, reason: CancelReason) -> None:
        """Ask the activity to stop."""


@dataclasses.dataclass
class _Run:
    """A run's attempts. They outlive the decision task and the cached run, until history has them."""

    since: float
    used: float = 0
    task: int = 0
    """The DecisionTaskStarted of the newest task. An older one that is still in hand may change nothing."""
    attempts: dict[_Key, LocalAttempt] = dataclasses.field(default_factory=dict)
    finished: deque[_Key] = dataclasses.field(default_factory=deque)
    delivered: list[_Key] = dataclasses.field(default_factory=list)
    waiter: asyncio.Future[None] | None = None

    def on_done(self, key: _Key, _: object) -> None:
        self.finished.append(key)
        self.wake()

    def wake(self, _: object = None) -> None:
        if self.waiter and not self.waiter.done():
            self.waiter.set_result(None)


class LocalActivities:
    """Holds a decision task open for a while. A slower activity goes on under the following tasks."""

    def __init__(self, start: Callable[..., LocalAttempt], threads: WorkflowThreads, clock: Clock) -> None:
        self._start, self._threads, self._clock = start, threads, clock
        self._runs: dict[str, _Run] = {}
        self.waiting = 0
        """Decision tasks that are only waiting for a local activity or the clock."""

    async def run(self, replay: Replay, batch: Batch, headers: dict[str, str], latest: float) -> None:
        """Deliver outcomes, and add their markers to `batch`, until none is due or time is up."""
        execution, now = replay.execution, self._clock.monotonic()
        if execution.run_id not in self._runs:
            self._forget_strays(now)
        run, task = self._runs.setdefault(execution.run_id, _Run(now)), replay.last_event_id
        if task < run.task:
            return
        run.used, run.task = now, task
        run.wake()
        # Not only the news: a cached run may have been taken for a stray.
        self._start_new(replay, run, headers, execution.locals.values())
        # Markers that were delivered to a response that never landed.
        run.finished.extendleft(reversed(run.delivered))
        run.delivered.clear()
        # Short at first, as signals and other commands wait too; longer later, as each task costs events.
        until = min(latest, now + max(_FIRST_HOLD, now - run.since))
        alarm: asyncio.Task[None] | None = None
        try:
            while execution.locals and run.task == task and not batch.full:
                self._start_new(replay, run, headers, replay.take_local_news())
                if run.finished:
                    await self._deliver(replay, run, batch)
                elif alarm and alarm.done():
                    break
                else:
                    if alarm is None:
                        alarm = asyncio.create_task(
                            self._clock.sleep(max(0, until - self._clock.monotonic()))
                        )
                        alarm.add_done_callback(run.wake)
                    await self._wait(run)
        finally:
            if alarm:
                alarm.cancel()

    async def _wait(self, run: _Run) -> None:
        run.waiter = asyncio.get_running_loop().create_future()
        self.waiting += 1
        try:
            await run.waiter
        finally:
            self.waiting -= 1

    def _start_new(
        self, replay: Replay, run: _Run, headers: dict[str, str], commands: Iterable[LocalCommand]
    ) -> None:
        execution = replay.execution
        for command in commands:
            key = command.key
            if key not in run.attempts:
                run.attempts[key] = self._start(
                    command.activity,
                    command.full_input(headers),
                    workflow_id=execution.workflow_id,
                    run_id=execution.run_id,
                    activity_id=command.id,
                )
                run.attempts[key].outcome.add_done_callback(functools.partial(run.on_done, key))
            if command.cancel_requested and command.cancellation != "abandon":
                run.attempts[key].cancel(CancelReason.REQUESTED)

    async def _deliver(self, replay: Replay, run: _Run, batch: Batch) -> None:
        key = run.finished.popleft()
        command = replay.execution.locals.get(key[0])
        if command is None or command.key != key:
            del run.attempts[key]
            return
        run.delivered.append(key)
        try:
            details = await _record(command, run.attempts[key].outcome.result(), batch)
        except PayloadTooLargeError as error:
            details = await _record(
                command, Failure(type(error).__name__, str(error), retryable=False), batch
            )
        await self._threads.run(replay, functools.partial(replay.finish_local, command, details))

    def answered(self, run_id: str, task: int, *, unfinished: bool) -> None:
        """A response has landed. Without `unfinished` local activities, the run needs nothing kept."""
        # The next task may arrive before the reply to this one's response does.
        if (run := self._runs.get(run_id)) and run.task <= task:
            for key in run.delivered:
                del run.attempts[key]
            run.delivered.clear()
            if not unfinished:
                self._drop(run_id, CancelReason.RUN_CLOSED)

    def _forget_strays(self, now: float) -> None:
        """Runs that were terminated, or that another worker took over, never come back."""
        for run_id in [run_id for run_id, run in self._runs.items() if now - run.used > _FORGET_AFTER]:
            self._drop(run_id, CancelReason.TIMED_OUT)

    def _drop(self, run_id: str, reason: CancelReason) -> None:
        for attempt in self._runs.pop(run_id).attempts.values():
            attempt.cancel(reason)

    def close(self) -> None:
        """Ask whatever is still running to stop. Another worker will run it again."""
        for run_id in list(self._runs):
            self._drop(run_id, CancelReason.WORKER_STOPPING)


async def _record(command: LocalCommand, outcome: str | Failure | None, batch: Batch) -> str:
    details = command.record(fitted(outcome, _FAILURE_ROOM) if isinstance(outcome, Failure) else outcome)
    batch.add(await batch.encode(Outgoing(command.marker(details), f"The result of {command.activity.name}")))
    return details
