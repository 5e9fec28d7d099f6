"""The moves of activities: each is picked up, runs and is answered, and can go wrong at each point."""

import asyncio
import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

from swfkit.client import Client
from swfkit.definitions.functions import Activity
from swfkit.definitions.retry import Retry
from swfkit.errors import CancelReason, ServiceError
from swfkit.local import LocalSWF, RunView, TaskView
from swfkit.payloads.failures import encode_failure
from swfkit.protocol.events import attributes
from swfkit.protocol.fields import split_try
from swfkit.protocol.stored import Failure
from swfkit.testing import awaits
from swfkit.testing.clock import WatchedClock
from swfkit.testing.explore.board import Board
from swfkit.testing.explore.scenario import Scenario
from swfkit.worker.attempts import Attempt
from swfkit.worker.background import Background
from swfkit.worker.execution import Executor
from swfkit.worker.heartbeats import HEARTBEAT, Heartbeats, Lease
from swfkit.worker.resources import Resources
from swfkit.worker.tasks import ActivityTasks

_MOST_DOOMED_ATTEMPTS = 20


def _injected() -> Failure:
    return Failure("InjectedFault", "explore made this attempt fail.")


def _can_run_out(retry: Retry) -> bool:
    return retry.attempts is not None and 1 < retry.attempts <= _MOST_DOOMED_ATTEMPTS


class _Leases(Heartbeats):
    """Leases that never heartbeat by themselves: when an activity hears of a cancellation is a move."""

    def __init__(self, client: Client, background: Background) -> None:
        super().__init__(client.transport, client.codecs, background)
        self.by_token: dict[str | None, Lease] = {}

    def add(self, lease: Lease) -> None:
        self.by_token[lease.attempt.info.token] = lease


@dataclasses.dataclass(eq=False)
class _Job:
    """An activity task that has been picked up."""

    task: TaskView
    reply: dict[str, Any]
    call: str
    name: str
    faulty: bool
    can_run_out: bool
    handler: asyncio.Task[None] | None = None
    gate: asyncio.Future[None] | None = None
    """Holds its answer back."""


@dataclasses.dataclass(eq=False)
class _Local:
    """A local activity that the decider has asked for."""

    activity: Activity[..., Any]
    begin: Callable[[], Attempt]
    call: str
    name: str
    outcome: asyncio.Future[Any]
    attempt: Attempt | None = None
    reason: CancelReason | None = None

    def cancel(self, reason: CancelReason) -> None:
        self.reason = reason
        if self.attempt:
            self.attempt.cancel(reason)


