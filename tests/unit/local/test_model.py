"""The service against botocore's model of it, under random use."""

import asyncio
import contextlib
import dataclasses
import random
import sys

import botocore.session
import pytest
from botocore.validate import ParamValidator

from swfkit.local import Behaviour, Fault
from swfkit.local.decisions import DECISIONS
from swfkit.local.operations import OPERATIONS
from swfkit.protocol.events import CLOSE_STATUS, attributes, decision, event_key
from tests.unit.local import bench
from tests.unit.local.bench import ACTIVITY, EVER, MAIN, WORKFLOW, Bench

MODEL = botocore.session.get_session().get_service_model("swf")


def test_every_operation_and_decision_is_handled():
    assert set(OPERATIONS) == set(Behaviour().call_rates) == set(MODEL.operation_names)
    assert set(DECISIONS) == set(MODEL.shape_for("DecisionType").enum)


def assert_fits(value, shape):
    report = ParamValidator().validate(value, shape)
    assert not report.has_errors(), report.generate_report()


def test_every_response_has_the_models_shape():
    b = Bench()
    execution = {"workflowId": "w", "runId": b.start(tagList=["t"])}
    b.decide(bench.activity(input="i"), bench.child(), executionContext="x")
    b.decide(bench.complete(), id="c")
    known = {
        "name": "d",
        "execution": execution,
        "workflowType": WORKFLOW,
        "activityType": ACTIVITY,
        "workflowId": "another",
        "taskList": MAIN,
        "startTimeFilter": EVER,
        "registrationStatus": "REGISTERED",
        "resourceArn": "arn:aws:swf:us-east-1:000000000000:/domain/d",
    }
    for name in MODEL.operation_names:
        if shape := MODEL.operation_model(name).output_shape:
            response = b.call(name, **known | ({"name": None} if name.endswith("Types") else {}))
            assert_fits(response, shape)
            if name == "PollForActivityTask":
                known["taskToken"] = response["taskToken"]


async def function(text):
    if text == "hang":
        await asyncio.Event().wait()
    return str(int(text))


def any_decisions(rng):
    name, run = rng.choice("ab"), rng.choice("wxyz")
    clock = rng.choice(["scheduleToStart", "scheduleToClose", "startToClose", "heartbeat"])
    steps = [
        bench.activity(name, **{f"{clock}Timeout": "9"}),
        bench.cancel_activity(name),
        bench.timer(name, rng.choice([0, 5])),
        bench.cancel_timer(name),
        bench.marker(),
        bench.child(run, executionStartToCloseTimeout="40", lambdaRole=rng.choice([None, "role"])),
        bench.signal(run),
        bench.cancel_run(run),
        bench.function(name, input=rng.choice(["1", "no", "hang"]), startToCloseTimeout="3"),
    ]
    close = decision(rng.choice(["Complete", "Fail", "Cancel", "ContinueAsNew"]) + "WorkflowExecution")
    return rng.choices(steps, k=rng.randrange(4)) + [close] * (rng.random() < 0.3)


async def use_at_random(behaviour, seed, steps):
    rng, b = random.Random(seed), Bench("90")
    b.swf.behaviour = behaviour
    b.swf.register_lambda("fn", function)
    overrides = [{}, {"taskList": MAIN}, {"taskList": {"name": "s"}, "taskListScheduleToStartTimeout": "2"}]
    for _ in range(steps):
        roll, name = rng.random(), rng.choice("wx")
        pending, started = b.swf.pending_tasks(), b.swf.started_tasks()
        with contextlib.suppress(Fault):
            if roll < 0.4 and pending:
                b.swf.take(rng.choice(pending))
            elif roll < 0.8 and started:
                task = rng.choice(started)
                if task.kind == "decision":
                    b.respond({"taskToken": task.token}, *any_decisions(rng), **rng.choice(overrides))
                else:
                    outcome = rng.choice(["Completed", "Failed", "Canceled"])
                    b.call(f"RespondActivityTask{outcome}", taskToken=task.token)
            elif roll < 0.88:
                b.start(name, lambdaRole="role", childPolicy=rng.choice(["TERMINATE", "REQUEST_CANCEL"]))
            elif roll < 0.91:
                verb = rng.choice(["Signal", "RequestCancel", "Terminate"])
                b.call(f"{verb}WorkflowExecution", workflowId=name, signalName="s")
            else:
                await asyncio.sleep(0)
                b.wait(rng.choice([1, 3, 10]))
    b.wait(86_400)
    await asyncio.sleep(0)
    return b


