"""One activity, run with no workflow, worker or SWF."""

import asyncio
import functools
import inspect
import math
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from typing import Any, Generic, ParamSpec, TypeVar, cast

from swfkit.activity import CompletesLater, Info, running
from swfkit.definitions.app import App
from swfkit.definitions.durations import Duration, seconds
from swfkit.definitions.functions import Activity
from swfkit.definitions.resources import Resource, opened
from swfkit.errors import CancelReason, consists_of
from swfkit.payloads.values import PROGRESS
from swfkit.protocol.fields import try_id
from swfkit.protocol.stored import ActivityMeta
from swfkit.testing.clock import SkippingClock
from swfkit.testing.conductor import PATIENCE, Conductor
from swfkit.testing.failures import Referee
from swfkit.testing.workers import whereabouts, works
from swfkit.worker.attempts import Attempt
from swfkit.worker.background import Background
from swfkit.worker.execution import describe, progress_room
from swfkit.worker.resources import Resources, checked_values
from swfkit.worker.threads import Threads

P = ParamSpec("P")
R = TypeVar("R")


class _WatchedAttempt(Attempt):
    on_progress: Callable[[str], None]

    def record(self, progress_json: str) -> None:
        super().record(progress_json)
        self.on_progress(progress_json)


class ActivityRun(Generic[P, R]):
    """One attempt of an activity. `await run(...)` returns its result, or raises what it raised.

    Arguments and the result go through their wire form, `activity.sleep` is skipped, and a plain `def`
    runs in a thread.

    Args:
        resources: Values for resources, as a worker takes them.
        app: Opens this app's other resources for the attempt.
        attempt: The attempt's number.
        progress: What an earlier attempt last recorded.
        patience: Real seconds that the attempt may take, before the test fails.
    """

    def __init__(
        self,
        activity: Activity[P, R],
        /,
        *,
        resources: Mapping[Resource[Any], Any] | None = None,
        app: App | None = None,
        attempt: int = 1,
        progress: Any = None,
        patience: float | None = PATIENCE,
    ) -> None:
        if not isinstance(activity, Activity) or activity.stub:
            raise TypeError(f"Expected an activity that has code, made with @app.activity, not {activity!r}.")
        self._activity, self._app, self._patience = activity, app, patience
        self._given = checked_values(resources)
        earlier = None if progress is None else PROGRESS.encode(progress)
        meta = ActivityMeta(attempt=attempt, call=activity.label, progress=earlier)
        remote = {} if activity.settings.local else {"token": "token", "task_list": "alone"}
        activity_id = try_id(activity.label, attempt)
        self.info: Info = describe(activity, meta, activity_id, workflow_id="alone", run_id="alone", **remote)
        """What `activity.info()` gives."""
        self.heartbeats: list[Any] = []
        """Each progress that it recorded, as plain JSON."""
        self.deferred = False
        """It called `complete_later()`, so it gave None."""
        self._clock = SkippingClock()
        self._used = False
        self._attempt: _WatchedAttempt | None = None
        self._background = Background()
        self._cancel_at_heartbeat: tuple[float, CancelReason] = math.inf, CancelReason.REQUESTED
        self._early: list[tuple[CancelReason, float]] = []

    @property
    def seconds(self) -> float:
        """The time that it has spent in `activity.sleep`."""
        return self._clock.monotonic()

    def cancel(
        self,
        reason: CancelReason = CancelReason.REQUESTED,
        *,
        at_heartbeat: int | None = None,
        after: Duration | None = None,
    ) -> None:
        """Ask it to stop: now, at the heartbeat that records its nth progress, or after sleeping so long.

        It may be called before the attempt begins, and from any thread.
        """
        reason = CancelReason(reason)
        if at_heartbeat is not None:
            if after is not None or at_heartbeat < 1:
                raise ValueError("Give either at_heartbeat, which counts from 1, or after.")
            self._cancel_at_heartbeat = at_heartbeat, reason
            return
        delay = 0 if after is None else seconds("after", after)
        if self._attempt is None:
            self._early.append((reason, delay))
        elif asyncio._get_running_loop() is self._attempt.task.get_loop():
            self._cancel(reason, delay)
        elif not self._attempt.task.done():

            async def on_the_loop() -> None:
                self._cancel(reason, delay)

            asyncio.run_coroutine_threadsafe(on_the_loop(), self._attempt.task.get_loop()).result()

    def _cancel(self, reason: CancelReason, delay: float) -> None:
        async def later() -> None:
            await self._clock.sleep(delay)
            self._cancel(reason, 0)

        assert self._attempt
        if delay and not self._attempt.task.done():
            self._background.spawn(later())
        else:
            self._attempt.cancel(reason)

    def _on_progress(self, progress_json: str) -> None:
        self.heartbeats.append(PROGRESS.decode(progress_json))
        if len(self.heartbeats) >= self._cancel_at_heartbeat[0]:
            self.cancel(self._cancel_at_heartbeat[1])

    async def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        """Run the attempt."""
        __tracebackhide__ = True
        if self._used:
            raise RuntimeError("An ActivityRun is one attempt. Make a new one.")
        self._used = True
        converter = self._activity.converter
        positional, named = converter.decode_input(converter.encode_input(args, kwargs))
        call = functools.partial(self._activity.fn, *positional, **named)
        resources = Resources(self._app.resources if self._app else (), self._given)
        async with AsyncExitStack() as exits:
            exits.push_async_callback(resources.aclose)
            await resources.open()
            value = await self._watch(call, resources, exits)
        return cast(R, None if self.deferred else converter.decode_result(converter.encode_result(value)))

    async def _watch(self, call: functools.partial[Any], resources: Resources, exits: AsyncExitStack) -> Any:
        __tracebackhide__ = True
        clock, referee, threads = self._clock, Referee(), Threads()
        attempt = _WatchedAttempt(self._activity, self.info, clock, progress_room(self._app))
        attempt.on_progress = self._on_progress
        ended: asyncio.Future[tuple[Any, BaseException | None]] = asyncio.get_running_loop().create_future()

        async def run() -> None:
            running.set(attempt)
            opened.set(resources.values)
            outcome: tuple[Any, BaseException | None]
            try:
                attempt.in_thread = not inspect.iscoroutinefunction(call)
                value = await threads.run(call) if attempt.in_thread else call()
                attempt.in_thread = False
                outcome = await value if inspect.isawaitable(value) else value, None
            except BaseException as error:
                self.deferred = consists_of(error, CompletesLater)
                outcome = None, None if self.deferred else error
            if not ended.done():
                ended.set_result(outcome)

        async def skip() -> bool:
            if (wake := clock.next_wake()) < math.inf:
                clock.move_to(wake)
            return wake < math.inf

        async def report() -> str:
            return whereabouts(attempt)

        def busy() -> bool:
            return attempt.task.done() or works(attempt, clock)

        conductor = Conductor(
            clock, referee, [], skip=skip, busy=busy, report=report, patience=self._patience
        )
        conductor.by_hand += 1
        attempt.task, self._attempt = self._background.spawn(run()), attempt
        for close in (threads.aclose, self._background.aclose, conductor.aclose):
            exits.push_async_callback(close)
        exits.callback(attempt.kill)
        for reason, delay in self._early:
            self._cancel(reason, delay)
        if self.info.start_to_close:
            self._cancel(CancelReason.TIMED_OUT, self.info.start_to_close)
        referee.adopt()
        conductor.start()
        value, raised = await ended
        if raised is not None:
            raise raised
        return value
