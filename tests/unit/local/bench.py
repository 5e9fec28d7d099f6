"""A local SWF with one domain and one type of each kind, and shorthand for calling it."""

from contextlib import contextmanager

import pytest

from swfkit.local import Behaviour, Fault, LocalSWF, VirtualClock
from swfkit.protocol.events import attributes, decision

WORKFLOW = {"name": "flow", "version": "1"}
ACTIVITY = {"name": "step", "version": "1"}
MAIN = {"name": "main"}
EVER = {"oldestDate": 0}


class Bench:
    def __init__(self, retention="1", seed=1, **switches):
        self.clock = VirtualClock()
        self.swf = LocalSWF(self.clock, Behaviour(**switches), seed=seed)
        self.call("RegisterDomain", name="d", workflowExecutionRetentionPeriodInDays=retention)
        self.call(
            "RegisterWorkflowType",
            **WORKFLOW,
            defaultTaskList=MAIN,
            defaultChildPolicy="TERMINATE",
            defaultTaskStartToCloseTimeout="10",
            defaultExecutionStartToCloseTimeout="3600",
        )
        self.call(
            "RegisterActivityType",
            **ACTIVITY,
            defaultTaskList=MAIN,
            defaultTaskHeartbeatTimeout="NONE",
            defaultTaskStartToCloseTimeout="NONE",
            defaultTaskScheduleToStartTimeout="NONE",
            defaultTaskScheduleToCloseTimeout="NONE",
        )

    def call(self, operation, /, **params):
        """The service ignores members that it does not know, so every call can name the domain."""
        return self.swf.call(operation, {"domain": "d", **params})

    def start(self, id="w", **params):
        return self.call("StartWorkflowExecution", **{"workflowId": id, "workflowType": WORKFLOW, **params})[
            "runId"
        ]

    def signal(self, id="w", **params):
        self.call("SignalWorkflowExecution", workflowId=id, signalName="s", **params)

    def poll(self, task_list="main", **params):
        return self.call("PollForDecisionTask", taskList={"name": task_list}, **params)

    def respond(self, task, *decisions, **params):
        self.call("RespondDecisionTaskCompleted", taskToken=task["taskToken"], decisions=decisions, **params)

    def decide(self, *decisions, id="w", **params):
        (task,) = (task for task in self.swf.pending_tasks("decision") if task.run.workflow_id == id)
        self.respond(self.swf.take(task), *decisions, **params)

    def work(self):
        return self.call("PollForActivityTask", taskList=MAIN)

    def wait(self, seconds):
        self.clock.advance(seconds)
        self.swf.tick()

    def events(self, id="w", run_id=None):
        return self.swf.history("d", id, run_id)

    def story(self, since=1, id="w"):
        """Event types from an event id on, with `DT` for DecisionTask and any cause or timeout type."""
        return [_label(event) for event in self.events(id)[since - 1 :]]

    def last(self, event_type, id="w", run_id=None):
        return attributes([e for e in self.events(id, run_id) if e["eventType"] == event_type][-1])

    def describe(self, id="w"):
        (*_, run) = (run for run in self.swf.runs() if run.workflow_id == id)
        return self.call("DescribeWorkflowExecution", execution={"workflowId": id, "runId": run.run_id})


def _label(event):
    why = attributes(event).get("cause") or attributes(event).get("timeoutType")
    return event["eventType"].replace("DecisionTask", "DT") + (f":{why}" if why else "")


def started(**switches):
    bench = Bench(**switches)
    bench.start()
    return bench


@contextmanager
def refused(code, message=""):
    with pytest.raises(Fault) as caught:
        yield
    assert caught.value.code == code
    assert message in caught.value.message


def activity(id="a", **members):
    return decision("ScheduleActivityTask", **{"activityId": id, "activityType": ACTIVITY, **members})


def cancel_activity(id="a"):
    return decision("RequestCancelActivityTask", activityId=id)


def timer(id="t", seconds=5):
    return decision("StartTimer", timerId=id, startToFireTimeout=str(seconds))


def cancel_timer(id="t"):
    return decision("CancelTimer", timerId=id)


def child(id="c", **members):
    return decision("StartChildWorkflowExecution", **{"workflowId": id, "workflowType": WORKFLOW, **members})


def signal(id, **members):
    return decision("SignalExternalWorkflowExecution", workflowId=id, signalName="s", **members)


def cancel_run(id, **members):
    return decision("RequestCancelExternalWorkflowExecution", workflowId=id, **members)


def function(id="l", **members):
    return decision("ScheduleLambdaFunction", id=id, name="fn", **members)


def marker(**members):
    return decision("RecordMarker", markerName="m", **members)


def complete(result=None):
    return decision("CompleteWorkflowExecution", result=result)


def continue_as_new(**members):
    return decision("ContinueAsNewWorkflowExecution", **members)
