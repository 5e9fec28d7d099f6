"""The release before receipts. Its runs are still open when `billing` is deployed."""

import swfkit
from swfkit import workflow

from . import payments
from .billing import PAYMENTS_PER_RUN, Account, cancels_before_renewal, renew

app = swfkit.App(domain="billing", task_list="subscriptions")
app.include(payments.app)


@app.workflow
async def subscription(account: Account) -> Account:
    for _ in range(PAYMENTS_PER_RUN):
        await renew(account)
        if await cancels_before_renewal(account):
            return account
    workflow.continue_as_new(account)
