import asyncio
import itertools

import pytest

import swfkit
from swfkit import activity
from swfkit.errors import ServiceError
from swfkit.local import Behaviour
from swfkit.payloads.codecs import Codec, Codecs
from swfkit.transport.calls import NoReplyError
from tests.integration.worker.rig import DOMAIN, HEARTBEAT, POLL

COMPLETED = "RespondActivityTaskCompleted"
THROTTLE = ServiceError("Rate exceeded", code="ThrottlingException")
RESET = NoReplyError("connection reset")


@pytest.fixture(autouse=True)
def runs(app, rig):
    started = []

    @app.activity
    async def work(seconds: float = 0, listens: bool = False) -> str:
        started.append(activity.info().workflow_id)
        if seconds:
            await (activity.sleep if listens else rig.sleep)(seconds)
        return "done"

    return started


async def test_a_poll_held_past_a_minute_still_brings_its_task(app, rig, logs):
    rig.swf.behaviour = Behaviour(poll_seconds=62)
    async with rig.running(app):
        await rig.advance(61)
        assert (await rig.schedule("work").closed()).result == "done"
    assert not [entry for entry in logs if entry["log_level"] != "info"]


async def test_a_missing_and_an_empty_token_both_mean_no_work(app, rig, runs):
    rig.faults[POLL] = iter([{"startedEventId": 0}, {"startedEventId": 0, "taskToken": ""}])
    async with rig.running(app):
        task = rig.schedule("work")
        await rig.advance(1)
    assert (task.result, runs) == ("done", ["run-1"])


async def test_instant_empty_polls_do_not_spin(app, rig):
    rig.faults[POLL] = itertools.repeat({})
    async with rig.running(app):
        await rig.advance(60)
    assert 60 <= len(rig.times(POLL)) <= 130


async def test_failing_polls_back_off_show_in_the_status_and_recover(app, rig):
    rig.faults[POLL] = iter([*[THROTTLE] * 5, NoReplyError("HTTP 500"), RESET])
    async with rig.running(app) as worker:
        task = rig.schedule("work")
        await rig.advance(0.5)
        status = worker.status()
        assert (status.live, status.ready, status.pollers[0].state) == (True, False, "failing")
        await rig.advance(15)
        assert worker.status().ready
    assert task.result == "done"
    times = rig.times(POLL)
    assert times[7] - times[6] > 10 * (times[1] - times[0])
    assert rig.facts.retries == [(POLL, True)] * 5 + [(POLL, False)] * 2


@pytest.mark.parametrize(
    "fault", [NoReplyError("refused", sent=False), ServiceError("", code="AccessDeniedException")]
)
async def test_a_worker_that_has_polled_outlasts_an_outage_of_hours(app, rig, logs, fault):
    async with rig.running(app) as worker:
        rig.faults[POLL] = itertools.repeat(fault)
        await rig.advance(7200)
        rig.faults.clear()
        await rig.advance(20)
        assert worker.status().ready
        assert (await rig.schedule("work").closed()).result == "done"
    assert 1 <= len([entry for entry in logs if entry["event"] == "A poll failed"]) <= 12


async def test_too_many_pollers_is_no_fault(app, rig):
    rig.faults[POLL] = itertools.repeat(ServiceError("", code="LimitExceededFault"))
    async with rig.running(app) as worker:
        await rig.advance(60)
        assert worker.status().ready


async def test_a_poller_that_dies_makes_run_raise_after_work_in_hand_is_done(app, rig):
    rig.faults[POLL] = iter([None, ZeroDivisionError()])
    task = rig.schedule("work", seconds=5)
    with pytest.raises(ZeroDivisionError):
        async with rig.running(app) as worker:
            await rig.advance(6)
            assert not worker.status().live
    assert task.result == "done"


async def test_start_up_names_a_missing_permission_domain_or_endpoint(app, rig):
    elsewhere = swfkit.App(domain="nowhere")
    elsewhere.activities = app.activities
    with pytest.raises(swfkit.ConfigurationError, match="Register the domain 'nowhere'"):
        await rig.worker(elsewhere).run()
    rig.swf.behaviour = Behaviour(denied=frozenset({POLL}))
    with pytest.raises(swfkit.ConfigurationError, match="swf:PollForActivityTask"):
        await rig.worker(app).run()
    rig.faults[POLL] = itertools.repeat(NoReplyError("refused", sent=False))
    with pytest.raises(swfkit.UnavailableError, match="AWS_ENDPOINT_URL"):
        async with rig.running(app):
            await rig.advance(1)


async def test_a_token_that_is_handed_out_twice_runs_once(app, rig, runs):
    task = rig.schedule("work", seconds=5)
    polled = rig.swf.call(POLL, {"domain": DOMAIN, "taskList": {"name": "default"}})
    rig.faults[POLL] = iter([polled, polled])
    async with rig.running(app):
        await rig.advance(6)
    assert (task.result, runs) == ("done", ["run-1"])


