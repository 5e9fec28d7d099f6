"""Wherever a bug strikes, fixed code can resume the run."""

import asyncio
import contextlib

import pytest

import swfkit
from swfkit import workflow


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


@pytest.mark.large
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


@pytest.mark.large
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
