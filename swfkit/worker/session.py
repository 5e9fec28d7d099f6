"""A worker while it runs: its parts, how they are joined, and the order in which they stop."""

from __future__ import annotations

import asyncio
import collections
import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import anyio
from anyio.abc import TaskGroup

from swfkit.definitions.app import App
from swfkit.definitions.functions import Activity
from swfkit.definitions.resources import Resource
from swfkit.transport.calls import THROTTLED, backoff
from swfkit.worker.attempts import Attempt
from swfkit.worker.background import Background
from swfkit.worker.deciding import Decider
from swfkit.worker.execution import Executor, Function
from swfkit.worker.heartbeats import Heartbeats
from swfkit.worker.logs import log, log_fault
from swfkit.worker.observer import Observer
from swfkit.worker.polling import Pollers
from swfkit.worker.resources import Resources
from swfkit.worker.tasks import ActivityTasks
from swfkit.worker.watchdog import Watchdog

if TYPE_CHECKING:
    from swfkit.client import Client

CLEANUP_SECONDS = 10
"""After the grace period: how long an activity has to clean up before it is interrupted."""
_REMIND_SECONDS = 10


@dataclasses.dataclass(frozen=True, kw_only=True)
class Plan:
    """A worker's checked settings."""

    activity_lists: list[str]
    decision_lists: list[str]
    max_activities: int
    max_decisions: int
    max_cached_runs: int
    resources: Mapping[Resource[Any], Any]
    register: bool
    grace: float
    identity: str
    observer: Observer | None
    subprocess_setup: Callable[[], object] | None
    implementation: Callable[[Activity[..., Any]], Function | None]


