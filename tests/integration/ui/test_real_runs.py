"""The timeline reads what the decider really writes."""

import asyncio

import pytest

import swfkit
from swfkit import activity, workflow
from swfkit.client import Client
from swfkit.payloads.codecs import Codecs
from swfkit.transport.calls import Transport
from tests.integration.ui.stage import Stage

app = swfkit.App(domain="shop")
note = swfkit.Signal[str]("Note")
quote = swfkit.Request[int, int]("Quote")


@app.activity(retry=swfkit.Retry(attempts=2))
async def ship() -> int:
    if activity.info().attempt == 1:
        raise swfkit.ApplicationError("no van", retry_after=1)
    return 7


@app.activity
async def look_up() -> int:
    return 5


@app.workflow
async def pack() -> int:
    return 6


@app.workflow
async def order(again: bool = False) -> None:
    if again:
        raise KeyError("sku")
    await look_up.options(local=True)()
    await pack()
    workflow.publish(await ship())
    (await quote.receive()).reply(8)
    workflow.continue_as_new(again=True)


async def test_retries_children_replies_carried_signals_and_a_stall():
    stage = Stage("http://127.0.0.1:1")
    client = Client(app, Transport(stage), Codecs())
    worker = swfkit.Worker(app, client)
    run = await client.start(order)
    for _ in range(2):
        await run.signal(note, "x" * 20_000)
    working = asyncio.create_task(worker.run())
    try:
        await run.request(quote, 1)
        with pytest.raises(swfkit.WorkflowStalledError):
            await run.result()
    finally:
        working.cancel()
        stage.swf.release_polls()
        await asyncio.wait([working])
    first, second = await run.describe(), await (await run.latest()).describe()
    assert [(span.kind, span.name, span.attempt, span.status, span.result) for span in first.spans] == [
        ("local", "look_up", 1, "completed", "5"),
        ("child", "pack", 1, "completed", "6"),
        ("activity", "ship", 1, "failed", None),
        ("backoff", "ship", 2, "completed", None),
        ("activity", "ship", 2, "completed", "7"),
    ]
    reply = first.marks[-1]
    assert (reply.kind, reply.name, reply.payload, first.state, first.unread) == (
        "reply",
        "Quote",
        "8",
        "7",
        {},
    )
    assert [(mark.name, mark.note) for mark in second.marks] == [
        *[("Note", "carried over")] * 2,
        ("stalled", ""),
    ]
    assert 'raise KeyError("sku")' in second.stall.failure.traceback
