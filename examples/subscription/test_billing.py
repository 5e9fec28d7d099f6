from datetime import timedelta

import pytest

from swfkit.replayer import replay_runs
from swfkit.testing.explore import explore

from . import previous
from .billing import Account, app, cancel, change_plan, subscription
from .payments import Books, books

MONTH = timedelta(days=30)


@pytest.fixture
def ledger():
    return Books()


async def test_three_years_with_an_upgrade_and_a_cancellation(swf, ledger):
    client = await swf.serve(app, resources={books: ledger})
    await client.start(subscription.options(id="ann"), Account("ann", "basic"))
    await swf.advance(11.5 * MONTH)
    await client.run("ann").signal(change_plan, "pro")
    await swf.advance(24 * MONTH)

    run = client.run("ann", subscription)
    paid_until = await run.request(cancel, "moving house")

    assert paid_until.timestamp() - swf.clock.now() == (MONTH / 2).total_seconds()
    assert await run.result() == Account("ann", "pro", MONTH, paid_until, payments=36)
    assert list(ledger.charges.values()) == [900] * 12 + [2900] * 24
    assert len(swf.runs()) == 6


async def test_an_open_run_outlives_the_deploy_and_its_successor_sends_receipts(swf, ledger):
    client = await swf.serve(previous.app, resources={books: ledger})
    await client.start(previous.subscription, Account("ann", "basic"))
    await swf.advance(2.5 * MONTH)
    assert len(await replay_runs(await swf.connect(app))) == 1

    await swf.deploy(app)
    await swf.advance(5 * MONTH)

    assert (len(ledger.charges), len(ledger.receipts)) == (8, 2)


def test_the_customer_is_charged_once_for_each_period_that_they_are_told_of():
    def one_charge_and_receipt_a_period(outcome):
        (paid_until,) = outcome.answers
        assert paid_until == outcome.result.paid_until
        assert len(books.get().charges) == len(books.get().receipts) == outcome.result.payments

    explore(
        app,
        subscription,
        Account("ann", "basic"),
        invariant=one_charge_and_receipt_a_period,
        signals=[(change_plan, "pro"), (cancel, "moving house")],
        cancel=False,
        schedules=15,
    )
