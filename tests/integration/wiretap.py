"""Clients and workers on the local SWF in memory, with every request that they make kept."""

import asyncio
import contextlib

from swfkit.client import Client
from swfkit.errors import ServiceError
from swfkit.local import Fault, LocalSWF
from swfkit.payloads.codecs import open_codecs
from swfkit.protocol.events import attributes
from swfkit.transport.calls import Transport
from swfkit.worker import Worker


async def until(condition):
    async with asyncio.timeout(30):
        while not (value := condition()):
            await asyncio.sleep(0.002)
    return value


class Wiretap:
    endpoint = "memory"

    def __init__(self, swf):
        self.swf = swf
        self.requests = []
        self.refusals = {}
        """By operation, the error code to refuse it with."""

    async def send(self, operation, params):
        self.requests.append((operation, params))
        await asyncio.sleep(0)
        if operation in self.refusals:
            raise ServiceError("refused", code=self.refusals[operation])
        try:
            return await self.swf.request(operation, params)
        except Fault as fault:
            raise ServiceError(fault.message, code=fault.code) from None

    @contextlib.asynccontextmanager
    async def client(self, app):
        async with open_codecs(app.codecs) as codecs:
            yield Client(app, Transport(self), codecs)

    def events(self, workflow_id, kind):
        with contextlib.suppress(Fault):
            return [attributes(e) for e in self.swf.history("shop", workflow_id) if e["eventType"] == kind]
        return []


@contextlib.contextmanager
def wiretap():
    swf = LocalSWF()
    with swf.ticking():
        yield Wiretap(swf)


@contextlib.asynccontextmanager
async def running(client, **options):
    """A worker that is aborted afterwards, so that nobody waits for its open polls."""
    worker = Worker(client.app, client, **options)
    task = asyncio.create_task(worker.run())
    try:
        await until(lambda: worker.status().ready or task.done())
        yield worker
    finally:
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task
