"""What arrives between a workflow's end and its run's close."""

import asyncio

import pytest

import swfkit
from swfkit import workflow
from tests.integration.engine.reading import of, send, while_deciding

go = swfkit.Signal[None]("go")
add = swfkit.Signal[int]("add")


@pytest.mark.parametrize("held_by", ["finally", "a leftover"])
@pytest.mark.parametrize("read", [add.receive, lambda: asyncio.wait_for(add.receive(), 1000)])
async def test_a_signal_after_continue_as_new_was_called_is_carried(swf, app, act, held_by, read):
    @app.workflow
    async def main(total: int, first: bool) -> int:
        async def count():
            nonlocal total
            while True:
                amount = await read()
                total += amount

        async def watch():
            await asyncio.wait([asyncio.create_task(count())], timeout=1)
            await act("watch", 3000)

        task = asyncio.create_task(watch() if first and held_by == "a leftover" else count())
        await asyncio.sleep(5)
        if not (first or task.done()):
            return total
        try:
            workflow.continue_as_new(total, False)
        finally:
            if held_by == "finally":
                await act("unlock", 30)

    run = await (await swf.serve(app)).start(main, 0, True)
    await swf.advance(6)
    await run.signal(add, 7)
    assert len(swf.runs()) == 1
    assert await run.result() == 7


async def test_a_signal_that_a_leftover_watches_is_carried(swf, app, act):
    @app.workflow
    async def main(first: bool) -> int:
        if first:
            act.start("watch", 3000).cancel_on(go)
            await asyncio.sleep(5)
            workflow.continue_as_new(False)
        return len(go.drain())

    run = await (await swf.serve(app)).start(main, True)
    await swf.advance(6)
    await run.signal(go)
    assert await run.result() == 1


@pytest.mark.parametrize("reader", ["finally", "a leftover's finally", "protected"])
async def test_clean_up_still_reads_signals(swf, app, act, done, reader):
    async def confirm():
        await act(str(await asyncio.wait_for(add.receive(), 1000)))

    async def leftover():
        try:
            await (workflow.protect(confirm()) if reader == "protected" else go.receive())
        finally:
            if reader == "a leftover's finally":
                await confirm()

    @app.workflow
    async def main(first: bool) -> list[int]:
        if not first:
            return add.drain()
        await asyncio.wait([asyncio.create_task(leftover())], timeout=1)
        try:
            workflow.continue_as_new(False)
        finally:
            if reader == "finally":
                await confirm()

    run = await (await swf.serve(app)).start(main, True)
    await swf.advance(5)
    await run.signal(add, 7)
    assert (await run.result(), done) == ([], ["7"])


async def test_a_cancel_request_while_a_group_continues_as_new_is_carried(swf, app, act):
    async def roll():
        await asyncio.sleep(5)
        workflow.continue_as_new(False)

    @app.workflow
    async def main(first: bool) -> None:
        if first:
            async with asyncio.TaskGroup() as group:
                group.create_task(act("watch", 3000))
                group.create_task(roll())
        await asyncio.sleep(1000)

    run = await (await swf.serve(app)).start(main, True)
    await swf.advance(6)
    await run.cancel()
    with pytest.raises(swfkit.WorkflowError, match=r"(?i)cancel"):
        await run.result()
    assert [each.close_status for each in swf.runs()] == ["CONTINUED_AS_NEW", "CANCELED"]


@pytest.mark.once
@pytest.mark.parametrize("continues", [True, False])
async def test_a_close_that_is_refused_again_and_again_replays_once(swf, app, continues):
    starts = []

    @app.workflow
    async def main(first: bool) -> int:
        if not first:
            return len(go.drain())
        starts.append(1)
        await asyncio.sleep(5)
        if continues:
            workflow.continue_as_new(len(go.drain()) < 0)
        return 10

    for number in range(2, 12):
        while_deciding(swf, number, lambda run: send(swf, run.workflow_id, "go"))
    assert await (await swf.serve(app)).execute(main, True) == 10
    assert len(starts) == 2


