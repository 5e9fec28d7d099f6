"""The local SWF, with what skipping time needs to ask of it."""

import inspect
import math
from collections.abc import Awaitable, Callable, Iterable

from swfkit.local import Behaviour, LocalSWF, activities
from swfkit.local.service import seconds
from swfkit.local.state import ActivityTask, Run
from swfkit.protocol import limits
from swfkit.testing.clock import SkippingClock
from swfkit.worker.heartbeats import HEARTBEAT, Lease


class SkippingSWF(LocalSWF):
    """One account on a clock that skips."""

    def __init__(self, clock: SkippingClock, behaviour: Behaviour, seed: int | None) -> None:
        super().__init__(clock.now, behaviour, seed=seed)
        self._skipping = clock

    def register_lambda(self, name: str, function: Callable[[str], str | Awaitable[str]]) -> None:
        """Have Lambda tasks of this name call `function(input)`. Time stands still while it works."""

        async def hold(call: Awaitable[str]) -> str:
            with self._skipping.holding():
                return await call

        def invoke(text: str) -> str | Awaitable[str]:
            result = function(text)
            return hold(result) if inspect.isawaitable(result) else result

        super().register_lambda(name, invoke)

    def in_routine(self, leases: Iterable[Lease]) -> dict[Lease, ActivityTask]:
        """The leases whose next heartbeats would tell neither side anything new, with their tasks."""
        if self.behaviour.throttle_calls or HEARTBEAT in self.behaviour.denied:
            return {}
        tasks = {task.token: task for task in self._service.started["activity"].values()}
        return {
            lease: task
            for lease in leases
            if lease.routine
            and isinstance(task := tasks.get(lease.attempt.info.token), ActivityTask)
            and task.details == lease.request.get("details")
            and (lease.attempt.requested or not task.cancel_requested_id)
        }

    def heard_at(self, task: ActivityTask, time: float) -> None:
        """Take it that a task's last heartbeat comes at this time; infinity for one that never stops."""
        task.due["HEARTBEAT"] = time + seconds(task.settings["heartbeatTimeout"])
        activities.start_clocks(self._service, task)

    def next_work(self) -> float:
        """When a timer, timeout or delivery next falls due."""
        return self.next_deadline(work_only=True) or math.inf

    def only_run_timeouts_left(self) -> bool:
        """Whether nothing is due but timeouts of runs. A child's own timeout is news for its parent."""

        def final(run: Run) -> bool:
            limited = seconds(run.settings["executionStartToCloseTimeout"]) < limits.RUN_SECONDS
            return not (limited and run.link and run.link.parent.is_open)

        service = self._service
        if service.work.size > sum(domain.open_runs for domain in service.domains.values()):
            return False
        runs = [run for run in service.runs.values() if run.is_open]
        return service.work.size <= len(runs) and all(map(final, runs))
