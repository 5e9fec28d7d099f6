"""One decision task, from its first page to its response."""

import dataclasses
import functools
import uuid
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import structlog

from swfkit.definitions.app import App
from swfkit.definitions.middleware import Call, through
from swfkit.errors import ServiceError
from swfkit.payloads.codecs import Codecs
from swfkit.protocol import limits, stored
from swfkit.protocol.events import Event, attributes
from swfkit.replay import Replay
from swfkit.transport.calls import Transport
from swfkit.worker.deciding.answers import Answer, Answers
from swfkit.worker.deciding.coding import decode_events
from swfkit.worker.deciding.history import Histories
from swfkit.worker.deciding.local_activities import LocalActivities, LocalAttempt
from swfkit.worker.deciding.threads import WorkflowCodeError, WorkflowThreads

_log = structlog.get_logger("swfkit.decider")

_STICKY_SECONDS = "5"
"""How long a task waits for this process before SWF offers it to any."""
_WARN_EVERY = 2_500


@dataclasses.dataclass(slots=True)
class DecisionReport:
    """What became of one decision task."""

    workflow: str
    outcome: str = "lost"
    """`decided`, `closed`, `stalled`, `delayed`, or `lost` if no response can have landed."""
    cache: str = "miss"
    """`hit`, `miss`, or `new` for a run's first task."""
    events: int = 0
    queue_seconds: float = 0
    seconds: float = 0
    error: BaseException | None = None
    """What stalled or delayed the run."""


class Decider:
    """Answers decision tasks, and keeps the most recently used runs alive between them."""

    def __init__(
        self,
        app: App,
        transport: Transport,
        codecs: Codecs,
        *,
        max_cached_runs: int,
        start_local: Callable[..., LocalAttempt],
        report: Callable[[DecisionReport], None],
    ) -> None:
        self._app, self._transport, self._codecs, self._report = app, transport, codecs, report
        self._capacity = max_cached_runs
        self._cache: OrderedDict[tuple[str, str], Replay] = OrderedDict()
        self._histories = Histories(transport, app.domain)
        self.threads = WorkflowThreads()
        self.locals = LocalActivities(start_local, self.threads, transport.clock)
        self._answers = Answers(app, codecs, transport.clock, self.threads, self.locals, self._histories)
        self.sticky_list = f"swfkit-{uuid.uuid4().hex}" if max_cached_runs else None
        """This process's own task list."""

    @property
    def cached_runs(self) -> int:
        """How many runs are alive in memory."""
        return len(self._cache)

    def poll_options(self, task_list: str) -> dict[str, Any]:
        """More members for PollForDecisionTask.

        When too many sticky tasks miss the cache, they are polled with their whole history, which
        comes out of a far larger quota than GetWorkflowExecutionHistory's.
        """
        if task_list == self.sticky_list and not self._histories.busy:
            return {"maximumPageSize": limits.PAGE, "startAtPreviousStartedEvent": True}
        return {"maximumPageSize": limits.PAGE}

    def release(self) -> None:
        """From now on, hand each run back to its own task list."""
        self._capacity = 0

    async def aclose(self) -> None:
        """Drop every run."""
        self.locals.close()
        while self._cache:
            await self._evict(self._cache.popitem()[1])
        self.threads.close()

    async def handle(self, task: dict[str, Any], poll: dict[str, Any]) -> None:
        """Answer a task. If that is not possible, SWF offers it again after its timeout."""
        began = self._transport.clock.monotonic()
        report = DecisionReport(task["workflowType"]["name"], events=task["startedEventId"])
        try:
            await self._handle(task, poll, report, began)
        except ServiceError as error:
            # A task that timed out and a run that was closed look alike.
            level = _log.info if error.code == "UnknownResourceFault" else _log.warning
            level("A decision task was not answered", **_names(task), error=str(error))
        report.seconds = self._transport.clock.monotonic() - began
        self._report(report)

    async def _handle(
        self, task: dict[str, Any], poll: dict[str, Any], report: DecisionReport, began: float
    ) -> None:
        execution = task["workflowExecution"]
        key = (execution["workflowId"], execution["runId"])
        events = await self._histories.of_task(task, poll)
        report.queue_seconds = _queue_seconds(events)
        replay = self._cache.pop(key, None)
        try:
            if replay and replay.confirmed_by(
                news := events[max(0, replay.last_event_id + 1 - events[0]["eventId"]) :]
            ):
                report.cache, events = "hit", news
            else:
                await self._evict(replay)
                replay = None
                report.cache = "miss" if task.get("previousStartedEventId") else "new"
                if events[0]["eventId"] > 1:
                    events = await self._histories.of_run(execution, events[0]["eventId"] - 1) + events
            home = (replay.execution.started if replay else attributes(events[0]))["taskList"]
            try:
                decoded = await decode_events(events, self._codecs)
                replay = replay or Replay(self._app, decoded[0], *key)
                call = Call(kind="workflow", name=report.workflow, workflow_id=key[0], run_id=key[1])
                call.headers.update(replay.meta.headers)
                decide = functools.partial(self._answers.decide, replay, decoded, call.headers, began)
                answer = await through(self._app.middleware, call, decide)
            except Exception as error:
                report.error = error.error if isinstance(error, WorkflowCodeError) else error
                answer = await self._answers.stall(report.error, events, _log.bind(**_names(task)))
            if keep := answer.reusable and self._capacity > 0:
                # Before responding, since the next task may arrive before the response's reply does.
                # What it displaces was cached by a task that overlapped this one.
                replay, self._cache[key] = self._cache.pop(key, None), replay  # type: ignore[assignment]
            # Likewise before: a response can land without a reply.
            _warn(task, answer)
            try:
                confirmed = await self._respond(task, answer, events, home, keep)
            except ServiceError as error:
                if error.code != "ValidationException" or report.error:
                    raise
                # Nothing was written. Left to time out, the task would come back to the same error.
                report.error = error
                answer = await self._answers.stall(error, events, _log.bind(**_names(task)))
                confirmed = await self._respond(task, answer, events, home, False)
            report.outcome = answer.outcome
            if confirmed and not report.error:
                self.locals.answered(key[1], task["startedEventId"], unfinished=answer.has_locals)
        finally:
            await self._evict(replay)
            while len(self._cache) > self._capacity:
                await self._evict(self._cache.popitem(last=False)[1])

    async def _respond(
        self, task: dict[str, Any], answer: Answer, events: list[Event], home: dict[str, str], sticky: bool
    ) -> bool:
        """False if a reply was lost and the task is now closed: most likely by this response."""
        params = {
            "taskToken": task["taskToken"],
            "decisions": answer.decisions,
            "executionContext": stored.dump(answer.context),
        }
        if sticky:
            params |= {
                "taskList": {"name": self.sticky_list},
                "taskListScheduleToStartTimeout": _STICKY_SECONDS,
            }
        elif _was_sticky(events):
            # It is not known whether an override outlives a response that leaves it out.
            params["taskList"] = home
        try:
            await self._transport.call("RespondDecisionTaskCompleted", params)
        except ServiceError as error:
            if error.code == "UnknownResourceFault" and error.resent:
                return False
            raise
        return True

    async def _evict(self, replay: Replay | None) -> None:
        if replay and replay.runs_code:
            try:
                await self.threads.run(replay, replay.evict)
            except WorkflowCodeError:
                _log.warning("Workflow code would not end", workflow_id=replay.execution.workflow_id)


