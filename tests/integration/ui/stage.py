"""The page on loopback, over a local SWF that the test drives by hand."""

from contextlib import asynccontextmanager

from swfkit import App, ServiceError, ui
from swfkit.client import Client
from swfkit.clock import Clock
from swfkit.local import Fault, LocalSWF
from swfkit.payloads.codecs import Codecs
from swfkit.protocol import stored
from swfkit.transport.calls import Transport
from swfkit.ui.markup import url

TASK_LIST = {"name": "orders"}


class Hasty(Clock):
    async def sleep(self, seconds):
        await super().sleep(0)


class Stage:
    """Also the client's wire. `canned` holds histories that the local SWF did not write."""

    def __init__(self, endpoint):
        self.endpoint = endpoint
        self.swf = LocalSWF()
        self.canned = {}
        self.calls = []
        self.url = ""

    async def send(self, operation, params):
        canned = self.canned.get(params.get("execution", {}).get("workflowId"))
        try:
            if canned is None:
                reply = await self.swf.request(operation, params)
            else:
                reply = {"events": canned[::-1] if params.get("reverseOrder") else canned}
        except Fault as fault:
            raise ServiceError(str(fault), code=fault.body["__type"].partition("#")[2]) from None
        self.calls.append((operation, reply))
        return reply

    def register(self, domain="shop"):
        self.swf.call("RegisterDomain", {"name": domain, "workflowExecutionRetentionPeriodInDays": "1"})
        for name in ("order", "refund"):
            defaults = {
                "defaultTaskList": TASK_LIST,
                "defaultChildPolicy": "ABANDON",
                "defaultExecutionStartToCloseTimeout": "3600",
                "defaultTaskStartToCloseTimeout": "60",
            }
            self.swf.call(
                "RegisterWorkflowType", {"domain": domain, "name": name, "version": "1", **defaults}
            )

    def start(self, workflow_id, kind="order", **members):
        params = {"domain": "shop", "workflowId": workflow_id, "workflowType": {"name": kind, "version": "1"}}
        return self.swf.call("StartWorkflowExecution", params | members)["runId"]

    def signal(self, workflow_id, name, text="1"):
        params = {"domain": "shop", "workflowId": workflow_id, "signalName": name, "input": text}
        self.swf.call("SignalWorkflowExecution", params)

    def decide(self, workflow_id, *decisions, **context):
        task = next(t for t in self.swf.pending_tasks("decision") if t.run.workflow_id == workflow_id)
        response = {
            "taskToken": self.swf.take(task)["taskToken"],
            "decisions": list(decisions),
            "executionContext": stored.dump(stored.Context(stored.FORMAT, **context)),
        }
        self.swf.call("RespondDecisionTaskCompleted", response)

    def history(self, workflow_id):
        return self.swf.history("shop", workflow_id)

    def at(self, path, workflow_id=None, run=None, **query):
        return self.url + url(path, **{"domain": "shop", "id": workflow_id, "run": run, **query})


@asynccontextmanager
async def staged(endpoint="http://127.0.0.1:1", domain=None, codecs=(), **options):
    stage = Stage(endpoint)
    stage.register()
    client = Client(App(domain=domain), Transport(stage, Hasty()), Codecs(codecs))
    async with ui.serve(client, **options) as stage.url:
        yield stage
