"""Ordinary asyncio in workflows. No run is cached, so each decision replays all that came before."""

import asyncio
import contextvars

import pytest

import swfkit
from swfkit import activity, workflow

pytestmark = pytest.mark.once


@pytest.fixture
def after(app):
    @app.activity
    async def after(seconds: int) -> int:
        await activity.sleep(seconds)
        return seconds

    return after


async def waits(after):
    done, pending = await asyncio.wait([after.start(30), after.start(10)], return_when="FIRST_COMPLETED")
    return [done.pop().result(), await pending.pop()]


async def completes(after):
    return [await each for each in asyncio.as_completed([after(30), after(10), after(20)])]


async def times_out(after):
    try:
        return [await asyncio.wait_for(after(10), 20), await asyncio.wait_for(after(40), 20)]
    except TimeoutError:
        return [await after(1)]


async def groups(after):
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(after(seconds)) for seconds in (20, 10)]
    return [task.result() for task in tasks]


async def takes_turns(after):
    lock, order = asyncio.Lock(), []

    async def turn(seconds):
        async with lock:
            order.append(await after(seconds))

    await asyncio.gather(turn(30), turn(10), turn(20))
    return order


async def limits(after):
    slots, order = asyncio.Semaphore(2), []

    async def turn(seconds):
        async with slots:
            order.append(await after(seconds))

    await asyncio.gather(turn(50), turn(30), turn(10))
    return order


async def queues(after):
    queue, finished, seen = asyncio.Queue(1), asyncio.Event(), []

    async def consume():
        while item := await queue.get():
            seen.append(await after(item))
        finished.set()

    consumer = asyncio.create_task(consume())
    for item in (3, 2, 1, 0):
        await queue.put(item)
    await finished.wait()
    await consumer
    return seen


async def generates(after):
    async def results():
        for seconds in (1, 2, 3):
            yield await after(seconds)

    return [result async for result in results()]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (waits, [10, 30]),
        (completes, [10, 20, 30]),
        (times_out, [1]),
        (groups, [20, 10]),
        (takes_turns, [30, 10, 20]),
        (limits, [30, 10, 50]),
        (queues, [3, 2, 1]),
        (generates, [1, 2, 3]),
    ],
)
async def test_asyncio_works_as_it_does_anywhere(swf, app, after, body, expected):
    @app.workflow
    async def main() -> list[int]:
        return await body(after)

    assert await (await swf.serve(app, max_cached_runs=0)).execute(main) == expected


async def test_time_and_randomness_repeat_on_replay_and_differ_between_runs(swf, app):
    @app.activity
    async def echo(values: list[str]) -> list[str]:
        return values

    @app.workflow
    async def main() -> list[str]:
        began = workflow.now()
        drawn = [
            str(each) for each in (workflow.uuid4(), workflow.uuid4(), workflow.random().random(), began)
        ]
        recorded = await echo(drawn)
        await asyncio.sleep(90.5)
        assert recorded == drawn
        assert round((workflow.now() - began).total_seconds()) == 91
        return drawn

    client = await swf.serve(app, max_cached_runs=0)
    assert len({*await client.execute(main), *await client.execute(main)}) == 8


async def test_a_run_sees_no_context_variable_of_its_worker(swf, app):
    tenant = contextvars.ContextVar("tenant", default="none")

    @app.workflow
    async def main() -> list[str]:
        before = tenant.get()
        tenant.set("mine")
        await asyncio.sleep(1)
        return [before, tenant.get()]

    tenant.set("the worker's")
    client = await swf.serve(app)
    assert [await client.execute(main) for _ in range(2)] == [["none", "mine"]] * 2


async def test_wait_until_wakes_on_state_and_times_out(swf, app):
    add = swfkit.Signal[int]("add")

    @app.workflow
    async def main() -> list[int]:
        seen = []

        async def collect():
            async for number in add:
                seen.append(number)

        collector = asyncio.create_task(collect())
        await workflow.wait_until(lambda: sum(seen) >= 3)
        with pytest.raises(TimeoutError):
            await workflow.wait_until(lambda: len(seen) > 2, timeout=60)
        collector.cancel()
        return seen

    run = await (await swf.serve(app, max_cached_runs=0)).start(main)
    for number in (1, 2):
        await run.signal(add, number)
        await swf.advance(100 if number == 1 else 1)
    assert await run.result() == [1, 2]
