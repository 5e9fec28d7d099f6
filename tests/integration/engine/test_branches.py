"""Work in parallel branches, when the whole fails, is cancelled or ends."""

import asyncio

import pytest

import swfkit
from swfkit import workflow
from tests.integration.engine.reading import ending


@pytest.mark.parametrize("busy", ["in a step", "between steps"])
async def test_a_saga_stops_its_other_branches_before_it_undoes(swf, app, act, done, busy):
    @app.workflow
    async def main() -> None:
        async with workflow.Saga() as saga:

            async def pay():
                seconds = 100 if busy == "in a step" else 0
                await saga.step(act.start("hold", seconds, True), undo=lambda _: act("release", 50))
                await asyncio.sleep(10)
                await saga.step(act.start("charge"), undo=lambda _: act("refund"))

            await asyncio.gather(pay(), act("fail", 5))

    assert await ending(await (await swf.serve(app)).start(main)) == "FAILED"
    assert done == ["hold", "release"]


@pytest.mark.parametrize("how", ["task", "handle"])
async def test_a_compensation_waits_for_a_call_that_is_no_step(swf, app, act, done, how):
    @app.workflow
    async def main() -> None:
        bystander = act.start("outside", 500)
        try:
            async with workflow.Saga() as saga:
                saga.compensate(act, "void")
                charge = act if how == "task" else act.start
                await asyncio.gather(charge("charge", 100, True), act("fail", 5))
        finally:
            await bystander

    assert await ending(await (await swf.serve(app)).start(main)) == "FAILED"
    assert done == ["charge", "void", "outside"]


async def test_a_saga_that_has_been_undone_takes_no_further_step(swf, app, act, done):
    @app.workflow
    async def main() -> None:
        saga = workflow.Saga()
        with pytest.raises(swfkit.ActivityError):
            async with saga:
                await act("fail")
        await saga.step(act.start("charge"), undo=lambda _: act("refund"))

    assert await ending(await (await swf.serve(app)).start(main)) == "CANCELED"
    assert done == []


async def test_a_local_activity_cannot_be_a_step(swf, app, act, done):
    @app.workflow
    async def main() -> None:
        async with workflow.Saga() as saga:
            await saga.step(act.options(local=True).start("charge"), undo=lambda _: act("refund"))

    swf.allow_stalls()
    with pytest.raises(swfkit.WorkflowStalledError, match="leave no record"):
        await (await swf.serve(app)).execute(main)
    assert done == []


@pytest.mark.parametrize("shape", ["tasks", "handles", "nested", "failing handle"])
async def test_a_cancelled_gather_waits_for_every_outcome_and_then_raises(swf, app, act, done, shape):
    @app.workflow
    async def main() -> None:
        ship = (act.start if shape == "handles" else act)("ship", 1000, True)
        other = {"handles": "other", "failing handle": "fail"}.get(shape)
        quick = act.start(other, 50, other == "fail") if other else asyncio.sleep(1000)
        parts = [asyncio.gather(quick), asyncio.gather(ship)] if shape == "nested" else [quick, ship]
        try:
            await asyncio.gather(*parts)
        except asyncio.CancelledError:
            await act("refund")
            raise

    run = await (await swf.serve(app)).start(main)
    await swf.advance(5)
    await run.cancel()
    assert await ending(run) == "CANCELED"
    assert done == ["ship", "refund"]


@pytest.mark.parametrize("how", ["gathered", "left behind"])
async def test_a_failed_undo_in_a_branch_fails_the_run(swf, app, act, how):
    async def branch():
        async with workflow.Saga() as saga:
            await saga.step(act.start("charge"), undo=lambda _: act("fail"))
            await asyncio.sleep(1000)

    @app.workflow
    async def main() -> None:
        task = asyncio.create_task(branch())
        await asyncio.gather(asyncio.sleep(1000), *([task] if how == "gathered" else []))

    run = await (await swf.serve(app)).start(main)
    await swf.advance(5)
    await run.cancel()
    assert await ending(run) == "FAILED"


@pytest.mark.parametrize("ends_after", [8, 500], ids=["while the group fails", "after it has failed"])
@pytest.mark.parametrize("leftover", [True, False])
async def test_a_task_that_handles_its_groups_failures_can_be_cancelled(swf, app, act, ends_after, leftover):
    async def poll():
        while True:
            try:
                async with asyncio.TaskGroup() as group:
                    group.create_task(act("fail", 1))
                    group.create_task(act("slow", 1000))
            except* swfkit.ActivityError:
                pass
            await asyncio.sleep(3600)

    @app.workflow
    async def main() -> str:
        task = asyncio.create_task(poll())
        await asyncio.sleep(ends_after)
        if not leftover:
            task.cancel()
            await asyncio.wait([task])
        return "done"

    assert await (await (await swf.serve(app)).start(main)).result(timeout=3000) == "done"


async def test_a_group_in_a_saga_can_continue_as_new(swf, app):
    @app.workflow
    async def main(first: bool) -> str:
        if first:
            async with workflow.Saga(), asyncio.TaskGroup():
                workflow.continue_as_new(False)
        return "done"

    assert await (await swf.serve(app)).execute(main, True) == "done"


@pytest.mark.parametrize(("covered", "status"), [(False, "FAILED"), (True, "CANCELED")])
async def test_a_step_that_timed_out_and_is_then_cancelled_is_not_passed_over(
    swf, app, act, done, covered, status
):
    @app.workflow
    async def main() -> None:
        async with workflow.Saga() as saga:
            await saga.step(act.start("hold"), undo=lambda _: act("release"))
            if covered:
                saga.compensate(act, "void")
            charge = act.options(start_to_close=5, retry=swfkit.Retry(initial=1000))
            await saga.step(charge.start("charge", 50), undo=lambda _: act("refund"))

    run = await (await swf.serve(app)).start(main)
    await swf.advance(100)
    await run.cancel()
    with pytest.raises(
        swfkit.WorkflowError, match="cancelled" if covered else "UnknownOutcome.*act-0-2"
    ) as caught:
        await run.result()
    assert (caught.value.status, done) == (status, ["hold", *["void"] * covered, "release"])


async def test_a_retry_that_confirms_the_cancellation_settles_a_step_that_timed_out(swf, app, act):
    @app.workflow
    async def main() -> None:
        async with workflow.Saga() as saga:
            shipping = act.options(start_to_close=100).start("ship", 200)
            await saga.step(shipping, undo=lambda _: act("recall"))

    run = await (await swf.serve(app)).start(main)
    await swf.started(act, times=2)
    await run.cancel()
    assert await ending(run) == "CANCELED"


@pytest.mark.once
@pytest.mark.parametrize(("options", "attempts"), [({}, 84), ({"retry": swfkit.Retry()}, 5)])
async def test_an_undo_is_tried_for_days_unless_it_has_its_own_policy(swf, app, options, attempts):
    @app.activity(**options)
    async def down() -> None:
        raise OSError

    @app.workflow
    async def main() -> list[int]:
        with pytest.raises(swfkit.ActivityError) as undo:
            async with workflow.Saga() as saga:
                saga.compensate(down)
                raise swfkit.ApplicationError("no")
        with pytest.raises(swfkit.ActivityError) as later:
            await down()
        return [undo.value.attempts, later.value.attempts]

    assert await (await swf.serve(app)).execute(main) == [attempts, 5]
