import asyncio
import contextlib
import socket

import pytest
from aiohttp import web

from swfkit import ConfigurationError, ServiceError, UnavailableError
from swfkit.clock import Clock
from swfkit.transport.aws import Aws, is_loopback, open_wire
from swfkit.transport.calls import NoReplyError, Transport, backoff
from swfkit.transport.pacing import Pacer


class SkippingClock(Clock):
    time = 0.0

    def monotonic(self):
        return self.time

    async def sleep(self, seconds):
        self.time += seconds


class Script:
    """A wire that gives these answers in turn, and the last one for ever."""

    endpoint = "http://127.0.0.1:1"

    def __init__(self, *answers):
        self.answers, self.sent = answers, []

    async def send(self, operation, params):
        answer = self.answers[min(len(self.sent), len(self.answers) - 1)]
        self.sent.append(params)
        if isinstance(answer, Exception):
            raise answer
        return answer


def scripted(*answers):
    return Transport(Script(*answers), SkippingClock())


THROTTLE = ServiceError("Rate exceeded", code="ThrottlingException")
EXPIRED = ServiceError("expired", code="ExpiredTokenException")
LOST = NoReplyError("reset")
UNSENT = NoReplyError("refused", sent=False)


async def test_a_safe_call_is_sent_again_and_each_failure_is_reported():
    transport, told = scripted(THROTTLE, LOST, UNSENT, EXPIRED, {"ok": 1}), []
    transport.on_retry.append(lambda operation, error: told.append(error))
    assert await transport.call("RecordActivityTaskHeartbeat", {}) == {"ok": 1}
    assert told == [THROTTLE, LOST, UNSENT, EXPIRED]


@pytest.mark.parametrize("operation", ["StartWorkflowExecution", "SignalWorkflowExecution"])
async def test_a_call_that_may_have_taken_effect_is_not_doubled(operation):
    transport = scripted(THROTTLE, UNSENT, LOST, {})
    with pytest.raises(UnavailableError) as caught:
        await transport.call(operation, {})
    assert (len(transport.wire.sent), caught.value.resent) == (3, True)
    assert await scripted(LOST, {"ok": 1}).call(operation, {}, repeatable=True) == {"ok": 1}


@pytest.mark.parametrize(("first", "resent"), [(LOST, True), (THROTTLE, False)])
async def test_a_refusal_says_whether_an_earlier_try_may_have_worked(first, resent):
    with pytest.raises(ServiceError, match="UnknownResourceFault: gone") as caught:
        await scripted(first, ServiceError("gone", code="UnknownResourceFault")).call("Respond", {})
    assert caught.value.resent is resent


async def test_a_denial_names_the_iam_action():
    with pytest.raises(ServiceError, match="Allow the IAM action swf:PollForActivityTask"):
        await scripted(ServiceError("no", code="AccessDeniedException")).call("PollForActivityTask", {})


async def test_an_outage_is_waited_out_but_an_endpoint_that_never_answered_is_not():
    mistyped = scripted(UNSENT)
    with pytest.raises(UnavailableError, match=r"127\.0\.0\.1:1 failed.*AWS_ENDPOINT_URL"):
        await mistyped.call("ListDomains", {})
    assert mistyped.clock.time < 1
    down = scripted({}, UNSENT)
    await down.call("ListDomains", {})
    with pytest.raises(UnavailableError):
        await down.call("ListDomains", {}, patience=600)
    assert down.clock.time == pytest.approx(600)
    assert len(down.wire.sent) < 130


def test_back_off_grows_and_is_bounded():
    assert backoff(1) <= 0.1 < backoff(3) <= 0.4
    assert 5 <= backoff(10**6) <= 10


async def test_a_page_that_fails_is_fetched_again_with_its_token():
    transport = scripted({"n": 1, "nextPageToken": "t"}, LOST, {"n": 2})
    assert [page["n"] async for page in transport.pages("ListDomains", {"a": 1})] == [1, 2]
    assert transport.wire.sent == [{"a": 1}, *[{"a": 1, "nextPageToken": "t"}] * 2]


async def test_a_pacer_allows_a_burst_and_then_its_rate():
    clock = SkippingClock()
    pacer = Pacer(clock, per_second=10, burst=5)
    for waits, time in [(5, 0), (20, 2)]:
        for _ in range(waits):
            await pacer.wait()
        assert clock.time == pytest.approx(time)
    clock.time += 3600
    assert pacer.level == 5