def _names(task: dict[str, Any]) -> dict[str, str]:
    execution = task["workflowExecution"]
    return {
        "workflow": task["workflowType"]["name"],
        "workflow_id": execution["workflowId"],
        "run_id": execution["runId"],
    }


def _newest(events: list[Event], kind: str) -> Event | None:
    return next((event for event in reversed(events) if event["eventType"] == kind), None)


def _queue_seconds(events: list[Event]) -> float:
    scheduled = _newest(events, "DecisionTaskScheduled") or events[-1]
    return float(events[-1]["eventTimestamp"] - scheduled["eventTimestamp"])


def _was_sticky(events: list[Event]) -> bool:
    response = _newest(events, "DecisionTaskCompleted")
    return bool(response and attributes(response).get("taskListScheduleToStartTimeout", "NONE") != "NONE")


def _warn(task: dict[str, Any], answer: Answer) -> None:
    if answer.unread:
        _log.warning("The run is closing with unread signals", **_names(task), signals=answer.unread)
    length = task["startedEventId"]
    crossed = length // _WARN_EVERY > task.get("previousStartedEventId", 0) // _WARN_EVERY
    if crossed and length >= limits.HISTORY_EVENTS_ADVISED + _WARN_EVERY and answer.outcome != "closed":
        _log.warning(
            "The history is nearing the limit at which SWF terminates a run. Use workflow.continue_as_new",
            **_names(task),
            events=length,
            limit=limits.HISTORY_EVENTS,
        )
