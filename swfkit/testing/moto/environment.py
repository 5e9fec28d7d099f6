"""The kit's interface on moto, in real time."""

import math
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from aiobotocore.session import AioSession
from moto.swf.models.activity_task import ActivityTask
from moto.swf.models.decision_task import DecisionTask

from swfkit.definitions.durations import Duration, seconds
from swfkit.local import LocalSWF, RunView
from swfkit.testing.clock import WatchedClock
from swfkit.testing.conductor import PATIENCE
from swfkit.testing.failures import Unsupported
from swfkit.testing.harness import Harness
from swfkit.testing.moto import lacks
from swfkit.testing.moto.server import MotoServer
from swfkit.testing.moto.views import MotoRun
from swfkit.timeline.text import duration
from swfkit.transport.aws import Aws, AwsWire, open_wire
from swfkit.transport.calls import POLLS, Wire

_KINDS = ("decision", "activity")


class _CountingWire:
    """Knows whether a task that moto has started is still on its way to a worker."""

    def __init__(self, inner: AwsWire) -> None:
        self._inner = inner
        self.endpoint, self.aws, self.end_polls = inner.endpoint, inner.aws, inner.end_polls
        self._polling: Counter[str | None] = Counter()
        self._received: set[str | None] = set()

    async def send(self, operation: str, params: dict[str, Any]) -> dict[str, Any]:
        if operation not in POLLS:
            return await self._inner.send(operation, params)
        self._polling[params.get("identity")] += 1
        try:
            reply = await self._inner.send(operation, params)
        finally:
            self._polling[params.get("identity")] -= 1
        self._received.add(reply.get("taskToken"))
        return reply

    def carries(self, task: ActivityTask | DecisionTask) -> bool:
        if not task.started_event_id or task.task_token in self._received:
            return False
        started = list(task.workflow_execution.events())[task.started_event_id - 1]
        return self._polling[started.event_attributes.get("identity")] > 0


class MotoEnvironment(Harness):
    """What the `swf_moto` fixture gives. Without pytest: `async with MotoEnvironment(server) as swf:`.

    Args:
        server: A running `MotoServer`.
        patience: Real seconds that the test waits without any history growing, before it fails.
    """

    def __init__(self, server: MotoServer, *, patience: float | None = PATIENCE) -> None:
        super().__init__(WatchedClock(), patience)
        self.url = server.url
        """moto's address, for clients of its other services."""
        self._swf = server.swf
        self._longest = math.inf if patience is None else patience
        self._shared: _CountingWire | None = None
        self._events = 0

    def runs(self) -> Sequence[RunView]:
        """Every run, oldest first."""
        with self._swf.lock:
            return [MotoRun(run) for run in self._swf.runs]

    async def advance(self, by: Duration) -> None:
        """Let real time pass."""
        __tracebackhide__ = True
        if (wait := seconds("The time to advance", by)) >= self._longest:
            raise Unsupported(lacks.message(f"time skipping, so the test would wait {duration(wait)}"))
        await super().advance(by)

    def _run(self, run_id: str) -> RunView | None:
        return next((run for run in self.runs() if run.run_id == run_id), None)

    def _local(self, need: str) -> LocalSWF:
        __tracebackhide__ = True
        raise Unsupported(lacks.message(need))

    def _begin(self) -> None:
        self._swf.on_lack.append(self._on_lack)
        self._exits.callback(self._swf.on_lack.remove, self._on_lack)
        self._exits.callback(self._swf.release_polls)

    def _on_lack(self, lack: str) -> None:
        assert self.loop
        with suppress(RuntimeError):  # The loop has closed.
            self.loop.call_soon_threadsafe(self._referee.fail, Unsupported(lacks.message(lack)))

    async def _wire(self) -> Wire:
        if self._shared is None:
            session = AioSession()
            session.set_credentials("testing", "testing")
            region = os.environ.get("AWS_DEFAULT_REGION", "us-east-1")
            wire = open_wire(Aws(session=session, endpoint_url=self.url, region=region))
            self._shared = _CountingWire(await self._exits.enter_async_context(wire))
        return self._shared

    def _open_tasks(self) -> Iterator[ActivityTask | DecisionTask]:
        for run in self._swf.runs:
            if run.open:
                yield from (task for task in run.activity_tasks if task.open)
                yield from (task for task in run.decision_tasks if task.state in ("SCHEDULED", "STARTED"))

    def _ready(self) -> set[tuple[str, str]]:
        return {(kind, name) for kind in _KINDS for _, name in self._swf.ready(kind)}

    def _busy(self) -> bool:
        with self._swf.lock:
            for run in self._swf.runs:
                run._process_timeouts()  # moto looks only when a request comes.
            if (events := sum(run.next_event_id() for run in self._swf.runs)) != self._events:
                self._events = events
                self._conductor.progressed()
            tasks, ready, now = list(self._open_tasks()), self._ready(), self.clock.now()
            for task in tasks:
                if isinstance(task, ActivityTask) and (lack := next(lacks.overdue(task, now), None)):
                    task.timeouts = dict.fromkeys(task.timeouts, "NONE")  # Once is enough.
                    self._referee.fail(Unsupported(lacks.message(lack)))
            on_its_way = self._shared is not None and any(map(self._shared.carries, tasks))
        pollers = (each for worker in self.workers for each in worker.status().pollers)
        return on_its_way or any(
            each.state == "polling" and (each.kind, each.task_list) in ready for each in pollers
        )

    async def _skip(self) -> bool:
        """Time passes by itself. This only finds the waits that would outlast the patience."""
        now = self.clock.now()
        with self._swf.lock:
            ready = self._ready()
            unpolled = self._unpolled(sorted(ready))
            runs = [run for run in self._swf.runs if run.open]
            timer = min((due - now for run in runs for due in run.timers()), default=math.inf)
            ends = [(run.start_timestamp or now) + int(run.execution_start_to_close_timeout) for run in runs]
            alive = len(ready) > len(unpolled) or any(
                task.state == "STARTED" or lacks.has_deadline(task) for task in self._open_tasks()
            )
            watches = self._conductor.watches
            # A request from outside the test may have come since the conditions were last looked at.
            held = any(watch.holds and watch.holds() for watch in watches)
        soonest = min([timer, *(end - now for end in ends)])
        if alive or held or self.clock.asleep or soonest <= self._longest or not watches:
            return False
        if timer < math.inf and not unpolled:
            lack = lacks.message(
                f"time skipping, so the test would wait {duration(round(timer))} for a timer"
            )
            self._referee.fail(Unsupported(f"{lack}\n\n{await self.report()}"))
            return False
        await self._fail_as_stuck(unpolled)
        return False
