import asyncio
import json

import pytest

import swfkit
from swfkit.codecs import Encrypt
from swfkit.payloads.envelopes import unseal
from tests.integration.client import shop
from tests.integration.client.rig import DOMAIN, SIGNAL, START

ORDER = shop.order.options(id="o")
LEGACY = shop.legacy.options(id="o")
STARTS = {
    "json": lambda client: client.start(ORDER, shop.Order(1)),
    "text": lambda client: client.start(LEGACY, "3553"),
    "by name": lambda client: client.start_by_name("legacy", "3553", id="o"),
}
each_start = pytest.mark.parametrize("start", STARTS.values(), ids=STARTS)
each_lag = pytest.mark.parametrize("lag", [0, 8])


def carried(rig, run_id=None):
    meta = json.loads(rig.events("o", "WorkflowExecutionStarted", run_id)[0]["input"])["$"]
    return [(name, unseal(text)[1]) for name, text in meta.get("carried", {}).get("signals", [])]


async def test_options_and_arguments_reach_swf(rig, client):
    options = {"tags": ["eu"], "priority": 3, "timeout": 90, "child_policy": "ABANDON"}
    run = await client.start(ORDER.options(**options), shop.Order(7), express=True)
    started = rig.events("o", "WorkflowExecutionStarted", run.run_id)[0]
    sent = json.loads(started["input"])
    assert (sent["order"], sent["express"]) == ({"number": 7, "lines": []}, True)
    members = ("tagList", "taskPriority", "executionStartToCloseTimeout", "childPolicy")
    assert [started[member] for member in members] == [["eu"], "3", "90", "ABANDON"]


async def test_bad_calls_send_nothing(rig, client):
    rig.sent.clear()
    with pytest.raises(swfkit.PayloadError, match="order"):
        await client.start(ORDER, "not an order")
    with pytest.raises(swfkit.PayloadTooLargeError):
        await client.start(LEGACY, "x" * 40_000)
    with pytest.raises(TypeError, match=r"@app\.workflow"):
        await client.start(shop.ship, shop.Order(1))
    with pytest.raises(ValueError, match=r"options\(id="):
        await client.start_or_attach(shop.order, shop.Order(1))
    with pytest.raises(TypeError, match="no room for a signal"):
        await client.signal_with_start(shop.note, "hi", LEGACY, "3553")
    assert not rig.sent


async def test_an_open_id_is_refused(client, run):
    with pytest.raises(swfkit.AlreadyStartedError, match="'o' already has an open run"):
        await client.start(ORDER, shop.Order(1))


@each_start
@each_lag
@pytest.mark.parametrize("fate", ["never arrived", "open", "closed", "continued", "replaced"])
async def test_a_lost_reply_gives_our_one_run(rig, client, start, lag, fate):
    earlier = await start(client)
    rig.complete("o")
    rig.behave(listing_lag_seconds=lag)

    def meanwhile():
        rig.time.advance(0.5)
        if fate == "continued":
            rig.continue_as_new("o")
        elif fate in ("closed", "replaced"):
            rig.complete("o")
        if fate == "replaced":
            rig.start("o")

    rig.lose(START, after_effect=fate != "never arrived", meanwhile=meanwhile)
    run = await start(client)
    assert rig.run_ids("o")[:2] == [earlier.run_id, run.run_id]
    assert len(rig.run_ids("o")) == (3 if fate in ("continued", "replaced") else 2)


@each_start
async def test_lists_that_lag_longer_give_no_false_already_started(rig, client, start):
    await start(client)
    await rig.sleep(1)
    rig.behave(listing_lag_seconds=25)
    rig.complete("o")
    rig.lose(START, after_effect=True)
    run = await start(client)
    assert rig.run_ids("o")[1:] == [run.run_id]


@each_start
async def test_a_lost_refusal_is_still_a_refusal(rig, client, start):
    await start(client)
    rig.lose(START, after_effect=False)
    with pytest.raises(swfkit.AlreadyStartedError):
        await start(client)


async def test_a_random_id_needs_no_tag(rig, client):
    rig.lose(START, after_effect=True)
    run = await client.start(shop.legacy, "3553")
    assert rig.run_ids(run.id) == [run.run_id]
    assert not rig.events(run.id, "WorkflowExecutionStarted")[0].get("tagList")


