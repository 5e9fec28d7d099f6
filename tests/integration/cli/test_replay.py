import asyncio
import inspect
import json
import os
import random
import sys
import threading
import time
import uuid
from datetime import datetime, timedelta, timezone
from types import SimpleNamespace

import pytest

import swfkit
from swfkit import workflow
from swfkit.codecs import Encrypt
from swfkit.replayer import ReplayError, replay_files, replay_runs, stack
from swfkit.testing import Environment
from tests.integration.client.rig import HISTORY

go = swfkit.Signal[str]("Go")
ran = []


def version(body, *, name="main", hint=str, **settings):
    """An app whose workflow is `body(step)`."""
    app = swfkit.App(domain="shop", **settings)

    @app.activity
    async def step(text: str) -> str:
        ran.append(text)
        return text

    @app.workflow(name=name)
    async def main(note: hint) -> None:
        await body(step)

    return app


async def original(step):
    await step(f"Zoë {workflow.now()} {workflow.uuid4()}")
    await asyncio.sleep(10)
    await step(f"{workflow.now()} {await go.receive()}")  # waits
    await step.options(local=True)("local")


async def without_timer(step):
    await step(f"Zoë {workflow.now()} {workflow.uuid4()}")
    await step("instead")  # differs


def site(function, comment):
    lines, first = inspect.getsourcelines(function)
    return f"{__file__}:{first + next(n for n, line in enumerate(lines) if f'# {comment}' in line)}"


@pytest.fixture
def deploy(monkeypatch):
    """Make `today:app` the app that `version` gives."""

    def deploy(*args, **settings):
        app = version(*args, **settings)
        monkeypatch.setitem(sys.modules, "today", SimpleNamespace(app=app))
        return app

    return deploy


@pytest.fixture
def record(rig):
    """Leave a run of each id in the domain, with no worker. An id that names an ending gets it."""

    async def play(app, ids):
        async with Environment(start=rig.now() + 0.123) as swf:
            swf.allow_stalls()
            client = await swf.serve(app)
            [main] = app.workflows.values()
            runs = {id: await client.start(main.options(id=id, tags=[id], timeout=60), "hi") for id in ids}
            await swf.advance(20)
            for id, run in runs.items():
                if id == "completed":
                    await run.signal(go, "now")
                elif id in ("cancel", "terminate"):
                    await getattr(run, id)()
            await swf.advance(60 if "timeout" in ids else 1)
        rig.time.advance(swf.clock.now() - rig.now())
        rig.swf, swf.local.clock = swf.local, rig.time
        ran.clear()

    return lambda app, *ids: asyncio.run(play(app, ids))


@pytest.fixture
def save(invoke, tmp_path):
    def save(id):
        (file := tmp_path / f"{id}.json").write_text(invoke(f"history {id} --json").stdout)
        return file

    return save


def test_every_way_to_end_replays_from_a_folder_of_saved_files(record, deploy, save, invoke, tmp_path):
    ids = ["completed", "cancel", "terminate", "timeout"]
    record(deploy(original), *ids)
    closings = {json.loads(save(id).read_text())["events"][-1]["eventType"] for id in ids}
    assert len(closings) == 4
    done = invoke("replay today:app", tmp_path)
    assert (done.exit_code, done.stdout) == (0, "4 histories replay.\n")
    deploy(without_timer)
    done = invoke("replay today:app", tmp_path)
    assert (done.exit_code, done.stdout.splitlines()[-1]) == (1, "4 of 4 histories do not replay.")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_file_from_the_aws_cli_gives_the_workflow_the_same_times(record, deploy, save, invoke, encoding):
    record(deploy(original), "completed")
    file, zone = save("completed"), timezone(timedelta(hours=5, minutes=30))
    events = json.loads(file.read_text())["events"]
    for event in events:
        event["eventTimestamp"] = datetime.fromtimestamp(event["eventTimestamp"], zone).isoformat()
    file.write_text(json.dumps({"events": events}, indent=4, ensure_ascii=False), encoding)
    done = invoke("replay today:app", file)
    assert (done.exit_code, done.stdout) == (0, "1 history replays.\n")


