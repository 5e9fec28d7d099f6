"""Application code that calls `swfkit.connect` and `swfkit.Worker` itself."""

import asyncio

import pytest

import swfkit
from swfkit import activity
from swfkit.testing import Environment

DAY = 86400
app = swfkit.App(domain="own")
pool = swfkit.Resource[str]("pool")


@app.activity
async def work() -> str:
    await activity.sleep(20)
    return pool.get()


@app.workflow
async def later() -> str:
    await asyncio.sleep(30 * DAY)
    return await work()


@pytest.fixture
async def service(swf):
    """Begins before the test, and ends after its environment has."""
    async with swfkit.connect(app) as client, swfkit.Worker(app, client, resources={pool: "mine"}):
        yield client


async def test_a_worker_from_a_fixture_skips_time(swf, service):
    assert await service.execute(later) == "mine"
    assert len(swf.runs()) == 1


async def test_it_takes_fakes(swf, service):
    swf.fake(work, lambda: "fake")
    assert await service.execute(later) == "fake"


async def test_it_comes_back_from_a_crash_with_its_resources(swf, service):
    crash = swf.faults.crash_worker(before="RespondActivityTaskCompleted")
    assert await service.execute(later) == "mine"
    assert crash.fired == 1


async def test_leaving_its_block_lets_an_activity_finish(swf):
    async with swfkit.connect(app) as client:
        async with swfkit.Worker(app, client, resources={pool: "mine"}) as worker:
            run = await client.start(later)
            await swf.started(work)
            assert worker.status().ready
        assert swf.events(run, "ActivityTaskCompleted")
        assert not swf.workers and not worker.status().live


async def test_cancelling_run_aborts_it(swf):
    async with swfkit.connect(app) as client:
        serving = asyncio.create_task(swfkit.Worker(app, client, resources={pool: "mine"}).run())
        await swf.until(lambda: swf.workers)
        run = await client.start(later)
        await swf.started(work)
        serving.cancel()
        await swf.advance(70)
        assert swf.events(run, "ActivityTaskTimedOut")


async def test_a_start_up_error_is_raised(swf):
    empty = swfkit.App(domain="own")
    with pytest.raises(swfkit.ConfigurationError, match="nothing to run"):
        async with swfkit.connect(empty) as client, swfkit.Worker(empty, client):
            pass


async def test_an_endpoint_that_is_named_is_kept(swf):
    async with swfkit.connect(app, endpoint_url="http://127.0.0.1:1") as client:
        assert client.transport.clock is not swf.clock


async def test_an_environment_answers_only_while_it_lasts():
    async with Environment() as swf, swfkit.connect(app) as client:
        assert client.transport.clock is swf.clock
    async with swfkit.connect(app) as client:
        assert client.transport.clock is not swf.clock


def test_another_thread_is_told_what_to_use(swf):
    with pytest.raises(swfkit.ContextError, match="swf_moto"), swfkit.connect_blocking(app) as client:
        client.start(later)
