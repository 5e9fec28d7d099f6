import asyncio
from itertools import pairwise

import pytest

import swfkit
from swfkit import activity, workflow
from tests.integration.engine.reading import of, story


async def test_each_task_spends_its_own_attempts_and_both_errors_reach_the_caller(swf, app):
    @app.activity(retry=swfkit.Retry(attempts=3))
    async def a() -> None:
        raise ValueError("a broke")

    @app.activity(retry=swfkit.Retry(attempts=1))
    async def b() -> None:
        raise KeyError("b broke")

    @app.workflow
    async def main() -> None:
        tasks = [asyncio.create_task(a()), asyncio.create_task(b())]
        raise ExceptionGroup("both", await asyncio.gather(*tasks, return_exceptions=True))

    run = await (await swf.serve(app)).start(main)
    with pytest.raises(swfkit.WorkflowError, match=r"after 3 attempts.*a broke.*after 1 attempt.*b broke"):
        await run.result()
    lines = story(swf.events(run))
    assert (lines.count("a failed"), lines.count("b failed")) == (3, 1)


async def test_a_failure_arrives_with_type_message_data_traceback_and_cause(swf, app):
    @app.activity
    async def charge() -> None:
        try:
            int("x")
        except ValueError as error:
            raise swfkit.ApplicationError(
                "declined", type="Declined", data={"code": 51}, retryable=False
            ) from error

    @app.workflow
    async def main() -> None:
        await charge()

    with pytest.raises(swfkit.WorkflowError) as caught:
        await (await swf.serve(app)).execute(main)
    failed = caught.value.cause
    assert isinstance(failed, swfkit.ActivityError)
    assert (failed.activity, failed.attempts, failed.timeout) == ("charge", 1, None)
    assert (failed.cause.type, failed.cause.message, failed.cause.data) == (
        "Declined",
        "declined",
        {"code": 51},
    )
    assert failed.cause.traceback.splitlines()[0].endswith("in charge")
    assert failed.cause.cause.type == "ValueError"


async def test_waits_grow_with_jitter_and_the_key_stays_the_same(swf, app):
    keys, times = [], []

    @app.activity(retry=swfkit.Retry(attempts=5, initial=100, multiplier=3, maximum=1000))
    async def flaky() -> int:
        keys.append(activity.info().idempotency_key)
        times.append(swf.clock.now())
        if activity.info().attempt < 5:
            raise OSError
        return activity.info().attempt

    @app.workflow
    async def main() -> int:
        return await flaky.options(id="mine")()

    run = await (await swf.serve(app)).start(main)
    assert await run.result() == 5
    for (before, after), full in zip(pairwise(times), [100, 300, 900, 1000], strict=True):
        assert 0.8 * full <= after - before <= full + 1
    assert len(set(keys)) == 1
    ids = [each["activityId"] for each in of(swf.events(run), "ActivityTaskScheduled")]
    assert ids == ["mine", "mine~2", "mine~3", "mine~4", "mine~5"]


async def test_a_listed_type_is_not_retried_and_an_activity_can_set_the_wait(swf, app):
    @app.activity(retry=swfkit.Retry(non_retryable=[PermissionError]))
    async def call() -> None:
        if activity.info().attempt == 1:
            raise swfkit.ApplicationError("busy", retry_after=77)
        raise PermissionError

    @app.workflow
    async def main() -> None:
        await call()

    run = await (await swf.serve(app)).start(main)
    with pytest.raises(swfkit.WorkflowError, match="after 2 attempts"):
        await run.result()
    assert [each["startToFireTimeout"] for each in of(swf.events(run), "TimerStarted")] == ["77"]


async def test_a_backlog_never_fails_work_unless_a_queue_timeout_is_set(swf, app):
    @app.activity
    async def work() -> None: ...

    @app.workflow
    async def main() -> list[object]:
        patient = work.options(task_list="elsewhere").start()
        try:
            await work.options(task_list="elsewhere", schedule_to_start=60)()
        except swfkit.ActivityError as error:
            await asyncio.sleep(100 * 86400)
            return [error.timeout, error.attempts, patient.done()]
        return []

    assert await (await swf.serve(app)).execute(main) == ["SCHEDULE_TO_START", 1, False]


@pytest.mark.parametrize("local", [False, True])
async def test_an_oversized_result_fails_that_call_once(swf, app, local):
    @app.activity(local=local)
    async def big() -> str:
        return "x" * 40_000

    @app.workflow
    async def main() -> None:
        await big()

    with pytest.raises(swfkit.WorkflowError, match=r"after 1 attempt.*32,768"):
        await (await swf.serve(app)).execute(main)


async def test_an_oversized_input_fails_that_call_and_spares_its_neighbours(swf, app):
    inbox = swfkit.Signal[str]("inbox")

    @app.activity
    async def size(text: str) -> int:
        return len(text)

    @app.workflow
    async def child(text: str) -> None: ...

    @app.workflow
    async def main() -> list[str]:
        big = "é" * 20_000
        calls = [size(big), size("ok"), child(big), workflow.external("other").signal(inbox, big)]
        return [
            f"{type(r).__name__} {'32,768' in str(r)}"
            for r in await asyncio.gather(*calls, return_exceptions=True)
        ]

    assert await (await swf.serve(app, max_cached_runs=0)).execute(main) == [
        "ActivityError True",
        "int False",
        "ChildWorkflowError True",
        "ExternalWorkflowError True",
    ]


async def test_an_unregistered_type_is_waited_for_and_a_deprecated_one_fails(swf, app):
    @app.activity_stub(name="later", task_list="other")
    async def later() -> int: ...

    @app.activity
    async def old() -> None: ...

    @app.workflow
    async def main() -> list[object]:
        (error,) = await asyncio.gather(old(), return_exceptions=True)
        return [error.cause.type, await later()]

    client = await swf.serve(app)
    await client.deprecate(old)
    run = await client.start(main)
    await swf.advance(600)
    other = swfkit.App(domain="test", task_list="other")

    @other.activity(name="later")
    async def implementation() -> int:
        return activity.info().attempt

    await swf.serve(other)
    assert await run.result() == ["ACTIVITY_TYPE_DEPRECATED", 1]
