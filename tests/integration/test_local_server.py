import asyncio
import json

import aiobotocore.session
import aiohttp
import pytest
from aiohttp import web

from swfkit.local import serve
from swfkit.transport.aws import Aws, open_wire
from tests.unit.local.bench import MAIN, WORKFLOW, Bench, activity, complete, timer

START = {"domain": "d", "workflowId": "w", "workflowType": WORKFLOW}
POLL = {"domain": "d", "taskList": MAIN}


async def post(url, operation, body, **headers):
    headers = {
        "Content-Type": "application/x-amz-json-1.0",
        "X-Amz-Target": f"SimpleWorkflowService.{operation}",
        **{name.replace("_", "-"): value for name, value in headers.items()},
    }
    data = json.dumps(body) if isinstance(body, dict) else body
    async with aiohttp.request("POST", url, data=data, headers=headers) as response:
        return response.status, await response.read()


async def pollers(b, count):
    while b.swf.counts().waiting_pollers != count:
        await asyncio.sleep(0.001)


async def test_aiobotocore_runs_a_workflow():
    b = Bench()
    keys = {"aws_access_key_id": "testing", "aws_secret_access_key": "testing"}
    async with (
        serve(b.swf) as url,
        aiobotocore.session.get_session().create_client("swf", "us-east-1", endpoint_url=url, **keys) as swf,
    ):
        poll = asyncio.create_task(swf.poll_for_decision_task(**POLL))
        await pollers(b, 1)
        await swf.start_workflow_execution(**START)
        await swf.respond_decision_task_completed(taskToken=(await poll)["taskToken"], decisions=[activity()])
        token = (await swf.poll_for_activity_task(**POLL))["taskToken"]
        await swf.respond_activity_task_completed(taskToken=token, result="é🙂")
        task = await swf.poll_for_decision_task(**POLL)
        await swf.respond_decision_task_completed(taskToken=task["taskToken"], decisions=[complete()])
        with pytest.raises(swf.exceptions.UnknownResourceFault, match="Unknown execution"):
            await swf.record_activity_task_heartbeat(taskToken=token)
    assert task["events"][6]["activityTaskCompletedEventAttributes"]["result"] == "é🙂"
    assert task["events"][0]["eventTimestamp"].timestamp() == b.clock()
    assert b.swf.runs()[0].close_status == "COMPLETED"


async def test_a_call_with_no_result_has_no_body_and_a_fault_has_the_real_one():
    async with serve(Bench().swf) as url:
        request = {"domain": "d", "name": "n", "version": "v"}
        assert await post(url, "RegisterActivityType", request) == (200, b"")
        status, body = await post(url, "RegisterActivityType", request)
    assert status == 400
    assert json.loads(body) == {
        "__type": "com.amazonaws.swf.base.model#TypeAlreadyExistsFault",
        "message": "ActivityType=[name=n, version=v]",
    }


@pytest.mark.parametrize(
    ("body", "headers", "status", "code"),
    [
        (START, {"Host": "pages.example"}, 403, "AccessDeniedException"),
        (START, {"Host": "localhost.pages.example"}, 403, "AccessDeniedException"),
        (START, {"Origin": "http://pages.example"}, 403, "AccessDeniedException"),
        (START, {"Origin": "http://127.0.0.1:1"}, 403, "AccessDeniedException"),
        (START, {"Origin": "null"}, 403, "AccessDeniedException"),
        (START, {"Content_Type": "text/plain"}, 400, "SerializationException"),
        (START, {"X_Amz_Target": "SimpleWorkflowService.Explode"}, 400, "UnknownOperationException"),
        (START, {"X_Amz_Target": "StartWorkflowExecution"}, 400, "UnknownOperationException"),
        (b"{", {}, 400, "SerializationException"),
        (b"[]", {}, 400, "SerializationException"),
        (b'{"domain": "\xff"}', {}, 400, "SerializationException"),
        (b"{}", {}, 400, "ValidationException"),
        (START, {"Content_Encoding": "gzip"}, 400, "SerializationException"),
        pytest.param(b'{"a":' + b"[" * 200_000, {}, 400, "SerializationException", id="deep"),
        pytest.param(json.dumps(START).ljust(999_990), {}, 400, "ValidationException", id="headers count"),
        pytest.param(json.dumps(START).ljust(1_040_000), {}, 400, "ValidationException", id="oversized"),
    ],
)
async def test_a_forged_or_malformed_request_changes_nothing(body, headers, status, code):
    b = Bench()
    async with serve(b.swf) as url:
        answered, fault = await post(url, "StartWorkflowExecution", body, **headers)
        assert (answered, json.loads(fault)["__type"].partition("#")[2]) == (status, code)
        assert b.swf.runs() == []
        assert (await post(url, "StartWorkflowExecution", START, Origin=url))[0] == 200


async def test_the_server_follows_a_clock_that_the_test_moves():
    b = Bench()
    b.start()
    b.decide(timer(seconds=90))
    async with serve(b.swf) as url:
        for seconds, has_task in [(60, False), (30, True)]:
            poll = asyncio.create_task(post(url, "PollForDecisionTask", POLL))
            await pollers(b, 1)
            b.clock.advance(seconds)
            assert ("taskToken" in json.loads((await poll)[1])) == has_task


async def test_leaving_the_block_answers_held_polls():
    b = Bench()
    async with serve(b.swf) as url:
        polls = [asyncio.create_task(post(url, "PollForActivityTask", POLL)) for _ in range(3)]
        await pollers(b, 3)
    assert await asyncio.gather(*polls) == [(200, b'{"startedEventId":0}')] * 3


@pytest.mark.parametrize("takes", [False, True])
async def test_a_poll_whose_client_disconnected(takes):
    b, handled = Bench(dead_polls_take_tasks=takes), asyncio.Event()

    @web.middleware
    async def watch(request, handler):
        try:
            return await handler(request)
        finally:
            handled.set()

    async with serve(b.swf, middlewares=[watch]) as url:
        poll = asyncio.create_task(post(url, "PollForDecisionTask", POLL))
        await pollers(b, 1)
        poll.cancel()
        await handled.wait()
        b.start()
    assert ("DTStarted" in b.story()) == takes


async def test_mounted_routes_are_served_behind_the_same_guard():
    async def page(request):
        return web.Response(text="page")

    async with serve(Bench().swf, mount=lambda app: app.router.add_get("/", page)) as url:
        async with aiohttp.request("GET", url) as response:
            assert await response.text() == "page"
        async with aiohttp.request("GET", url, headers={"Host": "pages.example"}) as response:
            assert response.status == 403
        assert (await post(url, "StartWorkflowExecution", START))[0] == 200


async def test_a_stopping_worker_can_end_its_polls():
    b = Bench()
    async with serve(b.swf) as url, open_wire(Aws(endpoint_url=url)) as wire:
        poll = asyncio.create_task(wire.send("PollForActivityTask", POLL))
        await pollers(b, 1)
        assert await wire.end_polls()
        assert await poll == {"startedEventId": 0}
