import pytest

import swfkit
from swfkit import activity
from swfkit.testing import ActivityRun

from .backend import Backend
from .shop import Order, Receipt, Shipment, app, backend, cancel_order, process_order, ship_order

PARCELS = ["lamp", "shade", "bulb"]
ORDER = Order(3553, 4900, PARCELS, seconds_per_parcel=60)


@pytest.fixture
def shop():
    return Backend()


@pytest.fixture(params=["swf", "swf_moto"])
def either_swf(request):
    return request.getfixturevalue(request.param)


def steps(swf, run):
    return [(span.name, span.status) for span in swf.timeline(run).spans if span.kind == "activity"]


async def ends_as(status, run):
    with pytest.raises(swfkit.WorkflowError) as caught:
        await run.result()
    assert caught.value.status == status


async def test_an_order_is_verified_charged_shipped_and_recorded(swf, shop):
    client = await swf.serve(app, resources={backend: shop})
    run = await client.start(process_order, ORDER)

    assert await run.result() == Receipt(3553, 4900)
    assert steps(swf, run) == [
        ("verify_order", "completed"),
        ("charge_card", "completed"),
        ("ship_order", "completed"),
        ("record_completion", "completed"),
    ]
    assert (shop.charged, shop.shipped, shop.recorded) == ({3553: 4900}, {3553}, {3553})


async def test_an_empty_order_fails_before_it_is_charged(swf, shop):
    client = await swf.serve(app, resources={backend: shop})
    run = await client.start(process_order, Order(1, 4900, parcels=[]))

    await ends_as("FAILED", run)
    assert steps(swf, run) == [("verify_order", "failed")]


@pytest.mark.parametrize("by", ["signal", "cancel request"])
async def test_a_cancel_during_shipping_is_refunded_once_shipping_has_stopped(either_swf, shop, by):
    swf = either_swf
    client = await swf.serve(app, resources={backend: shop})
    run = await client.start(process_order, ORDER)
    await swf.started(ship_order)

    await (run.signal(cancel_order, "order 3553") if by == "signal" else run.cancel())

    await ends_as("CANCELED", run)
    assert steps(swf, run)[2:] == [("ship_order", "canceled"), ("refund", "completed")]
    (stopped,) = swf.events(run, "ActivityTaskCanceled")
    refund = swf.events(run, "ActivityTaskScheduled")[-1]
    assert stopped["eventId"] < refund["eventId"]
    assert (shop.charged, shop.refunds, shop.shipped) == ({}, [3553], set())


async def test_shipping_that_has_not_started_is_cancelled_by_swf(swf, shop):
    # The warehouse has one slot, and the first order takes it while the second waits to ship.
    client = await swf.serve(app, resources={backend: shop}, max_activities=1)
    await client.start(process_order, Order(1, 100, PARCELS, seconds_per_parcel=60))
    run = await client.start(process_order, ORDER)
    await swf.until(lambda: ("ship_order", "queued") in steps(swf, run))

    await run.signal(cancel_order, "order 3553")

    await ends_as("CANCELED", run)
    shipping = next(span for span in swf.timeline(run).spans if span.name == "ship_order")
    assert (shipping.status, shipping.started) == ("canceled", None)
    assert (shop.refunds, shop.shipped) == ([3553], {1})


async def test_an_express_order_ships_despite_the_signal(swf, shop):
    client = await swf.serve(app, resources={backend: shop})
    run = await client.start(process_order, Order(3553, 4900, PARCELS, express=True, seconds_per_parcel=60))
    await swf.started(ship_order)

    await run.signal(cancel_order, "order 3553")

    assert await run.result() == Receipt(3553, 4900)
    assert swf.events(run, "ActivityTaskCancelRequested")
    assert (shop.charged, shop.refunds, shop.shipped) == ({3553: 4900}, [], {3553})


@pytest.mark.parametrize("outcome", ["failed", "timed out"])
async def test_shipping_that_ignores_the_request_and_then_goes_wrong_is_refunded(swf, shop, outcome):
    async def stubborn(order: Order) -> Shipment:
        try:
            await activity.sleep(3600)
        except swfkit.CancellationRequested:
            if outcome == "timed out":
                await swf.clock.sleep(3600)
        raise OSError("The conveyor has jammed")

    client = await swf.serve(app, resources={backend: shop}, fakes={ship_order: stubborn})
    run = await client.start(process_order, ORDER)
    await swf.started(ship_order)

    await run.signal(cancel_order, "order 3553")

    await ends_as("FAILED", run)
    assert steps(swf, run)[2:] == [("ship_order", outcome), ("refund", "completed")]
    assert (shop.charged, shop.refunds) == ({}, [3553])


async def test_shipping_unpacks_when_it_is_cancelled(shop):
    shipping = ActivityRun(ship_order, resources={backend: shop})
    shipping.cancel(at_heartbeat=2)

    with pytest.raises(swfkit.CancellationRequested):
        await shipping(ORDER)

    assert shipping.heartbeats == ["lamp", "shade"]
    assert shop.packed == {3553: set()}
