"""Plays each golden workflow on the local SWF."""

import asyncio
import dataclasses
import json
import random
import re

from swfkit.local import Rate
from swfkit.testing import Environment
from tests.golden import workflows as w


async def activities(swf, client):
    await client.execute(w.activities)


async def timers(swf, client):
    await client.execute(w.timers)


async def cancellations(swf, client):
    await client.execute(w.cancellations)


async def markers(swf, client):
    await client.execute(w.markers)


async def lambdas(swf, client):
    async def function(text):
        if "hang" in text:
            await swf.clock.sleep(10)
        return json.dumps({"done": "done"}[json.loads(text)["how"]])

    swf.local.register_lambda("function", function)
    await client.execute(w.lambdas)


async def children(swf, client):
    run = await client.start(w.children)
    await swf.advance(1)
    await client.run("terminated").terminate()
    await run.result()


async def signals(swf, client):
    """The first run leaves more signals unread than an input holds, and the second leaves what fits."""
    run = await client.start(w.signals, 2)
    draw = random.Random(0)
    for size in (30_000, 30_000, 30_000, 3):
        await run.signal(w.add, draw.randbytes(size // 2).hex())
    for number in (1, 2):
        await client.run(run.id).request(w.total, number)
    await run.result()


async def stalled(swf, client):
    """A bug stalls the run, a fix resumes it, and a signal races its close."""

    def race(run, event):
        done = [each for each in run.events if each["eventType"] == "ActivityTaskCompleted"]
        if len(done) == 2 and event["eventType"] == "DecisionTaskStarted" and not raced:
            raced.append(event)
            signal = {"workflowId": run.workflow_id, "signalName": "add", "input": "late"}
            swf.local.call("SignalWorkflowExecution", {"domain": w.app.domain, **signal})

    raced = []
    swf.local.listen(race)
    swf.allow_stalls()
    w.faults["bug"] = True
    run = await client.start(w.stalled)
    await swf.advance(6)
    w.faults["bug"] = False
    await run.resume()
    await run.result()


async def throttled(swf, client):
    rates = {"ScheduleActivityTask": Rate(2, 2)}
    swf.local.behaviour = dataclasses.replace(swf.local.behaviour, decision_rates=rates)
    await client.execute(w.fan_out)


PLAYS = [activities, timers, cancellations, markers, lambdas, children, signals, stalled, throttled]


async def _play(play):
    async with Environment() as swf:
        await play(swf, await swf.serve(w.app))
        return [list(run.events) for run in swf.runs()]


def record(folder):
    """Write the histories of each play that has none. One that exists is never rewritten."""
    for play in PLAYS:
        if not (folder / f"{play.__name__}-1.json").exists():
            for number, events in enumerate(asyncio.run(_play(play)), 1):
                text = ",\n".join(json.dumps(event, separators=(",", ":")) for event in events)
                text = re.sub(r'(File \\+")/[^"\\]*/', r"\1", text)  # Tracebacks keep only file names.
                (folder / f"{play.__name__}-{number}.json").write_text(f'{{"events":[\n{text}\n]}}\n')
