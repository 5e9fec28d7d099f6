import asyncio
import base64
import json
import random
import re

import pytest

import swfkit
from swfkit import activity, workflow
from swfkit.codecs import Compress, Encrypt
from tests.integration.wiretap import running, until, wiretap
from tests.s3 import s3_server

KEYS = {"k": bytes(range(32))}
NOW = swfkit.Retry(attempts=2, initial=0)
KINDS = {
    *("argument", "startsignal", "signal", "request", "reply", "rejection", "state", "marker", "carried"),
    *("activityargument", "activityresult", "activityerror", "data", "cause", "progress", "failedprogress"),
    *("localargument", "localresult", "localerror", "sideeffect", "childargument", "childresult"),
    *("childsignal", "childerror", "externalsignal", "continued", "result", "workflowerror", "stall"),
    *("tokenprogress", "tokenresult", "tokenerror"),
}


def secret(kind):
    return f"s3cret-{kind}"


async def use_every_kind_of_payload(tap, codecs):
    """Returns each secret that came out at the far end."""
    app = swfkit.App(domain="shop", codecs=codecs)
    note, ask = swfkit.Signal[str]("note"), swfkit.Request[str, str]("ask")
    seen, tokens = [], asyncio.Queue()

    @app.activity
    async def echo(text: str, answer: str) -> str:
        seen.append(text)
        return secret(answer)

    @app.activity(retry=NOW)
    async def fail(kind: str) -> None:
        seen.append(activity.info().progress)
        await activity.heartbeat(secret("failedprogress"))
        raise swfkit.ApplicationError(secret(kind), data=secret("data")) from KeyError(secret("cause"))

    @app.activity(retry=NOW)
    async def hang() -> None:
        seen.append(activity.info().progress)
        await activity.heartbeat(secret("progress"))
        await activity.sleep(60 if activity.info().attempt == 1 else 0)

    @app.activity
    async def cancelled() -> None:
        tokens.put_nowait(None)
        try:
            await activity.sleep(60)
        except swfkit.CancellationRequested as request:
            raise request from ValueError(secret("cancel"))

    @app.activity(heartbeat=None, retry=swfkit.Retry(attempts=1))
    async def later() -> str:
        tokens.put_nowait(activity.info().token)
        activity.complete_later()

    @app.workflow
    async def child(text: str, fails: bool) -> list[str]:
        if fails:
            raise swfkit.ApplicationError(secret("childerror"))
        return [text, await note.receive(), await note.receive(), secret("childresult")]

    @app.workflow
    async def payloads(text: str, got: list[str]) -> list[str]:
        if got:
            return [*got, text, await note.receive(), secret("result")]
        got = [text, await note.receive(), await note.receive()]
        got.append(await echo(secret("activityargument"), "activityresult"))
        got.append(await echo.options(local=True)(secret("localargument"), "localresult"))
        got.append(await workflow.side_effect(lambda: secret("sideeffect")))
        handle = child.start(secret("childargument"), False)
        await handle.signal(note, secret("childsignal"))
        await workflow.external(handle.id).signal(note, secret("externalsignal"))
        got += await handle
        workflow.publish(secret("state"))
        workflow.record_marker("audit", secret("marker"))
        asked = await ask.receive()
        asked.reply(secret("reply"))
        (await ask.receive()).reject(secret("rejection"))
        await finish.receive()
        workflow.continue_as_new(secret("continued"), [*got, asked.value])

    @app.workflow
    async def failures() -> None:
        await hang()
        got = [await later()]
        for work in (fail("activityerror"), fail.options(local=True)("localerror"), child("", True), later()):
            try:
                await work
            except swfkit.FailureError as error:
                got += [error.cause.message, error.cause.data, str(error.cause.cause)]
        raise swfkit.ApplicationError(secret("workflowerror"), data=got)

    @app.workflow
    async def stalls() -> None:
        raise KeyError(secret("stall"))

    @app.workflow
    async def cancels() -> None:
        try:
            await cancelled()
        except asyncio.CancelledError:
            raise asyncio.CancelledError(secret("cancel")) from None

    finish = swfkit.Signal[None]("finish")

    async def drive_payloads(client):
        start = payloads.options(id="payloads")
        run = await client.signal_with_start(note, secret("startsignal"), start, secret("argument"), [])
        await run.signal(note, secret("signal"))
        seen.extend([await run.request(ask, secret("request")), await run.state()])
        with pytest.raises(swfkit.RequestRejectedError) as rejected:
            await run.request(ask, "")
        [marker] = [m for m in tap.events(run.id, "MarkerRecorded") if m["markerName"] == "audit"]
        await run.signal(note, secret("carried"))
        await run.signal(finish)
        seen.extend(
            [rejected.value.message, await client.codecs.decode(marker["details"]), await run.result()]
        )

    def heartbeats():
        return [
            params for operation, params in tap.requests if "Heartbeat" in operation and "details" in params
        ]

    async def drive_failures(client):
        run = await client.start(failures.options(id="failures"))
        beat = await until(heartbeats)
        tap.swf.time_out(beat[0]["taskToken"], "HEARTBEAT")
        token = client.activity(later, await tokens.get())
        await token.heartbeat(secret("tokenprogress"))
        seen.extend([await client.codecs.decode(beat["details"]) for beat in heartbeats()])
        await token.complete(secret("tokenresult"))
        await client.activity(later, await tokens.get()).fail(ValueError(secret("tokenerror")))
        with pytest.raises(swfkit.WorkflowError) as failed:
            await run.result()
        seen.extend([failed.value.cause.message, failed.value.cause.data])
        run = await client.start(cancels)
        await tokens.get()
        await run.cancel()
        with pytest.raises(swfkit.WorkflowError, match="cancelled"):
            await run.result()

    async def drive_stall(client):
        with pytest.raises(swfkit.WorkflowStalledError) as stalled:
            await client.execute(stalls)
        seen.append(str(stalled.value))

    async with tap.client(app) as client, running(client), asyncio.TaskGroup() as group:
        for drive in (drive_payloads, drive_failures, drive_stall):
            group.create_task(drive(client))
    return kinds_in(json.dumps(seen))


