import asyncio
import traceback

import pytest

import swfkit
from swfkit.payloads.failures import encode_failure, to_failure
from swfkit.protocol import stored
from swfkit.protocol.events import decision
from tests.integration.client import shop
from tests.integration.client.rig import HISTORY, marker


async def waiting(rig, call, seconds=120):
    task = asyncio.create_task(call)
    await rig.sleep(seconds)
    assert not task.done(), task
    return task


@pytest.mark.parametrize("history_lag", [0, 3])
async def test_the_result_is_that_of_the_chains_last_run(rig, client, run, history_lag):
    rig.behave(history_lag=history_lag)
    task = await waiting(rig, run.result())
    rig.continue_as_new("o")
    rig.continue_as_new("o")
    rig.complete("o", '{"total": 5}')
    assert await client.run("o", shop.order).result() == shop.Receipt(5)
    assert await client.run("o").result() == '{"total": 5}'
    rig.start("o")
    assert await task == shop.Receipt(5)
    assert not rig.count("DescribeWorkflowExecution")


async def test_a_failure_arrives_with_its_type_traceback_and_cause(rig, run):
    try:
        raise swfkit.ApplicationError("no funds", type="Declined", data={"code": 51}) from OSError("bank")
    except swfkit.ApplicationError as error:
        reason, details = encode_failure(to_failure(error))
    rig.decide("o", decision("FailWorkflowExecution", reason=reason, details=details))
    with pytest.raises(swfkit.WorkflowError, match=r"^o failed: Declined: no funds") as caught:
        await run.result()
    error = caught.value
    assert (error.workflow_id, error.status) == ("o", "FAILED")
    assert (error.cause.type, error.cause.data, error.cause.cause.type) == (
        "Declined",
        {"code": 51},
        "OSError",
    )
    assert "test_results.py" in error.cause.traceback


@pytest.mark.parametrize("details", ["at Main.java:7", "swfkit1:vault:AAAA", None])
async def test_a_failure_that_is_not_swfkits_or_cannot_be_decoded_is_still_a_failure(rig, run, details):
    rig.decide("o", decision("FailWorkflowExecution", reason="out of stock", details=details))
    with pytest.raises(swfkit.WorkflowError, match="out of stock"):
        await run.result()


@pytest.mark.parametrize(
    ("status", "message"),
    [
        ("CANCELED", "o was cancelled."),
        ("TERMINATED", "o was terminated: fraud"),
        ("TIMED_OUT", "o timed out."),
    ],
)
async def test_other_closes_name_their_status(rig, client, status, message):
    run = await client.start(shop.order.options(id="o", timeout=60), shop.Order(1))
    if status == "CANCELED":
        rig.decide("o", decision("CancelWorkflowExecution"))
    elif status == "TERMINATED":
        await run.terminate("fraud")
    with pytest.raises(swfkit.WorkflowError) as caught:
        await run.result()
    assert (caught.value.status, str(caught.value)) == (status, message)


async def test_a_stall_raises_with_the_remote_traceback(rig, run):
    task = await waiting(rig, run.result())
    rig.stall("o")
    with pytest.raises(swfkit.WorkflowStalledError, match="o is stalled by KeyError: 'sku'") as caught:
        await task
    assert "line 41" in caught.value.traceback
    assert "line 41" in "".join(traceback.format_exception(caught.value))
    assert (await run.describe()).stall.failure.type == "KeyError"


@pytest.mark.parametrize("why", ["asked to", "resumed", "woken during the task", "delayed"])
async def test_a_stall_is_waited_through(rig, run, why):
    token = rig.take("o")
    if why == "woken during the task":
        for _ in range(40):
            rig.signal("o", "late")
    task = await waiting(rig, run.result(through_stalls=why == "asked to"), 5)
    if why == "delayed":
        rig.decide("o", token=token, status="delayed")
    else:
        rig.stall("o", token=token)
    if why == "resumed":
        await run.resume()
        assert rig.signals("o")[0]["signalName"] == stored.RESUME_SIGNAL
    await rig.sleep(60)
    rig.complete("o", '{"total": 5}')
    assert await task == shop.Receipt(5)


async def test_a_wait_outlives_an_outage(rig, run):
    task = await waiting(rig, run.result())
    rig.down = True
    await rig.sleep(3_600)
    rig.complete("o", '{"total": 5}')
    rig.down = False
    assert await task == shop.Receipt(5)


async def test_an_endpoint_that_never_answered_is_not_waited_for(rig):
    rig.down = True
    with pytest.raises(swfkit.UnavailableError, match="Check the endpoint"):
        await rig.client(shop.app).run("o", run_id="r").result()


async def test_a_timeout_leaves_the_run_alone(rig, run):
    began = rig.now()
    with pytest.raises(TimeoutError, match="o did not close within 90 s"):
        await run.result(timeout=90)
    assert rig.now() - began == pytest.approx(90)
    assert (await run.describe()).status == "OPEN"


async def test_each_look_at_a_long_history_reads_only_its_end(rig, run):
    rig.decide("o", *(marker("pad") for _ in range(3_000)))
    task = await waiting(rig, run.result(), 5)
    rig.events_read, looks = 0, rig.count(HISTORY)
    await rig.sleep(100)
    assert 0 < rig.events_read <= 16 * (rig.count(HISTORY) - looks)
    task.cancel()


async def test_a_thousand_waiting_clients_keep_to_the_quota_and_a_short_run_stays_quick(rig, client, run):
    rig.behave(throttle_calls=True)
    rig.decide("o")
    throttled = []
    others = [rig.client(shop.app) for _ in range(1_000)]
    for other in others:
        other.transport.on_retry.append(lambda operation, error: throttled.append(str(error)))
    run_ids = [rig.start(f"o{number}") for number in range(10)]
    tasks = [
        asyncio.create_task(other.run(f"o{n % 10}", run_id=run_ids[n % 10]).result())
        for n, other in enumerate(others)
    ]
    await rig.sleep(120)
    short = await waiting(rig, run.result(), 0.3)
    rig.complete("o", '{"total": 5}')
    await rig.sleep(0.2)
    assert short.result() == shop.Receipt(5)
    for number in range(10):
        rig.complete(f"o{number}", "1")
    assert await asyncio.gather(*tasks) == ["1"] * 1_000
    assert not throttled


async def test_history_and_follow_give_every_event_once_in_order(rig, run):
    rig.behave(page_size=7)
    rig.decide("o", *(marker("pad") for _ in range(30)))

    async def follow():
        return [(run_id, event) async for run_id, events in run.follow() for event in events]

    task = await waiting(rig, follow(), 5)
    rig.continue_as_new("o")
    rig.complete("o")
    stored_events = [(r, event) for r in rig.run_ids("o") for event in rig.swf.history("shop", "o", r)]
    assert await task == stored_events
    assert await run.history() == rig.swf.history("shop", "o", run.run_id)
