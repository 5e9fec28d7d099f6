"""One activity task, from the poll's reply to SWF's acceptance of the answer."""

import math
from collections.abc import Callable
from typing import Any

from swfkit.definitions.app import App
from swfkit.errors import CancelReason, CodecUnavailableError, PayloadError, ServiceError, UnavailableError
from swfkit.payloads.failures import encode_failure, to_failure
from swfkit.protocol import limits
from swfkit.protocol.names import cut
from swfkit.protocol.stored import ActivityMeta, Failure
from swfkit.transport.calls import PATIENCE, backoff
from swfkit.worker.attempts import Attempt, Outcome, handed_back, hopeless
from swfkit.worker.execution import Executor, describe
from swfkit.worker.heartbeats import GONE, Heartbeats, Lease
from swfkit.worker.logs import log
from swfkit.worker.observer import ActivityReport

_COMPLETED = "RespondActivityTaskCompleted"
_FAILED = "RespondActivityTaskFailed"
_CANCELED = "RespondActivityTaskCanceled"
_NO_META = ActivityMeta()
_TIMEOUT_LAG = 1.0
"""How long SWF is given to record a timeout itself, before the worker reports it as a failure."""

Answer = tuple[str, dict[str, str]]


class ActivityTasks:
    """Handles activity tasks."""

    def __init__(
        self, app: App, executor: Executor, heartbeats: Heartbeats, report: Callable[[ActivityReport], None]
    ) -> None:
        self._app = app
        self._executor = executor
        self._heartbeats = heartbeats
        self._transport = heartbeats.transport
        self._codecs = heartbeats.codecs
        self._clock = heartbeats.transport.clock
        self._report = report
        self.out_of_time = False
        """The worker is stopping, and waits for codecs no longer."""

    async def handle(self, task: dict[str, Any], poll: dict[str, Any]) -> None:
        """Run a task and answer it."""
        kind, run, token = task["activityType"], task["workflowExecution"], task["taskToken"]
        where = {"workflow_id": run["workflowId"], "run_id": run["runId"], "activity_id": task["activityId"]}
        task_list = poll["taskList"]["name"]
        activity = self._app.activities.get((kind["name"], kind["version"]))
        if activity is None or self._executor.implementation(activity) is None:
            return await self._refuse(token, kind, task_list, where)
        where.update(task_list=task_list, token=token)

        async def load(attempt: Attempt) -> tuple[str, ActivityMeta]:
            text = task.get("input") or ""
            if not activity.converter.foreign:
                text = await self._decode(attempt, text)
            meta = activity.converter.read_meta(text, ActivityMeta)
            attempt.info = describe(activity, meta, **where)
            attempt.progress, attempt.decided = meta.progress, meta.decided
            lease.replan()
            return text, meta

        attempt = self._executor.start(activity, describe(activity, _NO_META, **where), load)
        lease = Lease(self._heartbeats, attempt)
        try:
            outcome = await attempt.outcome
            accepted = attempt.deferred and isinstance(outcome, str)
            if not accepted and not lease.lost:
                outcome, answer = await self._answer(lease, outcome)
                accepted = await self._deliver(lease, outcome, answer)
        finally:
            lease.close()
        if not accepted:
            why = lease.lost or "timed out, or its run closed"
            log.warning("SWF did not take an activity's outcome", **attempt.info.log_fields, reason=str(why))
        self._executor.finished(attempt, outcome, attempt.verdict(outcome) if accepted else "lost")

    async def _refuse(self, token: str, kind: dict[str, str], task_list: str, where: dict[str, str]) -> None:
        name = kind["name"]
        message = (
            f"This worker has no activity {name!r} version {kind['version']!r}. Deploy one that has, or "
            f"take it off the task list {task_list!r}."
        )
        fields = {**where, "activity": name}
        log.warning("An activity type is unknown", **fields, version=kind["version"], task_list=task_list)
        # It holds nothing of the user's, and must be readable whatever state the codecs are in.
        reason, details = encode_failure(Failure("UnknownActivity", message, excuse="unknown type"))
        until = self._clock.monotonic() + PATIENCE
        await self._send(
            _FAILED, {"taskToken": token, "reason": reason, "details": details}, lambda: until, fields
        )
        self._report(ActivityReport(name, task_list, "unknown type", 1, None, 0.0))

    async def _decode(self, attempt: Attempt, text: str) -> str:
        failures = 0
        while True:
            try:
                return await self._codecs.decode(text)
            except CodecUnavailableError as error:
                if not failures:
                    log.warning(
                        "An activity's input waits for a codec", **attempt.info.log_fields, error=str(error)
                    )
            failures += 1
            with self._executor.patience(attempt):
                await attempt.sleep(backoff(failures))

    async def _answer(self, lease: Lease, outcome: Outcome) -> tuple[Outcome, Answer]:
        """The call that reports an outcome; or another outcome, if this one cannot be sent."""
        attempt, failures = lease.attempt, 0
        while True:
            try:
                return outcome, await self._encode(attempt, outcome)
            except CodecUnavailableError as error:
                if not failures:
                    log.warning(
                        "An activity's outcome waits for a codec", **attempt.info.log_fields, error=str(error)
                    )
                failures += 1
                margin = min(5, (attempt.info.start_to_close or 0) / 4)
                left = min(lease.deadline - margin, lease.alive_until) - self._clock.monotonic()
                if left > 0 and not self.out_of_time and not lease.lost:
                    await self._clock.sleep(min(left, backoff(failures, most=5)))
                    continue
                outcome = handed_back(attempt.name)
            except (PayloadError, UnicodeError) as error:
                if isinstance(outcome, Failure):
                    outcome = Failure(
                        outcome.type, "Its details could not be encoded.", retryable=outcome.retryable
                    )
                else:
                    outcome = hopeless(error)
            except Exception as error:
                outcome = Failure(to_failure(error).type, "A codec failed on the activity's outcome.")
                log.error("A codec failed", **attempt.info.log_fields, traceback=to_failure(error).traceback)
            # These failures hold nothing of the user's, so they need no codec.
            return outcome, (_FAILED, self._failure_members(attempt, outcome))

    async def _encode(self, attempt: Attempt, outcome: Outcome) -> Answer:
        foreign = attempt.activity.converter.foreign
        if isinstance(outcome, str):
            result = await self._codecs.encode(outcome, f"The result of {attempt.name}", foreign=foreign)
            return _COMPLETED, {"result": result} if result else {}
        if outcome is None:
            operation, members = _CANCELED, {"details": attempt.progress} if attempt.progress else {}
        else:
            operation, members = _FAILED, self._failure_members(attempt, outcome)
        if "details" in members:
            what = f"The details of {attempt.name}"
            members["details"] = await self._codecs.encode(members["details"], what, foreign=foreign)
        return operation, members

    def _failure_members(self, attempt: Attempt, failure: Failure) -> dict[str, str]:
        reason, details = encode_failure(failure, confidential=self._codecs.confidential)
        if not attempt.activity.converter.foreign:
            return {"reason": reason, "details": details}
        if self._codecs.confidential:
            return {"reason": reason}
        text = f"{failure.type}: {failure.message}\n{failure.traceback}".rstrip()
        return {"reason": reason, "details": cut(text, limits.PAYLOAD)}

    async def _deliver(self, lease: Lease, outcome: Outcome, answer: Answer) -> bool:
        attempt, (operation, members) = lease.attempt, answer
        if attempt.reason is CancelReason.TIMED_OUT and isinstance(outcome, Failure):
            # A timeout tells the workflow more than a failure does. But moto never records this one.
            lag = min(lease.deadline, lease.lapse) + _TIMEOUT_LAG - self._clock.monotonic()
            if 0 < lag < math.inf:
                await self._clock.sleep(min(lag, _TIMEOUT_LAG))
        lease.answering = True
        request = {"taskToken": attempt.info.token, **members}
        return await self._send(operation, request, lambda: lease.alive_until, attempt.info.log_fields)

    async def _send(
        self, operation: str, request: dict[str, Any], until: Callable[[], float], fields: dict[str, Any]
    ) -> bool:
        """Answer, for as long as the task can be alive. False if SWF certainly did not take the answer."""
        failures, resent = 0, False
        while True:
            try:
                await self._transport.call(operation, request, patience=0)
                return True
            except ServiceError as error:
                if error.code == GONE:
                    if resent:
                        log.info("An activity's outcome was re-sent, and its task is now closed", **fields)
                    return resent
                resent = resent or error.resent
                left = until() - self._clock.monotonic()
                # Permissions and credentials can be mended while the task is alive. A bad request cannot.
                if left <= 0 or error.code == "ValidationException":
                    log.error("An activity's outcome could not be sent", **fields, error=str(error))
                    return False
                if not failures and not isinstance(error, UnavailableError):
                    log.error("SWF refused an activity's outcome; trying again", **fields, error=str(error))
            failures += 1
            await self._clock.sleep(min(left, backoff(failures, most=5)))
