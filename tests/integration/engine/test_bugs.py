"""Wherever a bug strikes, fixed code can resume the run."""

import asyncio
import contextlib

import pytest

import swfkit
from swfkit import workflow

pytestmark = pytest.mark.once


@pytest.mark.parametrize(
    "where", ["a group's body", "a task awaited later", "finally", "a sibling's finally"]
)
async def test_a_fix_resumes_the_run(swf, app, act, done, where):
    table = {}

    async def work():
        await asyncio.sleep(1)
        await act(table["sku"])

    async def locked(inner):
        try:
            await inner
        finally:
            await act("unlock")

    @app.workflow
    async def main() -> None:
        if where == "finally":
            await locked(asyncio.gather(work(), act("charge", 100)))
        elif where == "a task awaited later":
            task = asyncio.create_task(work())
            await act("charge", 100)
            await task
        else:
            async with asyncio.TaskGroup() as group:
                charge = act("charge", 100)
                group.create_task(charge if where == "a group's body" else locked(charge))
                await work()

    swf.allow_stalls()
    run = await (await swf.serve(app)).start(main)
    with pytest.raises(swfkit.WorkflowStalledError, match="KeyError"):
        await run.result()
    table["sku"] = "pack"
    await run.result(through_stalls=True, timeout=7200)
    assert sorted(done) == ["charge", "pack", *(["unlock"] if "finally" in where else [])]


async def test_errors_that_the_code_handles_cost_one_replay_in_all(swf, app, act, done):
    starts = []

    async def check():
        raise ValueError

    @app.workflow
    async def main() -> None:
        starts.append(1)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(1):
                await act.options(cancellation="abandon")("long", 3000)
        for _ in range(30):
            await asyncio.gather(check(), act("beside"), return_exceptions=True)
            try:
                int("x")
            except ValueError:
                await act("report")

    await (await swf.serve(app)).execute(main)
    assert done == ["beside", "report"] * 30
    assert len(starts) <= 3


async def test_a_saga_names_fails_on_for_an_exception_that_it_does_not_know(swf, app):
    @app.workflow
    async def main() -> None:
        with contextlib.suppress(LookupError):
            async with workflow.Saga():
                raise LookupError

    swf.allow_stalls()
    with pytest.raises(swfkit.WorkflowStalledError) as caught:
        await (await swf.serve(app)).execute(main)
    assert "fails_on=" in f"{caught.value}{caught.value.traceback}"


async def test_input_that_a_continued_run_cannot_read_stalls_it(swf, app):
    @app.workflow(name="main", version="2")
    async def second(count: int) -> None: ...

    other = swfkit.App(domain="test")

    @other.workflow_stub(name="main", version="2")
    async def newer(count: str) -> None: ...

    @app.workflow(name="main")
    async def first() -> None:
        workflow.continue_as_new(newer, "many")

    swf.allow_stalls()
    with pytest.raises(swfkit.WorkflowStalledError, match="count"):
        await (await swf.serve(app)).execute(first)


async def test_an_error_that_a_new_patch_handles_is_no_stall(swf, app, act):
    @app.workflow
    async def main() -> str:
        try:
            {}["x"]
        except KeyError:
            await act("alert")
            if not workflow.patched("tolerate"):
                raise
        return "ok"

    assert await (await swf.serve(app)).execute(main) == "ok"


async def test_a_bug_sends_no_clean_up_although_another_run_handled_it(swf, app, act, done):
    @app.workflow
    async def main(strict: bool) -> None:
        try:
            try:
                {}["x"]
            finally:
                await act(f"release {strict}")
        except KeyError:
            if strict:
                raise

    swf.allow_stalls()
    client = await swf.serve(app)
    await client.execute(main, False)
    with pytest.raises(swfkit.WorkflowStalledError):
        await client.execute(main, True)
    assert "release True" not in done


async def test_a_bug_beside_a_long_saga_sends_no_undo(swf, app, act, done):
    async def branch():
        async with workflow.Saga() as saga:
            for _ in range(30):
                await saga.step(act.start("charge"), undo=lambda _: act("refund"))
            await asyncio.sleep(1000)

    @app.workflow
    async def main() -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(branch())
            await asyncio.sleep(5)
            raise KeyError

    swf.allow_stalls()
    with pytest.raises(swfkit.WorkflowStalledError, match="KeyError"):
        await (await swf.serve(app)).execute(main)
    assert done == ["charge"] * 30


async def test_cancelling_a_task_that_died_hides_no_bug_and_the_fix_may_clean_up(swf, app, act, done):
    table = {}

    async def side():
        name = table["sku"]
        try:
            await act(name, 100)
        finally:
            await act("unlock")

    @app.workflow
    async def main() -> None:
        task = asyncio.create_task(side())
        await asyncio.sleep(5)
        task.cancel()
        await asyncio.sleep(5)

    swf.allow_stalls()
    run = await (await swf.serve(app)).start(main)
    with pytest.raises(swfkit.WorkflowStalledError, match="KeyError"):
        await run.result()
    table["sku"] = "pack"
    await run.result(through_stalls=True, timeout=7200)
    assert done == ["unlock"]
