"""One workflow id per customer: it charges each month, takes plan changes, and answers a cancellation."""

import asyncio
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

import swfkit
from swfkit import workflow

from . import payments

Plan = Literal["basic", "pro"]
CENTS: dict[Plan, int] = {"basic": 900, "pro": 2900}
PAYMENTS_PER_RUN = 6
"""SWF ends a run after a year, so each one hands over well before that."""

app = swfkit.App(domain="billing", task_list="subscriptions")
app.include(payments.app)

change_plan = swfkit.Signal[Plan]("ChangePlan")
cancel = swfkit.Request[str, datetime]("Cancel")
"""Takes the customer's reason, and answers with the time up to which they have paid."""


@dataclass
class Account:
    customer: str
    plan: Plan
    period: timedelta = timedelta(days=30)
    paid_until: datetime | None = None
    payments: int = 0


async def renew(account: Account) -> int:
    """Charge for one more period, on the plan that was chosen last."""
    for plan in change_plan.drain():
        account.plan = plan
    await payments.charge(account.customer, CENTS[account.plan])
    account.paid_until = (account.paid_until or workflow.now()) + account.period
    account.payments += 1
    workflow.publish(account)
    return CENTS[account.plan]


async def cancels_before_renewal(account: Account) -> bool:
    assert account.paid_until
    try:
        async with asyncio.timeout((account.paid_until - workflow.now()).total_seconds()):
            request = await cancel.receive()
    except TimeoutError:
        return False
    request.reply(account.paid_until)
    return True


@app.workflow
async def subscription(account: Account) -> Account:
    for _ in range(PAYMENTS_PER_RUN):
        cents = await renew(account)
        if workflow.patched("receipts"):
            await payments.send_receipt(account.customer, cents)
        if await cancels_before_renewal(account):
            return account
    workflow.continue_as_new(account)
