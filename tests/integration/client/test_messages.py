import asyncio

import pytest

import swfkit
from swfkit.payloads.envelopes import unseal
from swfkit.protocol import stored
from swfkit.protocol.events import decision
from tests.integration.client import shop
from tests.integration.client.rig import HISTORY, SIGNAL, marker

MESSAGES = {
    SIGNAL: (lambda run: run.signal(shop.note, "hi"), "WorkflowExecutionSignaled"),
    "RequestCancelWorkflowExecution": (lambda run: run.cancel(), "WorkflowExecutionCancelRequested"),
    "TerminateWorkflowExecution": (lambda run: run.terminate("why"), "WorkflowExecutionTerminated"),
}
each_message = pytest.mark.parametrize("operation", MESSAGES)


def received(rig, operation):
    """How many each run of the id got."""
    events = (rig.events("o", MESSAGES[operation][1], run_id) for run_id in rig.run_ids("o"))
    return [sum(event.get("signalName") != "wake" for event in each) for each in events]


@each_message
@pytest.mark.parametrize("history_lag", [0, 3])
async def test_a_message_follows_continue_as_new(rig, run, operation, history_lag):
    rig.behave(history_lag=history_lag)
    for _ in range(3):
        rig.continue_as_new("o")
    await MESSAGES[operation][0](run)
    assert received(rig, operation) == [0, 0, 0, 1]
    assert (run.run_id, (await run.latest()).run_id) == tuple(rig.run_ids("o")[::3])


@each_message
@pytest.mark.parametrize("by_id", [False, True])
async def test_a_message_never_reaches_a_later_run_of_the_id(rig, client, run, operation, by_id):
    if by_id:
        run = client.run("o")
        await run.describe()
    rig.continue_as_new("o")
    rig.complete("o")
    rig.start("o")
    with pytest.raises(swfkit.UnknownRunError, match=r"is closed \(COMPLETED\)"):
        await MESSAGES[operation][0](run)
    assert received(rig, operation) == [0, 0, 0]


@each_message
@pytest.mark.parametrize("after_effect", [True, False])
async def test_a_lost_reply_across_continue_as_new_delivers_once(rig, run, operation, after_effect):
    terminated = after_effect and operation.startswith("Terminate")
    rig.lose(operation, after_effect=after_effect, meanwhile=lambda: terminated or rig.continue_as_new("o"))
    await MESSAGES[operation][0](run)
    assert sum(received(rig, operation)) == 1


@pytest.mark.parametrize("after_effect", [True, False])
async def test_a_lost_signal_to_a_run_that_then_closes_is_reported_truly(rig, client, run, after_effect):
    def replace():
        rig.decide("o", *(marker("pad") for _ in range(40)))
        rig.complete("o")
        rig.start("o")

    rig.lose(SIGNAL, after_effect=after_effect, meanwhile=replace)
    outcome = await asyncio.gather(client.run("o").signal(shop.note, "hi"), return_exceptions=True)
    assert type(outcome[0]) is (type(None) if after_effect else swfkit.UnknownRunError)
    assert received(rig, SIGNAL) == [int(after_effect), 0]


async def test_a_signal_is_sent_again_with_one_id_and_not_for_long(rig, run):
    for _ in range(100):
        rig.lose(SIGNAL, after_effect=True)
    began = rig.now()
    with pytest.raises(swfkit.UnavailableError, match="may or may not have reached 'o'"):
        await run.signal(shop.add, shop.Line("pen"))
    assert len(rig.signals("o")) > 1
    assert len({signal["input"] for signal in rig.signals("o")}) == 1
    assert rig.now() - began < stored.DEDUPE_SECONDS / 2


async def test_raw_text_has_no_id_and_so_is_sent_once(rig, run):
    rig.lose(SIGNAL, after_effect=True)
    with pytest.raises(swfkit.UnavailableError):
        await run.signal("CancelOrder", "order 3553")
    assert [signal["input"] for signal in rig.signals("o")] == ["order 3553"]
    with pytest.raises(ValueError, match="no room for an id"):
        await run.signal("CancelOrder", "order 3553", id="x")


