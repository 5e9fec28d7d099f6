"""The workflows that are measured."""

import asyncio
import time

import swfkit
from swfkit import activity, workflow
from swfkit.codecs import Compress, S3Offload

app = swfkit.App(domain="bench")
number = swfkit.Signal[int]("Number")


@app.activity
async def step(n: int) -> int:
    return n + 1


local_step = step.options(local=True)


@app.workflow
async def steps(count: int) -> int:
    n = 0
    for _ in range(count):
        n = await step(n)
    return n


@app.workflow
async def local_steps(count: int) -> int:
    n = 0
    for _ in range(count):
        n = await local_step(n)
    return n


begun = set()


@app.workflow
async def parked(count: int) -> tuple[int, bool]:
    """Also says whether it was replayed, which a run that stayed in the cache never is."""
    run_id = workflow.info().run_id
    replayed = run_id in begun
    begun.add(run_id)
    n = await steps.fn(count)
    return n + await number.receive(), replayed


@app.workflow
async def fan_out(count: int) -> int:
    return sum(await asyncio.gather(*(step(n) for n in range(count)))) - sum(range(count))


@app.workflow
async def child(n: int) -> int:
    return n + 1


@app.workflow
async def children(count: int) -> int:
    return sum(await asyncio.gather(*(child(n) for n in range(count)))) - sum(range(count))


@app.workflow
async def signals(count: int) -> int:
    return sum([await number.receive() == n for n in range(count)])


@app.workflow
async def timers(count: int) -> int:
    return sum(await asyncio.gather(*(asyncio.sleep(1, result=1) for _ in range(count))))


@app.workflow
async def nesting(count: int) -> int:
    async def level(depth):
        return await (asyncio.create_task(level(depth - 1)) if depth else step(-1)) + bool(depth)

    return await level(count)


@app.workflow
async def nap(count: int) -> int:
    return await asyncio.sleep(2, result=count)


class Crowd:
    present = 0
    complete_at = None


@app.activity(retry=swfkit.Retry(attempts=1))
async def hold(crowd: int, seconds: float) -> int:
    """Report progress until `crowd` of these have been running in this process together for `seconds`."""
    Crowd.present += 1
    if Crowd.present == crowd:
        Crowd.complete_at = time.monotonic()
    beats = 0
    while Crowd.complete_at is None or time.monotonic() < Crowd.complete_at + seconds:
        beats += 1
        await activity.heartbeat(beats)
        await activity.sleep(5)
    return 1


@app.workflow
async def holding(count: int, crowd: int, seconds: float) -> int:
    return sum(await asyncio.gather(*(hold(crowd, seconds) for _ in range(count))))


BUCKET = "payloads"
offloading = swfkit.App(domain="bench", task_list="offloading", codecs=[Compress(), S3Offload(BUCKET)])


@offloading.activity
async def reverse(text: str) -> str:
    return text[::-1]


@offloading.workflow
async def payload(text: str) -> str:
    return await reverse(text)