def assert_well_formed(events, behaviour):
    assert [event["eventId"] for event in events] == list(range(1, len(events) + 1))
    times = [event["eventTimestamp"] for event in events]
    assert times == sorted(times)
    assert [event for event in events if event["eventType"] in CLOSE_STATUS] == [events[-1]]
    scheduled = started = None
    for event in events:
        found = attributes(event)
        match event["eventType"]:
            case "DecisionTaskScheduled":
                assert scheduled is None or not behaviour.timeout_reuses_scheduled_task
                scheduled = event["eventId"]
            case "DecisionTaskStarted":
                assert (started, scheduled) == (None, found["scheduledEventId"])
                scheduled, started = None, event["eventId"]
            case "DecisionTaskTimedOut" if not found["startedEventId"]:
                assert scheduled == found["scheduledEventId"]
                scheduled = None
            case "DecisionTaskCompleted" | "DecisionTaskTimedOut":
                assert started == found["startedEventId"]
                started = None


@pytest.mark.parametrize("variant", Behaviour.variants())
async def test_random_use_leaves_sound_histories_and_then_nothing(variant):
    behaviour = Behaviour.variants()[variant]
    b = await use_at_random(behaviour, seed=variant, steps=800)
    assert len(b.swf.runs()) > 10
    for run in b.swf.runs():
        assert_well_formed(run.events, behaviour)
    b.wait(90 * 86_400)
    assert (b.swf.runs(), b.swf.next_deadline(), b.swf.pending_tasks(), b.swf.started_tasks()) == (
        [],
        None,
        [],
        [],
    )


async def test_every_event_type_is_written_and_has_the_models_shape():
    samples = {}
    for behaviour, steps in [(Behaviour(), 8000), (Behaviour(denied=frozenset(DECISIONS)), 300)]:
        for run in (await use_at_random(behaviour, seed=1, steps=steps)).swf.runs():
            for event in run.events:
                samples[event["eventType"], attributes(event).get("cause"), *attributes(event)] = event
    assert {event_type for event_type, *_ in samples} == set(MODEL.shape_for("EventType").enum)
    shape = MODEL.shape_for("HistoryEvent")
    for event in samples.values():
        assert_fits(event, shape)
        for name, member in shape.members[event_key(event["eventType"])].members.items():
            if name in attributes(event) and getattr(member, "enum", None):
                assert attributes(event)[name] in member.enum


def test_each_variant_differs_from_the_others():
    variants = [dataclasses.astuple(behaviour) for behaviour in Behaviour.variants().values()]
    assert all(variants.count(variant) == 1 for variant in variants)


def test_the_work_of_a_call_does_not_grow_with_stored_runs():
    b = Bench(page_size=5)

    def one_run(name):
        b.start(name)
        b.respond(b.poll(), bench.complete())

    def lines_run():
        lines = 0

        def count(frame, event, argument):
            nonlocal lines
            lines += 1
            return count

        previous = sys.gettrace()
        sys.settrace(count)
        try:
            one_run("measured")
            for verb in ("List", "Count"):
                b.call(f"{verb}ClosedWorkflowExecutions", startTimeFilter=EVER, typeFilter=WORKFLOW)
        finally:
            sys.settrace(previous)
        return lines

    for n in range(10):
        one_run(f"few {n}")
    few = min(lines_run(), lines_run())
    for n in range(2000):
        one_run(f"many {n}")
    assert min(lines_run(), lines_run()) < 1.1 * few