@pytest.mark.parametrize(
    ("url", "local"),
    [
        ("http://127.0.0.1:80", True),
        ("http://[::1]", True),
        ("http://localhost", True),
        ("http://localhost.example", False),
        (None, False),
    ],
)
def test_only_this_machine_is_loopback(url, local):
    assert is_loopback(url) is local


@pytest.fixture
def settings(monkeypatch, tmp_path):
    for name in ("PROFILE", "DEFAULT_PROFILE", "REGION", "WEB_IDENTITY_TOKEN_FILE"):
        monkeypatch.delenv(f"AWS_{name}", raising=False)
    for name, value in {
        "CONFIG_FILE": tmp_path / "none",
        "SHARED_CREDENTIALS_FILE": tmp_path / "none",
        "EC2_METADATA_DISABLED": "true",
        "ENDPOINT_URL": "http://127.0.0.1:1",
        "ACCESS_KEY_ID": "test",
        "SECRET_ACCESS_KEY": "test",
        "DEFAULT_REGION": "us-east-1",
    }.items():
        monkeypatch.setenv(f"AWS_{name}", str(value))
    return monkeypatch


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("AWS_DEFAULT_REGION", None, "Set AWS_DEFAULT_REGION"),
        ("AWS_ACCESS_KEY_ID", None, "Set AWS_ACCESS_KEY_ID"),
        ("AWS_SECRET_ACCESS_KEY", None, "AWS_SECRET_ACCESS_KEY"),
        ("AWS_PROFILE", "absent", "absent"),
        ("AWS_ENDPOINT_URL", "127.0.0.1:1", "Invalid endpoint"),
    ],
)
async def test_a_missing_or_wrong_setting_is_named(settings, name, value, words):
    settings.setenv(name, value) if value else settings.delenv(name)
    with pytest.raises(ConfigurationError, match=words):
        async with open_wire(Aws()):
            pass


def test_a_local_endpoint_has_no_metadata_provider(settings):
    providers = Aws().resolved("swf").session.get_component("credential_provider").providers
    assert {"env", "iam-role", "container-role"} & {each.METHOD for each in providers} == {"env"}


@contextlib.asynccontextmanager
async def wire_to(handler):
    runner = web.ServerRunner(web.Server(handler, access_log=None))
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        async with open_wire(Aws(endpoint_url=f"http://127.0.0.1:{runner.addresses[0][1]}")) as wire:
            yield wire
    finally:
        await runner.cleanup()


async def test_each_reply_is_classified_and_nothing_is_resent_in_silence(settings):
    replies = [
        (200, '{"at":1.497371587073E9,"newMember":1}'),
        (200, ""),
        (400, '{"__type":"com.amazon.coral.availability#ThrottlingException","message":"Rate exceeded"}'),
        (500, "<html>"),
        (200, "<html>"),
        None,
    ]

    async def handler(request):
        await request.read()
        if (reply := replies.pop(0)) is None:
            request.transport.abort()
            return web.Response()
        return web.Response(status=reply[0], text=reply[1])

    async with wire_to(handler) as wire:
        assert await wire.send("ListDomains", {}) == {"at": 1497371587.073, "newMember": 1}
        assert await wire.send("ListDomains", {}) == {}
        with pytest.raises(ServiceError, match="Rate exceeded") as refused:
            await wire.send("ListDomains", {})
        assert refused.value.code == "ThrottlingException"
        for left in (2, 1, 0):
            with pytest.raises(NoReplyError) as lost:
                await wire.send("SignalWorkflowExecution", {})
            assert (lost.value.sent, len(replies)) == (True, left)


async def test_a_refused_connection_was_never_sent(settings):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        async with open_wire(Aws(endpoint_url=f"http://127.0.0.1:{port.getsockname()[1]}")) as wire:
            with pytest.raises(NoReplyError) as caught:
                await wire.send("StartWorkflowExecution", {})
    assert not caught.value.sent


async def test_open_polls_do_not_keep_a_heartbeat_waiting(settings):
    held, release = asyncio.Semaphore(0), asyncio.Event()

    async def handler(request):
        if "Poll" in request.headers["X-Amz-Target"]:
            held.release()
            await release.wait()
        return web.json_response({})

    async with wire_to(handler) as wire, asyncio.TaskGroup() as group:
        polls = [group.create_task(wire.send("PollForActivityTask", {})) for _ in range(110)]
        for _ in polls:
            await held.acquire()
        await wire.send("RecordActivityTaskHeartbeat", {})
        assert not any(poll.done() for poll in polls)
        release.set()
