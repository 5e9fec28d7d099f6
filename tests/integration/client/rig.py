"""A client against the local SWF in memory, on a clock that skips. The test is the decider."""

import asyncio
import dataclasses
import heapq
import itertools
from collections import defaultdict, deque

from swfkit.client import Client
from swfkit.clock import Clock
from swfkit.errors import ServiceError
from swfkit.local import Fault, LocalSWF, VirtualClock
from swfkit.payloads.codecs import Codecs
from swfkit.protocol import stored
from swfkit.protocol.events import attributes, decision
from swfkit.transport.calls import NoReplyError, Transport

DOMAIN = "shop"
START = "StartWorkflowExecution"
SIGNAL = "SignalWorkflowExecution"
HISTORY = "GetWorkflowExecutionHistory"


class Rig(Clock):
    """The clock, the wire and the service."""

    endpoint = "memory"

    def __init__(self):
        self.time = VirtualClock()
        self.swf = LocalSWF(self.time)
        self.sent = []
        self.events_read = 0
        self.down = False
        self._losses = defaultdict(deque)
        self._sleepers = []
        self._order = itertools.count()
        self._skipping = None

    def client(self, app):
        return Client(app, Transport(self, self), Codecs(app.codecs))

    def behave(self, **switches):
        self.swf.behaviour = dataclasses.replace(self.swf.behaviour, **switches)

    def now(self):
        return self.time()

    monotonic = now

    async def sleep(self, seconds):
        loop = asyncio.get_running_loop()
        future = loop.create_future()
        heapq.heappush(self._sleepers, (self.time() + max(0, seconds), next(self._order), future))
        if self._skipping is not loop:
            self._skipping = loop
            loop.call_soon(self._skip, loop)
        await future

    def _skip(self, loop):
        if not loop._ready:
            due, _, future = heapq.heappop(self._sleepers)
            if not future.done():
                self.time.advance(max(0, due - self.time()))
                future.set_result(None)
        if self._sleepers:
            loop.call_soon(self._skip, loop)
        else:
            self._skipping = None

    def lose(self, operation, *, after_effect, meanwhile=None):
        """Lose the reply to the next such call, and run `meanwhile` before the caller learns of it."""
        self._losses[operation].append((after_effect, meanwhile))

    async def send(self, operation, params):
        self.sent.append((self.time(), operation, params))
        if self.down:
            raise NoReplyError("connection refused", sent=False)
        try:
            if self._losses[operation]:
                after_effect, meanwhile = self._losses[operation].popleft()
                if after_effect:
                    self.swf.call(operation, params)
                if meanwhile:
                    meanwhile()
                raise NoReplyError("connection reset")
            reply = await self.swf.request(operation, params)
        except Fault as fault:
            raise ServiceError(fault.message, code=fault.code) from None
        self.events_read += len(reply.get("events", ()))
        return reply

    def count(self, operation):
        return sum(sent == operation for _, sent, _ in self.sent)

    def take(self, workflow_id):
        """Start the run's decision task, waking it if it has none."""
        for _ in range(2):
            for task in self.swf.pending_tasks("decision"):
                if task.run.workflow_id == workflow_id:
                    return self.swf.take(task)["taskToken"]
            self.signal(workflow_id, "wake")
        raise AssertionError(f"{workflow_id} has a decision task open")

    def decide(self, workflow_id, *decisions, token=None, **context):
        response = {"taskToken": token or self.take(workflow_id), "decisions": list(decisions)}
        response["executionContext"] = stored.dump(stored.Context(stored.FORMAT, **context))
        self.swf.call("RespondDecisionTaskCompleted", response)

    def complete(self, workflow_id, result="null", **context):
        self.decide(
            workflow_id, decision("CompleteWorkflowExecution", result=result), status="closing", **context
        )

    def continue_as_new(self, workflow_id, **context):
        self.decide(workflow_id, decision("ContinueAsNewWorkflowExecution"), status="closing", **context)

    def stall(self, workflow_id, message="'sku'", **more):
        failure = stored.Failure("KeyError", message, traceback='  File "shop.py", line 41, in order\n')
        self.decide(workflow_id, status="stalled", error=stored.dump(failure), **more)

    def signal(self, workflow_id, name):
        self.swf.call(SIGNAL, {"domain": DOMAIN, "workflowId": workflow_id, "signalName": name})

    def start(self, workflow_id, name="order", **members):
        """Start a run as any other program would."""
        params = {"domain": DOMAIN, "workflowId": workflow_id, "workflowType": {"name": name, "version": "1"}}
        return self.swf.call(START, params | members)["runId"]

    def run_ids(self, workflow_id):
        return [run.run_id for run in self.swf.runs() if run.workflow_id == workflow_id]

    def events(self, workflow_id, kind, run_id=None):
        history = self.swf.history(DOMAIN, workflow_id, run_id)
        return [attributes(event) for event in history if event["eventType"] == kind]

    def signals(self, workflow_id, run_id=None):
        events = self.events(workflow_id, "WorkflowExecutionSignaled", run_id)
        return [event for event in events if event["signalName"] != "wake"]


def marker(name, details=None):
    return decision("RecordMarker", markerName=name, details=details)


def schedule(name, activity_id="a", **members):
    kind = {"name": name, "version": "1"}
    return decision("ScheduleActivityTask", activityType=kind, activityId=activity_id, **members)