class Activities:
    """One schedule's activity worker."""

    def __init__(
        self,
        scenario: Scenario,
        swf: LocalSWF,
        client: Client,
        clock: WatchedClock,
        board: Board,
        background: Background,
        resources: Resources,
    ) -> None:
        self._scenario, self._swf, self._board, self._background = scenario, swf, board, background
        self._transport, self._clock = client.transport, clock
        self.executor = Executor(
            scenario.app,
            clock,
            background,
            resources,
            max_activities=1_000_000,
            implementation=self._implementation,
            subprocess_setup=None,
            report=lambda _: None,
            on_room=lambda: None,
        )
        self._leases = _Leases(client, background)
        self._tasks = ActivityTasks(scenario.app, self.executor, self._leases, lambda _: None)
        self._jobs: dict[str, _Job] = {}
        self._locals: dict[_Local, None] = {}
        self._names: dict[TaskView, tuple[str, str]] = {}
        self._doomed: dict[str, str] = {}
        """The calls whose every attempt `fails`, or is `lost`."""
        self.cancel_requests: set[tuple[RunView, str]] = set()
        self.executed: list[str] = []

    def _implementation(self, activity: Activity[..., Any]) -> Callable[..., Any] | None:
        function = self._scenario.fakes.function(activity) or (None if activity.stub else activity.fn)
        # Under another identity it stays in this process, where the schedule's resources are.
        return partial(function) if function and activity.execution.process else function

    def settled(self) -> bool:
        """Whether every activity waits for the schedule, and not for a thread or I/O."""
        for token, job in self._jobs.items():
            answering = job.handler and not job.handler.done() and not job.gate
            if answering and self._leases.by_token[token].attempt.outcome.done():
                return False
        return all(map(self._is_parked, self.executor.attempts))

    def _is_parked(self, attempt: Attempt) -> bool:
        if attempt.in_thread:
            return attempt.waiting
        return awaits.state(attempt.task, self._clock.parked) is not awaits.State.WORKING

    async def hold(self, token: str) -> None:
        """Keep an activity's answer until the schedule lets it arrive."""
        if (job := self._jobs.get(token)) and job.task in self._swf.started_tasks("activity"):
            job.gate = asyncio.get_running_loop().create_future()
            await job.gate

    def offer(self) -> None:
        """Put this step's moves on the board."""
        for local in self._locals:
            self._offer_local(local)
        live = set(self._swf.started_tasks("activity"))
        for token, job in list(self._jobs.items()):
            if job.handler and job.handler.done():
                del self._jobs[token]
            else:
                self._offer_job(job, job.task in live)
        for task in self._swf.pending_tasks("activity"):
            if task not in self._names:
                facts = attributes(task.scheduled)
                self._names[task] = self._name(
                    facts["activityType"]["name"], task.run.run_id, facts["activityId"]
                )
            self._board.step(task, f"{self._names[task][1]} is picked up", partial(self._pick_up, task))

    def _name(self, activity: str, run_id: str, activity_id: str) -> tuple[str, str]:
        call_id, number = split_try(activity_id)
        call = self._board.name(activity, (run_id, call_id))
        return call, call if number == 1 else f"{call} (attempt {number})"

    def _offer_job(self, job: _Job, live: bool) -> None:
        board, name, doom = self._board, job.name, self._doomed.get(job.call) if live else None
        faulty = live and job.faulty and board.faults and not doom
        if job.handler is None:
            if doom == "fails":
                return board.step(job, f"{name} fails", partial(self._fail, job))
            board.step(job, f"{name} runs", partial(self._run, job))
            if faulty:
                board.fault(f"{name} fails before it has any effect", partial(self._fail, job))
                board.fault(
                    f"{name} times out on a slow worker, which runs it later", partial(self._lag, job)
                )
                if job.can_run_out:
                    board.fault(f"{name} fails, as will every retry", partial(self._doom, job, "fails"))
        elif job.gate:
            if doom == "lost":
                return board.step(job, f"{name} times out", partial(self._lose, job))
            board.step(job, f"{name} reports back", partial(self._open, job))
            if faulty:
                board.fault(f"{name} has run, but its outcome is lost", partial(self._lose, job))
                board.fault(f"{name} fails after it has had its effect", partial(self._fail, job))
                if job.can_run_out:
                    text = f"{name} has run, but its outcome is lost, as will be every retry's"
                    board.fault(text, partial(self._doom, job, "lost"))
        else:
            lease = self._leases.by_token[job.task.token]
            asked = (job.task.run, job.reply["activityId"]) in self.cancel_requests
            if lease.attempt.reason is None and (asked or not live):
                news = "it is asked to cancel" if live else "its task is gone"
                board.step(lease, f"{name} hears that {news}", partial(self._heartbeat, lease))
            if faulty:
                board.fault(f"{name} times out while it is running", partial(self._swf.time_out, job.task))

    def _pick_up(self, task: TaskView) -> None:
        reply, control = self._swf.take(task), attributes(task.scheduled).get("control")
        faulty = reply["activityType"]["name"] not in self._scenario.reliable
        can_run_out = bool(self._board.faults and control and _can_run_out(Retry.from_control(control)))
        self._jobs[reply["taskToken"]] = _Job(task, reply, *self._names.pop(task), faulty, can_run_out)

    def _run(self, job: _Job) -> None:
        self.executed.append(job.reply["activityType"]["name"])
        poll = {"taskList": {"name": job.task.task_list}}
        job.handler = self._background.spawn(self._tasks.handle(job.reply, poll))

    def _open(self, job: _Job) -> None:
        if job.gate:
            job.gate.set_result(None)
            job.gate = None

    def _fail(self, job: _Job) -> None:
        reason, details = encode_failure(_injected())
        token = job.reply["taskToken"]
        self._swf.call(
            "RespondActivityTaskFailed", {"taskToken": token, "reason": reason, "details": details}
        )
        if job.handler is None:
            del self._jobs[token]
        self._open(job)

    def _lag(self, job: _Job) -> None:
        self._swf.time_out(job.task)
        self._board.delay(job)

    def _lose(self, job: _Job) -> None:
        self._swf.time_out(job.task)
        self._open(job)

    def _doom(self, job: _Job, how: str) -> None:
        self._doomed[job.call] = how
        (self._fail if how == "fails" else self._lose)(job)

    async def _heartbeat(self, lease: Lease) -> None:
        try:
            lease.accepted(lease.confirmed, await self._transport.call(HEARTBEAT, lease.request))
        except ServiceError as error:
            lease.gone(error)

    def start_local(self, activity: Activity[..., Any], input: str, **ids: str) -> _Local:
        """For the decider. The attempt begins when the schedule says so."""
        call, name = self._name(activity.name, ids["run_id"], ids["activity_id"])
        if any(other.name == name for other in self._locals):
            name = self._board.name(f"{name} on another worker", object())
        begin = partial(self.executor.start_local, activity, input, **ids)
        local = _Local(activity, begin, call, name, asyncio.get_running_loop().create_future())
        self._locals[local] = None
        return local

    def _offer_local(self, local: _Local) -> None:
        board, name, activity = self._board, local.name, local.activity
        if local.call in self._doomed:
            return board.step(local, f"{name} fails", partial(self._fail_local, local))
        board.step(local, f"{name} runs", partial(self._run_local, local))
        # A side effect is no activity of the app, and nothing could make it reliable.
        declared = (activity.name, activity.version) in self._scenario.app.activities
        if board.faults and declared and activity.name not in self._scenario.reliable:
            board.fault(f"{name} fails before it has any effect", partial(self._fail_local, local))
            board.fault(
                f"{name} fails after it has had its effect", partial(self._run_local, local, fail=True)
            )
            if _can_run_out(activity.settings.retry):
                board.fault(f"{name} fails, as will every retry", partial(self._fail_local, local, doom=True))

    def _run_local(self, local: _Local, *, fail: bool = False) -> None:
        del self._locals[local]
        self.executed.append(local.activity.name)
        local.attempt = attempt = local.begin()

        def report(outcome: asyncio.Future[Any]) -> None:
            if not outcome.cancelled():
                local.outcome.set_result(_injected() if fail else outcome.result())

        attempt.outcome.add_done_callback(report)
        if local.reason:
            attempt.cancel(local.reason)

    def _fail_local(self, local: _Local, *, doom: bool = False) -> None:
        del self._locals[local]
        if doom:
            self._doomed[local.call] = "fails"
        local.outcome.set_result(_injected())
