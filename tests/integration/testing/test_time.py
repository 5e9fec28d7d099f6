import asyncio
import datetime
import threading

import anyio
import pytest

import swfkit
from swfkit import activity, workflow
from swfkit.testing import Environment, Stuck

DAY = 86400
app = swfkit.App(domain="time")
go = swfkit.Signal[str]("Go")


@app.activity
async def step(n: int) -> int:
    return n + 1


@app.workflow
async def month() -> int:
    n = 0
    for _ in range(10):
        await asyncio.sleep(3 * DAY)
        n = await step(n)
    return n


@app.activity(start_to_close=None, heartbeat=3)
async def nap(seconds: float) -> str:
    await activity.sleep(seconds)
    return "rested"


@app.workflow
async def napper(seconds: float) -> str:
    return await nap(seconds)


@app.workflow
async def deadline(seconds: float) -> str:
    try:
        return await asyncio.wait_for(go.receive(), seconds)
    except TimeoutError:
        return "late"


@app.workflow
async def today() -> tuple[datetime.datetime, float]:
    return workflow.now(), workflow.random().random()


async def test_thirty_days_pass_while_the_test_waits(swf):
    client = await swf.serve(app)
    assert await client.execute(month) == 10
    assert swf.clock.monotonic() == 30 * DAY


async def test_advance_runs_what_falls_due_and_no_more(swf):
    run = await (await swf.serve(app)).start(month)
    await swf.advance(datetime.timedelta(days=6))
    assert len(swf.events(run, "ActivityTaskCompleted")) == 2
    await swf.advance(3 * DAY - 0.001)
    assert len(swf.events(run, "ActivityTaskCompleted")) == 2
    await swf.advance(0.001)
    assert len(swf.events(run, "ActivityTaskCompleted")) == 3


@pytest.mark.parametrize(("after", "result"), [(59, "in time"), (60, "late")])
async def test_a_signal_can_be_placed_either_side_of_a_deadline(swf, after, result):
    run = await (await swf.serve(app)).start(deadline, 60)
    await swf.advance(after)
    if swf.runs()[0].is_open:
        await run.signal(go, "in time")
    assert await run.result() == result


async def test_time_stands_still_while_the_test_does_real_work(swf):
    run = await (await swf.serve(app)).start(deadline, 1)
    await swf.settle()
    assert swf.events(run, "TimerStarted")
    await asyncio.sleep(0.05)
    await run.signal(go, "in time")
    assert await run.result() == "in time"
    assert swf.clock.monotonic() == 0


async def slow_coroutine(seconds):
    await asyncio.sleep(0.05)
    return "done"


def slow_thread(seconds):
    threading.Event().wait(0.05)
    return "done"


@pytest.mark.parametrize("slow", [slow_coroutine, slow_thread])
async def test_time_stands_still_while_an_activity_does_real_work(swf, slow):
    client = await swf.serve(app, fakes={nap: slow})
    await client.start(month)
    assert await client.execute(napper, 0) == "done"
    assert swf.clock.monotonic() == 0


def sleeps_in_a_thread(seconds):
    activity.sleep_sync(seconds)
    return "rested"


@pytest.mark.parametrize("fakes", [{}, {nap: sleeps_in_a_thread}], ids=["async", "sync"])
async def test_an_activity_sleeps_a_month_on_a_short_heartbeat_timeout(swf, fakes):
    run = await (await swf.serve(app, fakes=fakes)).start(napper, 30 * DAY)
    assert await run.result() == "rested"
    assert swf.clock.monotonic() == 30 * DAY
    assert not swf.events(run, "ActivityTaskTimedOut")


async def by_gather(results):
    return await asyncio.gather(*results)


async def by_task_group(results):
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(each) for each in results]
    return [task.result() for task in tasks]


async def by_anyio(results):
    found = []

    async def collect(result):
        found.append(await result)

    async with anyio.create_task_group() as group:
        for each in results:
            group.start_soon(collect, each)
    return found


async def by_wait(results):
    return [task.result() for task in (await asyncio.wait(map(asyncio.create_task, results)))[0]]


async def by_as_completed(results):
    return [await each for each in asyncio.as_completed(results)]


async def by_wait_for(results):
    return [await asyncio.wait_for(each, 20) for each in results]


async def by_shield(results):
    return [await asyncio.shield(each) for each in results]


@pytest.mark.parametrize(
    "join", [by_gather, by_task_group, by_anyio, by_wait, by_as_completed, by_wait_for, by_shield]
)
async def test_time_passes_however_the_test_joins_its_waits(swf, join):
    client = await swf.serve(app)
    assert await join([client.execute(deadline, DAY), client.execute(deadline, 2 * DAY)]) == ["late"] * 2


async def test_a_test_can_hold_an_activity_while_time_passes(swf):
    release = asyncio.Event()

    async def held(seconds):
        await swf.wait(release.wait())
        return "released"

    run = await (await swf.serve(app, fakes={nap: held})).start(napper, 0)
    await swf.advance(DAY)
    release.set()
    assert await run.result() == "released"
    assert len(swf.events(run, "ActivityTaskStarted")) == 1


async def test_until_stops_time_when_its_condition_holds(swf):
    run = await (await swf.serve(app)).start(month)
    (completed,) = await swf.until(lambda: swf.events(run, "ActivityTaskCompleted"))
    assert completed["eventTimestamp"] == swf.clock.now()
    await swf.started(step, times=4)
    assert swf.clock.monotonic() == 12 * DAY
    with pytest.raises(Stuck, match="for step to start, in vain"):
        await swf.started(step, times=5, within=DAY)


async def test_the_timeout_of_a_result_is_skipped_time(swf):
    run = await (await swf.serve(app)).start(month)
    with pytest.raises(TimeoutError):
        await run.result(timeout=DAY)
    assert swf.clock.monotonic() == DAY


async def test_a_run_times_out_when_the_test_moves_past_its_timeout(swf):
    run = await (await swf.serve(app)).start(month.options(timeout=DAY))
    await swf.advance(DAY)
    assert swf.timeline(run).status == "TIMED_OUT"


@pytest.mark.parametrize(("end", "timeouts"), [("stop", 0), ("crash", 1)])
async def test_another_worker_finishes_the_activity_of_one_that_ended(swf, end, timeouts):
    run = await (await swf.serve(app)).start(napper, DAY)
    await swf.started(nap)
    await getattr(swf, end)()
    assert swf.workers == []
    await swf.serve(app)
    assert await run.result() == "rested"
    assert len(swf.events(run, "ActivityTaskStarted")) == 2
    assert len(swf.events(run, "ActivityTaskTimedOut")) == timeouts


async def test_the_seed_and_the_start_fix_what_a_workflow_draws():
    async def draw(**settings):
        async with Environment(**settings) as swf:
            return await (await swf.serve(app)).execute(today.options(id="today"))

    first, again, other = await draw(), await draw(), await draw(seed=1, start=DAY)
    assert first == again
    assert other[0] == datetime.datetime(1970, 1, 2, tzinfo=datetime.UTC)
    assert other[1] != first[1]
