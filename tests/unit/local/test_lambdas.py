import asyncio
import json

import pytest

from tests.unit.local.bench import Bench, function


def with_role(fn=None, **switches):
    b = Bench(**switches)
    b.start(lambdaRole="arn:aws:iam::000000000000:role/r")
    if fn:
        b.swf.register_lambda("fn", fn)
    return b


async def shout(text):
    await asyncio.sleep(0)
    return text.upper()


@pytest.mark.parametrize("fn", [str.upper, shout])
def test_a_function_is_called_without_an_event_loop(fn):
    b = with_role(fn)
    b.decide(function(input="hi"))
    assert b.story(5) == [
        "LambdaFunctionScheduled",
        "LambdaFunctionStarted",
        "LambdaFunctionCompleted",
        "DTScheduled",
    ]
    assert b.last("LambdaFunctionCompleted") == {"result": "HI", "scheduledEventId": 5, "startedEventId": 6}


async def test_an_async_function_wakes_a_held_poll():
    b = with_role(shout)
    b.decide(function(input="hi"))
    assert b.swf.counts().running_lambdas == 1
    await b.swf.request("PollForDecisionTask", {"domain": "d", "taskList": {"name": "main"}})
    assert b.last("LambdaFunctionCompleted")["result"] == "HI"
    assert b.swf.counts().running_lambdas == 0


async def broken(text):
    raise KeyError(text)


@pytest.mark.parametrize(
    ("fn", "reason"),
    [
        (int, "ValueError"),
        (broken, "KeyError"),
        (len, "TypeError"),
        (lambda text: text * 20_000, "ValueError"),
    ],
)
def test_an_exception_or_a_bad_result_fails_the_task(fn, reason):
    b = with_role(fn)
    b.decide(function(input="hi"))
    failed = b.last("LambdaFunctionFailed")
    assert failed["reason"] == json.loads(failed["details"])["errorType"] == reason


def test_a_missing_function_starts_and_then_fails():
    b = with_role()
    b.decide(function())
    assert b.story(6) == ["LambdaFunctionStarted", "LambdaFunctionFailed", "DTScheduled"]


async def test_a_slow_function_times_out_and_is_stopped():
    stopped = asyncio.Event()

    async def hang(_):
        try:
            await asyncio.Event().wait()
        finally:
            stopped.set()

    b = with_role(hang, open_lambdas=1)
    b.decide(function(startToCloseTimeout="5"), function(), function("more"))
    await asyncio.sleep(0)
    b.wait(5)
    await stopped.wait()
    assert [label for label in b.story() if ":" in label] == [
        "ScheduleLambdaFunctionFailed:ID_ALREADY_IN_USE",
        "ScheduleLambdaFunctionFailed:OPEN_LAMBDA_FUNCTIONS_LIMIT_EXCEEDED",
        "LambdaFunctionTimedOut:START_TO_CLOSE",
    ]


@pytest.mark.parametrize(
    ("switch", "failure"),
    [
        ("start_fails", "StartLambdaFunctionFailed:ASSUME_ROLE_FAILED"),
        ("schedule_fails", "ScheduleLambdaFunctionFailed:LAMBDA_SERVICE_NOT_AVAILABLE_IN_REGION"),
    ],
)
def test_a_run_without_a_role(switch, failure):
    b = Bench(lambda_without_role=switch)
    b.start()
    b.decide(function())
    assert b.story()[-2:] == [failure, "DTScheduled"]
