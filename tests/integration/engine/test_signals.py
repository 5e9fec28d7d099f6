import asyncio
import json

import pytest
import structlog

import swfkit
from swfkit import workflow
from tests.integration.engine.reading import jump, of, send, while_deciding

add = swfkit.Signal[int]("add")
finish = swfkit.Signal[None]("finish")


async def test_signals_before_the_first_decision_arrive_in_order(swf, app):
    @app.workflow
    async def main() -> list[int]:
        await finish.receive()
        return add.drain()

    client = await swf.serve(app, task_lists=["elsewhere"])
    run = await client.start(main)
    await run.signal(add, 1)
    await run.signal(add, 2)
    await run.signal(finish)
    await swf.serve(app)
    assert await run.result() == [1, 2]


async def test_a_signal_that_races_the_close_is_drained(swf, app):
    @app.workflow
    async def main() -> list[int]:
        await asyncio.sleep(5)
        return add.drain()

    while_deciding(swf, 2, lambda run: send(swf, run.workflow_id, "add", "7"))
    run = await (await swf.serve(app)).start(main)
    assert await run.result() == [7]
    assert len(of(swf.events(run), "CompleteWorkflowExecutionFailed")) == 1


async def test_a_failure_that_races_the_close_leaves_one_right_close(swf, app):
    @app.activity_stub(task_list="by hand", retry=swfkit.Retry(attempts=1), cancellation="abandon")
    async def work(name: str) -> None: ...

    @app.workflow
    async def main() -> None:
        await asyncio.gather(work("first"), work("second"))

    client = await swf.serve(app)
    swf.local.call("RegisterActivityType", {"domain": "test", "name": "work", "version": "1"})
    run = await client.start(main)
    await swf.settle()
    first, second = (swf.local.take(task)["taskToken"] for task in swf.local.pending_tasks("activity"))
    while_deciding(
        swf, 1, lambda _: swf.local.call("RespondActivityTaskFailed", {"taskToken": second, "reason": "two"})
    )
    swf.local.call("RespondActivityTaskFailed", {"taskToken": first, "reason": "one"})
    with pytest.raises(swfkit.WorkflowError, match="one"):
        await run.result()
    events = swf.events(run)
    assert [each["cause"] for each in of(events, "FailWorkflowExecutionFailed")] == ["UNHANDLED_DECISION"]
    assert len(of(events, "WorkflowExecutionFailed")) == 1


async def test_a_signal_after_the_deadline_does_not_beat_it_and_is_not_lost(swf, app):
    @app.workflow
    async def main() -> list[object]:
        try:
            return [await asyncio.wait_for(add.receive(), 60)]
        except TimeoutError:
            return ["late", await add.receive()]

    run = await (await swf.serve(app)).start(main)
    await swf.settle()
    jump(swf, 60)
    send(swf, run.id, "add", "1")
    assert await run.result() == ["late", 1]


async def test_repeats_and_undecodable_signals_are_skipped_and_unread_ones_named(swf, app):
    @app.workflow
    async def main() -> list[int]:
        return [await add.receive(), await add.receive()]

    with structlog.testing.capture_logs() as logs:
        run = await (await swf.serve(app, max_cached_runs=0)).start(main)
        await run.signal(add, 1, id="same")
        await run.signal(add, 1, id="same")
        send(swf, run.id, "add", "secret words")
        send(swf, run.id, "stray")
        await swf.settle()
        await run.signal(add, 2)
        assert await run.result() == [1, 2]
        await swf.settle()
    assert [log["signal"] for log in logs if "undecodable" in log["event"]] == ["add"]
    assert [log["signals"] for log in logs if "unread" in log["event"]] == [{"stray": 1}]
    assert "secret" not in str(logs)
    context = of(swf.events(run), "DecisionTaskCompleted")[-1]["executionContext"]
    assert json.loads(context)["unread"] == {"stray": 1}


async def test_a_signal_that_races_continue_as_new_is_read_once(swf, app):
    @app.workflow
    async def main(first: bool) -> list[int]:
        await asyncio.sleep(5)
        if first:
            workflow.continue_as_new(False)
        return add.drain()

    while_deciding(swf, 2, lambda run: send(swf, run.workflow_id, "add", add.encode(3, "once")))
    while_deciding(swf, 4, lambda run: send(swf, run.workflow_id, "add", add.encode(3, "once")))
    assert await (await swf.serve(app)).execute(main, True) == [3]


