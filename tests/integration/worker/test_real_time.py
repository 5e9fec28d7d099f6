"""What only real sockets, threads and subprocesses can show."""

import asyncio
import importlib.util
import os
import signal
import sys
import threading
import time

import aiobotocore.session
import pytest

import swfkit
from swfkit import activity
from tests.integration.worker.rig import DOMAIN, Facts, until

app = swfkit.App(domain=DOMAIN)


@app.resource
async def connection():
    yield os.getpid()


@app.activity(process=True)
def crunch(how: str) -> list[int]:
    activity.heartbeat_sync(how)
    match how:
        case "raise":
            raise swfkit.ApplicationError("no", type="Refused", retryable=False)
        case "exit":
            os._exit(3)
        case "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        case "loop":
            try:
                while True:
                    activity.heartbeat_sync()
            finally:
                activity.heartbeat_sync("cleaned")
        case "deaf":
            activity.heartbeat_sync(os.getpid())
            time.sleep(1000)
    return [os.getpid(), connection.get()]


async def test_a_subprocess_is_reused_and_reports_failures_cancellation_and_crashes(rig):
    async with rig.running(app) as worker:
        pid, opened_in = (await rig.schedule("crunch", how="return").closed()).result
        assert pid == opened_in != os.getpid()

        failure = (await rig.schedule("crunch", how="raise").closed()).failure
        assert (failure["type"], failure["retryable"], failure["progress"]) == ("Refused", False, '"raise"')
        assert "in crunch" in failure["traceback"]

        task = rig.schedule("crunch", how="loop")
        await until(lambda: worker.attempts and worker.attempts[0].listening)
        task.cancel()
        await rig.advance(2)
        assert ((await task.closed()).state, task.members["details"]) == ("Canceled", '"cleaned"')
        assert (await rig.schedule("crunch", how="return").closed()).result[0] == pid

        for how, message in [("exit", "exited with code 3"), ("kill", "killed by signal 9")]:
            failure = (await rig.schedule("crunch", how=how).closed()).failure
            assert (failure["type"], failure["progress"]) == ("ProcessCrashed", f'"{how}"')
            assert message in failure["message"]

        rig.schedule("crunch", how="deaf")
        await until(lambda: worker.attempts and (worker.attempts[0].progress or "").isdecimal())
        deaf = int(worker.attempts[0].progress)
    with pytest.raises(ProcessLookupError):
        os.kill(deaf, 0)


async def test_a_subprocess_finds_a_module_that_is_not_on_the_path(rig, tmp_path, monkeypatch):
    (tmp_path / "off_path").mkdir()
    (source := tmp_path / "off_path" / "__init__.py").write_text(
        f"import swfkit\napp = swfkit.App(domain={DOMAIN!r})\n"
        "@app.activity(process=True)\ndef double(n: int) -> int:\n    return 2 * n\n"
    )
    spec = importlib.util.spec_from_file_location("off_path", source)
    monkeypatch.setitem(sys.modules, "off_path", module := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)

    async with rig.running(module.app):
        assert (await rig.schedule("double", n=21).closed()).result == 42


async def test_a_function_that_a_subprocess_cannot_import_stops_start_up(rig):
    nested = swfkit.App(domain=DOMAIN)

    @nested.activity(process=True)
    def inner() -> None: ...

    with pytest.raises(swfkit.ConfigurationError, match="top level of a module"):
        await rig.worker(nested).run()


async def test_a_poll_is_given_longer_to_answer_than_swf_holds_it(server):
    session, patience = aiobotocore.session.get_session(), []
    session.register(
        "before-call.swf.PollForActivityTask",
        lambda context, **_: patience.append(context["client_config"].read_timeout),
    )
    async with swfkit.connect(app, session=session) as client, swfkit.Worker(app, client):
        await until(lambda: patience)
    assert min(patience) >= 70


async def test_heartbeats_survive_a_blocked_loop_a_blocking_thread_and_idle_polls(server, logs):
    shop, facts = swfkit.App(domain=DOMAIN), Facts()

    @shop.activity
    def threaded() -> str:
        time.sleep(3)
        return "done"

    @shop.activity
    async def blocker() -> str:
        async def helper():
            time.sleep(2.8)

        await asyncio.sleep(0.1)
        await helper()
        return "done"

    lists = ["default", *(f"idle-{n}" for n in range(20))]
    async with (
        swfkit.connect(shop, endpoint_url=server.url) as client,
        swfkit.Worker(shop, client, task_lists=lists, observer=facts),
    ):
        tasks = [server.schedule(name, heartbeat=2) for name in ("threaded", "blocker")]
        assert [(await task.closed()).result for task in tasks] == ["done", "done"]
    (entry,) = [entry for entry in logs if entry.get("activity") and "loop is blocked" in entry["event"]]
    assert (entry["activity"], entry["workflow_id"]) == ("blocker", "run-2")
    assert "time.sleep(2.8)" in entry["traceback"]
    assert "blocker" in facts.blocks
    assert "swfkit-watchdog" not in [thread.name for thread in threading.enumerate()]
