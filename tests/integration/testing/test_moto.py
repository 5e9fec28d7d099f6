import asyncio
import os

import boto3
import pytest

import swfkit
from swfkit import activity, workflow
from swfkit.codecs import S3Offload
from swfkit.protocol.events import attributes, decision
from swfkit.testing import Stalled, Stuck, Unsupported

app = swfkit.App(domain="moto")
go = swfkit.Signal[str]("Go")


@app.activity
async def double(n: int) -> int:
    return 2 * n


@app.workflow
async def doubles(count: int) -> list[int]:
    return await asyncio.gather(*map(double, range(count)))


@app.workflow
async def queued(timeout: int | None) -> None:
    handle = double.options(task_list="nobody", schedule_to_start=timeout).start(1)
    handle.cancel_on(go)
    await handle


@app.workflow
async def sleeper(seconds: int) -> str:
    await asyncio.sleep(seconds)
    return await go.receive()


@app.workflow(lambda_role="arn:aws:iam::123456789012:role/swf")
async def needs(what: str) -> None:
    if what == "child workflows":
        await doubles(1)
    elif what == "continue-as-new":
        workflow.continue_as_new("nothing")
    elif what == "signals from one run":
        await workflow.external("other").signal(go, "")
    elif what == "cancel requests from one run":
        await workflow.external("other").cancel()
    elif what == "Lambda tasks":
        await resize()
    else:
        raise KeyError(what)


@app.lambda_stub()
def resize() -> None: ...


@app.activity
def upload(key: str) -> None:
    boto3.client("s3").put_object(Bucket="reports", Key=key, Body=b"figures")


@app.workflow
async def monthly(wait: int) -> None:
    await asyncio.sleep(wait)
    await upload("report")


async def test_two_workers_get_each_task_once_and_lost_replies_are_survived(swf_moto):
    await swf_moto.serve(app)
    client = await swf_moto.serve(app)
    lost = swf_moto.faults.reset_after("RespondActivityTaskCompleted")
    run = await client.start(doubles, 8)
    assert await run.result() == list(range(0, 16, 2))
    assert len(swf_moto.events(run, "ActivityTaskStarted")) == 8
    started = [attributes(each)["scheduledEventId"] for each in swf_moto.events(run, "DecisionTaskStarted")]
    assert (len(set(started)), lost.fired) == (len(started), 1)


async def test_an_activity_that_has_not_started_is_cancelled_at_once(swf_moto):
    run = await (await swf_moto.serve(app)).start(queued, None)
    await swf_moto.settle()
    assert swf_moto.events(run)[-1]["eventType"] == "ActivityTaskScheduled"
    with pytest.raises(Stuck, match="No worker polls the activity task list 'nobody'"):
        await run.result()
    await run.signal(go, "")
    with pytest.raises(swfkit.WorkflowError, match=r"(?i)cancel"):
        await run.result()
    requested, canceled = swf_moto.events(run, "ActivityTaskCancelRequested", "ActivityTaskCanceled")
    assert attributes(canceled)["latestCancelRequestedEventId"] == requested["eventId"]
    assert [attributes(each) for each in await run.history()] == list(map(attributes, swf_moto.events(run)))
    with pytest.raises(swfkit.UnknownRunError):
        await run.cancel()


async def test_a_cancel_of_an_unknown_activity_fails_and_wakes_the_decider(swf_moto):
    client = await swf_moto.connect(app)
    run = await client.start(sleeper, 0)
    poll = {"domain": "moto", "taskList": {"name": "default"}}
    token = (await client.transport.call("PollForDecisionTask", poll))["taskToken"]
    decisions = [decision("RequestCancelActivityTask", activityId="nothing")]
    await client.transport.call("RespondDecisionTaskCompleted", {"taskToken": token, "decisions": decisions})
    failed, scheduled = (await run.history())[-2:]
    assert attributes(failed)["cause"] == "ACTIVITY_ID_UNKNOWN"
    assert scheduled["eventType"] == "DecisionTaskScheduled"


