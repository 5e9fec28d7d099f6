import asyncio
import json

import anyio
import pytest
import structlog

import swfkit
from swfkit import activity, workflow
from tests.integration.engine.reading import of, send, story

go = swfkit.Signal[None]("go")


def deployable(body, **activity_options):
    """An app whose workflow is `body(step)`. Each call is one version of the same application."""
    app = swfkit.App(domain="test", task_list="work")

    @app.activity(**activity_options)
    async def step(name: str) -> str:
        if name == "fail":
            raise OSError(activity.info().attempt)
        return name

    @app.workflow
    async def main() -> object:
        return await body(step)

    return app, main


async def deploy(swf, body, **activity_options):
    await swf.stop()
    app, main = deployable(body, **activity_options)
    return await swf.serve(app), main


async def begin(swf, body, **activity_options):
    swf.allow_stalls()
    client, main = await deploy(swf, body, **activity_options)
    run = await client.start(main)
    await swf.settle()
    return run


async def original(step):
    first = await step("a")
    await asyncio.sleep(10)
    await go.receive()
    return [first, await step("b")]


async def without_timer(step):
    first = await step("a")
    await step("c")
    await go.receive()
    return [first, await step("b")]


async def other_argument(step):
    return await step("z")


async def extra_call(step):
    step.start("a")
    await step("extra")


async def ends_early(step):
    return await step("a")


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        (without_timer, r"event 11: history started the timer .*, but the code now calls step"),
        (
            other_argument,
            r"event 5: history scheduled step, but the code now calls step with other arguments",
        ),
        (extra_call, r"event 4: history has no such command, but the code now calls step"),
        (ends_early, r"event 11: history started the timer .*, but the code now ends the run"),
    ],
)
async def test_changed_code_stalls_with_event_and_line_and_a_rollback_finishes_the_run(swf, body, complaint):
    run = await begin(swf, original)
    await deploy(swf, body)
    await run.signal(go)
    with pytest.raises(swfkit.WorkflowStalledError, match=rf"{complaint} \(.*test_deploys.py:\d+\)"):
        await run.result()
    await deploy(swf, original)
    assert await run.result(through_stalls=True) == ["a", "b"]
    assert story(swf.events(run)) == ["step scheduled", "step completed"] * 2


async def test_an_uncaught_timeout_fails_the_run_and_so_does_a_listed_type(swf, app):
    @app.workflow(fails_on=[LookupError])
    async def main(late: bool) -> None:
        async with asyncio.timeout(1), asyncio.TaskGroup():
            await asyncio.sleep(5 if late else 0)
            raise KeyError("listed")

    client = await swf.serve(app)
    with pytest.raises(swfkit.WorkflowError, match="TimeoutError"):
        await client.execute(main, True)
    with pytest.raises(swfkit.WorkflowError, match="KeyError: 'listed'"):
        await client.execute(main, False)


async def test_a_bug_stalls_visibly_keeps_the_state_and_backs_off_to_an_hour(swf):
    async def buggy(step):
        workflow.publish("started")
        await step("a")
        workflow.publish("void")
        return {}["sku"]

    async def fixed(step):
        return await step("a")

    with structlog.testing.capture_logs() as logs:
        run = await begin(swf, buggy)
    assert [log["error"] for log in logs if "stalled" in log["event"]] == ["KeyError: 'sku'"]
    with pytest.raises(swfkit.WorkflowStalledError, match="KeyError") as caught:
        await run.result()
    assert 'return {}["sku"]' in caught.value.traceback
    assert (await run.describe()).stall.failure.type == "KeyError"
    assert await run.state(str) == "started"
    await run.signal(go)
    await swf.advance(86_400)
    waits = [int(each["startToFireTimeout"]) for each in of(swf.events(run), "TimerStarted")]
    assert waits == sorted(waits)
    assert (waits[0], waits[-1]) == (5, 3600)
    assert len(waits) < 40
    await deploy(swf, fixed)
    await run.resume()
    await swf.advance(10)
    assert swf.events(run)[-1]["eventType"] == "WorkflowExecutionCompleted"


@pytest.mark.parametrize("scope", ["saga", "group", "unawaited"])
async def test_a_bug_undoes_and_cancels_nothing_so_the_fix_can_resume(swf, scope):
    def version(table):
        async def lookup():
            await asyncio.sleep(1)
            return table["sku"]

        async def body(step):
            if scope == "saga":
                async with workflow.Saga() as saga:
                    await saga.step(step.start("charge"), undo=lambda _: step("refund"))
                    await lookup()
            elif scope == "group":
                async with asyncio.TaskGroup() as group:
                    group.create_task(lookup())
                    group.create_task(step.options(task_list="later")("charge"))
            else:
                task = asyncio.create_task(lookup())
                await step("charge")
                await asyncio.wait([task])
            return "done"

        return body

    run = await begin(swf, version({}))
    with pytest.raises(swfkit.WorkflowStalledError, match="KeyError"):
        await run.result()
    client, _ = await deploy(swf, version({"sku": 1}))
    await swf.serve(client.app, task_lists=["later"], roles="activities")
    assert await run.result(through_stalls=True) == "done"
    assert story(swf.events(run)) == ["step scheduled", "step completed"]


async def test_an_error_that_a_group_is_expected_to_raise_is_no_stall(swf):
    async def body(step):
        async def check():
            await asyncio.sleep(1)
            raise ValueError

        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(check())
                group.create_task(step.options(task_list="nobody")("a"))
        except* ValueError:
            await step("handled")
        return "done"

    run = await begin(swf, body)
    assert await run.result() == "done"
    assert story(swf.events(run))[1:3] == ["step cancelrequested", "step canceled"]


