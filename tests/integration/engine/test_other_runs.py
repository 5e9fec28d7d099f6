import asyncio
import dataclasses
import json

import pytest

import swfkit
from swfkit import workflow
from tests.integration.engine.reading import of

ping = swfkit.Signal[int]("ping")


@pytest.fixture
def child(app):
    @app.workflow
    async def child(how: str) -> list[int]:
        if how == "fail":
            raise swfkit.ApplicationError("child broke", type="Broke")
        if how == "continue":
            workflow.continue_as_new("wait")
        return [await ping.receive()]

    return child


async def test_a_child_is_signalled_and_gives_its_last_runs_result(swf, app, child):
    @app.workflow
    async def main() -> list[int]:
        handle = child.start("continue")
        await handle.signal(ping, 5)
        result = await handle
        with pytest.raises(swfkit.ExternalWorkflowError, match="has closed"):
            await handle.signal(ping, 6)
        return result

    assert await (await swf.serve(app)).execute(main) == [5]


@pytest.mark.parametrize(
    "status", ["FAILED", "TIMED_OUT", "TERMINATED", "CANCELED", "WORKFLOW_ALREADY_RUNNING"]
)
async def test_each_way_that_a_child_ends_reaches_the_parent(swf, app, child, status):
    @app.workflow
    async def main() -> list[str | None]:
        try:
            await child.options(id="kid", timeout=100)("fail" if status == "FAILED" else "wait")
        except swfkit.ChildWorkflowError as error:
            return [error.workflow_id, error.status, error.cause and error.cause.type]
        return []

    client = await swf.serve(app)
    if status == "WORKFLOW_ALREADY_RUNNING":
        await client.start(child.options(id="kid"), "wait")
    run = await client.start(main)
    await swf.advance(1)
    if status == "TERMINATED":
        await client.run("kid").terminate()
    elif status == "CANCELED":
        await client.run("kid").cancel()
    elif status == "TIMED_OUT":
        await swf.advance(101)
    assert await run.result() == ["kid", status, "Broke" if status == "FAILED" else None]


@pytest.mark.parametrize(("mode", "left"), [("wait", "CANCELED"), ("try", "CANCELED"), ("abandon", None)])
async def test_a_child_left_behind_is_cancelled_unless_abandoned(swf, app, child, mode, left):
    @app.workflow(child_policy="ABANDON")
    async def main() -> None:
        child.options(id="kid", cancellation=mode).start("continue")
        if mode != "abandon":
            await asyncio.sleep(5)

    await (await swf.serve(app)).execute(main)
    await swf.settle()
    assert [run.close_status for run in swf.local.runs() if run.workflow_id == "kid"] == [
        "CONTINUED_AS_NEW",
        left,
    ]


async def test_cancelling_a_child_whose_id_is_taken_spares_the_other_run(swf, app, child):
    @app.workflow
    async def main() -> None:
        handle = child.options(id="kid").start("wait")
        await asyncio.sleep(0.001)
        handle.cancel()
        await asyncio.wait([handle])

    swf.local.behaviour = dataclasses.replace(swf.local.behaviour, delivery_seconds=5)
    client = await swf.serve(app)
    stranger = await client.start(child.options(id="kid"), "wait")
    await client.execute(main)
    await swf.advance(20)
    assert not of(swf.events(stranger), "WorkflowExecutionCancelRequested")


async def test_terminating_a_parent_asks_its_children_to_cancel(swf, app, child):
    @app.workflow
    async def main() -> None:
        await child("wait")

    run = await (await swf.serve(app)).start(main)
    await swf.advance(1)
    await run.terminate()
    await swf.advance(1)
    assert sorted(each.close_status for each in swf.local.runs()) == ["CANCELED", "TERMINATED"]


async def test_other_runs_are_signalled_and_cancelled_even_if_not_awaited(swf, app, child):
    @app.workflow
    async def main() -> str:
        (error,) = await asyncio.gather(workflow.external("nobody").cancel(), return_exceptions=True)
        workflow.external("a").signal(ping, 1)
        workflow.external("b").cancel()
        return str(error)

    client = await swf.serve(app)
    a, b = [await client.start(child.options(id=name), "wait") for name in "ab"]
    assert await client.execute(main) == "Cannot cancel nobody: it has no open run"
    assert await a.result() == [1]
    with pytest.raises(swfkit.WorkflowError, match=r"(?i)cancel"):
        await b.result()


async def test_continue_as_new_sends_every_setting_again_and_can_change_the_version(swf, app):
    @app.workflow(name="main", version="2")
    async def second(count: int) -> list[object]:
        return [count, workflow.info().version, bool(workflow.info().previous_run_id)]

    @app.workflow(name="main")
    async def first() -> object:
        workflow.continue_as_new(second.options(priority=9), 1)

    settings = {"timeout": 500, "decision_timeout": 7, "tags": ["a", "b"], "child_policy": "ABANDON"}
    client = await swf.serve(app, task_lists=["special"])
    options = first.options(task_list="special", priority=3, lambda_role="role", **settings)
    assert await client.execute(options) == [1, "2", True]
    before, after = (of(run.events, "WorkflowExecutionStarted")[0] for run in swf.local.runs())
    changed = {name for name in after if after[name] != before.get(name)}
    assert changed == {"input", "workflowType", "taskPriority", "continuedExecutionRunId"}
    assert after["taskPriority"] == "9"


async def test_a_lambda_task_is_retried_and_needs_a_role(swf, app):
    calls = []

    def resize(text):
        calls.append(json.loads(text))
        if len(calls) == 1:
            raise OSError("cold")
        return '{"width": 10}'

    @app.lambda_stub(name="resize")
    async def function(image: str) -> dict[str, int]: ...

    @app.workflow
    async def main() -> dict[str, int]:
        return await function("cat.png")

    swf.local.register_lambda("resize", resize)
    client = await swf.serve(app)
    assert await client.execute(main.options(lambda_role="role")) == {"width": 10}
    assert calls == [{"image": "cat.png"}] * 2
    with pytest.raises(swfkit.WorkflowError, match="lambda_role"):
        await client.execute(main)


async def test_an_actor_in_another_language_gets_and_gives_raw_text(swf, app):
    @app.activity_stub(name="Greet", version="1.0", task_list="java", converter=swfkit.Text, priority=4)
    async def greet(name: str) -> str: ...

    @app.workflow(converter=swfkit.Text)
    async def main(name: str) -> str:
        workflow.record_marker("greeting", {"name": name})
        return await greet(name)

    client = await swf.serve(app)
    swf.local.call("RegisterActivityType", {"domain": "test", "name": "Greet", "version": "1.0"})
    run = await client.start(main, "Ada")
    await swf.settle()
    task = swf.local.call("PollForActivityTask", {"domain": "test", "taskList": {"name": "java"}})
    swf.local.call(
        "RespondActivityTaskCompleted", {"taskToken": task["taskToken"], "result": f"hi {task['input']}"}
    )
    assert await run.result() == "hi Ada"
    events = swf.events(run)
    (scheduled,) = of(events, "ActivityTaskScheduled")
    assert (scheduled["heartbeatTimeout"], scheduled["taskPriority"]) == ("NONE", "4")
    assert of(events, "WorkflowExecutionCompleted")[0]["result"] == "hi Ada"
    assert of(events, "MarkerRecorded")[0]["details"] == '{"name":"Ada"}'
