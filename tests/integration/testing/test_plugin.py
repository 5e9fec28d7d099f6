"""The plugin in a user's project, in a pytest process of its own."""

import os
import subprocess
import sys

import pytest

PROJECT = """
import asyncio
import os

import pytest

import swfkit
from swfkit.testing import Behaviour

{preamble}

app = swfkit.App(domain="shop")
go = swfkit.Signal[str]("Go")


@app.activity
async def charge(cents: int) -> int:
    return cents


@app.workflow
async def order(kind: str) -> int:
    await asyncio.sleep(86400)
    if kind == "stuck":
        await go.receive()
    return await charge(dict(plain=4900)[kind])


@{fixture}
async def client(swf):
    return await swf.serve(app)


async def test_stall(client):
    await client.execute(order, "typo")


async def test_stuck(swf):
    client = await swf.serve(app)
    await client.execute(order, "stuck")


async def test_assertion(client):
    assert await client.execute(order.options(id="order-7"), "plain") == 1


async def test_served_by_a_fixture(swf, client):
    assert await client.execute(order, "plain") == 4900
    assert swf.clock.monotonic() == 86400


@pytest.mark.swf(start=0, behaviour=Behaviour(page_size=3))
async def test_settings(swf):
    assert (swf.clock.now(), swf.local.behaviour.page_size) == (0, 3)


async def test_aws_is_out_of_reach(swf):
    assert "AWS_PROFILE" not in os.environ
    assert os.environ["AWS_ACCESS_KEY_ID"] == "testing"
"""

# Every pytest run loads the plugin, so until a test asks for the kit it must cost next to nothing.
CONFTEST = """
import sys

assert "swfkit.testing.plugin" in sys.modules
assert not {"aiohttp", "moto", "swfkit.local", "swfkit.worker"} & sys.modules.keys()
"""

SETUPS = {
    "pytest-asyncio": (
        "-p no:anyio -o asyncio_default_fixture_loop_scope=function",
        "import pytest_asyncio; pytestmark = pytest.mark.asyncio",
        "pytest_asyncio.fixture",
    ),
    "anyio": ("-p no:asyncio", "pytestmark = pytest.mark.anyio", "pytest.fixture"),
}


def run(directory):
    environ = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    environ.update(AWS_PROFILE="production", AWS_ACCESS_KEY_ID="other")
    command = [sys.executable, "-m", "pytest", "-p", "no:xdist", "-p", "no:hypothesispytest"]
    done = subprocess.run(command, cwd=directory, env=environ, capture_output=True, text=True, timeout=100)
    return pytest.LineMatcher((done.stdout + done.stderr).splitlines())


@pytest.mark.parametrize("setup", SETUPS)
def test_a_project_sees_its_passes_and_why_its_tests_failed(tmp_path, setup):
    options, preamble, fixture = SETUPS[setup]
    (tmp_path / "pytest.ini").write_text(f"[pytest]\naddopts = --strict-markers -W error {options}\n")
    (tmp_path / "conftest.py").write_text(CONFTEST)
    (tmp_path / "test_shop.py").write_text(PROJECT.format(preamble=preamble, fixture=fixture))

    output = run(tmp_path)

    output.fnmatch_lines(
        [
            "*_ test_stall*",
            ">*return await charge(dict(plain=4900)[[]kind])",
            "E*KeyError: 'typo'",
            '>*await client.execute(order, "typo")',
            "E*Stalled: The workflow order stalled on KeyError*",
            "*_ test_stuck*",
            '>*await client.execute(order, "stuck")',
            "E*Stuck: The test waits for the run *",
            "E*await go.receive()",
            "*_ test_assertion*",
            "E*assert 4900 == 1",
            "*- swfkit runs -*",
            "order-7",
            "order: COMPLETED*",
            "*charge*completed*",
            "*= 3 failed, 3 passed in *",
        ]
    )
    output.no_fnmatch_line("*swfkit/client/*")
