"""Works out the calls that produced a recorded history, and makes them against the local SWF.

Only callers are played: starters, deciders, workers and the other runs. Every event comes from the
service. Where the real service was free to choose (which queued task a poll got, the order in which
children started), the recording's choice is made through the test hooks.
"""

import re

from swfkit.local import Behaviour, LocalSWF, VirtualClock
from swfkit.protocol.events import attributes, decision

LATENESS = 0.25
"""Real deadlines fire late. A local event may be this many seconds from its recorded time."""

DECISIONS = {
    "ActivityTaskScheduled": "ScheduleActivityTask",
    "ScheduleActivityTaskFailed": "ScheduleActivityTask",
    "TimerStarted": "StartTimer",
    "TimerCanceled": "CancelTimer",
    "MarkerRecorded": "RecordMarker",
    "StartChildWorkflowExecutionInitiated": "StartChildWorkflowExecution",
    "StartChildWorkflowExecutionFailed": "StartChildWorkflowExecution",
    "SignalExternalWorkflowExecutionInitiated": "SignalExternalWorkflowExecution",
    "LambdaFunctionScheduled": "ScheduleLambdaFunction",
    "WorkflowExecutionCompleted": "CompleteWorkflowExecution",
    "WorkflowExecutionFailed": "FailWorkflowExecution",
    "WorkflowExecutionCanceled": "CancelWorkflowExecution",
}
RUN_ID = re.compile(r"^runId$|RunId$")


def members(event):
    """What a caller could have said, without what the service adds."""
    return {k: v for k, v in attributes(event).items() if not k.endswith("EventId") and k != "cause"}


