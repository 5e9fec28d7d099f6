"""Cancellation through gather, wait_for and TaskGroup, where asyncio itself differs between Pythons."""

import asyncio

import pytest

import swfkit
from swfkit import workflow
from tests.integration.engine.reading import ending

pytestmark = pytest.mark.once


@pytest.mark.parametrize("how", ["wait_for", "cancel"])
async def test_a_cancelled_gather_of_handles_raises(swf, app, act, how):
    @app.workflow
    async def main() -> str:
        both = asyncio.gather(act.start("a", 100), act.start("b", 1000, True))
        try:
            if how == "wait_for":
                return repr(await asyncio.wait_for(both, 5))
            await asyncio.sleep(5)
            both.cancel()
            return repr(await both)
        except (TimeoutError, asyncio.CancelledError):
            return "raised"

    assert await (await swf.serve(app)).execute(main) == "raised"


async def test_a_failed_undo_of_an_inner_saga_is_raised(swf, app, act, done):
    async def branch():
        async with workflow.Saga() as saga:
            await saga.step(act.start("charge"), undo=lambda _: act("fail"))
            await asyncio.sleep(1000)

    async def decline():
        await asyncio.sleep(5)
        raise swfkit.ApplicationError("declined")

    @app.workflow
    async def main() -> str:
        try:
            async with workflow.Saga():
                await asyncio.gather(branch(), decline())
        except swfkit.ApplicationError:
            return "rolled back"

    assert await ending(await (await swf.serve(app)).start(main)) == "FAILED"


async def test_a_failed_undo_passes_through_wait_for(swf, app, act):
    async def branch():
        async with workflow.Saga() as saga:
            await saga.step(act.start("charge"), undo=lambda _: act("fail"))
            await asyncio.sleep(1000)

    @app.workflow
    async def main() -> None:
        await asyncio.wait_for(branch(), 5000)

    run = await (await swf.serve(app)).start(main)
    await swf.advance(5)
    await run.cancel()
    assert await ending(run) == "FAILED"


async def test_a_cancel_during_an_expired_wait_for_still_waits_for_the_outcome(swf, app, act, done):
    @app.workflow
    async def main() -> None:
        try:
            await asyncio.wait_for(act("charge", 1000, True), 5)
        finally:
            await act("void")

    run = await (await swf.serve(app)).start(main)
    await swf.advance(20)
    await run.cancel()
    await ending(run)
    assert done == ["charge", "void"]


async def test_a_cancel_while_a_failing_groups_body_waits_is_not_lost(swf, app, act, done):
    @app.workflow
    async def main() -> str:
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(act("fail", 1))
                await act("slow", 1000)
        except* swfkit.ActivityError:
            pass
        await act("charge")
        return "charged"

    run = await (await swf.serve(app)).start(main)
    await swf.advance(20)
    await run.cancel()
    assert await ending(run) == "CANCELED"


async def test_clean_up_survives_a_failing_group(swf, app, act, done):
    @app.workflow
    async def main() -> None:
        try:
            await asyncio.sleep(1000)
        except asyncio.CancelledError:
            try:
                async with asyncio.TaskGroup() as group:
                    group.create_task(act("fail"))
            except* swfkit.ActivityError:
                pass
            await act("refund")
            raise

    run = await (await swf.serve(app)).start(main)
    await swf.advance(5)
    await run.cancel()
    await ending(run)
    assert done == ["refund"]


async def test_a_failed_clean_up_outweighs_a_siblings_continue_as_new(swf, app, act):
    async def roll():
        await asyncio.sleep(5)
        workflow.continue_as_new(False)

    async def holder():
        try:
            await asyncio.sleep(1000)
        finally:
            await act("fail")

    @app.workflow
    async def main(first: bool) -> str:
        if first:
            async with asyncio.TaskGroup() as group:
                group.create_task(holder())
                group.create_task(roll())
        return "done"

    assert await ending(await (await swf.serve(app)).start(main, True)) == "FAILED"


async def test_a_failed_undo_passes_through_nested_gathers(swf, app, act):
    async def branch():
        async with workflow.Saga() as saga:
            await saga.step(act.start("charge"), undo=lambda _: act("fail"))
            await asyncio.sleep(1000)

    @app.workflow
    async def main() -> None:
        await asyncio.gather(asyncio.gather(asyncio.sleep(1000)), branch())

    run = await (await swf.serve(app)).start(main)
    await swf.advance(5)
    await run.cancel()
    assert await ending(run) == "FAILED"
