"""A worker against the local SWF in memory, on a clock that the test moves. The test is the decider."""

import asyncio
import heapq
import itertools
import json
from contextlib import asynccontextmanager, contextmanager

from anyio.from_thread import start_blocking_portal

from swfkit.client import Client
from swfkit.clock import Clock
from swfkit.errors import ServiceError
from swfkit.local import Fault, LocalSWF, VirtualClock, serve
from swfkit.payloads.codecs import Codecs
from swfkit.protocol.events import attributes, decision
from swfkit.transport.calls import Transport
from swfkit.worker import Observer, Worker

DOMAIN = "shop"
HEARTBEAT = "RecordActivityTaskHeartbeat"
POLL = "PollForActivityTask"
CLOSINGS = {f"ActivityTask{how}" for how in ("Completed", "Failed", "Canceled", "TimedOut")}


class Decider:
    """Schedules activities with raw calls."""

    def __init__(self, swf):
        self.swf = swf
        self._ids = itertools.count(1)
        swf.call("RegisterDomain", {"name": DOMAIN, "workflowExecutionRetentionPeriodInDays": "1"})
        swf.call("RegisterWorkflowType", {"domain": DOMAIN, "name": "raw", "version": "1"})
        self._types = set()

    def schedule(self, name, *, heartbeat=60, start_to_close=3600, task_list="default", **given):
        """Start a run with one activity. `text` is the whole input; `meta` adds to "$"."""
        if name not in self._types:
            self._types.add(name)
            try:
                self.swf.call("RegisterActivityType", {"domain": DOMAIN, "name": name, "version": "1"})
            except Fault as fault:
                assert fault.code == "TypeAlreadyExistsFault"
        activity_id, text = given.pop("activity_id", "a"), given.pop("text", None)
        meta = {"heartbeat": heartbeat or 0, "start_to_close": start_to_close or 0, **given.pop("meta", {})}
        workflow_id = f"run-{next(self._ids)}"
        start = {
            "domain": DOMAIN,
            "workflowId": workflow_id,
            "workflowType": {"name": "raw", "version": "1"},
            "taskList": {"name": workflow_id},
            "executionStartToCloseTimeout": "30000000",
            "taskStartToCloseTimeout": "30",
            "childPolicy": "ABANDON",
        }
        task = Task(
            self.swf, workflow_id, self.swf.call("StartWorkflowExecution", start)["runId"], activity_id
        )
        task.decide(
            "ScheduleActivityTask",
            activityType={"name": name, "version": "1"},
            activityId=activity_id,
            input=json.dumps({**given, "$": meta}) if text is None else text,
            taskList={"name": task_list},
            scheduleToStartTimeout="NONE",
            scheduleToCloseTimeout="NONE",
            startToCloseTimeout=str(start_to_close or "NONE"),
            heartbeatTimeout=str(heartbeat or "NONE"),
        )
        return task


class Task:
    def __init__(self, swf, workflow_id, run_id, activity_id):
        self._swf, self._activity_id = swf, activity_id
        self.workflow_id, self.run_id = workflow_id, run_id
        self._run = {"domain": DOMAIN, "workflowId": workflow_id}

    def decide(self, kind, **members):
        task = self._swf.call(
            "PollForDecisionTask", {"domain": DOMAIN, "taskList": {"name": self.workflow_id}}
        )
        response = {"taskToken": task["taskToken"], "decisions": [decision(kind, **members)]}
        self._swf.call("RespondDecisionTaskCompleted", response)

    def cancel(self):
        self._swf.call("SignalWorkflowExecution", {**self._run, "signalName": "wake"})
        self.decide("RequestCancelActivityTask", activityId=self._activity_id)

    def terminate(self):
        self._swf.call("TerminateWorkflowExecution", self._run)

    def _last(self):
        request = {"domain": DOMAIN, "execution": {"workflowId": self.workflow_id, "runId": self.run_id}}
        events = self._swf.call("GetWorkflowExecutionHistory", request)["events"]
        kinds = {*CLOSINGS, "ActivityTaskScheduled", "ActivityTaskStarted"}
        return [event for event in events if event["eventType"] in kinds][-1]

    @property
    def state(self):
        return self._last()["eventType"].removeprefix("ActivityTask")

    @property
    def members(self):
        return attributes(self._last())

    @property
    def result(self):
        assert self.state == "Completed", self.members
        return json.loads(self.members["result"])

    @property
    def failure(self):
        assert self.state == "Failed", self.members
        return json.loads(self.members["details"])

    async def closed(self):
        await until(lambda: self.state not in ("Scheduled", "Started"))
        return self


