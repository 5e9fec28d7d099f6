"""The activities, on an App of their own that each release includes."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import swfkit
from swfkit import activity

app = swfkit.App()


@dataclass
class Books:
    """Stands in for a payment provider and a mail service, which both drop a repeated key."""

    charges: dict[str, int] = field(default_factory=dict)
    receipts: dict[str, int] = field(default_factory=dict)


@app.resource
def books() -> Iterator[Books]:
    yield Books()


@app.activity(retry=swfkit.Retry(attempts=None))
async def charge(customer: str, cents: int) -> None:
    books.get().charges.setdefault(activity.info().idempotency_key, cents)


@app.activity(retry=swfkit.Retry(attempts=None))
async def send_receipt(customer: str, cents: int) -> None:
    books.get().receipts.setdefault(activity.info().idempotency_key, cents)
