import asyncio
import itertools
import signal
import threading

import anyio
import pytest

import swfkit
from swfkit import activity
from tests.integration.worker.rig import POLL, until


@pytest.fixture(autouse=True)
def reasons(app):
    seen = []

    @app.activity
    async def work(seconds: int = 0, cleanup: int = 0) -> str:
        try:
            for step in range(seconds):
                await activity.heartbeat(step)
                await activity.sleep(1)
        except swfkit.CancellationRequested as request:
            seen.append(request.reason)
            await activity.sleep(cleanup)
            raise
        return "done"

    return seen


async def test_a_task_that_an_open_poll_brings_after_the_stop_is_run(app, rig):
    async with rig.running(app) as worker:
        worker.stop()
        await rig.advance(1)
        status = worker.status()
        assert (status.live, status.ready, status.stopping) == (True, False, True)
        task, left = rig.schedule("work", seconds=5), rig.schedule("work")
        await rig.advance(6)
        assert worker.running.done()
    assert (task.result, left.state, len(rig.times(POLL))) == ("done", "Scheduled", 1)


async def test_a_task_that_comes_after_the_grace_period_is_handed_back_unstarted(app, rig, reasons):
    async with rig.running(app, grace=5) as worker:
        worker.stop()
        await rig.advance(50)
        task = rig.schedule("work", meta={"progress": "7"})
        await rig.advance()
        assert worker.running.done()
    assert (task.failure["excuse"], task.failure["progress"], reasons) == ("drained", "7", [])


@pytest.mark.parametrize("cleanup", [2, 1000], ids=["cleans up", "overstays"])
async def test_after_the_grace_period_an_activity_is_handed_back_with_its_progress(
    app, rig, reasons, logs, cleanup
):
    async with rig.running(app, grace=20, max_activities=2) as worker:
        short, long = rig.schedule("work", seconds=15), rig.schedule("work", seconds=100, cleanup=cleanup)
        await rig.advance(0.5)
        worker.stop()
        await rig.advance(19)
        assert (short.result, reasons) == ("done", [])
        await rig.advance(12)
        assert worker.running.done()
    assert reasons == [swfkit.CancelReason.WORKER_STOPPING]
    assert (long.failure["excuse"], long.failure["progress"]) == ("drained", "20")
    assert next(entry for entry in logs if entry["event"].startswith("Stopping"))["activities"] == {"work": 2}


async def test_a_thread_that_ignores_the_stop_is_handed_back_too(app, rig):
    release = threading.Event()

    @app.activity
    def stuck() -> None:
        release.wait()

    async with rig.running(app, grace=0, max_activities=1) as worker:
        task = rig.schedule("stuck")
        await rig.advance()
        worker.stop()
        await rig.advance(12)
        assert task.failure["excuse"] == "drained"
        release.set()
        await worker.running


async def test_a_stop_cuts_a_back_off_short(app, rig):
    rig.faults[POLL] = itertools.repeat(swfkit.ServiceError("", code="ThrottlingException"))
    async with rig.running(app) as worker:
        await rig.advance(100)
        worker.stop()
        await rig.settle()
        assert worker.running.done()


async def test_a_worker_stopped_before_it_runs_never_polls_and_runs_once(app, rig):
    worker = rig.worker(app)
    worker.stop()
    await worker.run()
    assert not rig.sent
    with pytest.raises(RuntimeError, match="runs once"):
        await worker.run()


@pytest.mark.parametrize("how", ["task", "scope", "block"])
async def test_an_abort_leaks_no_task_or_thread(app, rig, how):
    @app.activity
    def threaded() -> None:
        try:
            activity.sleep_sync(1000)
        finally:
            activity.sleep_sync(0)

    @app.activity
    async def stubborn() -> None:
        await asyncio.Event().wait()

    async def run():
        if how == "block":
            async with worker:
                await asyncio.Event().wait()
        with scope:
            await worker.run()

    before = asyncio.all_tasks(), set(threading.enumerate())
    worker, scope = rig.worker(app), anyio.CancelScope()
    running = asyncio.create_task(run())
    rig.schedule("work", seconds=100), rig.schedule("threaded"), rig.schedule("stubborn")
    await until(lambda: sum(attempt.waiting for attempt in worker.attempts) == 2)
    (scope if how == "scope" else running).cancel()
    await asyncio.wait([running])
    assert (asyncio.all_tasks(), set(threading.enumerate())) == before
    assert not worker.status().live


async def test_the_block_may_be_entered_and_left_in_different_tasks_and_starts_no_thread(app, rig):
    threads, handler = threading.active_count(), signal.getsignal(signal.SIGTERM)
    worker = rig.worker(app, register=True, max_activities=1)
    await asyncio.create_task(worker.__aenter__())
    task = rig.schedule("work", seconds=5)
    await rig.advance(1)
    assert (threading.active_count(), signal.getsignal(signal.SIGTERM)) == (threads, handler)
    leaving = asyncio.create_task(worker.__aexit__(None, None, None))
    await rig.advance(5)
    await leaving
    assert task.result == "done"


async def test_one_signal_stops_every_worker_and_the_old_handler_comes_back(app, rig):
    handler = signal.getsignal(signal.SIGTERM)
    async with rig.running(app) as first, rig.running(app) as second:
        signal.raise_signal(signal.SIGTERM)
        await rig.advance(61)
        assert first.running.done() and second.running.done()
    assert signal.getsignal(signal.SIGTERM) is handler
