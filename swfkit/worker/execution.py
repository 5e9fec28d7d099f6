"""Runs attempts, from SWF or local: limits, resources, middleware, and the function itself."""

from __future__ import annotations

import asyncio
import functools
import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from swfkit.activity import CompletesLater, Info, running
from swfkit.clock import Clock
from swfkit.definitions.app import App
from swfkit.definitions.functions import Activity
from swfkit.definitions.middleware import Call, through
from swfkit.definitions.resources import opened
from swfkit.errors import CancelReason, PayloadError, consists_of
from swfkit.payloads.failures import summary
from swfkit.protocol import limits
from swfkit.protocol.fields import split_try
from swfkit.protocol.stored import ActivityMeta, Failure
from swfkit.worker.attempts import Attempt, Outcome, hopeless
from swfkit.worker.background import Background
from swfkit.worker.limits import Gate
from swfkit.worker.logs import log
from swfkit.worker.observer import ActivityOutcome, ActivityReport
from swfkit.worker.resources import Resources
from swfkit.worker.threads import Threads

if TYPE_CHECKING:
    from swfkit.worker.processes import Processes

Function = Callable[..., Any]

_PROGRESS_WITH_CODECS = 1_280
"""Base64 adds a third to a heartbeat's details, and encryption a header."""
_QUEUE_SHARE = 0.25
"""The part of its `start_to_close` that an attempt may spend waiting to begin."""


def progress_room(app: App | None) -> int:
    """The bytes that an attempt's progress may take."""
    return _PROGRESS_WITH_CODECS if app and app.codecs else limits.HEARTBEAT_DETAILS


def describe(activity: Activity[..., Any], meta: ActivityMeta, activity_id: str, **where: Any) -> Info:
    """An attempt's details. What the sender left out of `meta` comes from the definition."""
    call, number = meta.call or activity_id, meta.attempt
    if activity.converter.foreign:
        # Plain text has no room for meta, so only the id can tell a retry.
        call, number = split_try(activity_id)
    settings = activity.settings
    heartbeat = settings.heartbeat if meta.heartbeat is None else meta.heartbeat
    start_to_close = settings.start_to_close if meta.start_to_close is None else meta.start_to_close
    return Info(
        name=activity.name,
        version=activity.version,
        activity_id=activity_id,
        call_id=call,
        attempt=number,
        heartbeat_timeout=heartbeat if heartbeat and heartbeat > 0 and where.get("token") else None,
        start_to_close=start_to_close if start_to_close and start_to_close > 0 else None,
        progress_json=meta.progress,
        **where,
    )