async def test_a_signal_can_have_the_callers_id_and_no_value(rig, run):
    await run.signal(shop.finish, id="webhook-7")
    assert unseal(rig.signals("o")[0]["input"]) == ("=webhook-7", "null")


@pytest.mark.parametrize("listed", ["nothing", "the run before"])
async def test_an_id_alone_reaches_a_run_that_the_lists_do_not_show_yet(rig, client, listed):
    if listed != "nothing":
        rig.start("o")
        await rig.sleep(1)
    rig.behave(listing_lag_seconds=5)
    if listed != "nothing":
        rig.complete("o", "1")
    rig.start("o")
    run = client.run("o")
    await run.signal(shop.note, "hi")
    assert received(rig, SIGNAL)[-1] == 1
    rig.complete("o", "2")
    assert await run.result() == "2"


async def test_an_unknown_id_is_refused_at_once(rig, client):
    began = rig.now()
    for call in (
        client.run("nope").cancel,
        client.run("nope").result,
        client.run("nope", run_id="r").describe,
    ):
        with pytest.raises(swfkit.UnknownRunError, match=r"has no run .*'nope'"):
            await call()
    assert rig.now() == began


async def asking(rig, run):
    """Send a request, and return its task and the name of the marker that answers it."""
    task = asyncio.create_task(run.request(shop.quote, shop.Line("pen")))
    await rig.sleep(1)
    return task, stored.REPLY_MARKER + unseal(rig.signals("o")[-1]["input"])[0]


def answer(name, total):
    return marker(name, f'{{"result":{{"total":{total}}}}}')


@pytest.mark.parametrize("history_lag", [0, 1, 2, 3])
async def test_only_an_answer_that_counts_is_taken(rig, run, history_lag):
    rig.behave(history_lag=history_lag)
    task, name = await asking(rig, run)
    token = rig.take("o")
    rig.signal("o", "late")
    close = decision("CompleteWorkflowExecution")
    rig.decide("o", answer(name, 1), close, token=token, status="closing")
    rig.decide("o", answer(stored.REPLY_MARKER + "another", 2))
    rig.stall("o")
    await rig.sleep(60)
    rig.continue_as_new("o")
    await rig.sleep(60)
    assert not task.done()
    rig.decide("o", answer(name, 3), close, status="closing")
    assert await task == shop.Receipt(3)


async def test_a_request_can_be_rejected_or_left_unanswered(rig, run):
    task, name = await asking(rig, run)
    rig.decide("o", marker(name, '{"failure":{"type":"RequestRejectedError","message":"sold out"}}'))
    with pytest.raises(swfkit.RequestRejectedError, match=r"^sold out$"):
        await task
    task, _ = await asking(rig, run)
    await run.terminate()
    with pytest.raises(swfkit.RequestRejectedError, match=r"closed \(TERMINATED\) without answering"):
        await task


async def test_waiting_for_an_answer_does_not_read_the_whole_history(rig, run):
    rig.decide("o", *(marker("pad") for _ in range(2_000)))
    with pytest.raises(TimeoutError, match="o did not answer within 60 s"):
        await run.request(shop.quote, shop.Line("pen"), timeout=60)
    assert rig.count(HISTORY) > 10
    assert rig.events_read < 1_000


async def test_state_is_the_last_that_counted(rig, run):
    assert await run.state(shop.Receipt) is None
    rig.decide("o", *(marker("pad") for _ in range(50)), state='{"total":1}')
    assert await run.state(shop.Receipt) == shop.Receipt(1)
    token = rig.take("o")
    rig.signal("o", "late")
    rig.complete("o", token=token, state='{"total":2}')
    assert await run.state() == {"total": 1}
    rig.continue_as_new("o", state='{"total":3}')
    assert await run.state() == {"total": 3}
    rig.stall("o")
    assert await run.state() == {"total": 3}
    rig.complete("o", state='{"total":4}')
    assert await run.state() == {"total": 4}
    with pytest.raises(swfkit.PayloadError, match="the state of o"):
        await run.state(str)
