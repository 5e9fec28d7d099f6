"""Runs three orders through aiobotocore against the local SWF, and prints their histories."""

import asyncio
import time

import aiobotocore.session

import swfkit
from swfkit.local import LocalSWF, serve
from swfkit.timeline import Timeline
from swfkit.timeline.text import render

from .backend import Backend
from .shop import Order, app, backend, cancel_order, process_order


async def place(client: swfkit.Client, shop: Backend, title: str, order: Order, *, cancel: bool) -> str:
    run = await client.start(process_order.options(id=f"order-{order.id}"), order)
    if cancel:
        while order.id not in shop.packed:
            await asyncio.sleep(0.01)
        await run.signal(cancel_order, f"order {order.id}")
    try:
        outcome = str(await run.result())
    except swfkit.WorkflowError as error:
        outcome = error.status
    facts = f"charged: {order.id in shop.charged}, refunded: {order.id in shop.refunds}"
    timeline = render(Timeline.read(await run.history()))
    return f"== {title} ==\n{timeline}\n=> {outcome}; {facts}, shipped: {order.id in shop.shipped}\n"


async def main() -> None:
    began, shop, swf = time.monotonic(), Backend(), LocalSWF()
    session = aiobotocore.session.get_session()
    session.set_credentials("local", "local")
    parcels = ["lamp", "shade", "bulb"]
    async with (
        serve(swf) as url,
        swfkit.connect(app, session=session, endpoint_url=url, region="us-east-1") as client,
        swfkit.Worker(app, client, resources={backend: shop}),
    ):
        reports = await asyncio.gather(
            place(client, shop, "Completed", Order(3552, 4900, parcels, False, 0.1), cancel=False),
            place(
                client, shop, "Cancelled during shipping", Order(3553, 4900, parcels, False, 5), cancel=True
            ),
            place(
                client, shop, "Ships despite the request", Order(3554, 4900, parcels, True, 5), cancel=True
            ),
        )
    print(*reports, f"Three orders took {time.monotonic() - began:.1f} s.", sep="\n")


if __name__ == "__main__":
    asyncio.run(main())
