"""Only the 18 calls of a four-activity run: `python -m benchmarks.bare stock|tuned`.

`stock` is aiobotocore as it comes. `tuned` has swfkit's client settings and skips botocore's parser.
"""

import asyncio
import json
import sys

import aiobotocore.session
from botocore import xform_name

from benchmarks.driving import POLL, schedule_step
from swfkit.protocol.events import attributes, decision
from swfkit.transport.aws import Aws, open_wire

POLLS = 4


async def decide(send):
    while True:
        task = await send("PollForDecisionTask", {**POLL, "startAtPreviousStartedEvent": True})
        if task.get("taskToken"):
            done = [event for event in task["events"] if event["eventType"] == "ActivityTaskCompleted"]
            n = int(attributes(done[-1])["result"]) if done else 0
            if n < 4:
                answer = decision("ScheduleActivityTask", **schedule_step(n))
            else:
                answer = decision("CompleteWorkflowExecution", result=str(n))
            await send(
                "RespondDecisionTaskCompleted", {"taskToken": task["taskToken"], "decisions": [answer]}
            )


async def work(send):
    while True:
        task = await send("PollForActivityTask", POLL)
        if task.get("taskToken"):
            result = str(json.loads(task["input"])["n"] + 1)
            await send("RespondActivityTaskCompleted", {"taskToken": task["taskToken"], "result": result})


async def serve(send):
    await asyncio.gather(*(loop(send) for loop in (decide, work) for _ in range(POLLS)))


async def stock():
    async with aiobotocore.session.get_session().create_client("swf") as client:
        await serve(lambda operation, params: getattr(client, xform_name(operation))(**params))


async def tuned():
    async with open_wire(Aws()) as wire:
        await serve(wire.send)


if __name__ == "__main__":
    asyncio.run({"stock": stock, "tuned": tuned}[sys.argv[1]]())
