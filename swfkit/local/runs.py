"""The life of a run: start, signals, cancel requests, close and expiry."""

from functools import partial

from swfkit.local import registry, visibility
from swfkit.local.batch import pick
from swfkit.local.decision_tasks import notify, wake
from swfkit.local.faults import Fault, unknown, unknown_run
from swfkit.local.heap import withdraw
from swfkit.local.service import Service, seconds
from swfkit.local.state import Child, Delivery, Domain, Override, Run, Wire
from swfkit.protocol import limits
from swfkit.protocol.events import CLOSE_STATUS

_TOLD_TO_PARENT = {
    "WorkflowExecutionCompleted": ("result",),
    "WorkflowExecutionFailed": ("reason", "details"),
    "WorkflowExecutionCanceled": ("details",),
    "WorkflowExecutionTimedOut": ("timeoutType",),
    "WorkflowExecutionTerminated": (),
}


def start(service: Service, params: Wire) -> Wire:
    """StartWorkflowExecution."""
    domain = service.domain(params["domain"])
    settings = registry.resolve(domain, "workflowType", params["workflowType"], params)
    if isinstance(settings, str):
        label = registry.type_label("workflowType", params["workflowType"])
        if settings == "WORKFLOW_TYPE_DOES_NOT_EXIST":
            raise unknown(f"type: {label}")
        if settings == "WORKFLOW_TYPE_DEPRECATED":
            raise Fault("TypeDeprecatedFault", label)
        raise Fault("DefaultUndefinedFault", settings)
    if domain.open_run(params["workflowId"]):
        raise Fault("WorkflowExecutionAlreadyStartedFault")
    if domain.open_runs >= service.behaviour.open_runs:
        raise Fault("LimitExceededFault", "Limit on open workflow executions per domain reached")
    return {"runId": begin(service, domain, params["workflowId"], service.tokens.run_id(), settings).run_id}


def begin(
    service: Service,
    domain: Domain,
    workflow_id: str,
    run_id: str,
    settings: Wire,
    link: Child | None = None,
    override: Override | None = None,
) -> Run:
    """Open a run. `settings` become the attributes of its first event."""
    service.runs_started += 1
    task_list = settings["taskList"]["name"]
    run = Run(domain, service.runs_started, workflow_id, run_id, settings, service.now, link, task_list)
    run.override = override
    service.runs[run.serial] = domain.runs[run_id] = domain.latest[workflow_id] = run
    domain.open_runs += 1
    settings["parentInitiatedEventId"] = link.initiated_id if link else 0
    if link:
        link.run = run
        settings["parentWorkflowExecution"] = link.parent.execution
    service.write(run, "WorkflowExecutionStarted", settings)
    wake(service, run)
    timeout = min(seconds(settings["executionStartToCloseTimeout"]), limits.RUN_SECONDS)
    run.deadline = service.after(timeout, partial(_time_out, service, run))
    visibility.opened(service, run)
    return run


def _addressed(service: Service, params: Wire) -> Run:
    run = service.domain(params["domain"]).open_run(params["workflowId"], params.get("runId"))
    if run is None:
        raise unknown_run(params["workflowId"], params.get("runId"))
    return run


def signal(service: Service, params: Wire) -> None:
    """SignalWorkflowExecution."""
    run = _addressed(service, params)
    service.throttle("SignalWorkflowExecution", run)
    receive_signal(service, run, pick(params, "signalName", "input"))


def receive_signal(service: Service, run: Run, attributes: Wire) -> None:
    """Record a signal, from a caller or from a run."""
    notify(service, run, "WorkflowExecutionSignaled", {"externalInitiatedEventId": 0, **attributes})


def request_cancel(service: Service, params: Wire) -> None:
    """RequestCancelWorkflowExecution."""
    run = _addressed(service, params)
    service.throttle("RequestCancelWorkflowExecution", run)
    receive_cancel(service, run, {})


def receive_cancel(service: Service, run: Run, attributes: Wire) -> None:
    """Record a cancel request, from a caller or from a run."""
    run.cancel_requested = True
    notify(service, run, "WorkflowExecutionCancelRequested", {"externalInitiatedEventId": 0, **attributes})


def terminate(service: Service, params: Wire) -> None:
    """TerminateWorkflowExecution."""
    kill(service, _addressed(service, params), pick(params, "reason", "details", "childPolicy"))


def kill(service: Service, run: Run, attributes: Wire) -> None:
    """Terminate a run."""
    attributes = {"childPolicy": run.settings["childPolicy"], **attributes}
    close(service, run, "WorkflowExecutionTerminated", attributes, attributes["childPolicy"])


def _time_out(service: Service, run: Run) -> None:
    policy = run.settings["childPolicy"]
    attributes = {"timeoutType": "START_TO_CLOSE", "childPolicy": policy}
    close(service, run, "WorkflowExecutionTimedOut", attributes, policy)


def close(service: Service, run: Run, event_type: str, attributes: Wire, child_policy: str) -> None:
    """Write a run's last event. Its open tasks and timers end without events; Lambda functions run on."""
    run.is_open, run.close_status, run.closed = False, CLOSE_STATUS[event_type], service.now
    run.home.open_runs -= 1
    service.write(run, event_type, attributes)
    service.overfull.pop(run, None)
    withdraw(run.deadline)
    for task in (run.scheduled_task, run.started_task, *run.activities.values()):
        if task:
            service.retire(task)
    run.scheduled_task = run.started_task = None
    for timer in run.timers.values():
        withdraw(timer.deadline)

    if run.link and event_type in _TOLD_TO_PARENT:
        outcome = pick(attributes, *_TOLD_TO_PARENT[event_type])
        tell = partial(_tell_parent, service, run.link, run, event_type, outcome)
        service.send(Delivery("child_close", run.link.parent, run.link.initiated_id, tell))
    if child_policy != "ABANDON":
        for child in run.children.values():
            apply = partial(_apply_policy, service, child, child_policy)
            service.send(Delivery("child_policy", run, child.initiated_id, apply))

    visibility.closed(service, run)
    days = run.home.retention_days
    retention = 0 if days == "NONE" else int(days) * 86_400
    service.after(retention, partial(_expire, service, run), housekeeping=True)


def _tell_parent(service: Service, child: Child, run: Run, event_type: str, outcome: Wire) -> None:
    parent = child.parent
    if not parent.is_open:
        return
    del parent.children[child.initiated_id]
    first = service.behaviour.continued_child_run_id == "first"
    attributes = {
        "workflowExecution": {**run.execution, "runId": child.first_run_id if first else run.run_id},
        "workflowType": run.settings["workflowType"],
        "initiatedEventId": child.initiated_id,
        "startedEventId": child.started_id,
    }
    notify(service, parent, f"Child{event_type}", attributes | outcome)


def _apply_policy(service: Service, child: Child, policy: str) -> None:
    if child.run is None:
        child.called_off = True
    elif not child.run.is_open:
        return
    elif policy == "TERMINATE":
        kill(service, child.run, {"cause": "CHILD_POLICY_APPLIED"})
    else:
        sender = {"externalWorkflowExecution": child.parent.execution}
        receive_cancel(service, child.run, {"cause": "CHILD_POLICY_APPLIED", **sender})


def _expire(service: Service, run: Run) -> None:
    del service.runs[run.serial], run.home.runs[run.run_id]
    if run.home.latest.get(run.workflow_id) is run:
        del run.home.latest[run.workflow_id]
    visibility.expired(service, run)
