"""RespondDecisionTaskCompleted: the table of decisions, and those that close a run."""

from collections.abc import Callable
from functools import partial

from swfkit.local import activities, decision_tasks, lambdas, other_runs, registry, runs, timers
from swfkit.local.batch import Batch, pick
from swfkit.local.faults import invalid
from swfkit.local.service import Service
from swfkit.local.state import DecisionTask, Wire
from swfkit.protocol.events import CLOSING_DECISIONS, decision_key


def respond(service: Service, params: Wire) -> None:
    """RespondDecisionTaskCompleted."""
    decisions = params.get("decisions") or ()
    for decision in decisions[:-1]:
        if decision["decisionType"] in CLOSING_DECISIONS:
            raise invalid("Close must be last decision in list")
    task = service.started_task(params["taskToken"], DecisionTask)
    run = task.run
    batch = Batch(service, run, task.started_id, decision_tasks.complete(service, task, params))
    for decision in decisions:
        name = batch.decision_type = decision["decisionType"]
        DECISIONS[name](batch, decision.get(_KEYS[name]) or {})
    if run.is_open:
        for write in batch.afterwards:
            write()
        if run.scheduled_task:
            decision_tasks.release(service, run.scheduled_task)
        elif batch.wakes:
            decision_tasks.wake(service, run)
        _send_deliveries(batch)


def _send_deliveries(batch: Batch) -> None:
    # Sent last, so that a zero-second timer of the same response fires before they arrive.
    for delivery in batch.deliveries:
        batch.service.send(delivery)


def _record_marker(batch: Batch, asked: Wire) -> None:
    if cause := batch.denied():
        return batch.fail(cause, pick(asked, "markerName"))
    batch.write("MarkerRecorded", pick(asked, "markerName", "details"))


def _close_obstacle(batch: Batch) -> str | None:
    run, behaviour = batch.run, batch.service.behaviour
    unhandled = (
        run.scheduled_task is not None
        or (batch.wakes and behaviour.same_batch_blocks_close)
        or (run.latest_activity_started_id > batch.started_id and behaviour.activity_start_blocks_close)
    )
    return batch.denied() or ("UNHANDLED_DECISION" if unhandled else None)


def _end_run(batch: Batch, event_type: str, attributes: Wire) -> None:
    run, applies = batch.run, batch.service.behaviour.child_policy_on_any_close
    run.closed_by = attributes["decisionTaskCompletedEventId"] = batch.completed_id
    _send_deliveries(batch)
    runs.close(
        batch.service, run, event_type, attributes, run.settings["childPolicy"] if applies else "ABANDON"
    )


def _close(event_type: str, members: tuple[str, ...], batch: Batch, asked: Wire) -> None:
    if cause := _close_obstacle(batch):
        return batch.fail(cause, {})
    _end_run(batch, event_type, pick(asked, *members))


def _continue_as_new(batch: Batch, asked: Wire) -> None:
    """What the decision leaves out comes from the type's defaults, not from the closing run."""
    service, run = batch.service, batch.run
    key = {"name": run.workflow_type, "version": asked.get("workflowTypeVersion") or run.version}
    settings = _close_obstacle(batch) or registry.resolve(run.home, "workflowType", key, asked)
    if not isinstance(settings, str):
        settings = batch.throttled("CONTINUE_AS_NEW_WORKFLOW_EXECUTION_RATE_EXCEEDED") or settings
    if isinstance(settings, str):
        return batch.fail(settings, {})
    run_id = service.tokens.run_id()
    _end_run(batch, "WorkflowExecutionContinuedAsNew", {**settings, "newExecutionRunId": run_id})
    settings["continuedExecutionRunId"] = run.run_id
    inherits = service.behaviour.override_survives_continue_as_new and run.override and run.override.timeout
    runs.begin(
        service, run.home, run.workflow_id, run_id, settings, run.link, run.override if inherits else None
    )


DECISIONS: dict[str, Callable[[Batch, Wire], None]] = {
    "ScheduleActivityTask": activities.schedule,
    "RequestCancelActivityTask": activities.request_cancel,
    "StartTimer": timers.start,
    "CancelTimer": timers.cancel,
    "RecordMarker": _record_marker,
    "StartChildWorkflowExecution": other_runs.start_child,
    "SignalExternalWorkflowExecution": other_runs.signal,
    "RequestCancelExternalWorkflowExecution": other_runs.request_cancel,
    "ScheduleLambdaFunction": lambdas.schedule,
    "CompleteWorkflowExecution": partial(_close, "WorkflowExecutionCompleted", ("result",)),
    "FailWorkflowExecution": partial(_close, "WorkflowExecutionFailed", ("reason", "details")),
    "CancelWorkflowExecution": partial(_close, "WorkflowExecutionCanceled", ("details",)),
    "ContinueAsNewWorkflowExecution": _continue_as_new,
}
_KEYS = {name: decision_key(name) for name in DECISIONS}
