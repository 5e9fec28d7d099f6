"""A local SWF with no rate quotas: `python -m benchmarks.server STORED_RUNS PORT`."""

import asyncio
import sys

from benchmarks import driving
from benchmarks.driving import POLL
from swfkit.local import Behaviour, LocalSWF, serve
from swfkit.protocol.events import decision

OLD = "old"


def store(swf, count):
    """Leave every other run open with its decision task waiting, and complete the rest."""
    driving.register(swf.call, [OLD, "steps"], ["step"])
    for number in range(count):
        driving.start(swf.call, OLD, {}, OLD if number % 2 else "default")
        if not number % 2:
            token = swf.call("PollForDecisionTask", POLL)["taskToken"]
            close = decision("CompleteWorkflowExecution", result="0")
            swf.call("RespondDecisionTaskCompleted", {"taskToken": token, "decisions": [close]})


async def main(stored, port):
    swf = LocalSWF(behaviour=Behaviour(decision_rates={}))
    if stored:
        store(swf, stored)
    async with serve(swf, port):
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