async def until(condition):
    """Wait for a thread, a socket or a process to bring something about."""
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.002)


class Facts(Observer):
    def __init__(self):
        self.activities, self.decisions, self.retries, self.blocks = [], [], [], []

    def activity_finished(self, report):
        self.activities.append(report)

    def decision_finished(self, report):
        self.decisions.append(report)

    def call_retried(self, operation, *, throttled):
        self.retries.append((operation, throttled))

    def loop_blocked(self, activity, seconds):
        self.blocks.append(activity)


class Rig(Clock):
    """The clock, the wire and the service."""

    endpoint = "memory"

    def __init__(self):
        self.time = VirtualClock(1_000_000)
        self.swf = LocalSWF(self.time)
        self.schedule = Decider(self.swf).schedule
        self.facts = Facts()
        self.sent = []
        self.faults = {}
        """By operation: an iterator of what each next call raises or returns. None lets it through."""
        self._workers = []
        self._sleepers = []
        self._order = itertools.count()

    def now(self):
        return self.time()

    monotonic = now

    async def sleep(self, seconds):
        future = asyncio.get_running_loop().create_future()
        heapq.heappush(self._sleepers, (self.time() + max(0, seconds), next(self._order), future))
        await future

    async def send(self, operation, params):
        self.sent.append((self.time(), operation, params))
        await asyncio.sleep(0)
        fault = next(self.faults.get(operation, iter(())), None)
        if isinstance(fault, Exception):
            raise fault
        if fault is not None:
            return await fault(params) if callable(fault) else fault
        try:
            return await self.swf.request(operation, params)
        except Fault as refusal:
            raise ServiceError(refusal.message, code=refusal.code) from None

    def times(self, operation):
        return [at for at, sent, _ in self.sent if sent == operation]

    async def settle(self):
        loop = asyncio.get_running_loop()
        await asyncio.sleep(0)
        while loop._ready or any(map(self._deciding, self._workers)):
            await asyncio.sleep(0 if loop._ready else 0.0005)

    @staticmethod
    def _deciding(worker):
        return worker.decider and len(worker.decision_tasks) > worker.decider.locals.waiting

    async def advance(self, seconds=0):
        end = self.time() + seconds
        await self.settle()
        while True:
            due = min(self._sleepers[0][0] if self._sleepers else end, self.swf.next_deadline() or end, end)
            self.time.advance(max(0, due - self.time()))
            self.swf.tick()
            while self._sleepers and self._sleepers[0][0] <= due:
                if not (future := heapq.heappop(self._sleepers)[2]).done():
                    future.set_result(None)
            await self.settle()
            if due >= end:
                return

    def worker(self, app, **options):
        client = Client(app, Transport(self, self), Codecs(app.codecs))
        return Worker(app, client, **{"register": False, "observer": self.facts, **options})

    @asynccontextmanager
    async def running(self, app, **options):
        worker = self.worker(app, **options)
        self._workers.append(worker)
        worker.running = asyncio.create_task(worker.run())
        await self.settle()
        try:
            yield worker
        finally:
            worker.running.cancel()
            await asyncio.wait([worker.running])
            if not worker.running.cancelled():
                worker.running.result()


class Server:
    """The local SWF on real time, in its own thread, so that it answers while the test's loop is blocked."""

    def __init__(self, portal):
        self._portal = portal
        self.swf = LocalSWF()
        self.schedule = Decider(self).schedule
        self.url = None

    def call(self, operation, params):
        return self._portal.call(self.swf.call, operation, params)

    @classmethod
    @contextmanager
    def running(cls):
        with start_blocking_portal() as portal:
            server = cls(portal)
            with portal.wrap_async_context_manager(serve(server.swf)) as server.url:
                yield server
