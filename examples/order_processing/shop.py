"""An order: verify, charge, ship, record. It can be cancelled until it has shipped."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import swfkit
from swfkit import activity, workflow

from .backend import Backend

app = swfkit.App(domain="shop", task_list="orders")
cancel_order = swfkit.Signal[str]("CancelOrder")


@dataclass
class Order:
    id: int
    cents: int
    parcels: list[str]
    express: bool = False
    """Handed to the courier in one go, so shipping cannot be stopped once it has begun."""
    seconds_per_parcel: float = 1


@dataclass
class Shipment:
    order_id: int


@dataclass
class Receipt:
    order_id: int
    cents: int


@app.resource
def backend() -> Iterator[Backend]:
    yield Backend()


@app.activity
async def verify_order(order: Order) -> None:
    if not order.parcels:
        raise swfkit.ApplicationError("The order is empty", type="InvalidOrder", retryable=False)


@app.activity
async def charge_card(order: Order) -> None:
    backend.get().charge(order.id, order.cents)


@app.activity(start_to_close=600, heartbeat=3)
async def ship_order(order: Order) -> Shipment:
    packed = backend.get().packed.setdefault(order.id, set())
    try:
        for parcel in order.parcels:
            await activity.sleep(order.seconds_per_parcel)
            packed.add(parcel)
            await activity.heartbeat(parcel)
    except swfkit.CancellationRequested:
        if not order.express:
            packed.clear()
            raise
        packed.update(order.parcels)
    if order.id not in backend.get().voided:  # An attempt that timed out may still be running.
        backend.get().shipped.add(order.id)
    return Shipment(order.id)


@app.activity(retry=swfkit.Retry(attempts=None))
async def refund(order: Order) -> None:
    backend.get().void(order.id)
    backend.get().shipped.discard(order.id)  # Shipping too can go through and still time out.


@app.activity(retry=swfkit.Retry(attempts=None))
async def recall(shipment: Shipment) -> None:
    backend.get().shipped.discard(shipment.order_id)


@app.activity(retry=swfkit.Retry(attempts=None))
async def record_completion(order: Order, shipment: Shipment) -> Receipt:
    backend.get().recorded.add(shipment.order_id)
    return Receipt(order.id, order.cents)


@app.workflow
async def process_order(order: Order) -> Receipt:
    await verify_order(order)
    async with workflow.Saga() as saga:
        # Before the charge, because a charge can go through and still time out.
        saga.compensate(refund, order)
        await charge_card(order)
        shipping = ship_order.start(order)
        shipping.cancel_on(cancel_order)
        shipment = await saga.step(shipping, undo=recall)
    recording = record_completion.start(order, shipment)
    with suppress(asyncio.CancelledError):  # It has shipped, so it is too late to cancel.
        await workflow.protect(recording)
    return recording.result()
