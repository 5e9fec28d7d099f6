import json

import pytest

import swfkit
from swfkit.protocol.events import decision
from tests.integration.client import shop
from tests.integration.client.rig import schedule


@pytest.fixture
def attempt(rig, client, run):
    rig.decide("o", schedule("ship"))
    return client.activity(shop.ship, rig.swf.take(rig.swf.pending_tasks("activity")[0])["taskToken"])


async def test_a_result_is_checked_and_taken_once(rig, attempt):
    with pytest.raises(swfkit.PayloadError, match="result of ship"):
        await attempt.complete("shipped")
    await attempt.complete(shop.Receipt(5))
    assert rig.events("o", "ActivityTaskCompleted")[0]["result"] == '{"total":5}'
    with pytest.raises(swfkit.UnknownRunError, match="attempt of ship is over") as caught:
        await attempt.complete(shop.Receipt(6))
    assert not caught.value.resent


async def test_a_lost_reply_is_owned_up_to(rig, attempt):
    rig.lose("RespondActivityTaskCompleted", after_effect=True)
    with pytest.raises(swfkit.UnknownRunError, match="this call may be what ended it"):
        await attempt.complete(shop.Receipt(5))


async def test_a_failure_keeps_its_type_and_retry_advice(rig, attempt):
    await attempt.fail(swfkit.ApplicationError("no", type="Refused", retryable=False))
    failed = rig.events("o", "ActivityTaskFailed")[0]
    assert (failed["reason"], json.loads(failed["details"])["retryable"]) == ("Refused: no", False)


async def test_a_heartbeat_brings_the_cancel_request(rig, attempt):
    await attempt.heartbeat()
    rig.decide("o", decision("RequestCancelActivityTask", activityId="a"))
    with pytest.raises(swfkit.CancellationRequested):
        await attempt.heartbeat()
    await attempt.cancel()
    assert len(rig.events("o", "ActivityTaskCanceled")) == 1


async def test_progress_is_kept_for_the_next_attempt(rig, attempt):
    await attempt.heartbeat({"packed": 2})
    await rig.sleep(61)
    with pytest.raises(swfkit.UnknownRunError):
        await attempt.heartbeat()
    assert rig.events("o", "ActivityTaskTimedOut")[0]["details"] == '{"packed":2}'


async def test_a_token_that_swf_did_not_issue_names_no_attempt(client):
    with pytest.raises(swfkit.UnknownRunError, match="did not issue this task token"):
        await client.activity(shop.ship, "mangled").complete(shop.Receipt(5))