@pytest.mark.parametrize("drains", [True, False])
async def test_local_activities_in_a_refused_close_count_as_run(swf, app, act, done, drains):
    @app.workflow
    async def main() -> list[bool]:
        await asyncio.sleep(5)
        handles = []
        try:
            for name in "ab":
                handles.append(act.options(local=True).start(name))
                await handles[-1]
        except asyncio.CancelledError:
            pass
        if drains:
            go.drain()
        return [handle.cancelled() for handle in handles]

    def cancel(run):
        swf.local.call("RequestCancelWorkflowExecution", {"domain": "test", "workflowId": run.workflow_id})

    while_deciding(swf, 2, cancel)
    run = await (await swf.serve(app)).start(main)
    assert (await run.result(), done) == ([False, False], ["a", "b"])
    assert len(of(swf.events(run), "CompleteWorkflowExecutionFailed")) == 1


@pytest.mark.parametrize("times_out", [True, False])
async def test_a_side_effect_never_gets_the_result_of_another(swf, app, times_out):
    @app.workflow
    async def main() -> list[str]:
        await asyncio.sleep(5)
        kind = "refund" if go.drain() else "charge"
        return [kind, await workflow.side_effect(lambda: kind)]

    if times_out:
        swf.faults.time_out_decision(skip=1)
    while_deciding(swf, 2, lambda run: send(swf, run.workflow_id, "go"))
    kind, token = await (await swf.serve(app)).execute(main)
    assert token == kind


@pytest.mark.once
async def test_another_starters_settings_survive_continue_as_new(swf, app):
    @app.workflow
    async def main(first: bool = True) -> tuple[str, ...]:
        return workflow.continue_as_new(False) if first else workflow.info().tags

    client = await swf.serve(app)
    start = {"domain": "test", "workflowId": "a", "workflowType": {"name": "main", "version": "1"}}
    settings = {"executionStartToCloseTimeout": "99999999", "tagList": ["é" * 200]}
    swf.local.call("StartWorkflowExecution", {**start, **settings})
    assert await client.run("a", main).result() == ("é" * 200,)


@pytest.mark.parametrize("idiom", ["select", "reminder"])
async def test_no_idiom_of_reading_takes_a_signal_from_the_next_run(swf, app, act, idiom):
    @app.workflow
    async def main(total: int, first: bool) -> int:
        if not first:
            return total + sum(add.drain())

        async def count():
            nonlocal total
            while idiom == "select":
                reading = asyncio.create_task(add.receive())
                await asyncio.wait([reading], timeout=3)
                if reading.done():
                    total += reading.result()
                reading.cancel()
            try:
                amount = await asyncio.wait_for(add.receive(), 2)
            except TimeoutError:
                await act("remind")
                amount = await add.receive()
            total += amount

        await asyncio.wait([asyncio.create_task(count())], timeout=5)
        try:
            workflow.continue_as_new(total, False)
        finally:
            await act("unlock", 30)

    run = await (await swf.serve(app)).start(main, 0, True)
    await swf.advance(10)
    await run.signal(add, 7)
    assert await run.result() == 7


@pytest.mark.parametrize("how", ["unawaited task", "failed clean-up"])
async def test_a_continue_as_new_that_never_escapes_leaves_no_deaf_run(swf, app, act, how):
    @app.workflow
    async def main(first: bool) -> int:
        async def roll():
            await asyncio.sleep(5)
            workflow.continue_as_new(False)

        if first and how == "unawaited task":
            await asyncio.wait([asyncio.create_task(roll())], timeout=1)
        elif first:
            try:
                try:
                    await roll()
                finally:
                    await act("fail")
            except swfkit.ActivityError:
                pass
        await asyncio.sleep(100000)
        return 0

    swf.allow_stalls()
    run = await (await swf.serve(app)).start(main, True)
    await swf.advance(10)
    await run.cancel()
    await swf.advance(1000)
    assert (bool(swf.stalls), swf.runs()[-1].close_status) == (
        (True, None) if how == "unawaited task" else (False, "CANCELED")
    )
