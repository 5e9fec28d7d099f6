import asyncio
import json
import re
from pathlib import Path

import botocore.session
import pytest

import swfkit
from swfkit import activity, workflow
from tests.integration.wiretap import Wiretap, running, until, wiretap
from tests.s3 import s3_server

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/aws.md").read_text()
POLICIES = {
    role: json.loads(policy)["Statement"]
    for role, policy in re.findall(r"^### (.+?)\n.*?```json\n(.*?)```", PAGE, re.DOTALL | re.MULTILINE)
}


def allowed(role):
    return {action for statement in POLICIES[role] for action in statement["Action"]}


def used(tap):
    decisions = {each["decisionType"] for _, params in tap.requests for each in params.get("decisions", ())}
    return {f"swf:{name}" for name in decisions | {operation for operation, _ in tap.requests}}


app = swfkit.App(domain="shop")
go, ask = swfkit.Signal[None]("go"), swfkit.Request[None, int]("ask")


@app.activity(retry=swfkit.Retry(initial=0))
async def flaky() -> None:
    if activity.info().attempt == 1:
        raise ConnectionError


@app.activity
async def slow() -> None:
    await activity.sleep(60)


@app.workflow
async def waits() -> None:
    await go.receive()


@app.workflow
async def fails() -> None:
    raise swfkit.ApplicationError("no")


@app.workflow
async def everything(again: bool) -> None:
    if not again:
        return
    work, nap = slow.start(), asyncio.create_task(asyncio.sleep(60))
    signalled, cancelled, failed = waits.start(), waits.start(), fails.start()
    await flaky()
    (await ask.receive()).reply(1)
    await signalled.signal(go, None)
    await go.receive()
    for each in (work, nap, cancelled):
        each.cancel()
    await asyncio.wait([work, nap, signalled, cancelled, failed])
    failed.exception()
    workflow.continue_as_new(False)


async def test_each_roles_policy_lists_exactly_the_calls_that_it_makes():
    with wiretap() as base:
        taps = {role: Wiretap(base.swf) for role in POLICIES if role != "Payload storage"}
        async with (
            taps["Deployer"].client(app) as deployer,
            taps["Client"].client(app) as client,
            taps["Operator"].client(app) as operator,
            taps["Decider"].client(app) as decider,
            taps["Activity worker"].client(app) as worker,
        ):
            await deployer.register()
            for definition in (flaky, waits):
                await deployer.deprecate(definition)
                await deployer.undeprecate(definition)

            async with (
                running(decider, roles="deciders", register=False, max_cached_runs=1),
                running(worker, roles="activities", register=False) as activities,
            ):
                run = await client.start(everything.options(id="all"), True)
                assert await run.request(ask, None) == 1
                await until(lambda: "slow" in [attempt.name for attempt in activities.attempts])
                await run.signal(go)
                await run.result()
                assert await client.run("all", everything).state() is None
                await (await client.signal_with_start(go, None, waits.options(id="new"))).result()
                await (await client.start_or_attach(waits.options(id="cancelled"))).cancel()

            stuck = operator.run((await client.start(waits)).id)
            assert [each async for each in operator.list()]
            assert [each async for each in operator.list(stalled=True)] == []
            await operator.backlog()
            for step in (stuck.describe, stuck.history, stuck.resume, stuck.cancel, stuck.terminate):
                await step()

    assert {role: used(tap) for role, tap in taps.items()} == {role: allowed(role) for role in taps}


async def test_the_storage_policy_covers_what_the_codec_does():
    with s3_server() as s3:
        async with s3.codec(cache_bytes=0).open() as codec:
            await codec.decode(await codec.encode(b"large", 1))
    assert {f"s3:{method.title()}Object" for method, _ in s3.requests} == allowed("Payload storage")
    [statement] = POLICIES["Payload storage"]
    prefix = statement["Resource"].partition("/")[2].removesuffix("*")
    assert all(path.startswith(f"/{s3.bucket}/{prefix}") for _, path in s3.requests)


@pytest.mark.parametrize("package", ["client", "worker", "cli", "ui"])
def test_the_page_names_every_call_in_the_source(package):
    operations = botocore.session.get_session().get_service_model("swf").operation_names
    source = "".join(path.read_text() for path in (ROOT / "swfkit" / package).rglob("*.py"))
    assert source
    assert [name for name in operations if f'"{name}"' in source and f"swf:{name}" not in PAGE] == []
