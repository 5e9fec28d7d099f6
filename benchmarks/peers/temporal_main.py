"""Temporal's worker or its starter: `temporal_main PORT sandboxed|unsandboxed|starter`."""

import asyncio
import sys
import time
import uuid
from datetime import timedelta

from temporalio.client import Client
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner, Worker

from benchmarks.peers import answer
from benchmarks.peers.temporal_activities import step
from benchmarks.peers.temporal_workflows import LocalSteps, Parked, Steps

QUEUE = "default"


class Starter:
    def __init__(self, client):
        self.client = client

    async def start(self, workflow, steps, count):
        options = {"task_queue": QUEUE, "execution_timeout": timedelta(minutes=5)}
        return [
            await self.client.start_workflow(workflow, steps, id=str(uuid.uuid4()), **options)
            for _ in range(count)
        ]

    async def wave(self, workflow, steps, count):
        return [await handle.result() for handle in await self.start(workflow, steps, count)]

    async def park(self, steps, count, events):
        handles = await self.start("parked", steps, count)
        for handle in handles:
            while (run := await handle.describe()).history_length < events and not run.close_time:
                await asyncio.sleep(0.05)
        return [handle.id for handle in handles]

    async def wake(self, workflow_id, value):
        handle = self.client.get_workflow_handle(workflow_id)
        await handle.signal("number", value)
        return await handle.result()

    async def replay(self, steps, repeats):
        """The CPU seconds of each replay, which raises if it differs from the history."""
        (handle,) = await self.start("steps", steps, 1)
        result, history, times = await handle.result(), await handle.fetch_history(), []

        async def histories():
            for _ in range(repeats):
                began = time.process_time()
                yield history
                times.append(time.process_time() - began)

        await Replayer(workflows=[Steps]).replay_workflows(histories())
        return result, times


async def work(client, sandboxed):
    options = {} if sandboxed else {"workflow_runner": UnsandboxedWorkflowRunner()}
    workflows = [Steps, LocalSteps, Parked]
    await Worker(client, task_queue=QUEUE, workflows=workflows, activities=[step], **options).run()


def main(port, role):
    with asyncio.Runner() as runner:
        client = runner.run(Client.connect(f"127.0.0.1:{port}"))
        if role != "starter":
            return runner.run(work(client, role == "sandboxed"))
        starter = Starter(client)
        methods = (starter.wave, starter.park, starter.wake, starter.replay)
        answer(**{m.__name__: lambda *args, m=m: runner.run(m(*args)) for m in methods})


if __name__ == "__main__":
    main(*sys.argv[1:])