async def test_reset_heartbeats_are_retried_and_touch_no_neighbour(app, rig):
    rig.faults[HEARTBEAT] = iter([RESET, RESET])
    async with rig.running(app):
        tasks = [rig.schedule("work", seconds=100, heartbeat=30) for _ in range(3)]
        await rig.advance(101)
    assert [task.result for task in tasks] == ["done"] * 3


async def test_a_heartbeat_that_hangs_is_replaced(app, rig):
    rig.faults[HEARTBEAT] = iter([lambda _: asyncio.Event().wait()])
    async with rig.running(app):
        task = rig.schedule("work", seconds=100, heartbeat=15)
        await rig.advance(101)
    assert task.result == "done"


async def test_a_result_is_re_sent_while_the_task_lives_and_is_heartbeated_meanwhile(app, rig):
    rig.faults[COMPLETED] = itertools.repeat(RESET)
    async with rig.running(app):
        task = rig.schedule("work")
        await rig.advance(1000)
        rig.faults.clear()
        await rig.advance(6)
    assert task.result == "done"


async def test_a_result_is_given_up_once_the_task_must_be_dead(app, rig):
    rig.faults = {COMPLETED: itertools.repeat(RESET), HEARTBEAT: itertools.repeat(RESET)}
    async with rig.running(app) as worker:
        rig.schedule("work", heartbeat=10)
        await rig.advance(19)
        assert worker.status().activities == 1
        await rig.advance(2)
        assert worker.status().activities == 0
    assert rig.facts.activities[0].outcome == "lost"


async def test_a_result_whose_reply_was_lost_counts_as_delivered(app, rig):
    async def lose_reply(params):
        rig.swf.call(COMPLETED, params)
        raise RESET

    rig.faults[COMPLETED] = iter([lose_reply])
    async with rig.running(app):
        task = rig.schedule("work")
        await rig.advance(1)
    assert (task.result, rig.facts.activities[0].outcome) == ("done", "completed")


@pytest.mark.parametrize(("count", "most_per_second"), [(200, 21), (1500, 40)])
async def test_many_listening_activities_share_the_heartbeat_quota(app, rig, count, most_per_second):
    async with rig.running(app, max_activities=count) as worker:
        for number in range(count):
            rig.schedule("work", seconds=3000, listens=True)
            if number % 100 == 0:
                await rig.advance(0.5)  # SWF limits the rate of scheduling.
        await rig.advance(120)
        assert worker.status().activities == count
        assert rig.swf.counts().started_activities == count
    late = [at for at in rig.times(HEARTBEAT) if at > rig.time() - 80]
    assert 0 < len(late) / 80 <= most_per_second


async def test_after_a_throttle_only_necessary_heartbeats_are_sent(app, rig):
    rig.faults[HEARTBEAT] = iter([THROTTLE])
    async with rig.running(app):
        task = rig.schedule("work", seconds=55, listens=True)
        await rig.advance(56)
    assert task.result == "done"
    assert len(rig.times(HEARTBEAT)) == 3


class Reversing(Codec):
    name, confidential = "reverse", True
    cannot = ()

    async def encode(self, data, room):
        if "encode" in self.cannot:
            raise swfkit.CodecUnavailableError("The store is down.")
        return data[::-1]

    async def decode(self, data):
        if "decode" in self.cannot:
            raise swfkit.CodecUnavailableError("The store is down.")
        return data[::-1]


@pytest.fixture
def codec(app):
    app.codecs = (Reversing(),)
    return app.codecs[0]


@pytest.mark.parametrize("side", ["encode", "decode"])
async def test_a_codec_outage_is_waited_out_and_spends_no_attempt(app, rig, codec, side):
    codecs = Codecs(app.codecs)
    text = await codecs.encode('{"$": {"heartbeat": 8}}', "input")
    async with rig.running(app):
        codec.cannot = [side]
        task = rig.schedule("work", text=text, heartbeat=8)
        await rig.advance(300)
        codec.cannot = []
        await rig.advance(11)
        assert await codecs.decode(task.members["result"]) == '"done"' != task.members["result"]
        codec.cannot = [side]
        task = rig.schedule("work", text=text, heartbeat=8)
        await rig.advance(3600)
    codec.cannot = []
    assert '"excuse":"drained"' in await codecs.decode(task.members["details"])


async def test_with_a_confidential_codec_nothing_of_the_users_is_sent_or_logged(app, rig, codec, logs):
    @app.activity
    async def leak(secret: str) -> None:
        await activity.heartbeat(secret.ljust(1278))
        await activity.sleep(10)
        raise ValueError(secret)

    text = await Codecs(app.codecs).encode('{"secret": "MARKER"}', "input")
    async with rig.running(app):
        failed, cancelled = rig.schedule("leak", text=text), rig.schedule("leak", text=text)
        await rig.advance()
        cancelled.cancel()
        await rig.advance(11)
    assert (failed.members["reason"], cancelled.state) == ("ValueError", "Canceled")
    assert all("details" in params for _, operation, params in rig.sent if operation == HEARTBEAT)
    assert "MARKER" not in str(rig.sent) + str(logs)