class Reenactment:
    def __init__(self, recorded, **switches):
        self.recorded = recorded
        self.clock = VirtualClock(recorded[0]["eventTimestamp"])
        modern = "scheduleToStartTimeout" in attributes(recorded[1])
        # Deliveries wait until the recording shows them.
        behaviour = Behaviour(delivery_seconds=10**6, writes_none_timeout=modern, **switches)
        self.swf = LocalSWF(self.clock, behaviour)
        self.tokens = {}

    def call(self, operation, params):
        return self.swf.call(operation, {"domain": "d", **params})

    def run(self):
        """The local history, as far as it can be made to go."""
        self.register()
        self.begin(members(self.recorded[0]))
        while (done := len(self.subject.events)) < len(self.recorded) and not self.difference(done):
            self.play(self.recorded[done])
            if len(self.subject.events) == done:
                break
        return self.subject.events

    def difference(self, length=None):
        """The first event that differs, as (local, recorded), or None. Run ids need only correspond."""
        local, recorded = self.subject.events[:length], self.recorded[:length]
        if len(local) != len(recorded):
            return f"{len(local)} events", f"{len(recorded)} events"
        ours, theirs = {}, {}
        for mine, real in zip(local, recorded, strict=True):
            late = abs(mine["eventTimestamp"] - real["eventTimestamp"]) > LATENESS
            if late or comparable(mine, ours) != comparable(real, theirs):
                return mine, real
        return None

    def register(self):
        self.call("RegisterDomain", {"name": "d", "workflowExecutionRetentionPeriodInDays": "1"})
        types = {
            (kind, found[kind]["name"], found[kind]["version"])
            for found in map(attributes, self.recorded)
            for kind in ("workflowType", "activityType")
            if kind in found and not found.get("cause", "").endswith("DOES_NOT_EXIST")
        }
        for kind, name, version in types:
            self.call(f"Register{kind[0].upper()}{kind[1:]}", {"name": name, "version": version})

    def begin(self, settings):
        first = attributes(self.recorded[0])
        addressed = [attributes(e)["workflowId"] for e in self.recorded if "SignalExternal" in e["eventType"]]
        workflow_id = addressed[0] if addressed else "subject"
        if "parentWorkflowExecution" in first:
            parent_id = first["parentWorkflowExecution"]["workflowId"]
            self.call("StartWorkflowExecution", {**settings, "workflowId": parent_id})
            filler = [decision("RecordMarker", markerName="m")] * (first["parentInitiatedEventId"] - 5)
            start = decision("StartChildWorkflowExecution", workflowId=workflow_id, **settings)
            self.decide(self.swf.runs()[0], *filler, start)
            self.swf.deliver(self.swf.pending_deliveries()[0])
        else:
            self.call("StartWorkflowExecution", {**settings, "workflowId": workflow_id})
        if "continuedExecutionRunId" in first:
            self.decide(self.swf.runs()[-1], decision("ContinueAsNewWorkflowExecution", **settings))
        self.subject = self.swf.runs()[-1]

    def decide(self, run, *decisions):
        (task,) = (task for task in self.swf.pending_tasks("decision") if task.run is run)
        token = self.swf.take(task)["taskToken"]
        self.call("RespondDecisionTaskCompleted", {"taskToken": token, "decisions": decisions})

    def pass_time(self, until, fire):
        """Go to a recorded time. A call that beat a late deadline is made just before that deadline."""
        while (due := self.swf.next_deadline()) <= until + 0.001:
            if not fire and due > until - LATENESS:
                until = due - 0.001
                break
            before = len(self.subject.events)
            self.clock.advance(max(due - self.clock(), 0))
            self.swf.tick()
            if len(self.subject.events) > before:
                return
        self.clock.advance(max(until - self.clock(), 0))

    def deliver(self, kind, event_id):
        for delivery in self.swf.pending_deliveries():
            if (delivery.kind, delivery.run, delivery.event_id) == (kind, self.subject, event_id):
                self.swf.deliver(delivery)

    def play(self, event):
        kind, found, said = event["eventType"], attributes(event), members(event)
        addressed = {"workflowId": self.subject.workflow_id}
        self.pass_time(event["eventTimestamp"], fire=kind.endswith(("TimedOut", "Fired")))
        match kind:
            case "DecisionTaskStarted" | "ActivityTaskStarted":
                for task in self.swf.pending_tasks():
                    if task.run is self.subject and task.scheduled["eventId"] == found["scheduledEventId"]:
                        self.tokens[found["scheduledEventId"]] = self.swf.take(task, said)["taskToken"]
            case "DecisionTaskCompleted" | "ActivityTaskCompleted" | "ActivityTaskFailed":
                if kind == "DecisionTaskCompleted":
                    said["decisions"] = self.decisions(event["eventId"])
                self.call(f"Respond{kind}", {"taskToken": self.tokens[found["scheduledEventId"]], **said})
            case "WorkflowExecutionSignaled" if found["externalInitiatedEventId"]:
                self.deliver("request", found["externalInitiatedEventId"])
            case "WorkflowExecutionSignaled":
                self.call("SignalWorkflowExecution", addressed | said)
            case "WorkflowExecutionCancelRequested":
                self.call("RequestCancelWorkflowExecution", addressed)
            case "ExternalWorkflowExecutionSignaled":
                self.deliver("receipt", found["initiatedEventId"])
            case "ChildWorkflowExecutionStarted":
                self.deliver("child_start", found["initiatedEventId"])
            case "ChildWorkflowExecutionCompleted" | "ChildWorkflowExecutionFailed":
                child_id = found["workflowExecution"]["workflowId"]
                (child,) = (run for run in self.swf.runs() if run.workflow_id == child_id and run.is_open)
                self.decide(child, decision(DECISIONS[kind.removeprefix("Child")], **said))
                self.deliver("child_close", found["initiatedEventId"])
            case "ChildWorkflowExecutionTimedOut":
                self.deliver("child_close", found["initiatedEventId"])
            case "LambdaFunctionStarted":
                outcome = self.recorded[event["eventId"]]
                name = attributes(self.recorded[found["scheduledEventId"] - 1])["name"]

                def function(_):
                    self.pass_time(outcome["eventTimestamp"], fire=False)
                    self.swf.tick()
                    return attributes(outcome)["result"]

                self.swf.register_lambda(name, function)
                self.deliver("lambda", found["scheduledEventId"])

    def decisions(self, completed_id):
        made = []
        for event in self.recorded[completed_id:]:
            if attributes(event).get("decisionTaskCompletedEventId") != completed_id:
                return made
            said = members(event)
            if "runId" in said:
                said["runId"] = self.subject.run_id
            if attributes(event).get("cause", "").startswith("DEFAULT_"):
                # The event does not say what the decision held. It names no timeout here.
                said["taskList"] = {"name": "any"}
            made.append(decision(DECISIONS[event["eventType"]], **said))
        return made


def comparable(value, run_ids, name=""):
    """An event without its time, and with run ids numbered in order of appearance."""
    if isinstance(value, dict):
        return {k: comparable(value[k], run_ids, k) for k in sorted(value) if k != "eventTimestamp"}
    return run_ids.setdefault(value, len(run_ids)) if RUN_ID.search(name) else value
