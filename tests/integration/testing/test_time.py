import asyncio

import swfkit
from swfkit import activity

app = swfkit.App(domain="time")
go = swfkit.Signal[str]("Go")


@app.activity
async def step(n: int) -> int:
    return n + 1


@app.workflow
async def month() -> int:
    n = 0
    for _ in range(10):
        await asyncio.sleep(3 * 86400)
        n = await step(n)
    return n


@app.activity(start_to_close=None, heartbeat=3)
async def nap(seconds: float) -> str:
    await activity.sleep(seconds)
    return "rested"


@app.workflow
async def napper(seconds: float) -> str:
    h = nap.start(seconds)
    h.cancel_on(go)
    return await h


@app.workflow
async def waits() -> str:
    return await go.receive()


@app.workflow
async def bug() -> int:
    return 1 // 0


async def test_month(swf):
    client = await swf.serve(app)
    assert await client.execute(month) == 10
    assert swf.clock.monotonic() == 30 * 86400


async def test_month2(swf):
    client = await swf.serve(app)
    assert await client.execute(month) == 10


async def test_nap(swf):
    client = await swf.serve(app)
    assert await client.execute(napper, 30 * 86400) == "rested"


async def test_cancel(swf):
    client = await swf.serve(app)
    run = await client.start(napper, 30 * 86400)
    await swf.started(nap)
    await swf.advance(1000)
    await swf.stop()
    await swf.serve(app)
    await swf.advance(1000)
    await swf.crash()
    await swf.serve(app)
    await swf.advance(1000)
    await run.signal(go, "x")
    await run.result()


async def test_stuck(swf):
    client = await swf.serve(app)
    await client.execute(waits)


async def test_bug(swf):
    client = await swf.serve(app)
    await client.execute(bug)
