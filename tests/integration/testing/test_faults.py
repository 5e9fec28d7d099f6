import pytest

import swfkit
from swfkit import activity
from swfkit.protocol.events import attributes

app = swfkit.App(domain="faults")
note = swfkit.Signal[str]("Note")
calls = swfkit.Resource[list]("calls")
DONE = "RespondActivityTaskCompleted"


@app.activity
async def verify() -> None:
    calls.get().append("verify")


@app.activity
async def charge() -> int:
    calls.get().append("charge")
    return activity.info().attempt


@app.workflow
async def pay() -> int:
    await verify()
    return await charge()


@app.activity(heartbeat=9, retry=swfkit.Retry(attempts=1))
async def slow() -> None:
    await activity.sleep(600)


@app.workflow
async def patient() -> None:
    await slow()


@app.workflow
async def listener() -> str:
    return await note.receive()


@pytest.fixture
def ran():
    return []


@pytest.fixture
async def client(swf, ran):
    return await swf.serve(app, resources={calls: ran})


def timeouts(swf, run):
    events = swf.events(run, "ActivityTaskTimedOut", "DecisionTaskTimedOut")
    return [(event["eventType"], attributes(event)["timeoutType"]) for event in events]


@pytest.mark.parametrize(
    ("fault", "message", "applied"),
    [
        ("throttle", "ThrottlingException", False),
        ("server_error", "HTTP 500", False),
        ("reset_before", "reset", False),
        ("reset_after", "reset", True),
    ],
)
async def test_a_fault_strikes_one_call_before_or_after_its_effect(swf, client, fault, message, applied):
    run = await client.start(listener)
    getattr(swf.faults, fault)("SignalWorkflowExecution")
    signal = {"domain": "faults", "workflowId": run.id, "signalName": "Other"}
    with pytest.raises(swfkit.UnavailableError, match=message):
        await client.transport.call("SignalWorkflowExecution", signal, patience=0)
    assert len(swf.events(run, "WorkflowExecutionSignaled")) == applied
    await client.transport.call("SignalWorkflowExecution", signal, patience=0)


@pytest.mark.parametrize("fault", ["throttle", "server_error", "reset_before", "reset_after"])
@pytest.mark.parametrize(
    "operation",
    [None, "StartWorkflowExecution", DONE, "RespondDecisionTaskCompleted", "GetWorkflowExecutionHistory"],
)
async def test_a_run_outlives_each_fault(swf, client, ran, fault, operation):
    injection = getattr(swf.faults, fault)(operation, times=2)
    assert await client.execute(pay) == 1
    assert (ran, len(swf.runs())) == (["verify", "charge"], 1)
    assert injection.fired >= 1


async def test_a_fault_without_a_count_lasts_until_it_is_cleared(swf, client):
    outage = swf.faults.server_error(DONE, times=None, skip=1)
    run = await client.start(pay)
    await swf.advance(20)
    assert len(swf.events(run, "ActivityTaskCompleted")) == 1
    assert outage.fired > 2
    swf.faults.clear()
    assert await run.result() == 1


async def test_heartbeats_that_fail_time_the_activity_out(swf, client):
    run = await client.start(patient)
    await swf.advance(100)
    swf.faults.throttle("RecordActivityTaskHeartbeat", times=None)
    with pytest.raises(swfkit.WorkflowError):
        await run.result()
    assert timeouts(swf, run) == [("ActivityTaskTimedOut", "HEARTBEAT")]
    assert 100 < swf.clock.monotonic() <= 109


async def test_a_lost_activity_task_times_out_and_is_retried(swf, client, ran):
    swf.faults.lose_task(charge)
    run = await client.start(pay)
    assert await run.result() == 2
    assert ran == ["verify", "charge"]
    assert timeouts(swf, run) == [("ActivityTaskTimedOut", "HEARTBEAT")]


async def test_a_lost_decision_task_times_out_and_is_offered_again(swf, client):
    swf.faults.lose_task(pay, skip=1)
    run = await client.start(pay)
    assert await run.result() == 1
    assert timeouts(swf, run) == [("DecisionTaskTimedOut", "START_TO_CLOSE")]
    assert swf.clock.monotonic() == 30


async def test_the_response_to_a_decision_task_that_timed_out_has_no_effect(swf, client, ran):
    swf.faults.time_out_decision(times=2, skip=1, of=pay)
    run = await client.start(pay)
    assert await run.result() == 1
    assert ran == ["verify", "charge"]
    assert timeouts(swf, run) == [("DecisionTaskTimedOut", "START_TO_CLOSE")] * 2


@pytest.mark.parametrize(
    ("point", "attempt", "charges"),
    [({"after": "PollForActivityTask"}, 2, 1), ({"before": DONE}, 2, 2), ({"after": DONE}, 1, 1)],
)
async def test_a_worker_crashes_at_a_chosen_point_and_is_replaced(swf, client, ran, point, attempt, charges):
    (first,) = swf.workers
    swf.faults.crash_worker(**point, of=charge)
    assert await client.execute(pay) == attempt
    assert ran == ["verify", *["charge"] * charges]
    (second,) = swf.workers
    assert second is not first


async def test_a_crashed_worker_need_not_be_replaced(swf, client, ran):
    swf.faults.crash_worker(before="RespondDecisionTaskCompleted", restart=False)
    run = await client.start(pay)
    await swf.advance(3600)
    assert (swf.workers, ran) == ([], [])
    await swf.serve(app, resources={calls: ran})
    assert await run.result() == 1


async def test_short_pages_hold_one_event(swf, client):
    swf.faults.short_pages()
    run = await client.start(pay)
    assert await run.result() == 1
    request = {"domain": "faults", "execution": {"workflowId": run.id, "runId": run.run_id}}
    assert len((await client.transport.call("GetWorkflowExecutionHistory", request))["events"]) == 1
    assert await run.history() == swf.events(run)


async def test_stale_reads_lag_and_then_catch_up(swf, client):
    swf.faults.stale_reads(events=2, seconds=5)
    run = await client.start(listener)
    await swf.settle()
    assert await run.history() == swf.events(run)[:-2]
    assert [each.id async for each in client.list()] == []
    await swf.advance(5)
    assert [each.id async for each in client.list()] == [run.id]
    await run.signal(note, "hello")
    assert await run.result() == "hello"


async def test_a_fault_that_could_never_strike_is_refused(swf):
    with pytest.raises(ValueError, match="Did you mean 'StartWorkflowExecution'"):
        swf.faults.throttle("start_workflow_execution")
    with pytest.raises(TypeError, match="Name one operation"):
        swf.faults.crash_worker()
    with pytest.raises(TypeError, match="Expected an activity or a workflow"):
        swf.faults.lose_task("charge")
    with pytest.raises(ValueError, match="times"):
        swf.faults.throttle(times=0)
    with pytest.raises(ValueError, match="names no task"):
        swf.faults.throttle("StartWorkflowExecution", of=pay)
    with pytest.raises(ValueError, match=r"after="):
        swf.faults.crash_worker(before="PollForActivityTask", of=charge)
