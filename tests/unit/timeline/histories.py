"""Builds wire-shaped histories by hand."""

from swfkit.protocol import stored
from swfkit.protocol.events import event_key


class History:
    def __init__(self, **started):
        self.events = []
        self.now = 1_000.0
        self.add("WorkflowExecutionStarted", workflowType={"name": "order", "version": "1"}, **started)

    def add(self, kind, after=0.0, **values):
        self.now += after
        number = len(self.events) + 1
        self.events.append(
            {"eventId": number, "eventTimestamp": self.now, "eventType": kind, event_key(kind): values}
        )
        return number

    def decide(self, after=0.0, **context):
        scheduled = self.add("DecisionTaskScheduled", after, taskList={"name": "orders"})
        self.add("DecisionTaskStarted", scheduledEventId=scheduled)
        text = stored.dump(stored.Context(stored.FORMAT, **context))
        return self.add("DecisionTaskCompleted", scheduledEventId=scheduled, executionContext=text)

    def schedule(self, name, activity_id, input=None, after=0.0):
        return self.add(
            "ActivityTaskScheduled",
            after,
            activityType={"name": name, "version": "1"},
            activityId=activity_id,
            taskList={"name": "orders"},
            input=input,
        )

    def attempt(self, name, activity_id, outcome, input=None, queued=0.0, ran=0.0, **values):
        scheduled = self.schedule(name, activity_id, input)
        self.add("ActivityTaskStarted", queued, scheduledEventId=scheduled, identity="host-1")
        self.add(f"ActivityTask{outcome}", ran, scheduledEventId=scheduled, **values)

    def timer(self, timer_id, seconds):
        return self.add("TimerStarted", timerId=timer_id, startToFireTimeout=str(seconds))


def failure(kind, message, **more):
    return stored.dump(stored.Failure(kind, message, **more))
