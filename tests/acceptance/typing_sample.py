"""Calls for type checkers. Each must flag the lines marked `wrong`, and no other."""

import asyncio
import dataclasses
from collections.abc import AsyncIterator
from datetime import timedelta
from typing import assert_type

import swfkit
from swfkit.codecs import Compress, Encrypt, S3Offload
from swfkit.telemetry import tracing


@dataclasses.dataclass
class Order:
    id: int


app = swfkit.App(domain="shop", codecs=[Compress(), Encrypt({}), S3Offload("b")], middleware=[tracing])
cancel = swfkit.Signal[str]("Cancel")
quote = swfkit.Request[Order, float]("Quote")


@app.resource
async def pool() -> AsyncIterator[list[int]]:
    yield []


@app.activity
async def charge(order: Order, *, cents: int = 0) -> str:
    assert_type(pool.get(), list[int])
    return ""


@app.activity(heartbeat=timedelta(seconds=5), retry=swfkit.Retry(attempts=2))
def weigh(order: Order) -> float:
    return 0


@app.workflow(timeout=60)
async def child(order: Order) -> int:
    return 0


@app.workflow
async def process(order: Order) -> str:
    assert_type(await charge(order, cents=1), str)
    assert_type(await weigh(order), float)
    assert_type(await charge.start(order).cancel_on(cancel), str)
    assert_type(await charge.options(task_list="a", start_to_close=5)(order), str)
    assert_type(await asyncio.gather(charge(order), weigh.start(order)), tuple[str, float])
    await charge("3553")  # wrong
    await charge()  # wrong
    await charge(order, cent=1)  # wrong
    await weigh(1)  # wrong
    charge.start(1)  # wrong
    await charge.options(priority=1)(1)  # wrong
    charge.options(heartbeat="5")  # wrong
    charge.options(tags=["a"])  # wrong

    handle = child.options(id="a").start(order)
    assert_type(await handle, int)
    await handle.signal(cancel, "now")
    await child("3553")  # wrong
    await handle.signal(cancel, 1)  # wrong

    assert_type(await cancel.receive(), str)
    assert_type(cancel.drain(), list[str])
    async for asked in quote:
        assert_type(asked.value, Order)
        asked.reply(1.5)
        asked.reply("1.5")  # wrong
    return await weigh(order)  # wrong


def explain(error: swfkit.ActivityError) -> None:
    assert_type(error.cause.message, str)
    assert_type(swfkit.activity.info().token, str)


async def start(client: swfkit.Client, order: Order) -> None:
    run = await client.start(process.options(id="a"), order)
    assert_type(await run.result(), str)
    assert_type(await client.execute(child, order=order), int)
    assert_type(await run.request(quote, order), float)
    await run.signal(cancel, "now")
    await client.signal_with_start(cancel, "now", process, order)
    await client.start(process, "3553")  # wrong
    await client.start(charge, order)  # wrong
    await client.execute(process)  # wrong
    await run.signal(cancel, 1)  # wrong
    await run.signal(cancel)  # wrong
    await run.request(quote, "order")  # wrong
    await client.signal_with_start(cancel, 1, process, order)  # wrong