@pytest.mark.parametrize("source", ["file", "domain"])
def test_a_breaking_change_is_named_by_run_event_and_line(record, deploy, save, invoke, source):
    record(deploy(original), "order-7")
    files = [save("order-7")] if source == "file" else []
    deploy(without_timer)
    done = invoke("replay today:app", *files)
    assert done.exit_code == 1
    assert "order-7, event 11: history started the timer" in done.stdout
    assert f"the code now calls step ({site(without_timer, 'differs')})" in done.stdout


def test_it_takes_the_open_runs_runs_no_activity_and_only_reads(record, deploy, invoke, rig):
    record(deploy(original), "a", "b", "completed")
    rig.swf.call("SignalWorkflowExecution", {"domain": "shop", "workflowId": "a", "signalName": "Go"})
    rig.start("undecided", "main", input='{"note": "hi"}')
    rig.sent.clear()
    assert invoke("replay today:app").stdout == "3 histories replay.\n"
    assert invoke("replay today:app --tag b").stdout == "1 history replays.\n"
    assert {operation for _, operation, _ in rig.sent} == {"ListOpenWorkflowExecutions", HISTORY}
    assert ran == []


def test_the_app_can_come_from_the_environment_or_an_option(
    record, deploy, save, invoke, monkeypatch, tmp_path
):
    record(deploy(original), "a", "b", "completed")
    save("a"), save("completed")
    monkeypatch.chdir(tmp_path)
    assert invoke("replay --app today:app a.json").stdout == "1 history replays.\n"
    monkeypatch.setenv("SWFKIT_APP", "today:app")
    for line in ("replay", "replay ./", "replay a.json completed.json", f"replay {tmp_path}"):
        assert invoke(line).stdout == "2 histories replay.\n"
    assert invoke("replay a.json").stdout == "1 history replays.\n"
    assert site(original, "waits") in invoke("stack a").stdout


@pytest.mark.parametrize("app", ["today:app", "today"])
def test_an_app_argument_wins_over_the_environment(record, deploy, invoke, monkeypatch, tmp_path, app):
    record(deploy(original), "a")
    (tmp_path / "today").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SWFKIT_APP", "yesterday:app")
    assert invoke(f"replay {app}").stdout == "1 history replays.\n"
    assert site(original, "waits") in invoke(f"stack {app} a").stdout


@pytest.mark.parametrize(
    ("line", "advice"),
    [("replay", "SWFKIT_APP"), ("stack a", "SWFKIT_APP"), ("stack", "workflow id")],
)
def test_a_missing_app_or_id_is_refused_with_advice(invoke, monkeypatch, line, advice):
    monkeypatch.delenv("SWFKIT_APP", raising=False)
    done = invoke(line)
    assert (done.exit_code, advice in done.stderr) == (2, True)


def test_local_activities_and_side_effects_do_not_run_either(record, deploy, invoke, rig):
    async def local(step):
        await step.options(local=True)("recorded")
        await go.receive()
        await asyncio.gather(step.options(local=True)("new"), workflow.side_effect(lambda: ran.append(1)))

    record(deploy(local), "a")
    rig.signal("a", "Go")
    assert (invoke("replay today:app").exit_code, invoke("stack today:app a").exit_code, ran) == (0, 0, [])


def test_a_stalled_run_fails_until_its_fix_is_in_hand(record, deploy, invoke):
    def looks_up(table):
        async def body(step):
            await step("a")
            await step(table["sku"])  # bug

        return body

    record(deploy(looks_up({})), "a")
    for command, code in (("replay today:app", 1), ("stack today:app a", 5)):
        done = invoke(command)
        assert done.exit_code == code
        assert f"KeyError: 'sku' ({site(looks_up, 'bug')})" in done.stdout
    deploy(looks_up({"sku": "pen"}))
    assert invoke("replay today:app").exit_code == 0


@pytest.mark.parametrize("decided", [True, False])
def test_input_that_todays_types_cannot_read_is_a_failure(record, deploy, invoke, rig, decided):
    record(deploy(original), "a" if decided else "completed")
    if not decided:
        rig.start("a", "main", input='{"note": "hi"}')
    deploy(original, hint=int)
    done = invoke("replay today:app")
    assert done.exit_code == 1
    assert "Expected `int`, got `str`" in done.stdout


