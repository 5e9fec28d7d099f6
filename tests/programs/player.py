"""Plays a program on the local SWF with the real decider, choosing each next event by a seed."""

import asyncio
import json
import random
from contextlib import suppress

from swfkit.local import Behaviour, Fault, LocalSWF, VirtualClock
from swfkit.payloads.codecs import Codecs
from swfkit.transport.calls import Transport
from swfkit.worker.deciding import Decider
from tests.programs.interpreter import app

DOMAIN = {"domain": app.domain}
RUN = {**DOMAIN, "workflowId": "main"}


class Finished:
    def __init__(self, activity, input, *, activity_id, **ids):
        self.outcome = asyncio.get_running_loop().create_future()
        self.outcome.set_result(json.dumps(activity_id))

    def cancel(self, reason):
        pass


class Player:
    endpoint = "memory"

    def __init__(self, seed, cache):
        self.random = random.Random(seed)
        self.clock = VirtualClock()
        self.swf = LocalSWF(self.clock, Behaviour(), seed=seed)
        self.responses, self.reports, self.count = [], [], 0
        self.decider = Decider(
            app,
            Transport(self),
            Codecs(),
            max_cached_runs=cache,
            start_local=Finished,
            report=self.reports.append,
        )

    async def send(self, operation, params):
        if operation == "RespondDecisionTaskCompleted":
            self.responses.append([params["decisions"], params["executionContext"]])
        return self.swf.call(operation, params)

    async def play(self, node):
        call = self.swf.call
        call("RegisterDomain", {"name": app.domain, "workflowExecutionRetentionPeriodInDays": "90"})
        call("RegisterActivityType", {**DOMAIN, "name": "step", "version": "1"})
        call("RegisterWorkflowType", {**DOMAIN, "name": "program", "version": "1"})
        definition = app.workflows["program", "1"]
        start = {"workflowType": {"name": "program", "version": "1"}, "input": json.dumps({"node": node})}
        call("StartWorkflowExecution", {**RUN, **start, **definition.settings.to_wire("all")})
        for _ in range(3_000):
            if not any(run.is_open for run in self.swf.runs()):
                break
            if self.swf.pending_tasks("decision") and self.random.random() < 0.7:
                await self.decide()
            else:
                self.happen()
        await self.decider.aclose()
        errors = [report.error for report in self.reports if report.error]
        if errors:
            raise errors[0]
        assert not any(run.is_open for run in self.swf.runs()), "a run never closed"
        return [list(run.events) for run in self.swf.runs()]

    async def decide(self):
        waiting = min(self.swf.pending_tasks("decision"), key=lambda task: task.run.workflow_id)
        poll = {
            **DOMAIN,
            "taskList": {"name": waiting.task_list},
            **self.decider.poll_options(waiting.task_list),
        }
        task = self.swf.take(waiting, poll)
        while self.random.random() < 0.25:
            self.happen(time_passes=False)
        if self.random.random() < 0.05:
            with suppress(Fault):
                self.swf.time_out(task["taskToken"])
        else:
            await self.decider.handle(task, poll)

    def happen(self, time_passes=True):
        self.count += 1
        roll, swf = self.random.random(), self.swf
        pending, started = swf.pending_tasks("activity"), swf.started_tasks("activity")
        with suppress(Fault):
            if roll < 0.06:
                swf.call("SignalWorkflowExecution", {**RUN, "signalName": "poke", "input": f"s{self.count}"})
            elif roll < 0.07:
                swf.call("RequestCancelWorkflowExecution", RUN)
            elif roll < 0.45 and pending:
                swf.take(self.random.choice(pending))
            elif roll < 0.85 and started:
                self.finish(self.random.choice(started).token)
            elif time_passes:
                # Never while a task waits: a sticky one would time out, and shift the event ids.
                for _ in range(self.random.choice([1, 3, 7])):
                    if not swf.pending_tasks("decision"):
                        self.clock.advance(1)
                        swf.tick()

    def finish(self, token):
        roll, task = self.random.random(), {"taskToken": token}
        if roll < 0.5 and self.swf.call("RecordActivityTaskHeartbeat", task)["cancelRequested"]:
            self.swf.call("RespondActivityTaskCanceled", task)
        elif roll < 0.8:
            self.swf.call("RespondActivityTaskCompleted", {**task, "result": f'"r{self.count}"'})
        elif roll < 0.93:
            self.swf.call("RespondActivityTaskFailed", {**task, "reason": "no"})
        else:
            self.swf.time_out(token)


def play(node, seed, cache):
    """Every response that the decider sent, and every run's history."""

    async def main():
        player = Player(seed, cache)
        histories = await player.play(node)
        return {"node": node, "seed": seed, "responses": player.responses, "histories": histories}

    return json.loads(json.dumps(asyncio.run(main())))
