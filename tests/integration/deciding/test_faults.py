import pytest

import swfkit
from swfkit import activity
from swfkit.errors import ServiceError
from swfkit.local import Fault
from tests.integration.deciding.tap import HISTORY, POLL, RESPOND, closed, feed, number, timeouts
from tests.integration.engine.reading import send

END = swfkit.Signal[None]("end")


@pytest.fixture
def counting(app):
    @app.workflow
    async def counting() -> list[int]:
        await END.receive()
        return number.drain()

    return counting


@pytest.mark.parametrize("failures", [1, None], ids=["once", "past the timeout"])
async def test_nothing_is_decided_until_the_second_page_of_three_arrives(swf, app, tap, counting, failures):
    client = await swf.connect(app)
    run = await client.start(counting)
    send(swf, run.id, "end")
    for n in range(2_500):
        send(swf, run.id, "number", str(n))
    fault = swf.faults.server_error(POLL, skip=1, times=failures)
    await swf.serve(app, max_decisions=1, max_cached_runs=0)
    await swf.advance(29)
    assert fault.fired
    assert len(tap.requests(RESPOND)) == (failures or 0)
    fault.clear()
    if not failures:
        fault = swf.faults.server_error(POLL, times=None)
        await swf.advance(2)
        fault.clear()
    assert await run.result() == list(range(2_500))
    assert timeouts(swf, run) == ([] if failures else ["START_TO_CLOSE"])


@pytest.mark.parametrize("operation", [POLL, HISTORY])
async def test_nothing_is_decided_from_a_history_with_a_gap(swf, app, tap, counting, operation):
    async def drop_a_signal(reply):
        events = reply["events"]
        first = next(event for event in events if event["eventType"] == "WorkflowExecutionSignaled")
        return {**reply, "events": [event for event in events if event is not first]}

    client = await swf.serve(app, max_cached_runs=1)
    run = await client.start(counting)
    await feed(swf, run, 1)
    await client.start(counting)
    await swf.settle()
    tap.on_next(operation, drop_a_signal)
    send(swf, run.id, "number", "2")
    await swf.settle()
    send(swf, run.id, "end")
    await closed(swf, run)
    assert await run.result() == [1, 2]


async def test_a_history_that_never_catches_up_leaves_the_task_to_come_back_whole(swf, app, tap, doubling):
    async def lag(reply):
        tap.on_next(HISTORY, lag)
        return {"events": reply["events"][:1]}

    client = await swf.serve(app, observer=tap, max_cached_runs=1)
    run, _ = await client.start(doubling, 1), await client.start(doubling, 1)
    tap.on_next(HISTORY, lag)
    await feed(swf, run, 1)
    await closed(swf, run)
    assert timeouts(swf, run) == ["START_TO_CLOSE"]
    assert [report.outcome for report in tap.reports[2:]] == ["lost", "decided", "closed"]


@pytest.mark.parametrize("cache", [0, 10])
async def test_a_lost_reply_to_each_response_repeats_nothing(swf, app, tap, double, logs, cache):
    ran = []

    @app.activity(local=True)
    async def note(n: int) -> int:
        ran.append(n)
        return n

    @app.workflow
    async def main() -> int:
        return await note(await double(await note(await double(1))))

    swf.faults.reset_after(RESPOND, times=None)
    run = await (await swf.serve(app, observer=tap, max_cached_runs=cache)).start(main)
    await run.signal(number, 0)
    assert await run.result() == 4
    await swf.advance(1)
    assert (ran, len(swf.events(run, "ActivityTaskScheduled")), timeouts(swf, run)) == ([2, 4], 2, [])
    assert not cache or "miss" not in tap.cache
    assert {report.outcome for report in tap.reports} == {"decided", "closed"}
    assert [entry["signals"] for entry in logs if "unread" in entry["event"]] == [{"number": 1}]


async def test_a_response_that_came_too_late_is_decided_again_from_history(swf, app, tap, doubling):
    run = await (await swf.serve(app, observer=tap)).start(doubling, 1)
    swf.faults.time_out_decision(skip=1)
    await feed(swf, run, 1)
    assert await run.result() == [2]
    assert sorted((report.cache, report.outcome) for report in tap.reports) == [
        ("hit", "closed"),
        ("hit", "lost"),
        ("miss", "decided"),
        ("new", "decided"),
    ]
    assert len(swf.events(run, "ActivityTaskScheduled")) == 1


async def test_a_response_that_swf_finds_invalid_stalls_the_run_and_is_not_reused(swf, app, doubling):
    request = swf.local.request

    async def refuse_activities(operation, params, **size):
        if "ScheduleActivityTask" in str(params):
            raise Fault("ValidationException", "Not like that")
        return await request(operation, params, **size)

    swf.allow_stalls()
    swf.local.request = refuse_activities
    run = await (await swf.serve(app)).start(doubling, 1)
    await feed(swf, run, 1)
    assert [type(error) for error in swf.stalls] == [ServiceError]
    swf.local.request = request
    assert (await run.result(through_stalls=True), timeouts(swf, run)) == ([2], [])


@pytest.fixture
def slow(app):
    @app.activity(local=True, retry=swfkit.Retry(attempts=1))
    async def slow(seconds: int) -> int:
        await activity.sleep(seconds)
        return seconds

    @app.workflow
    async def slowly() -> int:
        return await slow(await number.receive())

    return slowly


async def test_a_late_reply_to_one_task_does_not_stop_the_next_tasks_local_activity(swf, app, tap, slow):
    tap.delay_next(RESPOND, 1)
    run = await (await swf.serve(app)).start(slow)
    await feed(swf, run, 2)
    assert await run.result() == 2


async def test_a_task_that_arrives_after_its_successor_holds_up_nothing(swf, app, tap, slow):
    run = await (await swf.serve(app)).start(slow)
    await swf.settle()
    tap.delay_next(POLL, 31)
    await feed(swf, run, 5)
    assert (await run.result(), timeouts(swf, run)) == (5, ["START_TO_CLOSE"])
    await swf.settle()
    assert swf.workers[0].status().decisions == 0


async def test_a_local_activity_of_a_cached_run_outlasts_a_long_outage(swf, app, tap, slow):
    client = await swf.serve(app, observer=tap, max_decisions=2)
    first, second = await client.start(slow.options(priority=1)), await client.start(slow)
    await feed(swf, second, 30)
    outage = swf.faults.server_error(POLL, times=None)
    await swf.advance(900)
    await feed(swf, first, 1)
    outage.clear()
    await closed(swf, second)
    assert (await first.result(), await second.result()) == (1, 30)
