import asyncio
import dataclasses
from itertools import accumulate

import pytest
import structlog

import swfkit
from swfkit import activity, workflow
from swfkit.local import Rate
from tests.integration.engine.reading import of, send


def limit(swf, **changes):
    swf.local.behaviour = dataclasses.replace(swf.local.behaviour, **changes)


def most_open(events, opens, closes):
    return max(accumulate((e["eventType"] == opens) - (e["eventType"] == closes) for e in events))


@pytest.mark.once
async def test_3000_activities_give_every_result_in_order_with_at_most_1000_open(swf, app):
    @app.activity
    async def double(n: int) -> int:
        return 2 * n

    @app.workflow
    async def main() -> list[int]:
        return await asyncio.gather(*map(double, range(3000)))

    run = await (await swf.serve(app)).start(main)
    assert await run.result() == list(range(0, 6000, 2))
    events = swf.events(run)
    assert most_open(events, "ActivityTaskScheduled", "ActivityTaskCompleted") == 1000
    assert not [each for each in of(events, "ScheduleActivityTaskFailed") if "OPEN" in each["cause"]]


@pytest.mark.once
async def test_1500_children_finish_within_the_start_rate(swf, app):
    @app.workflow
    async def child(n: int) -> int:
        return -n

    @app.workflow
    async def main() -> list[int]:
        return await asyncio.gather(*map(child, range(1500)))

    run = await (await swf.serve(app)).start(main)
    assert await run.result() == [-n for n in range(1500)]
    assert 0 < len(of(swf.events(run), "StartChildWorkflowExecutionFailed")) < 700


async def test_only_refused_schedules_are_sent_again_after_a_timer_with_no_attempt_spent(swf, app):
    @app.activity(retry=swfkit.Retry(attempts=1))
    async def attempt() -> int:
        return activity.info().attempt

    @app.workflow
    async def main() -> list[int]:
        return await asyncio.gather(*(attempt() for _ in range(10)))

    limit(swf, decision_rates={"ScheduleActivityTask": Rate(7, 7)})
    run = await (await swf.serve(app, max_cached_runs=0)).start(main)
    assert await run.result() == [1] * 10
    events = swf.events(run)
    refused = [each["activityId"] for each in of(events, "ScheduleActivityTaskFailed")]
    fired = next(index for index, event in enumerate(events) if event["eventType"] == "TimerFired")
    assert len(refused) == 3
    assert [each["activityId"] for each in of(events[fired:], "ActivityTaskScheduled")] == refused
    assert len(of(events, "ActivityTaskScheduled")) == 10


@pytest.mark.once
async def test_commands_past_one_requests_size_follow_in_later_responses(swf, app):
    @app.activity
    async def size(text: str) -> int:
        return len(text)

    @app.workflow
    async def main() -> int:
        return sum(await asyncio.gather(*(size("é" * 15_000) for _ in range(30))))

    run = await (await swf.serve(app, max_cached_runs=0)).start(main)
    assert await run.result() == 450_000
    scheduled = of(swf.events(run), "ActivityTaskScheduled")
    assert len({each["decisionTaskCompletedEventId"] for each in scheduled}) >= 3


@pytest.mark.once
async def test_a_timer_held_back_by_the_open_limit_keeps_its_deadline(swf, app):
    async def sleep(seconds):
        began = workflow.now()
        await asyncio.sleep(seconds)
        return round((workflow.now() - began).total_seconds())

    @app.workflow
    async def main() -> list[int]:
        long = asyncio.gather(*(sleep(1000) for _ in range(1200)))
        await workflow.wait_until(lambda: True)
        first = await sleep(5)
        return [first, await sleep(20), *sorted(set(await long))]

    run = await (await swf.serve(app)).start(main)
    assert await run.result() == [5, 20, 1000]
    assert not of(swf.events(run), "StartTimerFailed")


@pytest.mark.once
async def test_a_history_near_the_limit_is_reported_and_continue_as_new_falls_due(swf, app):
    go = swfkit.Signal[None]("go")

    @app.workflow
    async def main() -> list[bool]:
        due = [workflow.info().continue_as_new_due]
        await go.receive()
        await asyncio.sleep(1)
        return [*due, workflow.info().continue_as_new_due]

    with structlog.testing.capture_logs() as logs:
        run = await (await swf.serve(app)).start(main)
        await swf.settle()
        for _ in range(15_000):
            send(swf, run.id, "go")
        assert await run.result() == [False, True]
    assert [log["limit"] for log in logs if "nearing" in log["event"]] == [25_000]


@pytest.mark.parametrize("denied", ["StartTimer", "CompleteWorkflowExecution", "RecordMarker"])
async def test_a_denied_decision_stalls_the_run_and_does_not_fill_its_history(swf, app, denied):
    @app.workflow
    async def main() -> str:
        workflow.record_marker("note")
        await asyncio.sleep(1)
        return "done"

    swf.allow_stalls()
    limit(swf, denied=frozenset({denied}))
    run = await (await swf.serve(app)).start(main)
    with pytest.raises(swfkit.WorkflowStalledError, match="IAM"):
        await run.result()
    await swf.advance(60)
    assert len(swf.events(run)) < 80
    limit(swf, denied=frozenset())
    if swf.local.runs()[0].is_open:
        await run.resume()
    assert await run.result() == "done"


async def test_a_wake_timer_that_is_refused_for_its_rate_is_not_sent_again_at_once(swf, app):
    @app.workflow
    async def main() -> None:
        await asyncio.gather(*(asyncio.sleep(5) for _ in range(5)))

    limit(swf, history_limit=200, decision_rates={"StartTimer": Rate(2, 1)})
    run = await (await swf.serve(app)).start(main)
    await run.result()
    assert of(swf.events(run), "StartTimerFailed")


@pytest.mark.once
async def test_one_wake_timer_is_open_however_often_its_time_moves(swf, app):
    sleep = swfkit.Signal[int]("sleep")

    @app.workflow
    async def main() -> None:
        tasks = [asyncio.create_task(asyncio.sleep(10**6)) for _ in range(900)]
        async for seconds in sleep:
            tasks.append(asyncio.create_task(asyncio.sleep(seconds)))

    run = await (await swf.serve(app)).start(main)
    for number in range(110):
        await run.signal(sleep, 100_000 - 100 * number)
        await swf.advance(1)
    events = swf.events(run)
    assert len(of(events, "TimerStarted")) - len(of(events, "TimerCanceled")) == 901
    assert not of(events, "StartTimerFailed")


@pytest.mark.once
async def test_the_wait_of_a_run_with_a_denied_marker_grows(swf, app):
    @app.workflow
    async def main() -> None:
        workflow.record_marker("note")
        await asyncio.sleep(10**6)

    swf.allow_stalls()
    limit(swf, denied=frozenset({"RecordMarker"}))
    run = await (await swf.serve(app)).start(main)
    await swf.advance(3600)
    assert 5 < len(of(swf.events(run), "RecordMarkerFailed")) < 15