def kinds_in(text):
    """The secrets in a text, whether as they are or within base64."""
    pieces = [text]
    for run in re.findall(r"[A-Za-z0-9+/]{12,}", text):
        pieces += [
            base64.b64decode((run[n:] + "AAA")[: (len(run) - n + 3) // 4 * 4]).decode("latin-1")
            for n in range(4)
        ]
    return set(re.findall(r"s3cret-([a-z]*)", " ".join(pieces)))


def kinds_told_to_swf(tap):
    histories = [tap.swf.history("shop", run.workflow_id, run.run_id) for run in tap.swf.runs()]
    return kinds_in(json.dumps([histories, tap.requests]))


async def test_with_encryption_no_payload_or_exception_reaches_swf():
    assert kinds_in(base64.b64encode(b"x s3cret-a ").decode()) == {"a"}

    async def kinds(codecs):
        with wiretap() as tap:
            return await use_every_kind_of_payload(tap, codecs), kinds_told_to_swf(tap)

    (plain_read, plain_told), (read, told) = await asyncio.gather(kinds([]), kinds([Encrypt(KEYS)]))
    assert plain_read == plain_told - {"cancel"} == read == KINDS
    assert told == set()


async def test_with_encryption_the_reason_for_a_termination_does_not_reach_swf():
    app = swfkit.App(domain="shop", codecs=[Encrypt(KEYS)])

    @app.workflow
    async def idle() -> None: ...

    with wiretap() as tap:
        async with tap.client(app) as client:
            run = await client.start(idle)
            await run.terminate(secret("termination"))
            with pytest.raises(swfkit.WorkflowError, match=secret("termination")):
                await run.result()
            assert (await run.describe()).failure.message == secret("termination")
        async with tap.client(swfkit.App(domain="shop")) as keyless:
            with pytest.raises(swfkit.WorkflowError, match="was terminated: the reason cannot be read"):
                await keyless.run(run.id).result()
            assert "needs the App's codecs" in (await keyless.run(run.id).describe()).failure.message
        assert kinds_told_to_swf(tap) == set()


async def test_twenty_megabytes_travel_through_s3_encrypted():
    # Text that repeats further apart than zlib looks, so that it is quick to make and does not shrink.
    text = secret("large") + " " + base64.b64encode(random.Random(0).randbytes(75_000)).decode() * 200
    with s3_server() as s3, wiretap() as tap:
        app = swfkit.App(domain="shop", codecs=[Compress(), Encrypt(KEYS), s3.codec()])

        @app.activity
        async def check(document: str) -> bool:
            return document == text

        @app.workflow
        async def carry(document: str) -> bool:
            return await check(document)

        async with tap.client(app) as starter, tap.client(app) as client, running(client, max_cached_runs=0):
            assert await starter.execute(carry, text)
        # The worker fetched the run's input once for two replays, and had the activity's already.
        assert [method for method, _ in s3.requests] == ["PUT", "GET", "PUT"]
        for stored in s3.objects().values():
            assert len(stored) > 15_000_000
            assert b"s3cret" not in stored


@pytest.mark.parametrize(
    "moment", ["reading the input", "scheduling", "reading the arguments", "sending the result", "closing"]
)
async def test_an_s3_outage_delays_a_run_and_never_fails_it(moment):
    large, attempts = "x" * 40_000, []
    with s3_server() as s3, wiretap() as tap:
        app = swfkit.App(domain="shop", codecs=[s3.codec(cache_bytes=0)])
        ahead = {moment}

        def reach(now):
            if now in ahead:
                ahead.clear()
                s3.requests.clear()
                s3.refusal = 503, "ServiceUnavailable"

        @app.activity(retry=swfkit.Retry(attempts=1))
        async def double(text: str) -> str:
            attempts.append(activity.info().attempt)
            reach("sending the result")
            return text * 2

        @app.workflow
        async def delayed(text: str) -> str:
            reach("scheduling")
            result = await double(text)
            reach("closing")
            return result

        def on_event(_, event):
            if event["eventType"] == "ActivityTaskStarted":
                reach("reading the arguments")

        def noticed():
            if moment in ("reading the arguments", "sending the result"):
                return not ahead and len(s3.requests) > 2  # More than the two tries of one call.
            responses = tap.events(run.id, "DecisionTaskCompleted")
            return any('"delayed"' in each["executionContext"] for each in responses)

        tap.swf.listen(on_event)
        async with tap.client(app) as client:
            run = await client.start(delayed, large)
            reach("reading the input")
            async with running(client):
                await until(noticed)
                s3.refusal = None
                await run.resume()
                assert await run.result() == large * 2
        assert attempts == [1]
