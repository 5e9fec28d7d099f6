"""What only a real process shows."""

import asyncio
import json
import os
import subprocess
import sys
import urllib.request

import swfkit
from tests.integration.client import shop

SWFKIT = [sys.executable, "-m", "swfkit"]


def test_help_loads_nothing_slow():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *SWFKIT[1:], "--help"], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "describe" in done.stdout
    assert "typer" in loaded
    assert not loaded & {
        "aiohttp",
        "botocore",
        "jinja2",
        "rich.console",
        "structlog",
        "anyio",
        "swfkit.client",
    }


def test_the_shell_completes_commands():
    asked = {"_SWFKIT_COMPLETE": "complete_bash", "COMP_WORDS": "swfkit des", "COMP_CWORD": "1"}
    assert subprocess.check_output(SWFKIT, env=os.environ | asked, text=True).split() == ["describe"]


def test_a_character_that_the_terminal_lacks_is_spelt_out(tmp_path):
    members = {"workflowExecutionStartedEventAttributes": {"input": "注文"}}
    event = {"eventId": 1, "eventType": "WorkflowExecutionStarted", "eventTimestamp": 1, **members}
    (file := tmp_path / "history.json").write_text(json.dumps({"events": [event]}))
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert rb"\u6ce8\u6587" in subprocess.check_output([*SWFKIT, "history", "--file", file], env=env)


async def execute_with_a_worker():
    app = swfkit.App(domain="greetings")

    @app.workflow
    async def greet() -> str:
        return "hello"

    # SWF would hold the stopping worker's polls for a minute.
    async with asyncio.timeout(45), swfkit.connect(app) as client, swfkit.Worker(app, client):
        return await client.execute(greet)


def test_dev_serves_swf_and_the_page_with_the_settings_that_it_prints(invoke, monkeypatch, request):
    env = {name: value for name, value in os.environ.items() if "ACCESS_KEY" not in name}
    command = [*SWFKIT, "dev", "--port", "0", "--app", f"{shop.__name__}:app"]
    with subprocess.Popen(
        command, cwd=request.config.rootpath, env=env, stdout=subprocess.PIPE, text=True
    ) as dev:
        try:
            settings = dict(word.split("=") for word in dev.stdout.readline().split()[1:])
            for name, value in settings.items():
                monkeypatch.setenv(name, value)
            url = settings["AWS_ENDPOINT_URL"]
            assert invoke("start legacy hi --id order-3553 --domain shop").exit_code == 0
            assert json.loads(invoke("describe order-3553 --json APP").stdout)["input"] == "hi"
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                f"{url}/runs?domain=shop"
            ) as page:
                assert b"order-3553" in page.read()
            assert asyncio.run(execute_with_a_worker()) == "hello"
            taken = invoke("dev --port", url.rpartition(":")[2])
            assert (taken.exit_code, "Cannot listen on port" in taken.stderr) == (7, True)
        finally:
            dev.terminate()
    assert dev.returncode == 0