async def test_a_patch_spares_old_runs_and_can_be_retired(swf):
    async def patched(step):
        first = await step("new" if workflow.patched("rename") else "a")
        await asyncio.sleep(10)
        await go.receive()
        return [first, workflow.patched("rename"), workflow.patched("later")]

    async def retired(step):
        workflow.retire_patch("rename")
        return await deleted(step)

    async def deleted(step):
        first = await step("new")
        await asyncio.sleep(10)
        await go.receive()
        return [first]

    old = await begin(swf, original)
    new, newer = await begin(swf, patched), await begin(swf, patched)
    for run in (old, new):
        await run.signal(go)
    assert await old.result() == ["a", False, True]
    assert await new.result() == ["new", True, True]
    await deploy(swf, retired)
    await newer.signal(go)
    assert await newer.result() == ["new"]
    for body, result in [(patched, ["new", True, True]), (deleted, ["new"])]:
        newest = await begin(swf, retired)
        await deploy(swf, body)
        await newest.signal(go)
        assert await newest.result() == result


async def test_a_patch_cannot_be_retired_under_a_run_that_predates_it(swf):
    async def retired(step):
        workflow.retire_patch("p")
        return await original(step)

    run = await begin(swf, original)
    await deploy(swf, retired)
    with pytest.raises(swfkit.WorkflowStalledError, match="predates the patch 'p'"):
        await run.result()


async def test_an_old_worker_does_not_lead_a_patched_run_down_the_old_branch(swf):
    async def old(step):
        await go.receive()
        return await step("old")

    async def new(step):
        name = "new" if workflow.patched("p") else "old"
        await go.receive()
        return await step(name)

    run = await begin(swf, new)
    await deploy(swf, old)
    await run.signal(go)
    with pytest.raises(swfkit.WorkflowStalledError, match="took the patch 'p'"):
        await run.result()
    await deploy(swf, new)
    assert await run.result(through_stalls=True) == "new"


@pytest.mark.parametrize(("before", "after", "result"), [(str, int, None), (int, str, ["7"])])
async def test_a_changed_signal_type_changes_nothing_that_was_read_or_skipped(swf, before, after, result):
    def reading(hint):
        async def body(step):
            value = await swfkit.Signal[hint]("value").receive()
            await go.receive()
            return [str(value)]

        return body

    run = await begin(swf, reading(before))
    send(swf, run.id, "value", "seven")
    await swf.settle()
    await deploy(swf, reading(after))
    send(swf, run.id, "value", "7")
    await run.signal(go)
    if result:
        assert await run.result() == result
    else:
        with pytest.raises(swfkit.WorkflowStalledError, match="has acted on this signal"):
            await run.result()


async def test_changed_timeouts_and_retries_apply_from_the_next_attempt(swf):
    async def body(step):
        try:
            return await step("fail")
        except swfkit.ActivityError as error:
            return error.attempts

    run = await begin(swf, body, retry=swfkit.Retry(attempts=9, initial=100), start_to_close=50)
    await swf.advance(150)
    await deploy(swf, body, retry=swfkit.Retry(attempts=1), start_to_close=60)
    assert await run.result() == 3
    assert [e["startToCloseTimeout"] for e in of(swf.events(run), "ActivityTaskScheduled")] == [
        "50",
        "50",
        "60",
    ]


async def test_unreadable_input_fails_a_new_run_but_only_stalls_one_under_way(swf):
    def version(hint):
        app = swfkit.App(domain="test", task_list="work")

        @app.workflow
        async def main(value: hint) -> None:
            await go.receive()

        return app, main

    swf.allow_stalls()
    app, main = version(str)
    client = await swf.serve(app)
    run = await client.start(main, "text")
    await swf.settle()
    await swf.stop()
    await swf.serve(version(int)[0])
    with pytest.raises(swfkit.WorkflowError, match="Expected `int`, got `str`"):
        await client.execute(main, "text")
    await run.signal(go)
    with pytest.raises(swfkit.WorkflowStalledError, match="Expected `int`, got `str`"):
        await run.result()


async def test_a_history_in_a_newer_format_stalls(swf):
    swf.allow_stalls()
    app, main = deployable(original)
    run = await (await swf.serve(app, roles="activities")).start(main)
    task = swf.local.take(swf.local.pending_tasks("decision")[0])
    response = {"taskToken": task["taskToken"], "executionContext": json.dumps({"swfkit": 2})}
    swf.local.call("RespondDecisionTaskCompleted", response)
    send(swf, run.id, "go")
    await swf.serve(app)
    with pytest.raises(swfkit.WorkflowStalledError, match="newer swfkit"):
        await run.result()


async def threads(step):
    await asyncio.to_thread(print)


async def sockets(step):
    await asyncio.open_connection("127.0.0.1", 1)


async def anyio_group(step):
    async with anyio.create_task_group() as group:
        group.start_soon(asyncio.sleep, 1)


async def waits_for_gathers(step):
    await asyncio.wait([asyncio.gather(step("a")), asyncio.gather(step("b"))])


async def completes_a_set(step):
    for each in asyncio.as_completed({step.start("a"), asyncio.sleep(1)}):
        await each


async def exits(step):
    raise SystemExit(3)


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        (threads, "into an activity"),
        (sockets, "into an activity"),
        (anyio_group, "asyncio.TaskGroup"),
        (waits_for_gathers, "a task of its own"),
        (completes_a_set, "Give it a list"),
        (exits, "SystemExit"),
    ],
)
async def test_what_cannot_be_replayed_is_refused_with_the_fix(swf, body, advice):
    run = await begin(swf, body)
    with pytest.raises(swfkit.WorkflowStalledError, match=advice):
        await run.result()
