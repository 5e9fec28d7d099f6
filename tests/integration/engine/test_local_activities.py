import asyncio
import uuid

import pytest

import swfkit
from swfkit import activity, workflow
from tests.integration.engine.reading import of, send, while_deciding


@pytest.mark.parametrize("cache", [0, 10])
async def test_each_step_is_one_marker_that_precedes_what_depends_on_it(swf, app, cache):
    ran = []

    @app.activity(local=True)
    def double(n: int) -> int:
        ran.append(n)
        return 2 * n

    @app.activity
    async def remote(n: int, key: uuid.UUID) -> uuid.UUID:
        return key

    @app.workflow
    async def main() -> list[object]:
        key = await workflow.side_effect(uuid.uuid4, uuid.UUID)
        n = await double(await double(1))
        return [await remote(n, key) == key, await double(n)]

    run = await (await swf.serve(app, max_cached_runs=cache)).start(main)
    assert await run.result() == [True, 8]
    assert ran == [1, 2, 4]
    kinds = [e["eventType"] for e in swf.events(run) if not e["eventType"].startswith("Decision")]
    assert kinds[1:5] == ["MarkerRecorded"] * 3 + ["ActivityTaskScheduled"]
    assert kinds[-2:] == ["MarkerRecorded", "WorkflowExecutionCompleted"]


@pytest.mark.parametrize("cache", [0, 10])
async def test_a_slow_one_runs_once_and_never_times_out_a_decision_task(swf, app, cache):
    ran = []

    @app.activity(local=True)
    async def slow() -> str:
        ran.append(1)
        await activity.sleep(200)
        return "done"

    @app.workflow
    async def main() -> str:
        return await slow()

    run = await (await swf.serve(app, max_cached_runs=cache)).start(main)
    assert await run.result() == "done"
    assert ran == [1]
    assert not of(swf.events(run), "DecisionTaskTimedOut")
    assert len(swf.events(run)) < 100


async def test_it_is_retried_with_its_progress_and_can_be_cancelled(swf, app):
    cleaned = []

    @app.activity(local=True)
    async def work() -> None:
        if activity.info().attempt == 1:
            await activity.heartbeat("halfway")
            raise OSError
        try:
            await activity.sleep(3000)
        except swfkit.CancellationRequested:
            cleaned.append(activity.info().progress)
            raise

    @app.workflow
    async def main() -> bool:
        handle = work.start()
        await asyncio.sleep(30)
        handle.cancel()
        await asyncio.wait([handle])
        return handle.cancelled()

    assert await (await swf.serve(app)).execute(main)
    assert cleaned == ["halfway"]


async def test_a_refused_close_drains_the_late_signal_and_does_not_run_the_step_again(swf, app):
    ran, late = [], swfkit.Signal[str]("late")

    @app.activity(local=True)
    async def charge() -> int:
        ran.append(1)
        return len(ran)

    @app.workflow
    async def main() -> list[object]:
        return [await charge(), late.drain()]

    while_deciding(swf, 1, lambda run: send(swf, run.workflow_id, "late", "x"))
    assert await (await swf.serve(app)).execute(main) == [1, ["x"]]


@pytest.mark.once
async def test_results_past_one_requests_size_are_recorded_over_several_responses(swf, app):
    @app.activity(local=True)
    async def page(n: int) -> str:
        return f"{n:05}" * 5_000

    @app.workflow
    async def main() -> list[int]:
        return [int(text[:5]) for text in await asyncio.gather(*map(page, range(60)))]

    run = await (await swf.serve(app, max_cached_runs=0)).start(main)
    assert await run.result() == list(range(60))
    markers = of(swf.events(run), "MarkerRecorded")
    assert len(markers) == 60
    assert len({marker["decisionTaskCompletedEventId"] for marker in markers}) >= 3


async def test_one_with_a_chosen_id_can_be_called_twice(swf, app, act, done):
    @app.workflow
    async def main() -> None:
        for name in "aab":
            await act.options(local=True, id="step")(name)
        await asyncio.sleep(5)

    await (await swf.serve(app)).execute(main)
    assert done == ["a", "a", "b"]
