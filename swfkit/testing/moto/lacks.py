"""What moto's SWF cannot do, even with the extension."""

from collections.abc import Iterator, Mapping
from typing import Any

from moto.swf.models.activity_task import ActivityTask
from moto.swf.models.decision_task import DecisionTask

_DECISIONS = {
    "StartChildWorkflowExecution": "child workflows",
    "ContinueAsNewWorkflowExecution": "continue-as-new",
    "SignalExternalWorkflowExecution": "signals from one run to another",
    "RequestCancelExternalWorkflowExecution": "cancel requests from one run to another",
    "ScheduleLambdaFunction": "Lambda tasks",
}


def message(lack: str) -> str:
    """What a test is told."""
    return (
        f"moto lacks {lack}. Use the local SWF: the swf fixture, with moto_url beside it for moto's "
        "other services."
    )


def in_request(operation: str, params: Mapping[str, Any]) -> Iterator[str]:
    """What a request needs that would break moto: it applies half a response, or fails every later call."""
    for decision in params.get("decisions") or ():
        if (kind := decision.get("decisionType")) in _DECISIONS:
            yield f"{_DECISIONS[kind]} ({kind})"
    default = params.get("defaultTaskStartToCloseTimeout") if operation == "RegisterWorkflowType" else None
    if params.get("taskStartToCloseTimeout", default) == "NONE":
        yield "decision tasks with no timeout"


def overdue(task: ActivityTask, now: float) -> Iterator[str]:
    """The timeouts of an open activity task that SWF would have fired by now. moto fires only heartbeat."""
    events = list(task.workflow_execution.events())
    clocks = {"scheduleToCloseTimeout": task.scheduled_event_id}
    if task.started_event_id:
        clocks["startToCloseTimeout"] = task.started_event_id
    else:
        clocks["scheduleToStartTimeout"] = task.scheduled_event_id
    for name, since in clocks.items():
        if task.timeouts[name] != "NONE" and now > events[since - 1].event_timestamp + int(
            task.timeouts[name]
        ):
            yield f"the {name} that {task.activity_type.name} has reached"


def has_deadline(task: ActivityTask | DecisionTask) -> bool:
    """Whether a task can wait only so long for a worker."""
    waits = ("scheduleToStartTimeout", "scheduleToCloseTimeout")
    return isinstance(task, ActivityTask) and any(task.timeouts[name] != "NONE" for name in waits)
