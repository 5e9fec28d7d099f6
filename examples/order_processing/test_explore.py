"""Looks for races in the order, with the cancellation and the faults at every point."""

from swfkit.testing.explore import explore

from .shop import Order, app, backend, cancel_order, process_order

ORDER = Order(3553, 4900, ["lamp", "shade"])
CANCELLATION = [(cancel_order, "order 3553")]


def pays_only_for_what_ships(outcome):
    shop = backend.get()
    if outcome.status == "COMPLETED":
        assert set(shop.charged) == shop.shipped == shop.recorded == {3553}
    else:
        assert not shop.charged


def ships_only_what_is_paid_for(outcome):
    shop = backend.get()
    assert shop.shipped == set(shop.charged)


def test_the_customer_pays_only_for_what_ships():
    found = explore(
        app, process_order, ORDER, invariant=pays_only_for_what_ships, signals=CANCELLATION, schedules=200
    )
    assert found.statuses.keys() == {"COMPLETED", "CANCELED", "FAILED"}


def test_an_express_order_that_ships_despite_the_cancellation_is_paid_for_or_recalled():
    express = Order(3553, 4900, ["lamp"], express=True)
    explore(
        app,
        process_order,
        express,
        invariant=ships_only_what_is_paid_for,
        signals=CANCELLATION,
        schedules=100,
    )
