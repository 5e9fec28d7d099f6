from datetime import timedelta
from uuid import uuid4

import httpx
import pytest

from .service import api, lifespan, sent


@pytest.fixture
async def http(swf):
    sent.clear()
    async with (
        lifespan(api),
        httpx.AsyncClient(transport=httpx.ASGITransport(api), base_url="http://api") as http,
    ):
        yield http


@pytest.fixture
async def expense(swf, http):
    response = await http.post("/expenses", json={"purpose": "Train", "amount": "49.90"})
    await swf.settle()
    return f"/expenses/{response.json()['id']}"


async def answer(swf, http, approver, **verdict):
    (mail,) = (await http.get(f"/mail/{approver}")).json()
    response = await http.post("/verdicts", json={"token": mail["token"], "verdict": verdict})
    await swf.settle()
    return response.status_code


async def test_the_manager_answers_once(swf, http, expense):
    assert await answer(swf, http, "manager", approved=True) == 204
    assert await answer(swf, http, "manager", approved=False) == 410
    assert (await http.get(expense)).json() == {"state": "approved", "approver": "manager", "comment": ""}


async def test_silence_passes_the_decision_to_the_director(swf, http, expense):
    await swf.advance(timedelta(days=3))

    assert await answer(swf, http, "manager", approved=True) == 410
    assert await answer(swf, http, "director", approved=False, comment="Walk") == 204
    assert (await http.get(expense)).json() == {
        "state": "rejected",
        "approver": "director",
        "comment": "Walk",
    }


async def test_an_expense_that_nobody_answers_expires(swf, http, expense):
    await swf.advance(timedelta(days=5))

    assert (await http.get(expense)).json()["state"] == "expired"


async def test_bad_requests_are_refused(swf, http):
    forged = {"token": "forged", "verdict": {"approved": True}}
    assert (await http.post("/verdicts", json=forged)).status_code == 410
    assert (await http.post("/expenses", json={"purpose": "Train", "amount": "-1"})).status_code == 422
    assert (await http.get(f"/expenses/{uuid4()}")).status_code == 404
    assert not swf.runs()
