"""Decisions that reach another run: starting a child, signalling, and requesting cancellation.

Each writes an Initiated event in its block, and takes effect afterwards as a delivery.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from swfkit.local import registry, runs
from swfkit.local.batch import Batch, pick
from swfkit.local.decision_tasks import notify
from swfkit.local.service import Service
from swfkit.local.state import Child, Delivery, Run, Wire


def start_child(batch: Batch, asked: Wire) -> None:
    """The StartChildWorkflowExecution decision."""
    run, named = batch.run, pick(asked, "workflowId", "control")
    failure = {**named, "workflowType": registry.type_key(asked["workflowType"]), "initiatedEventId": 0}
    settings = batch.denied() or registry.resolve(run.home, "workflowType", asked["workflowType"], asked)
    if not isinstance(settings, str):
        settings = _obstacle(batch) or settings
    if isinstance(settings, str):
        return batch.fail(settings, failure)
    initiated_id = batch.write("StartChildWorkflowExecutionInitiated", settings | named)
    child = run.children[initiated_id] = Child(run, initiated_id)
    run.home.open_runs += 1
    failure |= {"initiatedEventId": initiated_id, "decisionTaskCompletedEventId": batch.completed_id}
    begin = partial(_begin_child, batch.service, child, settings, failure)
    batch.deliveries.append(Delivery("child_start", run, initiated_id, begin))


def _obstacle(batch: Batch) -> str | None:
    if len(batch.run.children) >= batch.service.behaviour.open_children:
        return "OPEN_CHILDREN_LIMIT_EXCEEDED"
    if batch.run.home.open_runs >= batch.service.behaviour.open_runs:
        return "OPEN_WORKFLOWS_LIMIT_EXCEEDED"
    return batch.throttled("CHILD_CREATION_RATE_EXCEEDED")


def _begin_child(service: Service, child: Child, settings: Wire, failure: Wire) -> None:
    parent, workflow_id = child.parent, failure["workflowId"]
    parent.home.open_runs -= 1
    if child.called_off or _dropped(service, parent, failure):
        return
    if parent.home.open_run(workflow_id):
        del parent.children[child.initiated_id]
        failure["cause"] = "WORKFLOW_ALREADY_RUNNING"
        _report(service, parent, "StartChildWorkflowExecutionFailed", failure)
        return
    run = runs.begin(service, parent.home, workflow_id, service.tokens.run_id(), settings, child)
    child.first_run_id = run.run_id
    attributes = {
        "workflowExecution": run.execution,
        "workflowType": settings["workflowType"],
        "initiatedEventId": child.initiated_id,
    }
    child.started_id = _report(service, parent, "ChildWorkflowExecutionStarted", attributes)


def _dropped(service: Service, sender: Run, failure: Wire) -> bool:
    """Whether a decision is lost because its response also closed the run."""
    with_close = not sender.is_open and sender.closed_by == failure["decisionTaskCompletedEventId"]
    return with_close and not service.behaviour.deliveries_survive_close


def _report(service: Service, run: Run, event_type: str, attributes: Wire) -> int:
    return notify(service, run, event_type, attributes) if run.is_open else 0


class _Request(NamedTuple):
    """How a signal and a cancel request differ."""

    members: tuple[str, ...]
    receive: Callable[[Service, Run, Wire], None]
    receipt: str
    rate_cause: str


def _send(request: _Request, batch: Batch, asked: Wire) -> None:
    service, run, name = batch.service, batch.run, batch.decision_type
    target = pick(asked, "workflowId", "runId", "control")
    content = pick(asked, *request.members)
    cause = batch.denied() or batch.throttled(request.rate_cause)
    if cause and not service.behaviour.external_refusal_follows_initiated:
        return batch.fail(cause, {**target, "initiatedEventId": 0})
    initiated_id = batch.write(f"{name}Initiated", target | content)
    failure = {**target, "initiatedEventId": initiated_id, "decisionTaskCompletedEventId": batch.completed_id}

    def arrive() -> None:
        if _dropped(service, run, failure):
            return
        receiver = run.home.open_run(target["workflowId"], target.get("runId"))
        if cause or receiver is None:
            failure["cause"] = cause or "UNKNOWN_EXTERNAL_WORKFLOW_EXECUTION"
            _report(service, run, f"{name}Failed", failure)
            return
        sender = {"externalWorkflowExecution": run.execution, "externalInitiatedEventId": initiated_id}
        request.receive(service, receiver, content | sender)
        receipt = {"workflowExecution": receiver.execution, "initiatedEventId": initiated_id}
        report = partial(_report, service, run, request.receipt, receipt)
        service.send(Delivery("receipt", run, initiated_id, report))

    batch.deliveries.append(Delivery("request", run, initiated_id, arrive))


def signal(batch: Batch, asked: Wire) -> None:
    """The SignalExternalWorkflowExecution decision."""
    _send(_SIGNAL, batch, asked)


def request_cancel(batch: Batch, asked: Wire) -> None:
    """The RequestCancelExternalWorkflowExecution decision."""
    _send(_CANCEL, batch, asked)


_SIGNAL = _Request(
    ("signalName", "input"),
    runs.receive_signal,
    "ExternalWorkflowExecutionSignaled",
    "SIGNAL_EXTERNAL_WORKFLOW_EXECUTION_RATE_EXCEEDED",
)
_CANCEL = _Request(
    (),
    runs.receive_cancel,
    "ExternalWorkflowExecutionCancelRequested",
    "REQUEST_CANCEL_EXTERNAL_WORKFLOW_EXECUTION_RATE_EXCEEDED",
)
