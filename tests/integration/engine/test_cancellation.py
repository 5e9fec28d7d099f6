import asyncio

import pytest

import swfkit
from swfkit import activity, workflow
from tests.integration.engine.reading import jump, of, send, story

stop = swfkit.Signal[None]("stop")


@pytest.fixture
def slow(app):
    @app.activity(start_to_close=7200)
    async def slow(ignore: bool = False) -> str:
        try:
            await activity.sleep(3600)
        except swfkit.CancellationRequested:
            await activity.sleep(10)
            if not ignore:
                raise
        return "done"

    return slow


@pytest.fixture
def note(app):
    @app.activity
    async def note(text: str) -> str:
        return text

    return note


def notes(events):
    return [each["result"].strip('"') for each in of(events, "ActivityTaskCompleted")]


async def test_a_run_with_no_handler_closes_as_canceled_after_its_activity(swf, app, slow):
    @app.workflow
    async def main() -> None:
        await slow()

    run = await (await swf.serve(app)).start(main)
    await swf.advance(5)
    await run.cancel()
    with pytest.raises(swfkit.WorkflowError) as caught:
        await run.result()
    assert caught.value.status == "CANCELED"
    assert story(swf.events(run)) == ["slow scheduled", "slow cancelrequested", "slow canceled"]


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("wait", ["slow cancelrequested", "slow canceled", "note scheduled", "note completed"]),
        ("try", ["slow cancelrequested", "note scheduled", "note completed"]),
        ("abandon", ["note scheduled", "note completed"]),
    ],
)
async def test_each_mode_waits_as_long_as_it_says(swf, app, slow, note, mode, expected):
    @app.workflow
    async def main() -> str:
        try:
            async with asyncio.timeout(5):
                return await slow.options(cancellation=mode)()
        except TimeoutError:
            return await note("timed out")

    run = await (await swf.serve(app)).start(main)
    assert await run.result() == "timed out"
    assert story(swf.events(run))[1:] == expected


async def test_a_cancelled_task_raises_while_its_handle_keeps_the_real_outcome(swf, app, slow):
    @app.workflow
    async def main() -> list[str]:
        handle = slow.start(ignore=True)
        try:
            return [await asyncio.wait_for(handle, 5)]
        except TimeoutError:
            return ["timed out", await handle]

    assert await (await swf.serve(app)).execute(main) == ["timed out", "done"]


async def test_cancelling_an_unsent_command_sends_nothing(swf, app, slow):
    @app.workflow
    async def main() -> bool:
        handle = slow.start()
        handle.cancel()
        return handle.cancelled()

    run = await (await swf.serve(app)).start(main)
    assert await run.result()
    assert story(swf.events(run)) == []


async def test_one_early_signal_cancels_every_handle_that_watches_and_no_later_one(swf, app, slow, note):
    @app.workflow
    async def main() -> list[object]:
        await asyncio.sleep(10)
        both = [slow.start().cancel_on(stop), slow.start().cancel_on(stop)]
        await asyncio.wait(both)
        return [*(handle.cancelled() for handle in both), await note.start("later").cancel_on(stop)]

    run = await (await swf.serve(app)).start(main)
    await run.signal(stop)
    assert await run.result() == [True, True, "later"]
    assert story(swf.events(run)) == ["note scheduled", "note completed"]


async def test_protected_work_finishes_and_a_second_request_spares_the_clean_up(swf, app, slow, note):
    @app.workflow
    async def main() -> None:
        try:
            await workflow.protect(slow())
            await note("not reached")
        finally:
            await asyncio.sleep(100)
            await note("cleaned")

    run = await (await swf.serve(app)).start(main)
    await swf.advance(5)
    await run.cancel()
    await swf.advance(3620)
    await run.cancel()
    with pytest.raises(swfkit.WorkflowError, match=r"(?i)cancel"):
        await run.result()
    assert notes(swf.events(run)) == ["done", "cleaned"]


async def test_leftovers_are_cancelled_once_and_awaited_before_the_close(swf, app, slow, note):
    async def guarded(name):
        try:
            await asyncio.sleep(1000)
        finally:
            await note(name)

    async def group():
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(guarded("nested"))

    async def generator():
        try:
            yield
        finally:
            await note("generator")

    @app.workflow
    async def main() -> str:
        slow.start()
        tasks = [asyncio.create_task(guarded("direct")), asyncio.create_task(group())]
        await anext(generator())
        await asyncio.sleep(5)
        return f"left {len(tasks)}"

    run = await (await swf.serve(app)).start(main)
    assert await run.result() == "left 2"
    assert sorted(notes(swf.events(run))) == ["direct", "generator", "nested"]
    assert "slow canceled" in story(swf.events(run))


@pytest.mark.parametrize(("race", "cancels"), [(False, 1), (True, 0)])
async def test_a_signal_cancels_a_sleep_with_at_most_one_cancel_timer(swf, app, note, race, cancels):
    @app.workflow
    async def main() -> str:
        sleeping = asyncio.create_task(asyncio.sleep(3600))
        await stop.receive()
        sleeping.cancel()
        return await note("woken")

    client = await swf.serve(app)
    run = await client.start(main)
    await swf.settle()
    send(swf, run.id, "stop")
    if race:  # The timer fires after the signal, and before the decider has seen either.
        jump(swf, 3600)
    assert await run.result() == "woken"
    events = swf.events(run)
    assert len(of(events, "TimerCanceled")) == cancels
    assert len(of(events, "TimerFired")) == 1 - cancels
    assert not of(events, "CancelTimerFailed")


async def test_a_saga_undoes_newest_first_and_waits_for_steps_in_flight(swf, app, slow, note):
    @app.activity
    async def refuse() -> None:
        await activity.sleep(5)
        raise swfkit.ApplicationError("no", retryable=False)

    @app.workflow
    async def main() -> None:
        async with workflow.Saga() as saga:
            await saga.step(note.start("first"), undo=lambda result: note(f"undo {result}"))
            saga.compensate(note, "undo anyway")
            await asyncio.gather(
                saga.step(slow.start(ignore=True), undo=lambda result: note(f"undo {result}")),
                saga.step(slow.start(), undo=lambda _: note("never")),
                refuse(),
            )

    run = await (await swf.serve(app)).start(main)
    with pytest.raises(swfkit.WorkflowError, match="refuse failed"):
        await run.result()
    assert notes(swf.events(run)) == ["first", "done", "undo done", "undo anyway", "undo first"]


async def test_a_failed_undo_fails_a_cancelled_run_after_the_other_undos(swf, app, note):
    @app.activity
    async def refund(charge: str) -> None:
        raise swfkit.ApplicationError("the bank refused", retryable=False)

    @app.workflow
    async def main() -> None:
        async with workflow.Saga() as saga:
            await saga.step(note.start("reserve"), undo=lambda _: note("released"))
            await saga.step(note.start("charge"), undo=refund)
            await asyncio.sleep(100)

    run = await (await swf.serve(app)).start(main)
    await swf.advance(5)
    await run.cancel()
    with pytest.raises(swfkit.WorkflowError, match="the bank refused") as caught:
        await run.result()
    assert caught.value.status == "FAILED"
    assert notes(swf.events(run))[-1] == "released"
