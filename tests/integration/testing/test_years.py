"""Chains of runs that outlive SWF's year and the domain's retention."""

import asyncio

import pytest

import swfkit
from swfkit import workflow

DAY = 86400
app = swfkit.App(domain="years")
hello = swfkit.Signal[str]("Hello")


@app.workflow
async def renewing() -> None:
    await asyncio.sleep(100 * DAY)
    workflow.continue_as_new()


@app.workflow
async def monthly() -> None:
    while not workflow.info().continue_as_new_due:
        await asyncio.sleep(30 * DAY)
    workflow.continue_as_new()


async def test_a_test_can_wait_for_years(swf):
    await (await swf.serve(app)).start(renewing)
    await swf.advance(750 * DAY)
    assert len(swf.runs()) == 8
    await swf.until(lambda: len(swf.runs()) == 14, within=700 * DAY)


async def test_a_handle_whose_run_is_erased_names_the_way_to_the_latest(swf):
    client = await swf.serve(app)
    run = await client.start(renewing.options(id="ann"))
    await swf.advance(150 * DAY)
    with pytest.raises(swfkit.UnknownRunError, match=r"client\.run\('ann'\)"):
        await run.signal(hello, "there")
    await client.run("ann").signal(hello, "there")
    assert swf.events("ann", "WorkflowExecutionSignaled")


async def test_a_quiet_run_is_due_to_continue_before_its_year_ends(swf):
    await (await swf.serve(app)).start(monthly)
    await swf.advance(400 * DAY)
    assert swf.runs()[-1].is_open
