"""The code behind the golden histories. Change it only in ways that an open run would survive."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import swfkit
from swfkit import activity, workflow
from swfkit.codecs import Compress

app = swfkit.App(domain="golden", task_list="golden", codecs=[Compress()])
add = swfkit.Signal[str]("add")
total = swfkit.Request[int, int]("total")
faults = {"bug": False}


@dataclass
class Invoice:
    amount: Decimal
    due: date
    note: str = ""


@app.activity(retry=swfkit.Retry(attempts=2))
async def step(how: str) -> str:
    if how == "fail" or (how == "flaky" and activity.info().attempt == 1):
        await activity.heartbeat("half")
        raise swfkit.ApplicationError("It broke", type="Broke", data={"how": how})
    if how == "hang":
        await activity.sleep(1800)
    return how


@app.activity
async def bill(invoice: Invoice) -> Invoice:
    return invoice


@app.lambda_stub(name="function", start_to_close=5, retry=swfkit.Retry(attempts=1))
async def function(how: str) -> str: ...


async def outcome(work):
    try:
        return str(await work)
    except asyncio.CancelledError:
        return "cancelled"
    except swfkit.FailureError as error:
        return f"{error.type}: {error.cause and error.cause.type}"


@app.workflow
async def activities() -> list[str]:
    invoice = await bill(Invoice(Decimal("10.50"), date(2030, 1, 31), "compressed " * 500))
    hanging = step.start("hang")
    outcomes = await asyncio.gather(
        *map(outcome, [step("flaky"), step("fail"), step.options(start_to_close=5)("hang")])
    )
    hanging.cancel()
    drawn = [str(workflow.uuid4()), str(workflow.random().random()), workflow.now().isoformat()]
    return [repr(invoice.amount), *outcomes, await outcome(hanging), *drawn]


@app.workflow
async def timers() -> list[str]:
    with suppress(TimeoutError):
        await asyncio.wait_for(asyncio.sleep(100), 10)
    async with asyncio.timeout(100), asyncio.TaskGroup() as group:
        tasks = [group.create_task(asyncio.sleep(delay, str(delay))) for delay in (2, 1)]
    first = [await each for each in asyncio.as_completed([asyncio.sleep(3, "3"), step("done")])]
    return [*(task.result() for task in tasks), *first]


@app.workflow
async def cancellations() -> list[str]:
    """What asyncio itself does differently from one Python to the next."""

    async def failing_group():
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(step("fail"))
                await step("hang")
        except* swfkit.ActivityError:
            pass
        return await step("went on")

    task = asyncio.create_task(failing_group())
    await asyncio.wait([task], timeout=2)
    task.cancel()
    outcomes = [await outcome(task), await failing_group()]
    for work in (
        lambda: step("hang"),
        lambda: step.start("hang"),
        lambda: asyncio.gather(step.start("hang"), step.start("hang")),
    ):
        try:
            outcomes.append(str(await asyncio.wait_for(work(), 5)))
        except TimeoutError:
            outcomes.append("timed out")
    return outcomes


@app.workflow
async def markers() -> list[str]:
    workflow.record_marker("note", {"for": "people"})
    workflow.publish({"stage": "begun"})
    local = await step.options(local=True)("flaky")
    workflow.retire_patch("first-step")
    drawn = await workflow.side_effect(lambda: "drawn")
    too_large = await outcome(step(workflow.random().randbytes(40_000).hex()))
    return [local, drawn, too_large, str(workflow.patched("second-step"))]


@app.workflow(lambda_role="role")
async def lambdas() -> list[str]:
    return [await outcome(function(how)) for how in ("done", "fail", "hang")]


@app.workflow
async def child(how: str) -> str:
    if how == "fail":
        raise swfkit.ApplicationError("It broke", type="Broke")
    return await add.receive()


@app.workflow
async def children() -> list[str]:
    handles = [
        child.start("signalled"),
        child.start("fail"),
        child.start("cancelled"),
        child.options(timeout=10).start("timed out"),
        child.options(id="terminated").start("terminated"),
    ]
    await handles[0].signal(add, "hello")
    handles[2].cancel()
    nobody = workflow.external("nobody")
    others = [nobody.signal(add, "hello"), nobody.cancel(), child.options(id="terminated")("taken")]
    return [await outcome(each) for each in [*others, *handles]]


@app.workflow
async def signals(runs_left: int, count: int = 0) -> int:
    if not runs_left:
        return count + sum(map(len, add.drain()))
    request = await total.receive()
    request.reply(count + request.value)
    workflow.continue_as_new(runs_left - 1, count + len(await add.receive()))


@app.workflow
async def stalled() -> list[str]:
    await step("before")
    if faults["bug"]:
        raise KeyError("a bug")
    return [await step("after"), *add.drain()]


@app.workflow
async def fan_out() -> list[str]:
    return await asyncio.gather(*(step(str(number)) for number in range(6)))
