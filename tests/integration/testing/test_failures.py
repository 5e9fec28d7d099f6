import asyncio
import contextlib
import time
import traceback

import pytest

import swfkit
from swfkit.testing import Environment, Stalled, Stuck

app = swfkit.App(domain="failures")
go = swfkit.Signal[str]("Go")


@app.workflow
async def lookup(key: str) -> int:
    await asyncio.sleep(60)
    return {"known": 1}[key]


@app.workflow
async def parent() -> int:
    return await lookup("missing")


@app.workflow
async def reads_the_clock() -> float:
    return time.time()


@app.workflow
async def waits() -> str:
    return await go.receive()


@app.activity_stub(task_list="elsewhere")
def foreign() -> None: ...


@app.workflow
async def calls_foreign() -> None:
    await foreign()


async def test_a_stall_fails_the_test_at_once_with_the_original_traceback(swf):
    client = await swf.serve(app)
    with pytest.raises(Stalled, match="lookup stalled on KeyError") as caught:
        await client.execute(lookup, "missing")
    assert traceback.extract_tb(caught.value.__cause__.__traceback__)[-1].line == 'return {"known": 1}[key]'
    assert swf.clock.monotonic() == 60


async def test_the_stall_of_a_child_gets_past_the_tests_own_handlers(swf):
    client = await swf.serve(app)
    with pytest.raises(Stalled, match="lookup"), contextlib.suppress(Exception):
        await client.execute(parent)


async def test_a_stall_reaches_a_test_that_waits_for_something_else(swf):
    await (await swf.serve(app)).start(reads_the_clock)
    with pytest.raises(Stalled, match=r"time\.time"):
        await asyncio.Event().wait()


async def test_a_stall_after_the_tests_last_line_still_fails_it():
    with pytest.raises(Stalled):
        async with Environment() as swf:
            await (await swf.serve(app)).start(reads_the_clock)


async def test_an_allowed_stall_is_resumed_by_a_deploy(swf):
    fixed = swfkit.App(domain="failures")

    @fixed.workflow(name="lookup")
    async def fixed_lookup(key: str) -> int:
        await asyncio.sleep(60)
        return 0

    swf.allow_stalls()
    run = await (await swf.serve(app)).start(lookup, "missing")
    with pytest.raises(swfkit.WorkflowStalledError):
        await run.result()
    assert [type(error) for error in swf.stalls] == [KeyError]
    await swf.deploy(fixed)
    assert await run.result(through_stalls=True) == 0


async def test_a_run_that_can_never_progress_fails_the_test_with_where_it_waits(swf):
    client = await swf.serve(app)
    with pytest.raises(Stuck, match=r"(?s)waits for the run w-1.*return await go\.receive\(\)"):
        await client.execute(waits.options(id="w-1"))
    assert swf.clock.monotonic() == 0


async def test_a_task_list_that_nobody_polls_is_named(swf):
    client = await swf.serve(app)
    await client.transport.call(
        "RegisterActivityType", {"domain": "failures", "name": "foreign", "version": "1"}
    )
    with pytest.raises(Stuck, match="No worker polls the activity task list 'elsewhere'"):
        await client.execute(calls_foreign)


async def test_a_run_without_any_worker_is_stuck(swf):
    client = await swf.connect(app)
    with pytest.raises(Stuck, match="No worker polls the decision task list 'default'"):
        await client.execute(waits)


async def test_a_condition_that_can_never_hold_fails_the_test(swf):
    await swf.serve(app)
    with pytest.raises(Stuck, match="waits for a condition, but nothing can happen"):
        await swf.until(lambda: False)


@pytest.mark.swf(patience=0.1)
async def test_an_activity_that_hangs_is_named_with_its_line(swf):
    async def hangs():
        await asyncio.sleep(3600)

    client = await swf.serve(app, fakes={foreign: hangs})
    with pytest.raises(Stuck, match=r"(?s)foreign is holding time still.*await asyncio\.sleep\(3600\)"):
        await client.execute(calls_foreign)


async def test_a_resource_that_cannot_open_fails_serve(swf):
    broken = swfkit.App(domain="failures")

    @broken.resource
    def database():
        raise OSError("no database")

    @broken.activity
    async def query() -> None: ...

    with pytest.raises(OSError, match="no database"):
        await swf.serve(broken)


async def test_mistakes_in_a_test_are_named(swf):
    run = await (await swf.serve(app)).start(waits)
    with pytest.raises(ValueError, match="no event type 'TimerFire'"):
        swf.events(run, "TimerFire")
    with pytest.raises(LookupError, match="No run of 'nobody'"):
        swf.events("nobody")
    with pytest.raises(TypeError, match="plain function"):
        await swf.until(True)
    with pytest.raises(TypeError, match=r"Expected a swfkit\.App"):
        await swf.serve(waits)


async def test_an_environment_leaves_no_task_behind():
    before = asyncio.all_tasks()
    async with Environment() as swf:
        await (await swf.serve(app)).start(lookup, "known")
    assert asyncio.all_tasks() == before
    with pytest.raises(RuntimeError, match="has ended"):
        await swf.serve(app)