class Executor:
    """Runs attempts. Nothing that an activity raises gets past it."""

    def __init__(
        self,
        app: App,
        clock: Clock,
        background: Background,
        resources: Resources,
        *,
        max_activities: int,
        implementation: Callable[[Activity[..., Any]], Function | None],
        subprocess_setup: Callable[[], object] | None,
        report: Callable[[ActivityReport], None],
        on_room: Callable[[], None],
    ) -> None:
        self._app = app
        self._clock = clock
        self._background = background
        self._resources = resources
        self.implementation = implementation
        self._subprocess_setup = subprocess_setup
        self._report = report
        self._confidential = any(codec.confidential for codec in app.codecs)
        self._gates = {key: Gate.of(each.execution, clock, on_room) for key, each in app.activities.items()}
        # With more task lists than slots, each list still has a poll open, so slots alone are not enough.
        self._remote_gate = Gate(clock, max_activities, None, on_room)
        self._local_gate = Gate(clock, max_activities, None, on_room)
        self._threads = Threads()
        self._processes: Processes | None = None
        self._draining = False
        self.attempts: dict[Attempt, None] = {}
        """Those whose code has not ended, oldest first."""

    def backed_up(self, activity: Activity[..., Any]) -> bool:
        """Whether attempts are already waiting for this activity's limits."""
        gate = self._gates.get((activity.name, activity.version))
        return bool(gate and gate.queued)

    def start(
        self, activity: Activity[..., Any], info: Info, load: Callable[[Attempt], Awaitable[tuple[str, Any]]]
    ) -> Attempt:
        """Start an attempt. `load` runs first, in its task, and returns its input and meta."""
        attempt = Attempt(activity, info, self._clock, progress_room(self._app))
        self.attempts[attempt] = None
        attempt.task = self._background.spawn(self._run(attempt, load))
        attempt.task.add_done_callback(lambda _: self._ended(attempt))
        if self._draining:
            attempt.cancel(CancelReason.WORKER_STOPPING)
        return attempt

    def _ended(self, attempt: Attempt) -> None:
        del self.attempts[attempt]
        if not attempt.outcome.done():  # Its task was cancelled before its first step.
            attempt.settle(attempt.outcome_of(asyncio.CancelledError()))

    async def _run(self, attempt: Attempt, load: Callable[[Attempt], Awaitable[tuple[str, Any]]]) -> None:
        token = running.set(attempt)
        opened.set(self._resources.values)
        activity = attempt.activity
        own = self._gates.get((activity.name, activity.version))
        entered = []
        try:
            try:
                text, meta = await load(attempt)
                if attempt.info.token and (name := activity.converter.unknown_member(text)):
                    message = f"This worker's {activity.name} has no {name}. Deploy one that has."
                    return attempt.settle(Failure("UnknownArgument", message, excuse="unknown type"))
                args, kwargs = activity.converter.decode_input(text)
            except PayloadError as error:
                return attempt.settle(hopeless(error))
            for gate in filter(None, (own, self._remote_gate if attempt.info.token else self._local_gate)):
                if gate.shut:
                    with self.patience(attempt), attempt.idle():
                        await gate.enter()
                else:
                    await gate.enter()
                entered.append(gate)
            await self._resources.open()
            attempt.check()
            attempt.listening = False
            value = await self._through_middleware(attempt, meta, text, args, kwargs)
            try:
                attempt.settle("" if attempt.deferred else activity.converter.encode_result(value))
            except PayloadError as error:
                attempt.settle(hopeless(error))
        except BaseException as error:
            attempt.settle(attempt.outcome_of(error))
        finally:
            for gate in entered:
                gate.leave()
            running.reset(token)  # Else the task and the attempt are a cycle, left for the collector.

    @contextmanager
    def patience(self, attempt: Attempt) -> Iterator[None]:
        """Hand the attempt back if it is kept from beginning, so that a backlog never times it out."""

        async def give_up(timeout: int) -> None:
            waited = self._clock.monotonic() - attempt.started
            await self._clock.sleep(max(0, timeout * _QUEUE_SHARE - waited))
            attempt.cancel(CancelReason.WORKER_STOPPING)

        timeout = attempt.info.start_to_close
        timer = self._background.spawn(give_up(timeout)) if timeout else None
        try:
            yield
        finally:
            if timer:
                timer.cancel()

    def _through_middleware(self, attempt: Attempt, meta: ActivityMeta, *input: Any) -> Awaitable[Any]:
        if not self._app.middleware:
            return self._call(attempt, *input)
        info = attempt.info
        call = Call(
            kind="activity",
            name=info.name,
            workflow_id=info.workflow_id,
            run_id=info.run_id,
            attempt=info.attempt,
            headers=meta.headers,
        )
        return through(self._app.middleware, call, lambda: self._call(attempt, *input))

    async def _call(self, attempt: Attempt, text: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        activity = attempt.activity
        function = self.implementation(activity)
        if function is None:
            raise LookupError(f"{activity!r} is a stub, so it cannot run here. Remove local=True.")
        try:
            if inspect.iscoroutinefunction(function):
                return await function(*args, **kwargs)
            if activity.execution.process and function is activity.fn:
                return await self._in_process(attempt, text)
            attempt.in_thread = True
            value = await self._threads.run(functools.partial(function, *args, **kwargs))
            attempt.in_thread = False
            # A plain decorator hides that the function under it is an async def.
            return await value if inspect.isawaitable(value) else value
        except BaseException as error:
            if not consists_of(error, CompletesLater):
                raise
            attempt.deferred = True

    async def _in_process(self, attempt: Attempt, text: str) -> Any:
        if self._processes is None:
            from swfkit.worker.processes import Processes  # multiprocessing is slow to import.

            withheld = [resource.name for resource in self._resources.given]
            self._processes = Processes(self._threads, withheld, self._subprocess_setup)
        return await self._processes.run(attempt, text)

    def finished(self, attempt: Attempt, outcome: Outcome, verdict: ActivityOutcome) -> None:
        """Log and report how an attempt ended."""
        info = attempt.info
        if isinstance(outcome, Failure) and not outcome.excuse and verdict == "failed":
            error = summary(outcome, confidential=self._confidential)
            details = {"traceback": outcome.traceback} if outcome.traceback else {}
            log.warning("An activity failed", **info.log_fields, error=error, **details)
        elif verdict == "deferred":
            log.info("An activity will be completed later", **info.log_fields, timeout=info.start_to_close)
        elif verdict == "drained":
            log.info("An activity was handed back", **info.log_fields)
        seconds = self._clock.monotonic() - attempt.started
        # SWF's clock and this host's may differ.
        queued = None if attempt.decided is None else max(0.0, self._clock.now() - seconds - attempt.decided)
        self._report(ActivityReport(info.name, info.task_list, verdict, info.attempt, queued, seconds))

    def start_local(
        self, activity: Activity[..., Any], input: str, *, workflow_id: str, run_id: str, activity_id: str
    ) -> Attempt:
        """Run an activity for the decider, which records its outcome in a marker."""
        meta = activity.converter.read_meta(input, ActivityMeta)
        info = describe(activity, meta, activity_id, workflow_id=workflow_id, run_id=run_id)

        async def load(_: Attempt) -> tuple[str, ActivityMeta]:
            return input, meta

        async def enforce(timeout: int) -> None:
            await self._clock.sleep(timeout)
            attempt.settle(attempt.timed_out())
            await attempt.expire()

        def report(outcome: asyncio.Future[Outcome]) -> None:
            if not outcome.cancelled():
                self.finished(attempt, outcome.result(), attempt.verdict(outcome.result()))

        attempt = self.start(activity, info, load)
        attempt.outcome.add_done_callback(report)
        if info.start_to_close:
            timer = self._background.spawn(enforce(info.start_to_close))
            attempt.task.add_done_callback(lambda _: timer.cancel())
        return attempt

    def drain(self) -> None:
        """Ask every attempt to stop, and any that starts later."""
        self._draining = True
        for attempt in self.attempts:
            attempt.cancel(CancelReason.WORKER_STOPPING)

    async def aclose(self) -> None:
        """End the threads and subprocesses. The attempts' tasks must have ended."""
        if self._processes:
            await self._processes.aclose()
        await self._threads.aclose()
