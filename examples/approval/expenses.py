"""An expense goes to a manager and, if they do not answer in time, to a director."""

from datetime import timedelta
from decimal import Decimal
from typing import Literal

from pydantic import BaseModel, Field

import swfkit
from swfkit import activity, workflow

app = swfkit.App(domain="expenses", task_list="approvals")


class Expense(BaseModel):
    purpose: str = Field(max_length=200)
    amount: Decimal = Field(gt=0, max_digits=12)
    patience: timedelta = Field(timedelta(days=2), ge=timedelta(seconds=1), le=timedelta(days=30))
    """How long each approver has."""


class Verdict(BaseModel):
    approved: bool
    comment: str = Field("", max_length=200)


class Status(BaseModel):
    state: Literal["submitted", "waiting", "approved", "rejected", "expired"]
    approver: str | None = None
    comment: str = ""


class Mail(BaseModel):
    to: str
    expense: Expense
    token: str
    """Whoever holds it can give the verdict, so it goes to the approver alone."""


outbox = swfkit.Resource[list[Mail]]("outbox")
"""Stands in for a mail service."""


# A mail that fails is sent again, but silence is not retried. Nobody heartbeats or confirms a cancellation.
@app.activity(retry=swfkit.Retry(non_retryable=[TimeoutError]), heartbeat=None, cancellation="try")
async def ask(approver: str, expense: Expense) -> Verdict:
    outbox.get().append(Mail(to=approver, expense=expense, token=activity.info().token))
    activity.complete_later()


async def decide(expense: Expense) -> Status:
    for approver in ("manager", "director"):
        workflow.publish(Status(state="waiting", approver=approver))
        try:
            verdict = await ask.options(start_to_close=expense.patience)(approver, expense)
        except swfkit.ActivityError as error:
            if not error.timeout:
                raise
        else:
            return Status(
                state="approved" if verdict.approved else "rejected",
                approver=approver,
                comment=verdict.comment,
            )
    return Status(state="expired")


@app.workflow
async def approve_expense(expense: Expense) -> Status:
    status = await decide(expense)
    workflow.publish(status)
    return status
