"""The client and the real decider agree on what is stored."""

import asyncio

import pytest

import swfkit
from swfkit import workflow
from swfkit.client import Client
from swfkit.codecs import Encrypt
from swfkit.payloads.codecs import Codecs
from swfkit.transport.calls import Transport
from tests.integration.client.rig import DOMAIN, SIGNAL, START

deposit = swfkit.Signal[int]("Deposit")
withdraw = swfkit.Request[int, int]("Withdraw")
bugs = []
bank = swfkit.App()


@bank.workflow
async def account(balance: int) -> int:
    """Takes a deposit and a withdrawal in each run."""
    workflow.publish(balance)
    balance += await deposit.receive()
    workflow.publish(balance)
    request = await withdraw.receive()
    if request.value > balance:
        request.reject("not enough money")
    else:
        balance -= request.value
        request.reply(balance)
    workflow.publish(balance)
    if balance:
        workflow.continue_as_new(balance)
    return balance


@bank.workflow
async def audit(passes: bool) -> str:
    if bugs:
        raise bugs[0]
    if not passes:
        raise swfkit.ApplicationError("books do not balance", type="Fraud")
    return "clean"


@pytest.fixture(params=[[], [Encrypt({"k": bytes(range(32))})]], ids=["plain", "encrypted"])
async def client(rig, request):
    app = swfkit.App(domain=DOMAIN, codecs=request.param)
    app.include(bank)
    client = Client(app, Transport(rig), Codecs(app.codecs))
    rig.swf.clock = client.transport.clock.now
    async with swfkit.Worker(app, client, grace=0):
        yield client
        rig.behave(poll_seconds=0)
        rig.swf.release_polls()


async def test_messages_count_once_through_lost_replies_and_continue_as_new(rig, client):
    await client.register()
    rig.lose(START, after_effect=True)
    run = await client.signal_with_start(deposit, 10, account.options(id="a"), 0)
    for after_effect in (True, True, False):
        rig.lose(SIGNAL, after_effect=after_effect)
    assert await run.request(withdraw, 3) == 7
    assert await run.state(int) == 7
    for _ in range(2):
        await run.signal(deposit, 5, id="payment-1")
    with pytest.raises(swfkit.RequestRejectedError, match="not enough money"):
        await run.request(withdraw, 100)
    await run.signal(deposit, 1)
    assert await run.request(withdraw, 13) == 0
    assert (await run.result(), len(rig.run_ids("a"))) == (0, 3)


async def test_unread_requests_are_answered_by_later_runs_or_rejected_at_the_end(rig, client):
    run = await client.start(account.options(id="a"), 3)
    answers = asyncio.gather(*(run.request(withdraw, 1) for _ in range(4)), return_exceptions=True)
    while len(rig.signals("a")) < 4:
        await asyncio.sleep(0)
    for _ in range(3):
        await run.signal(deposit, 0)
    *answered, last = await answers
    assert (answered, type(last)) == ([2, 1, 0], swfkit.RequestRejectedError)
    assert await run.result() == 0


async def test_a_stall_is_seen_and_a_fixed_run_resumes(client):
    bugs.append(KeyError("ledger"))
    try:
        run = await client.start(audit, True)
        with pytest.raises(swfkit.WorkflowStalledError, match="KeyError: 'ledger'") as caught:
            await run.result()
    finally:
        bugs.clear()
    assert "raise bugs[0]" in caught.value.traceback
    assert (await run.describe()).stall.failure.type == "KeyError"
    assert [each.id async for each in client.list(stalled=True)] == [run.id]
    await run.resume()
    assert await run.result() == "clean"


async def test_failure_and_cancellation(client):
    with pytest.raises(swfkit.WorkflowError, match="failed: Fraud: books do not balance"):
        await client.execute(audit, False)
    run = await client.start(account, 0)
    await run.cancel()
    with pytest.raises(swfkit.WorkflowError, match="was cancelled"):
        await run.result()
