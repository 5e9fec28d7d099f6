"""The HTTP service. It has no authentication, which a real one needs on every route."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated
from uuid import UUID

from fastapi import Body, Depends, FastAPI, HTTPException

import swfkit

from .expenses import Expense, Mail, Status, Verdict, app, approve_expense, ask, outbox

sent: list[Mail] = []


@asynccontextmanager
async def lifespan(api: FastAPI) -> AsyncIterator[None]:
    async with swfkit.connect(app) as client, swfkit.Worker(app, client, resources={outbox: sent}):
        api.state.swf = client
        yield


api = FastAPI(lifespan=lifespan)
Swf = Annotated[swfkit.Client, Depends(lambda: api.state.swf)]


@api.post("/expenses", status_code=202)
async def submit(expense: Expense, swf: Swf) -> dict[str, str]:
    return {"id": (await swf.start(approve_expense, expense)).id}


@api.get("/expenses/{id}")
async def status(id: UUID, swf: Swf) -> Status:
    try:
        return await swf.run(str(id)).state(Status) or Status(state="submitted")
    except swfkit.UnknownRunError:
        raise HTTPException(404, "No such expense") from None


@api.post("/verdicts", status_code=204)
async def answer(
    token: Annotated[str, Body(min_length=1, max_length=1024)], verdict: Verdict, swf: Swf
) -> None:
    try:
        await swf.activity(ask, token).complete(verdict)
    except swfkit.UnknownRunError:
        raise HTTPException(410, "This request has been answered, escalated or withdrawn") from None


@api.get("/mail/{approver}")
async def mail(approver: str) -> list[Mail]:
    """Stands in for the approver's mailbox."""
    return [each for each in sent if each.to == approver]
