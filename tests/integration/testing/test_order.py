"""The example's order: cancelled at every point, on stock moto, and driven by plain boto3."""

import asyncio
import contextlib
import subprocess
import sys

import pytest
from moto.server import ThreadedMotoServer

import swfkit
from examples.order_processing.backend import Backend
from examples.order_processing.shop import Order, Receipt, app, backend, process_order
from swfkit.local import Fault, LocalSWF, serve
from swfkit.testing import Environment

CANCELS = {
    "SignalWorkflowExecution": {"signalName": "CancelOrder", "input": "order 3553"},
    "RequestCancelWorkflowExecution": {},
}


async def place(order, operation=None, *, at_event=None, at_second=None):
    """The run's timeline and the shop, after an order that is cancelled at one point."""
    shop = Backend()
    async with Environment() as swf:

        def cancel():
            with contextlib.suppress(Fault):  # It has closed.
                swf.local.call(operation, {"domain": "shop", "workflowId": "order", **CANCELS[operation]})

        swf.local.listen(lambda _, event: event["eventId"] == at_event and swf.loop.call_soon(cancel))
        client = await swf.serve(app, resources={backend: shop})
        run = await client.start(process_order.options(id="order"), order)
        if at_second:
            await swf.advance(at_second)
            cancel()
        with contextlib.suppress(swfkit.WorkflowError):
            await run.result()
        await swf.advance(3600)  # Nothing that was left running may ship it after all.
        return swf.timeline(run), len(swf.events(run)), shop


@pytest.mark.parametrize("express", [False, True], ids=["ordinary", "express"])
@pytest.mark.parametrize("operation", CANCELS)
async def test_a_cancel_at_any_point_never_keeps_money_for_unshipped_goods(operation, express):
    order = Order(3553, 4900, ["lamp", "shade"], express, seconds_per_parcel=1.5)
    _, events, _ = await place(order)
    points = [{"at_event": n} for n in range(1, events + 1)] + [{"at_second": n / 2} for n in range(1, 7)]
    endings = set()
    for point in points:
        timeline, _, shop = await place(order, operation, **point)
        refunds = [span for span in timeline.spans if span.name == "refund"]
        if timeline.status == "COMPLETED":
            assert (shop.charged, shop.shipped, shop.recorded) == ({3553: 4900}, {3553}, {3553}), point
            assert not refunds, point
        else:
            assert (timeline.status, shop.charged, shop.shipped) == ("CANCELED", {}, set()), point
            assert len(refunds) <= 1, point
        endings.add((timeline.status, len(shop.refunds)))
    assert endings >= {("COMPLETED", 0), ("CANCELED", 1)}


async def test_the_plain_order_runs_on_stock_moto_with_default_settings():
    moto, shop = ThreadedMotoServer("127.0.0.1", 0, verbose=False), Backend()
    moto.start()
    try:
        async with (
            swfkit.connect(app, endpoint_url="http://{}:{}".format(*moto.get_host_and_port())) as client,
            swfkit.Worker(app, client, resources={backend: shop}),
        ):
            order = Order(3552, 4900, ["lamp"], seconds_per_parcel=0)
            assert await client.execute(process_order, order) == Receipt(3552, 4900)
    finally:
        moto.stop()
    assert (shop.charged, shop.shipped, shop.recorded) == ({3552: 4900}, {3552}, {3552})


SCRIPT = """
import json, sys, time
import boto3

swf = boto3.client("swf", endpoint_url=sys.argv[1])


def start(number, **order):
    order = {"id": number, "cents": 4900, "parcels": ["lamp"], **order}
    run = swf.start_workflow_execution(
        domain="shop",
        workflowId=f"order-{number}",
        workflowType={"name": "process_order", "version": "1"},
        input=json.dumps({"order": order}),
    )
    return {"workflowId": f"order-{number}", "runId": run["runId"]}


def close(run):
    describe = lambda: swf.describe_workflow_execution(domain="shop", execution=run)["executionInfo"]
    while describe()["executionStatus"] == "OPEN":
        time.sleep(0.02)
    return swf.get_workflow_execution_history(domain="shop", execution=run)["events"][-1]


plain, unwanted = start(1, seconds_per_parcel=0), start(2, seconds_per_parcel=300)
swf.signal_workflow_execution(domain="shop", workflowId="order-2", signalName="CancelOrder", input="order 2")
print(json.loads(close(plain)["workflowExecutionCompletedEventAttributes"]["result"]))
print(close(unwanted)["eventType"])
"""


async def test_a_plain_boto3_script_starts_signals_and_reads_the_result():
    shop = Backend()
    async with (
        serve(LocalSWF()) as url,
        swfkit.connect(app, endpoint_url=url) as client,
        swfkit.Worker(app, client, resources={backend: shop}),
    ):
        command = [sys.executable, "-c", SCRIPT, url]
        printed = await asyncio.to_thread(subprocess.check_output, command, text=True, timeout=60)
    assert printed.splitlines() == ["{'order_id': 1, 'cents': 4900}", "WorkflowExecutionCanceled"]
    assert (shop.charged, shop.refunds, shop.shipped) == ({1: 4900}, [2], {1})
