import asyncio
import threading

import pytest

import swfkit
from swfkit import activity
from swfkit.protocol.events import attributes
from tests.integration.worker.rig import DOMAIN, until

ONCE = swfkit.Retry(attempts=1)


@pytest.fixture
def client(app, rig):
    return rig.worker(app).client


async def finish(rig, run, most=600):
    """Move time on until the run has closed, and return its result and its events."""
    request = {"domain": DOMAIN, "execution": {"workflowId": run.id, "runId": run.run_id}}
    for _ in range(most):
        await rig.advance(1)
        events = rig.swf.call("GetWorkflowExecutionHistory", request)["events"]
        if events[-1]["eventType"] in ("WorkflowExecutionCompleted", "WorkflowExecutionFailed"):
            return await run.result(), events
    pytest.fail(f"The run is still open: {events[-3:]}")


def timeouts(events):
    return [attributes(event)["timeoutType"] for event in events if event["eventType"].endswith("TimedOut")]


async def test_a_run_started_between_two_deciders_has_no_decision_task_time_out(app, rig, client):
    @app.workflow
    async def steps() -> int:
        await asyncio.sleep(2)
        return 1

    async with rig.running(app, register=True) as first:
        first.stop()
        async with rig.running(app):
            result, events = await finish(rig, await client.start(steps))
    assert (result, timeouts(events)) == (1, [])
    assert {report.workflow for report in rig.facts.decisions} == {"steps"}


async def test_an_activity_that_an_old_worker_lacks_is_completed_by_a_new_one(app, rig, client):
    old = swfkit.App(domain=DOMAIN)

    @old.activity
    async def ship() -> None: ...

    @app.activity(retry=ONCE)
    async def gift_wrap() -> str:
        return "wrapped"

    @app.workflow
    async def order() -> str:
        return await gift_wrap()

    async with rig.running(app, register=True, roles="deciders"):
        async with rig.running(old):
            run = await client.start(order)
            await rig.advance(5)
        assert rig.facts.activities[0].outcome == "unknown type"
        async with rig.running(app, roles="activities"):
            assert (await finish(rig, run))[0] == "wrapped"


@pytest.mark.parametrize("how", ["fails", "is drained", "is killed"])
async def test_a_retry_gets_the_last_progress_and_the_same_key(app, rig, client, how):
    attempts = []

    @app.activity(heartbeat=2, retry=ONCE if how == "is drained" else swfkit.Retry(attempts=2))
    async def upload() -> int:
        info = activity.info()
        attempts.append((info.idempotency_key, rig.time()))
        if info.progress is None:
            await activity.heartbeat(41)
            await activity.sleep(5 if how == "fails" else 1000)
            raise OSError
        return info.progress + 1

    @app.workflow
    async def backup() -> int:
        return await upload()

    async with rig.running(app, register=True, roles="deciders"):
        async with rig.running(app, roles="activities", grace=0, max_activities=1) as worker:
            run = await client.start(backup)
            await rig.advance(10)
            if how == "is drained":
                worker.stop()
                await rig.advance()
        gone = rig.time()
        async with rig.running(app, roles="activities"):
            result, events = await finish(rig, run)
    (first_key, _), (second_key, retried) = attempts
    assert (result, first_key) == (42, second_key)
    assert timeouts(events) == (["HEARTBEAT"] if how == "is killed" else [])
    assert retried <= gone + 2 + 1


async def test_queue_latency_counts_each_attempts_wait_for_a_worker_and_nothing_else(app, rig, client):
    @app.activity(retry=swfkit.Retry(initial=10))
    async def charge() -> None:
        await activity.sleep(5)
        if activity.info().attempt == 1:
            raise OSError

    @app.workflow
    async def order() -> None:
        await charge()

    async with rig.running(app, register=True, roles="deciders"):
        run = await client.start(order)
        await rig.advance(90)
        async with rig.running(app, roles="activities"):
            await finish(rig, run)
    assert [report.queue_seconds for report in rig.facts.activities] == pytest.approx([90, 0], abs=0.01)


async def test_a_sync_activity_outlasts_its_heartbeat_timeout_until_its_worker_is_killed(app, rig, client):
    attempts, release = [], threading.Event()

    @app.activity(heartbeat=2)
    def block() -> int:
        attempts.append(rig.time())
        release.wait()
        return activity.info().attempt

    @app.workflow
    async def blocking() -> int:
        return await block()

    async with rig.running(app, register=True, roles="deciders"):
        async with rig.running(app, roles="activities") as worker:
            run = await client.start(blocking)
            try:
                await until(lambda: attempts)
                await rig.advance(10)
                assert not timeouts(await run.history())
                worker.running.cancel()
                await rig.settle()
            finally:
                release.set()
        async with rig.running(app, roles="activities"):
            await rig.advance(2 + 1)
            await until(lambda: rig.facts.activities)
            result, events = await finish(rig, run)
    assert (result, timeouts(events)) == (2, ["HEARTBEAT"])


async def test_a_decider_opens_resources_for_its_first_local_activity(app, rig, client):
    steps = []

    @app.resource
    async def prices():
        steps.append("open")
        if len(steps) == 1:
            raise OSError("not yet")
        yield {"tea": 3}
        steps.append("close")

    @app.activity(local=True)
    async def price(item: str) -> int:
        assert activity.info().token == ""
        return prices.get()[item]

    @app.workflow
    async def quote() -> int:
        return await price("tea") + await price("tea")

    async with rig.running(app, register=True, roles="deciders"):
        assert not steps
        assert (await finish(rig, await client.start(quote)))[0] == 6
    assert steps == ["open", "open", "close"]
    assert [(r.outcome, r.task_list) for r in rig.facts.activities] == [
        ("failed", None),
        *[("completed", None)] * 2,
    ]


async def test_a_local_activity_is_timed_out_even_if_it_never_looks(app, rig, client):
    @app.activity(local=True, start_to_close=1, retry=ONCE)
    async def hang() -> None:
        await asyncio.Event().wait()

    @app.workflow
    async def careful() -> str:
        try:
            await hang()
        except swfkit.ActivityError as error:
            return error.cause.type
        return "finished"

    async with rig.running(app, register=True, roles="deciders") as worker:
        assert (await finish(rig, await client.start(careful)))[0] == "TimeoutError"
        await rig.advance(60)
        assert not worker.attempts


async def test_a_person_completes_an_activity_by_its_token_days_later(app, rig, client):
    tokens = []

    @app.activity(heartbeat=None, start_to_close=7 * 86_400)
    async def approve() -> bool:
        tokens.append(activity.info().token)
        activity.complete_later()

    @app.workflow
    async def expense() -> bool:
        return await approve()

    async with rig.running(app, register=True):
        run = await client.start(expense)
        await until(lambda: tokens)
        rig.time.advance(2 * 86_400)
        await rig.advance(1)
        await client.activity(approve, tokens[0]).complete(True)
        assert (await finish(rig, run))[0] is True
