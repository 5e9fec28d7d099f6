import asyncio
import itertools
import threading

import pytest

import swfkit
from swfkit import CancelReason, activity
from swfkit.errors import ServiceError
from tests.integration.worker.rig import HEARTBEAT, until


async def sleeps():
    await activity.sleep(3000)


async def heartbeats(rig):
    while True:
        await rig.sleep(0.5)
        await activity.heartbeat()


async def checkpoints(rig):
    while True:
        await rig.sleep(0.5)
        await activity.checkpoint()


async def awaits_anything():
    with activity.cancellable():
        await asyncio.Event().wait()


async def nests():
    with activity.cancellable():
        await asyncio.gather(sleeps(), awaits_anything(), asyncio.Event().wait())


async def sleeps_in_gather():
    await asyncio.gather(sleeps(), sleeps())


WAYS = [heartbeats, checkpoints, sleeps, awaits_anything, nests, sleeps_in_gather]


@pytest.mark.parametrize("way", WAYS)
async def test_a_request_is_noticed_in_seconds_and_acknowledged_after_cleanup(app, rig, way):
    steps = []

    @app.activity
    async def ship() -> None:
        await activity.heartbeat("packed")
        try:
            await (way(rig) if way in WAYS[:2] else way())
        except swfkit.CancellationRequested as request:
            steps.append((request.reason, asyncio.current_task().cancelling()))
            await activity.sleep(200)
            await activity.heartbeat("unpacked")
            raise

    before = asyncio.all_tasks()
    async with rig.running(app):
        task = rig.schedule("ship")
        await rig.advance(100)
        task.cancel()
        await rig.advance(6)
        assert (steps, task.state) == ([(CancelReason.REQUESTED, 0)], "Started")
        await rig.advance(200)
    assert (task.state, task.members["details"]) == ("Canceled", '"unpacked"')
    assert asyncio.all_tasks() == before


async def test_a_cancellation_out_of_a_task_group_is_acknowledged(app, rig):
    @app.activity
    async def ship() -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(sleeps())
            group.create_task(asyncio.Event().wait())

    async with rig.running(app):
        task = rig.schedule("ship")
        await rig.advance()
        task.cancel()
        await rig.advance(2)
    assert task.state == "Canceled"


async def test_a_timeout_inside_a_cancellable_block_stays_a_timeout(app, rig):
    @app.activity
    async def fetch() -> None:
        with activity.cancellable():
            async with asyncio.timeout(0):
                await activity.sleep(10)

    async with rig.running(app):
        assert (await rig.schedule("fetch").closed()).failure["type"] == "TimeoutError"


async def test_an_activity_that_never_looks_is_not_interrupted(app, rig):
    @app.activity
    async def charge() -> str:
        await rig.sleep(300)
        return "charged"

    async with rig.running(app):
        task = rig.schedule("charge")
        await rig.advance()
        task.cancel()
        await rig.advance(301)
    assert task.result == "charged"
    assert len(rig.times(HEARTBEAT)) <= 15


@pytest.mark.parametrize(
    "look", [activity.heartbeat_sync, lambda: activity.sleep_sync(3000)], ids=["loop", "sleep"]
)
async def test_a_thread_sees_the_request_cleans_up_and_frees_its_slot(app, rig, look):
    cleaned = threading.Event()

    @app.activity
    def crunch(forever: bool) -> None:
        try:
            while forever:
                look()
                cleaned.wait(0.001)
        finally:
            cleaned.set()

    async with rig.running(app, max_activities=1) as worker:
        task, after = rig.schedule("crunch", forever=True), rig.schedule("crunch", forever=False)
        await until(lambda: worker.attempts and worker.attempts[0].listening)
        task.cancel()
        await rig.advance(2)
        assert (await task.closed()).state == "Canceled"
        assert cleaned.is_set()
        assert (await after.closed()).state == "Completed"


@pytest.fixture
def reasons(app, rig):
    seen = []

    @app.activity
    async def work() -> None:
        try:
            for step in itertools.count():
                await activity.heartbeat(step)
                await activity.sleep(1)
        except swfkit.CancellationRequested as request:
            seen.append((request.reason, round(rig.time() - 1_000_000)))
            raise

    return seen


async def test_a_closed_run_stops_its_activity_without_an_answer(app, rig, reasons):
    async with rig.running(app):
        task = rig.schedule("work")
        await rig.advance(0.5)
        task.terminate()
        await rig.advance(10)
    assert reasons == [(CancelReason.RUN_CLOSED, 1)]
    assert not [operation for _, operation, _ in rig.sent if operation.startswith("Respond")]
    assert rig.facts.activities[0].outcome == "lost"


async def test_start_to_close_stops_the_attempt_and_leaves_recent_progress(app, rig, reasons):
    async with rig.running(app):
        task = rig.schedule("work", start_to_close=100)
        await rig.advance(105)
    assert reasons == [(CancelReason.TIMED_OUT, 100)]
    assert (task.state, task.members["timeoutType"]) == ("TimedOut", "START_TO_CLOSE")
    assert int(task.members["details"]) >= 98


async def test_a_deadline_that_the_server_does_not_enforce_is_reported_as_a_failure(app, rig, reasons):
    async with rig.running(app):
        task = rig.schedule("work", meta={"start_to_close": 10})
        await rig.advance(12)
    assert task.failure["type"] == "TimeoutError"


@pytest.mark.parametrize("hang", [False, True], ids=["throttled", "unanswered"])
async def test_an_attempt_whose_heartbeats_all_fail_is_told_to_stop_in_time(app, rig, reasons, hang):
    fault = (lambda _: asyncio.Event().wait()) if hang else ServiceError("", code="ThrottlingException")
    rig.faults[HEARTBEAT] = itertools.repeat(fault)
    async with rig.running(app):
        task = rig.schedule("work", heartbeat=3)
        await rig.advance(10)
    assert reasons == [(CancelReason.TIMED_OUT, 3)]
    assert task.state == "TimedOut"
    assert hang or (HEARTBEAT, True) in rig.facts.retries


async def test_an_attempt_that_hangs_past_its_deadline_loses_its_slot(app, rig):
    @app.activity
    async def fetch(hang: bool) -> None:
        if hang:
            await asyncio.Event().wait()

    async with rig.running(app, max_activities=1):
        rig.schedule("fetch", hang=True, start_to_close=10)
        after = rig.schedule("fetch", hang=False)
        await rig.advance(69)
        assert after.state == "Scheduled"
        await rig.advance(2)
    assert after.state == "Completed"