async def test_a_start_that_cannot_be_told_apart_says_so_and_is_not_repeated(rig, client):
    rig.lose(START, after_effect=True, meanwhile=lambda: rig.complete("o"))
    with pytest.raises(swfkit.UnavailableError, match="may or may not have started") as caught:
        await client.start(LEGACY.options(tags=list("abcde")), "3553")
    assert caught.value.resent
    assert rig.count(START) == 1


async def test_a_start_is_not_repeated_when_it_cannot_be_looked_for(rig, client):
    rig.behave(denied=frozenset({"ListClosedWorkflowExecutions"}))
    rig.lose(START, after_effect=True, meanwhile=lambda: rig.complete("o"))
    with pytest.raises(swfkit.UnavailableError, match=r"may or may not.*swf:ListClosedWorkflowExecutions"):
        await client.start(ORDER, shop.Order(1))
    assert rig.count(START) == 1


@each_lag
async def test_attach_gives_the_open_run_and_never_a_closed_one(rig, client, run, lag):
    rig.behave(listing_lag_seconds=lag)
    assert (await client.start_or_attach(ORDER, shop.Order(2))).run_id == run.run_id
    rig.complete("o")
    second = await client.start_or_attach(ORDER, shop.Order(2))
    third = await client.start_or_attach(ORDER, shop.Order(3))
    assert rig.run_ids("o") == [run.run_id, second.run_id] == [run.run_id, third.run_id]


async def test_attach_refuses_a_run_of_another_type(client, run):
    with pytest.raises(swfkit.AlreadyStartedError, match="open run of order, not of legacy"):
        await client.start_or_attach(LEGACY, "3553")


@each_lag
async def test_racing_signals_with_start_make_one_run_that_has_each_once(rig, lag):
    rig.behave(listing_lag_seconds=lag)
    client = rig.client(shop.app)
    runs = await asyncio.gather(
        *(client.signal_with_start(shop.note, n, ORDER, shop.Order(1)) for n in "abc")
    )
    assert [run.run_id for run in runs] == rig.run_ids("o") * 3
    assert carried(rig) == [("Note", '"a"')]
    assert sorted(unseal(signal["input"])[1] for signal in rig.signals("o")) == ['"b"', '"c"']


@pytest.mark.parametrize("after_effect", [True, False])
async def test_signal_with_start_delivers_once_when_the_run_closes_under_it(rig, client, run, after_effect):
    rig.lose(SIGNAL, after_effect=after_effect, meanwhile=lambda: rig.complete("o"))
    got = await client.signal_with_start(shop.note, "a", ORDER, shop.Order(2))
    assert len(rig.run_ids("o")) == (1 if after_effect else 2)
    assert len(rig.signals("o", got.run_id) + carried(rig, got.run_id)) == 1


async def test_middleware_sees_calls_and_its_headers_reach_the_run(rig):
    seen = []

    async def trace(call, proceed):
        call.headers["trace"] = "t-1"
        result = await proceed()
        seen.append((call.kind, call.name, call.workflow_id, call.run_id))
        return result

    app = swfkit.App(domain=DOMAIN, middleware=[trace], codecs=[Encrypt({"k": bytes(range(32))})])
    app.include(shop.app)
    client = rig.client(app)
    run = await client.start(ORDER, shop.Order(3553))
    await run.signal(shop.note, "secret")
    assert seen == [("client", name, "o", run.run_id) for name in ("start", "signal")]
    stored = rig.events("o", "WorkflowExecutionStarted")[0]["input"]
    assert json.loads(await client.codecs.decode(stored))["$"]["headers"] == {"trace": "t-1"}
    assert "number" not in stored
    assert "secret" not in rig.signals("o")[0]["input"]


async def test_a_null_tag_does_not_pass_another_run_off_as_ours(rig, client):
    rig.start("o", tagList=[None])
    assert [run.tags async for run in client.list()] == [()]
    rig.lose(START, after_effect=False)
    with pytest.raises(swfkit.AlreadyStartedError):
        await client.start(ORDER, shop.Order(1))


async def test_a_type_without_defaults_says_what_to_give(rig, client):
    rig.swf.call("RegisterWorkflowType", {"domain": "shop", "name": "bare", "version": "1"})
    with pytest.raises(swfkit.ConfigurationError, match="Give a task list, a run timeout"):
        await client.start_by_name("bare")
    await client.start_by_name("bare", task_list="a", timeout=9, decision_timeout=9, child_policy="ABANDON")
