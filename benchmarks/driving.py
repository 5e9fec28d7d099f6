"""Starting runs and checking their results with plain SWF requests, the same way for every library."""

import http.client
import json
import uuid

from benchmarks.processes import wait_for
from benchmarks.report import check
from swfkit.protocol import stored
from swfkit.protocol.events import attributes

DOMAIN = {"domain": "bench"}
TASK_LIST = {"taskList": {"name": "default"}}
POLL = {**DOMAIN, **TASK_LIST, "identity": "12345@worker-1.example.com"}
_HEADERS = {
    "Content-Type": "application/x-amz-json-1.0",
    # moto reads the service and region from here.
    "Authorization": "AWS4-HMAC-SHA256 Credential=testing/20270101/us-east-1/swf/aws4_request, "
    "SignedHeaders=host, Signature=0",
}


class Http:
    """`LocalSWF.call`, over one connection."""

    def __init__(self, server):
        self._connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=90)
        self.requests = 0

    def __call__(self, operation, params):
        self.requests += 1
        headers = {**_HEADERS, "X-Amz-Target": f"SimpleWorkflowService.{operation}"}
        self._connection.request("POST", "/", json.dumps(params).encode(), headers)
        reply = self._connection.getresponse()
        body = reply.read()
        check(f"{operation} answered {body[:200]}", reply.status, 200)
        return json.loads(body or "{}")


def register(call, workflows, activities):
    call("RegisterDomain", {"name": DOMAIN["domain"], "workflowExecutionRetentionPeriodInDays": "1"})
    for name in workflows:
        call("RegisterWorkflowType", {**DOMAIN, "name": name, "version": "1"})
    for name in activities:
        call("RegisterActivityType", {**DOMAIN, "name": name, "version": "1"})


def start(call, workflow, input, task_list="default"):
    workflow_id = str(uuid.uuid4())
    params = {
        **DOMAIN,
        "taskList": {"name": task_list},
        "workflowId": workflow_id,
        "workflowType": {"name": workflow, "version": "1"},
        "input": json.dumps(input),
        "executionStartToCloseTimeout": "3600",
        "taskStartToCloseTimeout": "30",
        "childPolicy": "TERMINATE",
    }
    return {"workflowId": workflow_id, "runId": call("StartWorkflowExecution", params)["runId"]}


def newest_event(call, execution):
    params = {**DOMAIN, "execution": execution, "reverseOrder": True, "maximumPageSize": 1}
    return call("GetWorkflowExecutionHistory", params)["events"][0]


def result(call, execution, *workers, pause=0.02):
    def closed():
        run = call("DescribeWorkflowExecution", {**DOMAIN, "execution": execution})
        context = stored.read_context(run.get("latestExecutionContext"))
        check("A run's stall", context and context.error, None)
        return run["executionInfo"].get("closeStatus")

    wait_for("a run to close", closed, *workers, pause=pause)
    check("A run's status", closed(), "COMPLETED")
    return json.loads(attributes(newest_event(call, execution))["result"])


def run_wave(call, workflow, input, count, *workers):
    """Start `count` runs together, and return their results."""
    executions = [start(call, workflow, input) for _ in range(count)]
    return [result(call, execution, *workers) for execution in executions]


def schedule_step(number):
    """A ScheduleActivityTask decision's members."""
    timeouts = ("scheduleToStart", "startToClose", "scheduleToClose", "heartbeat")
    return {
        "activityType": {"name": "step", "version": "1"},
        "activityId": str(number),
        "input": json.dumps({"n": number}),
        **TASK_LIST,
        **{f"{name}Timeout": "60" for name in timeouts},
    }