async def test_a_run_can_be_cancelled_after_a_decision_task_has_timed_out(swf_moto):
    client = await swf_moto.serve(app)
    swf_moto.faults.lose_task(sleeper)
    run = await client.start(sleeper.options(decision_timeout=1), 3600)
    await swf_moto.until(lambda: swf_moto.events(run, "DecisionTaskTimedOut"))
    await run.cancel()
    with pytest.raises(swfkit.WorkflowError) as caught:
        await run.result()
    assert caught.value.status == "CANCELED"


async def test_a_short_timer_is_waited_for_and_a_long_one_is_refused(swf_moto):
    client = await swf_moto.serve(app)
    run = await client.start(sleeper, 1)
    with pytest.raises(Stuck, match=r"return await go\.receive\(\)"):
        await run.result()
    assert swf_moto.events(run, "TimerFired")
    with pytest.raises(Unsupported, match=r"moto lacks time skipping.*local SWF"):
        await client.execute(sleeper, 3600)


async def test_what_moto_lacks_fails_the_test_and_leaves_the_run_untouched(swf_moto):
    client = await swf_moto.serve(app)
    for what in (
        "child workflows",
        "continue-as-new",
        "signals from one run",
        "cancel requests from one run",
        "Lambda tasks",
    ):
        with pytest.raises(Unsupported, match=f"moto lacks {what}.*Use the local SWF"):
            await client.execute(needs.options(id=what), what)
        assert not swf_moto.events(what, "DecisionTaskCompleted")
    with pytest.raises(Unsupported, match="moto lacks CountOpenWorkflowExecutions"):
        await client.transport.call("CountOpenWorkflowExecutions", {"domain": "moto"})
    with pytest.raises(Unsupported, match="the scheduleToStartTimeout that double has reached"):
        await client.execute(queued, 1)
    with pytest.raises(Unsupported, match="time skipping"):
        await swf_moto.advance(86400)
    for fault in (
        swf_moto.faults.short_pages,
        swf_moto.faults.stale_reads,
        swf_moto.faults.time_out_decision,
    ):
        with pytest.raises(Unsupported, match=fault.__name__):
            fault()
    with pytest.raises(Stalled, match="KeyError"):
        await client.execute(needs, "a bug")


def test_any_client_is_told_what_moto_lacks(moto_url):
    swf = boto3.client("swf")
    swf.register_domain(name="moto", workflowExecutionRetentionPeriodInDays="1")
    with pytest.raises(
        swf.exceptions.ClientError, match=r"moto lacks decision tasks with no timeout.*local SWF"
    ):
        swf.register_workflow_type(
            domain="moto", name="w", version="1", defaultTaskStartToCloseTimeout="NONE"
        )
    assert swf.list_workflow_types(domain="moto", registrationStatus="REGISTERED")["typeInfos"] == []


@pytest.mark.parametrize(("fixture", "wait"), [("swf", 30 * 86400), ("swf_moto", 0)])
class TestBesideS3:
    @pytest.fixture
    def either(self, request, fixture):
        return request.getfixturevalue(fixture)

    async def test_an_activity_writes_to_an_s3_that_starts_empty(self, moto_url, either, wait):
        assert moto_url.startswith("http://127.0.0.1:")
        s3 = boto3.client("s3")
        assert (s3.meta.endpoint_url, s3.list_buckets()["Buckets"]) == (moto_url, [])
        s3.create_bucket(Bucket="reports")
        await (await either.serve(app)).execute(monthly, wait)
        assert s3.get_object(Bucket="reports", Key="report")["Body"].read() == b"figures"


async def test_payloads_go_to_motos_s3_while_time_skips(swf, moto_url):
    large = swfkit.App(domain="moto", codecs=[S3Offload("payloads")])

    @large.activity
    async def echo(text: str) -> str:
        await activity.sleep(1800)
        return text

    @large.workflow
    async def relay(text: str) -> str:
        return await echo(text)

    s3, text = boto3.client("s3"), os.urandom(40_000).hex()
    s3.create_bucket(Bucket="payloads")
    assert await (await swf.serve(large)).execute(relay, text) == text
    assert s3.list_objects_v2(Bucket="payloads")["KeyCount"] > 0
    assert swf.clock.monotonic() == 1800