@pytest.mark.parametrize(
    ("call", "advice"),
    [(time.time, "workflow.now()"), (random.random, "workflow.random()"), (uuid.uuid4, "workflow.uuid4()")],
)
def test_the_guards_name_a_call_that_history_could_not_reveal(record, deploy, invoke, call, advice):
    async def leaky(step):
        call()  # leak
        await original(step)

    record(deploy(original), "a")
    deploy(leaky)
    done = invoke("replay today:app")
    assert done.exit_code == 1
    assert f"({site(leaky, 'leak')}), which would not do the same on replay. Use {advice}" in done.stdout
    assert invoke("stack today:app a").exit_code == 0


def test_code_that_blocks_fails_its_history_and_the_rest_are_checked(record, save):
    async def blocks(step):
        while workflow.info().workflow_id == "a":
            threading.Event().wait(0.01)
        await original(step)

    record(version(original), "a", "b")
    with pytest.raises(ReplayError, match=r"(?s)1 of 2 .*ran for more than 0.5 s.*in blocks") as caught:
        replay_files(version(blocks), [save("a"), save("b")], deadline=0.5)
    assert [bool(result.problem) for result in caught.value.results] == [True, False]


def test_an_encrypted_history_replays_with_its_key_and_fails_without(record, deploy, save, invoke):
    keys = {"k": os.urandom(32)}
    record(deploy(original, codecs=[Encrypt(keys)]), "a", "completed")
    file = save("completed")
    assert r"\"note\"" not in file.read_text()
    commands = [("replay today:app",), ("replay today:app", file), ("stack today:app a",)]
    assert [invoke(*command).exit_code for command in commands] == [0, 0, 0]
    for codecs in ([], [Encrypt({"other": os.urandom(32)})]):
        deploy(original, codecs=codecs)
        results = [invoke(*command) for command in commands]
        assert [done.exit_code for done in results] == [1, 1, 7]
        assert all(("'k'" if codecs else "aes") in done.output for done in results)


def test_checking_nothing_is_no_success_unless_allowed(record, deploy, invoke):
    record(deploy(original), "a")
    deploy(original, name="renamed")
    done = invoke("replay today:app")
    assert (done.exit_code, "no workflow 'main' of version '1'" in done.stdout) == (1, True)
    assert invoke("replay today:app --allow-empty").exit_code == 1
    done = invoke("replay today:app --skip-unknown")
    assert (done.exit_code, "nothing was checked" in done.stdout) == (1, True)
    assert invoke("replay today:app --skip-unknown --allow-empty").exit_code == 0
    assert invoke("stack today:app a").exit_code == 7


def test_a_bad_file_fails_and_the_others_are_still_checked(record, deploy, save, invoke, tmp_path):
    record(deploy(original), "a")
    good = save("a")
    events = json.loads(good.read_text())["events"]
    del events[3]["decisionTaskCompletedEventAttributes"]["startedEventId"]
    (tmp_path / "gap.json").write_text(json.dumps({"events": events}))
    (tmp_path / "cut\x1b.json").write_text(good.read_text()[:-20])
    done = invoke(
        "replay today:app", *(tmp_path / f"{name}.json" for name in ("none", "gap", "cut\x1b", "a"))
    )
    missing, gap, cut, summary = done.stdout.splitlines()
    assert (done.exit_code, summary) == (1, "3 of 4 histories do not replay.")
    assert "No such file" in missing
    assert "it misses 'startedEventId'" in gap
    assert "not valid JSON" in cut
    assert "\x1b" not in cut
    assert invoke("replay today:app --tag a", good).exit_code == 2


def test_a_large_domain_is_read_within_the_quota_and_with_progress(record, rig):
    record(app := version(lambda step: go.receive()), "completed")
    for number in range(520):
        rig.start(f"run-{number}", "main", input='{"note": "hi"}')
    rig.sent.clear()
    began, progress = rig.now(), []
    results = asyncio.run(replay_runs(rig.client(app), progress=lambda *both: progress.append(both)))
    assert len(results) == rig.count(HISTORY) == 520
    assert progress == [(done, 520) for done in range(1, 521)]
    assert rig.now() - began == pytest.approx((520 - 500) / 20)


def test_a_terminal_gets_a_progress_bar(record, deploy, invoke, monkeypatch):
    record(deploy(original), "a", "b")
    assert invoke("replay today:app").stderr == ""
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert "2/2" in invoke("replay today:app").stderr


