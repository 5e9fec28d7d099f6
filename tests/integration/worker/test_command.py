"""`swfkit worker`, as real processes."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress

import aiohttp
import pytest
import structlog
import typer
from typer.testing import CliRunner

from swfkit.cli import cli
from swfkit.cli.logs import configure_logs
from swfkit.local import Behaviour
from tests.integration.worker.rig import until

SHOP = """
import asyncio, logging, os, sys, time
import swfkit
from swfkit import activity

app = swfkit.App(domain="shop")

@app.activity
async def who() -> list:
    logging.getLogger("shop").info("asked")
    return [os.getpid(), "first"]

@app.activity
async def leave() -> None:
    async def helper():
        sys.exit(1)

    await asyncio.create_task(helper())

@app.activity
def block() -> None:
    activity.heartbeat_sync("half way")
    time.sleep(1000)

@app.activity
async def nap() -> None:
    await activity.heartbeat("half way")
    await activity.sleep(1000)

@app.activity(process=True)
def spin() -> None:
    activity.logger.info("spinning")
    with open("alive", "w"):
        time.sleep(1000)
"""


class Command:
    def __init__(self, folder, *flags, **env):
        self._log = folder / "log"
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "swfkit", "worker", "shop:app", *flags],
                cwd=folder,
                stderr=log,
                env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1", **env},
                start_new_session=True,
            )

    @property
    def output(self):
        return self._log.read_text()

    def lines(self, event=""):
        lines = [json.loads(line) for line in self.output.split("\n")[:-1] if line.startswith("{")]
        return [line for line in lines if line["event"].startswith(event)]

    async def logged(self, event, count=1):
        await until(lambda: len(self.lines(event)) >= count)
        return self.lines(event)

    async def exit_code(self):
        await until(lambda: self.process.poll() is not None)
        return self.process.returncode


@pytest.fixture
def command(server, tmp_path):
    (tmp_path / "shop.py").write_text(SHOP)
    started = []

    def start(*flags, **env):
        started.append(Command(tmp_path, *flags, **env))
        return started[-1]

    yield start
    for each in started:
        with suppress(ProcessLookupError):
            os.killpg(each.process.pid, signal.SIGKILL)
        each.process.wait()


async def test_a_signal_drains_and_a_second_exits_at_once(server, command):
    worker = command(SWFKIT_GRACE="0", SWFKIT_MAX_ACTIVITIES="2")
    assert (await server.schedule("leave").closed()).failure["type"] == "SystemExit"
    await server.schedule("who").closed()
    nap, block = server.schedule("nap"), server.schedule("block")
    await until(lambda: block.state == "Started")
    worker.process.send_signal(signal.SIGTERM)
    failure = (await nap.closed()).failure
    assert (failure["excuse"], failure["progress"]) == ("drained", '"half way"')
    assert (await worker.logged("Stopping"))[0]["activities"] == {"nap": 1, "block": 1}
    assert worker.process.poll() is None
    worker.process.send_signal(signal.SIGINT)
    assert await worker.exit_code() == 130
    assert not worker.lines("Serving")
    assert len(worker.lines()) == len(worker.output.splitlines())
    assert worker.lines("asked")[0]["logger"] == "shop"


async def test_a_killed_process_is_replaced_and_a_signal_to_the_group_counts_once(server, command):
    workers = command("--processes", "2", "--grace", "0")
    first = [line["process"] for line in await workers.logged("Worker started", 2)]
    os.kill(first[0], signal.SIGKILL)
    assert (await workers.logged("Worker started", 3))[2]["process"] not in first
    nap = server.schedule("nap")
    await until(lambda: nap.state == "Started")
    os.killpg(workers.process.pid, signal.SIGTERM)
    assert await workers.exit_code() == 0
    assert nap.failure["excuse"] == "drained"
    assert len(workers.lines("Worker stopped")) == 2


async def test_a_missing_permission_ends_the_supervisor_and_names_the_action(server, command):
    server.swf.behaviour = Behaviour(denied=frozenset({"PollForActivityTask"}))
    workers = command("--processes", "2")
    assert await workers.exit_code() == 7
    assert "Allow the IAM action swf:PollForActivityTask" in workers.output
    assert "Traceback" not in workers.output


async def test_reload_runs_new_code_and_a_worker_does_not_outlive_its_supervisor(server, command, tmp_path):
    worker = command("--reload")
    assert (await server.schedule("who").closed()).result[1] == "first"
    (tmp_path / "shop.py").write_text("def broken(:")
    await worker.logged("The worker exited")
    (tmp_path / "shop.py").write_text(SHOP.replace("first", "second"))
    assert (await server.schedule("who").closed()).result[1] == "second"
    stops = len(worker.lines("Worker stopped"))
    worker.process.kill()
    await worker.logged("Worker stopped", stops + 1)


async def test_a_subprocess_logs_like_its_worker_and_dies_with_it(server, command, tmp_path):
    os.mkfifo(tmp_path / "alive")
    worker = command()
    server.schedule("spin")
    (line,) = await worker.logged("spinning")
    assert (line["workflow_id"], line["process"] != worker.process.pid) == ("run-1", True)
    with open(tmp_path / "alive") as alive:
        worker.process.kill()
        assert alive.read() == ""  # It ends once no process has it open for writing.


async def test_the_status_port_serves_probes_and_metrics(server, command):
    worker = command("--status-port", "0", "--metrics", "--trace")
    await server.schedule("who").closed()
    await server.schedule("who").closed()
    (line,) = worker.lines("Serving")
    async with aiohttp.ClientSession(line["url"]) as session:
        async with session.get("/readyz") as reply:
            assert reply.status == 200
        async with session.get("/metrics") as reply:
            assert 'activity="who",outcome="completed"' in await reply.text()


def test_every_flag_has_an_environment_variable():
    parameters = typer.main.get_command(cli).commands["worker"].params
    assert len(parameters) > 10
    assert all(parameter.envvar.startswith("SWFKIT_") for parameter in parameters)


@pytest.mark.parametrize("flags", [["--task-list", "a:b"], ["--max-activities", "0"], ["--grace", "nan"]])
def test_a_bad_flag_is_refused_before_anything_starts(flags):
    result = CliRunner().invoke(cli, ["worker", "shop:app", *flags])
    assert result.exit_code == 2
    assert flags[0].strip("-").partition("-")[0] in result.output


@pytest.mark.parametrize("form", ["console", "json"])
def test_logs_hold_no_control_characters_and_no_locals(form, capsys):
    before = structlog.get_config()
    configure_logs(form, "info")
    try:
        card = "4111" * 4
        raise ValueError(len(card))
    except ValueError:
        structlog.get_logger().exception("a\x1b[2Jb", workflow_id="c\x1b[2Jd", traceback="e\x1b[2Jf")
    finally:
        structlog.configure(**before)
    text = capsys.readouterr().err
    assert "ValueError" in text
    assert "\x1b" not in text
    assert card not in text
