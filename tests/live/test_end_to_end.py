"""Workflows in real time, through aiobotocore: on the local SWF, or on the account that was opted in."""

import asyncio
import dataclasses
import time
import uuid
from contextlib import AsyncExitStack

import pytest

import swfkit
from swfkit import activity, workflow
from swfkit.local import LocalSWF, serve
from swfkit.protocol.events import attributes
from swfkit.timeline import Timeline
from tests.integration.wiretap import running

# A run that a failed test leaves open ends by itself.
BRIEF = {"timeout": 600, "tags": ["swfkit-test"]}

types = swfkit.App()
cancel_order = swfkit.Signal[str]("CancelOrder")
add = swfkit.Signal[int]("Add")
read_total = swfkit.Request[None, int]("ReadTotal")


@types.activity
async def charge(cents: int) -> int:
    return cents


@types.activity
async def refund(cents: int) -> None: ...


@types.activity
async def ship(seconds: int) -> str:
    await activity.sleep(seconds)
    return "shipped"


@types.workflow(**BRIEF)
async def order(cents: int, shipping_seconds: int = 0) -> str:
    async with workflow.Saga() as saga:
        await saga.step(charge.start(cents), undo=refund)
        return f"{await ship.start(shipping_seconds).cancel_on(cancel_order)} for {cents}"


@types.workflow(**BRIEF)
async def total(numbers: int, so_far: int = 0) -> int:
    if not numbers:
        return so_far
    workflow.continue_as_new(numbers - 1, so_far * 10 + await add.receive())


@types.workflow(**BRIEF)
async def parent() -> int:
    child = total.start(2)
    await child.signal(add, 4)
    await child.signal(add, 2)
    return await child


@types.workflow(**BRIEF)
async def counter() -> int:
    count = 0
    while True:
        request = await read_total.receive()
        count += sum(add.drain())
        workflow.publish(count)
        request.reply(count)


@dataclasses.dataclass
class LocalTime:
    """Real time, which a test can put forward. That has no effect on a real account."""

    ahead: float = 0

    def __call__(self):
        return time.time() + self.ahead


@pytest.fixture
def local_time():
    return LocalTime()


@pytest.fixture
async def client(live_domain, local_time):
    # No test's tasks go to another's worker, or to a poll that an earlier one left open.
    app = swfkit.App(domain=live_domain or "local", task_list=f"swfkit-test-{uuid.uuid4().hex}")
    app.include(types)
    async with AsyncExitStack() as stack:
        url = None if live_domain else await stack.enter_async_context(serve(LocalSWF(local_time)))
        yield await stack.enter_async_context(swfkit.connect(app, endpoint_url=url))


def of(events, kind):
    return [attributes(event) for event in events if event["eventType"] == kind]


async def history_with(run, kind, count=1):
    seen = []
    async for _, events in run.follow():
        seen += events
        if len(of(seen, kind)) >= count:
            return seen
    raise AssertionError(f"The run closed without {kind}.")


async def steps(run, closing):
    spans = Timeline.read(await history_with(run, closing)).spans
    return [(span.name, span.status) for span in spans]


async def test_an_order_completes(client):
    async with running(client):
        run = await client.start(order, 1250)
        assert await run.result() == "shipped for 1250"
    assert await steps(run, "WorkflowExecutionCompleted") == [("charge", "completed"), ("ship", "completed")]


@pytest.mark.parametrize("by", ["signal", "request"])
async def test_an_order_that_is_cancelled_during_shipping_is_refunded(client, by):
    async with running(client):
        run = await client.start(order, 1250, 300)
        await history_with(run, "ActivityTaskStarted", 2)
        await (run.signal("CancelOrder", "order 3553") if by == "signal" else run.cancel())
        with pytest.raises(swfkit.WorkflowError, match="was cancelled"):
            await run.result()
    expected = [("charge", "completed"), ("ship", "canceled"), ("refund", "completed")]
    assert await steps(run, "WorkflowExecutionCanceled") == expected


async def test_signals_keep_their_order_across_continue_as_new(client):
    async with running(client):
        run = await client.start(total, 3)
        for number in (1, 2, 3):
            await run.signal(add, number)
        assert await run.result() == 123
    assert (await run.latest()).run_id != run.run_id


async def test_a_parent_signals_a_child_that_continues_as_new_and_gets_its_result(client):
    async with running(client):
        assert await client.execute(parent) == 42


async def test_a_signal_that_is_sent_twice_is_read_once(client):
    async with running(client):
        run = await client.start(counter)
        for _ in range(2):
            await run.signal(add, 5, id="once")
        assert await run.request(read_total, None) == 5
    await run.terminate("done")
    with pytest.raises(swfkit.WorkflowError, match="terminated: done"):
        await run.result()
    assert await run.state(int) == 5


async def test_a_run_sticks_to_its_worker_and_moves_on_when_that_dies(client, local_time):
    async with running(client, identity="first"):
        run = await client.start(counter)
        await history_with(run, "DecisionTaskCompleted")
        assert await run.request(read_total, None) == 0
    [home, sticky, *_] = of(await run.history(), "DecisionTaskScheduled")
    assert home["taskList"]["name"] == client.app.task_list != sticky["taskList"]["name"]

    async with running(client, identity="second"):
        await run.signal(add, 7)
        answer = asyncio.create_task(run.request(read_total, None))
        local_time.ahead += int(sticky["scheduleToStartTimeout"])
        assert await answer == 7
    events = await run.history()
    await run.terminate()
    assert of(events, "DecisionTaskTimedOut")
    assert of(events, "DecisionTaskStarted")[-1]["identity"] == "second"