async def test_the_python_forms_work_inside_a_test(swf, tmp_path):
    client = await swf.serve(app := version(original))
    run = await client.start(app.workflows["main", "1"].options(id="a"), "hi")
    await swf.advance(20)
    (tmp_path / "a.json").write_text(json.dumps({"events": await run.history()}))
    assert [result.problem for result in replay_files(app, tmp_path / "a.json")] == [None]
    assert [result.source for result in await replay_runs(client)] == [f"a (run {run.run_id})"]
    [(name, frames)] = (await stack(client, run)).stacks
    assert (name, "{}:{}".format(*frames[-1])) == ("main", site(original, "waits"))
    with pytest.raises(ReplayError, match="a, event 11: history started the timer"):
        await replay_runs(await swf.connect(version(without_timer)))


def test_stack_prints_the_line_of_each_task_of_the_latest_run(record, deploy, invoke):
    async def forks(step):
        async def remind():
            await asyncio.sleep(3600)  # reminder

        if not workflow.info().previous_run_id:
            workflow.continue_as_new("again")
        async with asyncio.TaskGroup() as group:  # group
            group.create_task(remind(), name="\x1b[2Jreminder")
            group.create_task(go.receive())  # listener

    record(deploy(forks), "a")
    done = invoke("stack today:app a")
    assert f"{site(forks, 'reminder')} in remind\n    await asyncio.sleep(3600)" in done.stdout
    assert "\x1b" not in done.stdout
    tasks = json.loads(invoke("stack today:app a --json").stdout)["tasks"]
    assert ["{file}:{line}".format(**task["frames"][-1]) for task in tasks] == [
        site(forks, comment) for comment in ("group", "reminder", "listener")
    ]


def test_stack_of_a_closed_or_unknown_run_is_one_line(record, deploy, invoke):
    record(deploy(original), "completed", "terminate")
    for id in ("completed", "terminate"):
        done = invoke(f"stack today:app {id}")
        assert (done.exit_code, done.stdout.count("\n")) == (0, 1)
        assert "no workflow code running" in done.stdout
    done = invoke("stack today:app nobody")
    assert (done.exit_code, done.stderr.count("\n")) == (3, 1)


async def recorded(step):
    await step("a")
    await asyncio.sleep(10)
    await go.receive()


async def with_helper_logs_and_state(step):
    async def helper():
        workflow.logger.info("stepping")
        workflow.publish("stepping")
        await step("a")

    await helper()
    await asyncio.sleep(10)
    await go.receive()


def changed(first=lambda step: step("a"), seconds=10):
    async def body(step):
        await first(step)
        await asyncio.sleep(seconds)
        await go.receive()
        await step("beyond what any run has reached")

    return body


def called_as(**identity):
    async def step(text: str, added: int = 0) -> str: ...

    return lambda _: swfkit.App().activity(**identity)(step)("a")


CHANGES = {
    "helper, logs and state": (True, with_helper_logs_and_state),
    "later code": (True, changed()),
    "options": (True, changed(lambda step: step.options(start_to_close=9, task_list="other")("a"))),
    "sleep length": (True, changed(seconds=99)),
    "defaulted parameter": (True, changed(called_as())),
    "patch": (True, changed(lambda step: step("b" if workflow.patched("p") else "a"))),
    "argument": (False, changed(lambda step: step("b"))),
    "activity name": (False, changed(called_as(name="other"))),
    "activity version": (False, changed(called_as(version="2"))),
    "made local": (False, changed(lambda step: step.options(local=True)("a"))),
    "moved into a task": (False, changed(lambda step: asyncio.create_task(step("a")))),
    "timeout added": (False, changed(lambda step: asyncio.wait_for(step("a"), 5))),
    "marker added": (False, changed(lambda step: workflow.record_marker("m") or step("a"))),
}


def test_which_changes_an_open_run_survives(record, deploy, invoke):
    record(deploy(recorded), "a")
    verdicts = {}
    for name, (_, body) in CHANGES.items():
        deploy(body)
        done = invoke("replay today:app")
        verdicts[name] = done.exit_code == 0
        assert verdicts[name] or "Roll back" in done.stdout, name
    assert verdicts == {name: safe for name, (safe, _) in CHANGES.items()}
