import asyncio

import pytest

from swfkit.protocol.events import attributes
from swfkit.testing import Behaviour
from tests.integration.deciding.tap import HISTORY, POLL, RESPOND, behave, closed, feed, number, timeouts
from tests.integration.engine.reading import send


def lists(swf, run):
    return [attributes(event)["taskList"]["name"] for event in swf.events(run, "DecisionTaskScheduled")]


async def test_a_cached_run_fetches_only_its_new_events(swf, app, tap, doubling):
    run = await (await swf.serve(app, observer=tap)).start(doubling, 10)
    await feed(swf, run, *range(10))
    assert tap.cache == ["new"] + ["hit"] * 20
    assert max(len(task["events"]) for task in tap.replies(POLL)) == 7
    assert not tap.requests(HISTORY)
    assert swf.workers[0].status().cached_runs == 0
    assert await run.result() == list(range(0, 20, 2))


async def test_with_the_cache_off_a_run_stays_on_its_own_list(swf, app, tap, doubling):
    run = await (await swf.serve(app, observer=tap, max_cached_runs=0)).start(doubling, 2)
    await feed(swf, run, 1, 2)
    assert tap.cache == ["new"] + ["miss"] * 4
    assert not tap.requests(HISTORY)
    assert not any("taskList" in response for response in tap.requests(RESPOND))
    assert await run.result() == [2, 4]


@pytest.mark.parametrize("lag", [0, 10])
async def test_two_runs_take_turns_in_a_cache_of_one_even_if_history_lags(swf, app, tap, doubling, lag):
    swf.faults.stale_reads(events=lag)
    client = await swf.serve(app, observer=tap, max_cached_runs=1)
    runs = [await client.start(doubling, 3) for _ in range(2)]
    for n in range(6):
        await feed(swf, runs[n % 2], n)
        await swf.advance(1)
        assert swf.workers[0].status().cached_runs <= 1
    assert tap.cache == ["new", "new", *["miss", "hit"] * 6]
    assert len(tap.requests(HISTORY)) == (12 if lag else 6)
    assert [await run.result() for run in runs] == [[0, 4, 8], [2, 6, 10]]
    assert not any(timeouts(swf, run) for run in runs)


async def test_the_least_recently_used_run_makes_room(swf, app, tap, doubling):
    client = await swf.serve(app, observer=tap, max_cached_runs=2)
    busy, idle = await client.start(doubling, 9), await client.start(doubling, 9)
    await feed(swf, busy, 1)
    await client.start(doubling, 9)
    await feed(swf, busy, 1)
    await feed(swf, idle, 1)
    assert tap.cache[-4:] == ["hit", "hit", "miss", "hit"]


@pytest.mark.parametrize(
    "switches",
    [
        {"honours_overrides": False, "trim": "ignored"},
        {"trim": "ignored"},
        {"trim": "timestamp"},
        {"trim": "latest_started"},
        {"page_size": 2},
    ],
    ids=str,
)
async def test_the_cache_works_whatever_the_server_makes_of_stickiness(swf, app, tap, doubling, switches):
    behave(swf, **switches)
    run = await (await swf.serve(app, observer=tap)).start(doubling, 2)
    await feed(swf, run, 1)
    assert tap.cache == ["new", "hit", "hit"]
    swf.faults.lose_task(doubling)
    await feed(swf, run, 2)
    assert await run.result() == [2, 4]


async def test_a_cached_run_catches_up_with_what_another_worker_decided(swf, app, tap, doubling):
    behave(swf, honours_overrides=False)
    await swf.serve(app, observer=tap)
    run = await (await swf.serve(app, observer=tap)).start(doubling, 4)
    await feed(swf, run, 1, 2, 3, 4)
    takers = [attributes(event)["identity"] for event in swf.events(run, "DecisionTaskStarted")]
    assert takers[:4] == ["worker-1", "worker-2"] * 2
    assert tap.cache == ["new", "miss"] + ["hit"] * 7
    assert await run.result() == [2, 4, 6, 8]


async def test_a_dead_workers_run_moves_to_another_after_five_seconds(swf, app, doubling):
    run = await (await swf.serve(app)).start(doubling, 2)
    await feed(swf, run, 1)
    await swf.crash()
    await swf.serve(app)
    await feed(swf, run, 2)
    await closed(swf, run)
    assert (swf.clock.monotonic(), timeouts(swf, run)) == (5, ["SCHEDULE_TO_START"])
    assert await run.result() == [2, 4]


@pytest.mark.parametrize("survives", [True, False])
async def test_a_stopping_worker_hands_back_the_run_that_it_answers(swf, app, doubling, survives):
    behave(swf, override_survives_omission=survives)
    run = await (await swf.serve(app)).start(doubling, 2)
    await feed(swf, run, 1)
    swf.workers[0].stop()
    send(swf, run.id, "number", "2")
    await swf.deploy(app)
    assert await run.result() == [2, 4]
    assert [name == "work" for name in lists(swf, run)] == [True, False, False, False, True]
    assert not timeouts(swf, run)


@pytest.mark.swf(behaviour=Behaviour(throttle_calls=True))
async def test_a_cold_start_and_a_small_cache_stay_inside_the_history_quota(swf, app, tap):
    @app.workflow
    async def waiting() -> None:
        await asyncio.sleep(600)

    client = await swf.serve(app, observer=tap, max_cached_runs=10)
    await client.start(waiting)
    (start,) = tap.requests("StartWorkflowExecution")
    for n in range(1, 2_000):
        swf.local.call("StartWorkflowExecution", {**start, "workflowId": str(n)})
        if n == 1_500:
            await swf.settle()
            await swf.crash()
            await swf.serve(app, observer=tap, max_cached_runs=10)
    await swf.advance(660)
    runs = swf.runs()
    assert {run.close_status for run in runs} == {"COMPLETED"}
    assert tap.cache.count("miss") >= 1_990
    assert len(tap.requests(HISTORY)) <= 200
    assert not any("START_TO_CLOSE" in timeouts(swf, run) for run in runs)


async def test_misses_on_long_histories_time_out_no_task(swf, app, tap):
    @app.workflow
    async def waiting() -> None:
        await number.receive()
        await asyncio.sleep(600)

    client = await swf.serve(app, max_cached_runs=1)
    runs = [await client.start(waiting) for _ in range(60)]
    for run in runs:
        await feed(swf, run, *range(6))
    swf.faults.short_pages(1)
    await swf.advance(700)
    assert {run.close_status for run in swf.runs()} == {"COMPLETED"}
    assert not any("START_TO_CLOSE" in timeouts(swf, run) for run in runs)
