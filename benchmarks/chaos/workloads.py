"""Workflows whose results no fault may change. A timeout spends an attempt, so attempts are unlimited."""

import asyncio
import contextlib
import os
import uuid

import swfkit
from benchmarks.driving import DOMAIN
from swfkit import activity, workflow

TIMEOUT = int(os.environ.get("CHAOS_TIMEOUT", 30))
"""The seconds after which SWF gives up on a lost task."""
STEPS = ("reserve", "charge", "ship")
END = -1

app = swfkit.App(domain=DOMAIN["domain"])
number = swfkit.Signal[int]("Number")
stop = swfkit.Signal[None]("Stop")
square = swfkit.Request[int, int]("Square")

persistent = app.activity(heartbeat=TIMEOUT, retry=swfkit.Retry(attempts=None, maximum=1))
prompt = app.workflow(decision_timeout=TIMEOUT)


@persistent
async def double(n: int, failures: int = 0) -> int:
    if activity.info().attempt <= failures:
        raise OSError("Try again.")
    return 2 * n


@persistent
def decline(n: int) -> None:
    raise swfkit.ApplicationError("Declined.", data=n, retryable=False)


@persistent
async def add_up(below: int) -> int:
    """Slow enough to be interrupted, and resumes from its progress."""
    done, total = activity.info().progress or (0, 0)
    for n in range(done, below):
        await activity.sleep(0.25)
        total += n
        await activity.heartbeat((n + 1, total))
    return total


@persistent
async def echo(text: str, seconds: float = 0) -> str:
    await activity.sleep(seconds)
    return text


@prompt
async def retries(n: int) -> list[int]:
    results = list(await asyncio.gather(double(n, failures=1), double(n + 1), add_up(n % 12)))
    try:
        await decline(n)
    except swfkit.ActivityError as error:
        results.append(error.cause.data)
    return results


@prompt
async def saga(seconds: float) -> str:
    """Never succeeds: it is cancelled or stopped, at any point."""
    with contextlib.suppress(swfkit.ApplicationError):
        async with workflow.Saga() as steps:

            async def order():
                for step in STEPS:
                    handle = echo.start(step, seconds if step == STEPS[-1] else 0)
                    await steps.step(handle, undo=lambda done: echo(f"undo {done}"))

            ordering = asyncio.create_task(order())
            try:
                await stop.receive()
            finally:
                ordering.cancel()
            raise swfkit.ApplicationError("Stopped.")
    return "stopped"


@prompt
async def timers(seconds: int) -> list[bool]:
    began = workflow.now()
    long = asyncio.create_task(asyncio.sleep(3600))
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(stop.receive(), 1)
    await asyncio.sleep(seconds)
    return [(workflow.now() - began).total_seconds() >= seconds + 1, long.done()]


@prompt
async def doubling(n: int, times: int) -> int:
    n = await double(n)
    if times > 1:
        workflow.continue_as_new(n, times - 1)
    return n


@prompt
async def failing(n: int) -> None:
    raise swfkit.ApplicationError("Failed.", data=n)


@prompt
async def children(n: int) -> list[int]:
    *results, error = await asyncio.gather(doubling(n, 1), doubling(n, 2), failing(n), return_exceptions=True)
    return [*results, error.cause.data]


@prompt
async def collecting(per_run: int, seen: list[int]) -> list[int]:
    for _ in range(per_run):
        if (n := await number.receive()) == END:
            return seen + number.drain()
        seen.append(n)
    workflow.continue_as_new(per_run, seen)


@prompt
async def local_steps(n: int, seconds: float) -> list[int | bool]:
    local_double, local_echo = double.options(local=True), echo.options(local=True)
    key = str(await workflow.side_effect(uuid.uuid4, uuid.UUID))
    n = await local_double(await local_double(n), failures=1)
    echoes = await asyncio.gather(echo(key), local_echo(key, seconds))
    return [await local_double(n), echoes == [key, key]]


@prompt
async def answering(per_run: int, asked: list[int]) -> list[int]:
    for _ in range(per_run):
        request = await square.receive()
        request.reply(request.value**2)
        if request.value == END:
            return asked
        asked.append(request.value)
    workflow.continue_as_new(per_run, asked)