class Session:
    """Runs once."""

    def __init__(self, app: App, client: Client, plan: Plan) -> None:
        self._app = app
        self._client = client
        self._plan = plan
        self._transport = client.transport
        self._clock = client.transport.clock
        self._background = Background()
        self._resources = Resources(app.resources, plan.resources)
        report = functools.partial(self._observe, "activity_finished")
        self.executor = Executor(
            app,
            self._clock,
            self._background,
            self._resources,
            max_activities=plan.max_activities,
            implementation=plan.implementation,
            subprocess_setup=plan.subprocess_setup,
            report=report,
            on_room=self._pump,
        )
        heartbeats = Heartbeats(self._transport, client.codecs, self._background)
        self.leases = heartbeats.leases
        self._tasks = ActivityTasks(app, self.executor, heartbeats, report)
        self._watchdog = Watchdog(
            heartbeats, self.executor.attempts, functools.partial(self._observe, "loop_blocked")
        )
        self.decider: Decider | None = None
        self.pollers: dict[str, Pollers] = {}
        self.started = asyncio.Event()
        self.stopping = asyncio.Event()
        self._starting = anyio.CancelScope()
        self._fatal: Exception | None = None

    async def run(self) -> None:
        """Start, serve until stopped, and drain. Cancelling it aborts."""
        try:
            with self._observing_retries():
                with self._starting:
                    if self._plan.register:
                        await self._client.register(self._app)
                    if self._plan.activity_lists:
                        await self._resources.open()
                if not self.stopping.is_set():
                    await self._serve()
        finally:
            with anyio.CancelScope(shield=True):
                await self._close()
        if self._fatal:
            raise self._fatal

    async def _serve(self) -> None:
        plan = self._plan
        async with anyio.create_task_group() as group:
            self._poll_for_activities(group)
            self._poll_for_decisions(group)
            self._pump()
            lists = {"activity_lists": plan.activity_lists, "decision_lists": plan.decision_lists}
            log.info("Worker started", domain=self._app.domain, identity=plan.identity, **lists)
            self.started.set()
            try:
                await self.stopping.wait()
            finally:
                for pollers in self.pollers.values():
                    pollers.stop()
            self._background.spawn(self._drain())
            self._background.spawn(self._remind())
            self._background.spawn(self._end_polls())
        await self._close_decider()
        # Local activities whose runs were evicted.
        if outcomes := [attempt.outcome for attempt in self.executor.attempts]:
            await asyncio.wait(outcomes)
        log.info("Worker stopped", identity=plan.identity)

    def _request(self, task_list: str) -> dict[str, Any]:
        return {"domain": self._app.domain, "taskList": {"name": task_list}, "identity": self._plan.identity}

    def _poll_for_activities(self, group: TaskGroup) -> None:
        def handle(task: dict[str, Any], request: dict[str, Any]) -> Any:
            self._watchdog.wake()
            return self._tasks.handle(task, request)

        def has_room(types: list[Activity[..., Any]]) -> bool:
            return not types or not all(map(self.executor.backed_up, types))

        slots = self._plan.max_activities
        pollers = Pollers("activity", self._transport, group, slots=slots, handle=handle, on_fatal=self._die)
        self.pollers["activity"] = pollers
        for name in self._plan.activity_lists:
            types = [
                a
                for a in self._app.activities.values()
                if (a.settings.task_list or self._app.task_list) == name
            ]
            pollers.add(name, functools.partial(self._request, name), functools.partial(has_room, types))

    def _poll_for_decisions(self, group: TaskGroup) -> None:
        if not self._plan.decision_lists:
            return
        self.decider = decider = Decider(
            self._app,
            self._transport,
            self._client.codecs,
            max_cached_runs=self._plan.max_cached_runs,
            start_local=self._start_local,
            report=functools.partial(self._observe, "decision_finished"),
        )
        handled = False

        async def handle(task: dict[str, Any], request: dict[str, Any]) -> None:
            nonlocal handled
            if not handled:
                handled = True
                pollers.pump()
            await decider.handle(task, request)

        def request(name: str) -> dict[str, Any]:
            return {**self._request(name), **decider.poll_options(name)}

        slots = self._plan.max_decisions
        pollers = Pollers("decision", self._transport, group, slots=slots, handle=handle, on_fatal=self._die)
        self.pollers["decision"] = pollers
        for name in self._plan.decision_lists:
            pollers.add(name, functools.partial(request, name), lambda: True)
        if decider.sticky_list:
            pollers.add(decider.sticky_list, functools.partial(request, decider.sticky_list), lambda: handled)

    def _start_local(self, activity: Activity[..., Any], input: str, **ids: str) -> Attempt:
        self._watchdog.wake()
        return self.executor.start_local(activity, input, **ids)

    def _pump(self) -> None:
        for pollers in self.pollers.values():
            pollers.pump()

    def stop(self) -> None:
        """Begin the graceful stop."""
        if self.stopping.is_set():
            return
        self.stopping.set()
        if not self.started.is_set():
            self._starting.cancel()
        for pollers in self.pollers.values():
            pollers.stop()
        if self.decider:
            self.decider.release()

    def _die(self, error: Exception) -> None:
        if self._fatal is None:
            self._fatal = error
            log.error("A poller cannot go on, so the worker stops", error=f"{type(error).__name__}: {error}")
        self.stop()

    async def _drain(self) -> None:
        await self._clock.sleep(self._plan.grace)
        if self.executor.attempts:
            log.info("The grace period is over; asking activities to stop", activities=self._running())
        self.executor.drain()
        await self._clock.sleep(CLEANUP_SECONDS)
        self._tasks.out_of_time = True
        if stubborn := list(self.executor.attempts):
            log.warning("Interrupting activities that did not stop", activities=self._running())
            for attempt in stubborn:
                attempt.kill()
            await self._clock.sleep(1)
            for attempt in stubborn:
                attempt.settle(attempt.stopped())

    async def _end_polls(self) -> None:
        """A poll that the server itself ends loses no task. One may still be on its way, so ask again."""
        end_polls, asked = getattr(self._transport.wire, "end_polls", None), 0
        while end_polls and self._open_polls() and await end_polls():
            asked += 1
            await self._clock.sleep(backoff(asked, first=0.02))

    def _open_polls(self) -> int:
        return sum(each.open for pollers in self.pollers.values() for each in pollers.lists)

    def _running(self) -> dict[str, int]:
        return dict(collections.Counter(attempt.name for attempt in self.executor.attempts))

    async def _remind(self) -> None:
        while True:
            decisions = self.pollers.get("decision")
            log.info(
                "Stopping; waiting for open polls (up to a minute) and tasks. A second signal exits at once",
                open_polls=self._open_polls(),
                activities=self._running(),
                activity_tasks=len(self.pollers["activity"].in_hand),
                decision_tasks=len(decisions.in_hand) if decisions else 0,
            )
            await self._clock.sleep(_REMIND_SECONDS)

    async def _close_decider(self) -> None:
        decider, self.decider = self.decider, None
        if decider:
            await decider.aclose()

    async def _close(self) -> None:
        self.stopping.set()
        try:
            for attempt in list(self.executor.attempts):
                attempt.kill()
            await self._close_decider()
        finally:
            await self._background.aclose()
            await self._watchdog.aclose()
            await self.executor.aclose()
            await self._resources.aclose()

    def _observe(self, fact: str, *args: Any, **kwargs: Any) -> None:
        if self._plan.observer is not None:
            try:
                getattr(self._plan.observer, fact)(*args, **kwargs)
            except Exception as error:
                log_fault("The observer failed", error)

    @contextmanager
    def _observing_retries(self) -> Iterator[None]:
        def on_retry(operation: str, error: Exception) -> None:
            self._observe("call_retried", operation, throttled=getattr(error, "code", "") in THROTTLED)

        self._transport.on_retry.append(on_retry)
        try:
            yield
        finally:
            self._transport.on_retry.remove(on_retry)
