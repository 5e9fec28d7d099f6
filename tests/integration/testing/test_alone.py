import asyncio
import threading
from dataclasses import dataclass

import pytest

import swfkit
from swfkit import CancelReason, activity
from swfkit.testing import ActivityRun, Stuck

app = swfkit.App(domain="alone")
journal = swfkit.Resource[list]("journal")


@dataclass
class Copied:
    rows: int


@app.activity
async def copy(rows: int) -> Copied:
    try:
        for row in range(activity.info().progress or 0, rows):
            await activity.sleep(60)
            await activity.heartbeat(row + 1)
    except swfkit.CancellationRequested:
        await activity.heartbeat("cleaned up")
        raise
    return Copied(rows)


@app.activity
def copy_sync(rows: int) -> Copied:
    assert threading.current_thread() is not threading.main_thread()
    try:
        for row in range(activity.info().progress or 0, rows):
            activity.sleep_sync(60)
            activity.heartbeat_sync(row + 1)
    except swfkit.CancellationRequested:
        activity.heartbeat_sync("cleaned up")
        raise
    return Copied(rows)


@app.resource
def pool():
    journal.get().append("opened")
    try:
        yield "pool"
    finally:
        journal.get().append("closed")


@app.activity
async def query() -> str:
    journal.get().append(pool.get())
    raise LookupError("no such row")


@app.activity
async def listen() -> None:
    with activity.cancellable():
        journal.get().set()
        await asyncio.sleep(3600)


@app.activity(heartbeat=None)
async def approve() -> bool:
    activity.complete_later()


@app.activity
async def wrong() -> Copied:
    return "many"


@app.activity_stub
def foreign() -> None: ...


both = pytest.mark.parametrize("copier", [copy, copy_sync], ids=["async", "sync"])


@both
async def test_it_gives_the_result_and_the_heartbeats_and_skips_sleeps(copier):
    run = ActivityRun(copier)
    assert await run(3) == Copied(3)
    assert (run.heartbeats, run.seconds) == ([1, 2, 3], 180)


@both
async def test_a_retry_sees_the_earlier_progress_and_has_the_same_key(copier):
    run = ActivityRun(copier, attempt=2, progress=2)
    await run(4)
    assert (run.heartbeats, run.info.attempt) == ([3, 4], 2)
    assert run.info.idempotency_key == ActivityRun(copier).info.idempotency_key


@both
@pytest.mark.parametrize(("when", "rows"), [({}, []), ({"at_heartbeat": 2}, [1, 2]), ({"after": 90}, [1])])
async def test_it_is_cancelled_once_at_the_chosen_point(copier, when, rows):
    run = ActivityRun(copier)
    run.cancel(CancelReason.WORKER_STOPPING, **when)
    with pytest.raises(swfkit.CancellationRequested) as caught:
        await run(10)
    assert caught.value.reason is CancelReason.WORKER_STOPPING
    assert run.heartbeats == [*rows, "cleaned up"]


@both
async def test_it_is_asked_to_stop_at_its_start_to_close(copier):
    run = ActivityRun(copier.options(start_to_close=150))
    with pytest.raises(swfkit.CancellationRequested, match="timed out"):
        await run(10)
    assert (run.heartbeats, run.seconds) == ([1, 2, "cleaned up"], 150)


async def test_a_cancel_interrupts_a_real_wait():
    listening = asyncio.Event()
    run = ActivityRun(listen, resources={journal: listening})
    task = asyncio.create_task(run())
    await listening.wait()
    run.cancel()
    with pytest.raises(swfkit.CancellationRequested, match="requested"):
        await task


async def test_an_attempt_that_hangs_fails_the_test_and_is_ended():
    before = asyncio.all_tasks()
    with pytest.raises(Stuck, match=r"(?s)listen is holding time still.*asyncio\.sleep\(3600\)"):
        await ActivityRun(listen, resources={journal: asyncio.Event()}, patience=0.05)()
    assert asyncio.all_tasks() == before


async def test_the_apps_resources_are_closed_and_the_activitys_own_exception_escapes():
    entries = []
    with pytest.raises(LookupError, match="no such row"):
        await ActivityRun(query, app=app, resources={journal: entries})()
    assert entries == ["opened", "pool", "closed"]


async def test_completing_later_is_noted():
    run = ActivityRun(approve)
    assert await run() is None
    assert run.deferred


async def test_arguments_and_results_are_held_to_their_types():
    with pytest.raises(swfkit.PayloadError, match="copy"):
        await ActivityRun(copy)("three")
    with pytest.raises(swfkit.PayloadError, match="result of wrong"):
        await ActivityRun(wrong)()


async def test_misuse_is_named():
    for not_runnable in (foreign, copy.fn):
        with pytest.raises(TypeError, match="an activity that has code"):
            ActivityRun(not_runnable)
    run = ActivityRun(copy)
    with pytest.raises(ValueError, match="either at_heartbeat"):
        run.cancel(at_heartbeat=1, after=1)
    await run(1)
    with pytest.raises(RuntimeError, match="one attempt"):
        await run(1)