async def test_a_cancel_request_that_races_continue_as_new_cancels_the_next_run(swf, app):
    @app.workflow
    async def main() -> None:
        await asyncio.sleep(5)
        workflow.continue_as_new()

    def cancel(run):
        swf.local.call("RequestCancelWorkflowExecution", {"domain": "test", "workflowId": run.workflow_id})

    while_deciding(swf, 2, cancel)
    with pytest.raises(swfkit.WorkflowError) as caught:
        await (await swf.serve(app)).execute(main)
    assert caught.value.status == "CANCELED"
    assert len(swf.local.runs()) == 2


@pytest.mark.parametrize("backlog", [False, True])
@pytest.mark.once
async def test_an_entity_takes_5000_signals_across_continue_as_new(swf, app, backlog):
    @app.workflow
    async def entity(count: int) -> int:
        async for value in add:
            if value != count:
                raise swfkit.ApplicationError(f"got {value} in place of {count}")
            count += 1
            if count == 5000:
                await asyncio.sleep(10)
                return count + len(add.drain())
            if count % 700 == 0:
                workflow.continue_as_new(count)

    run = await (await swf.serve(app)).start(entity, 0)
    for value in range(5000):
        send(swf, run.id, "add", add.encode(value, f"id-{value}"))
        if value % 9 == 0 and value > 900:  # Sent again, as after a lost reply.
            send(swf, run.id, "add", add.encode(value - 900, f"id-{value - 900}"))
        if not backlog and value % 13 == 0:
            await swf.settle()
    assert await run.result() == 5000
    assert len(swf.local.runs()) == 8


async def test_a_raw_text_workflow_keeps_its_signals_across_continue_as_new(swf, app):
    @app.workflow(converter=swfkit.Text)
    async def main(text: str) -> str:
        text += str(await add.receive())
        if len(text) < 3:
            workflow.continue_as_new(text)
        return text

    run = await (await swf.serve(app)).start(main, "")
    for value in "123":
        send(swf, run.id, "add", value)
    assert await run.result() == "123"


async def test_requests_are_answered_once_across_continue_as_new_and_a_refused_close(swf, app):
    double = swfkit.Request[int, str]("double")

    @app.workflow
    async def main(served: int) -> None:
        request = await double.receive()
        if request.value < 0:
            request.reject("negative")
        elif request.value:
            request.reply("x" * request.value)
        workflow.continue_as_new(served + 1)

    while_deciding(swf, 2, lambda run: send(swf, run.workflow_id, "noise"))
    run = await (await swf.serve(app)).start(main, 0)
    answers = await asyncio.gather(
        *(run.request(double, n) for n in (1, -1, 0, 40_000, 2)), return_exceptions=True
    )
    assert [answers[0], answers[4]] == ["x", "xx"]
    for answer, text in zip(answers[1:4], ["negative", "without answering", "32,768"], strict=True):
        assert isinstance(answer, swfkit.RequestRejectedError)
        assert text in str(answer)


async def test_one_id_serves_a_signal_of_each_name(swf, app):
    paid, shipped = swfkit.Signal[int]("paid"), swfkit.Signal[int]("shipped")

    @app.workflow
    async def main() -> list[list[int]]:
        await asyncio.sleep(5)
        return [paid.drain(), shipped.drain()]

    run = await (await swf.serve(app)).start(main)
    for number, signal in enumerate([paid, shipped, paid]):
        await run.signal(signal, number, id="order-1")
    assert await run.result() == [[0], [1]]


@pytest.mark.parametrize(("days", "total"), [(6, 100), (8, 200)])
async def test_an_id_that_the_sender_chose_is_known_for_a_week_of_runs(swf, app, days, total):
    paid = swfkit.Signal[int]("paid")

    @app.workflow
    async def main(left: int, cents: int) -> int:
        await asyncio.sleep(86_000)
        cents += sum(paid.drain())
        return workflow.continue_as_new(left - 1, cents) if left else cents

    run = await (await swf.serve(app)).start(main, 9, 0)
    await run.signal(paid, 100, id="payment-1")
    await swf.advance(days * 86_400)
    await run.signal(paid, 100, id="payment-1")
    assert await run.result() == total
