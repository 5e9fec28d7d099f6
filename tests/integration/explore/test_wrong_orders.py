"""Three plausible mistakes in the order example. With faults off, only a race can expose each."""

import asyncio
import dataclasses

import pytest

import swfkit
from examples.order_processing import shop
from examples.order_processing.shop import Order, backend, cancel_order, charge_card, refund, ship_order
from swfkit import workflow
from swfkit.testing.explore import ExplorationError, explore

app = swfkit.App(domain="shop")
app.include(shop.app)
add_parcel = swfkit.Signal[str]("AddParcel")
ORDER = Order(7, 4900, ["lamp"])


@app.workflow
async def refunds_before_the_acknowledgement(order: Order) -> None:
    async with workflow.Saga() as saga:
        saga.compensate(refund, order)
        await charge_card(order)
        shipping = ship_order.options(cancellation="try").start(order)
        shipping.cancel_on(cancel_order)
        await shipping


@app.workflow
async def forgets_a_charge_that_wins(order: Order) -> None:
    async with workflow.Saga() as saga:
        await charge_card(order)
        saga.compensate(refund, order)
        await saga.step(ship_order.start(order), undo=shop.recall)


@app.workflow
async def collects_parcels(order: Order, days: int, careful: bool) -> list[str]:
    async def collect():
        async for parcel in add_parcel:
            order.parcels.append(parcel)

    collecting = asyncio.create_task(collect())
    await asyncio.sleep(86_400)
    if not days:
        return order.parcels + add_parcel.drain()
    tomorrow = order if careful else dataclasses.replace(order, parcels=list(order.parcels))
    await shop.verify_order(tomorrow)
    collecting.cancel()
    workflow.continue_as_new(tomorrow, days - 1, careful)


def paid_if_and_only_if_shipped(outcome):
    assert set(backend.get().charged) == backend.get().shipped


def every_parcel_is_kept(outcome):
    assert outcome.result == ["lamp", *(parcel for _, parcel in outcome.signals)]


def refund_alone(order: Order) -> None:
    """The example's refund also stops shipping, which would hide a wrong order of calls."""
    backend.get().charged.pop(order.id, None)


def order(main, **options):
    options = {"signals": [(cancel_order, "")], "faults": 0, "fakes": {refund: refund_alone}, **options}
    return explore(app, main, ORDER, invariant=paid_if_and_only_if_shipped, **options)


def failure(*args, **options):
    with pytest.raises(ExplorationError) as caught:
        order(*args, **options)
    return caught.value


def test_a_refund_before_the_cancel_is_acknowledged_is_found():
    found = failure(refunds_before_the_acknowledgement, cancel=False)
    assert found.turns == ["signal CancelOrder arrives"]
    assert "assert set() == {7}" in str(found)


def test_a_charge_that_wins_the_cancel_race_is_found():
    found = failure(forgets_a_charge_that_wins, signals=[])
    assert found.turns == ["the run is asked to cancel"]
    assert "assert {7} == set()" in str(found)


def parcels(careful, **options):
    options |= {"signals": [(add_parcel, "bulb")], "cancel": False, "faults": 0}
    return explore(app, collects_parcels, ORDER, 1, careful, invariant=every_parcel_is_kept, **options)


def test_a_signal_dropped_at_continue_as_new_is_found():
    with pytest.raises(ExplorationError, match="CONTINUED_AS_NEW") as caught:
        parcels(careful=False)
    assert caught.value.turns == ["signal AddParcel arrives"]
    assert "unread" not in str(caught.value)


def test_the_right_orders_pass_with_every_single_turn_tried():
    assert order(shop.process_order, schedules=110).untried_turns == 0
    assert parcels(careful=True, schedules=50).untried_turns == 0


def test_the_right_order_passes_with_faults_in_shipping_too():
    order(shop.process_order, faults=2, fakes={}, schedules=200)


def test_the_report_has_a_timeline_and_a_seed_that_gives_the_same_report():
    found = failure(forgets_a_charge_that_wins, faults=2, fakes={})
    headline, schedule, timeline, advice = str(found).split("\n\n")
    assert isinstance(found.__cause__, AssertionError)
    assert ">" in schedule
    assert "activity charge_card" in timeline
    assert f'seed="{found.seed}"' in advice
    again = failure(forgets_a_charge_that_wins, faults=2, seed=found.seed)
    assert str(again).split("\n\n")[::2] == [headline, timeline]
    assert order(shop.process_order, seed=found.seed).schedules == 1
