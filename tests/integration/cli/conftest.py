import asyncio
import shlex
from contextlib import nullcontext

import pytest
from typer.testing import CliRunner

import swfkit
from swfkit.cli import cli
from tests.integration.client import shop
from tests.integration.client.rig import Rig


@pytest.fixture
def invoke():
    """Run a command line in this process. APP stands for the option that names the shared app."""

    def invoke(line, *more, stdin=None):
        words = shlex.split(line.replace("APP", f"--app {shop.__name__}:app"))
        return CliRunner().invoke(cli, [*words, *map(str, more)], input=stdin, catch_exceptions=False)

    return invoke


@pytest.fixture
def rig(invoke, monkeypatch):
    """Commands reach the local SWF in memory, and the domain is in the environment."""
    rig = Rig()
    asyncio.run(rig.client(shop.app).register())
    monkeypatch.setattr(swfkit, "connect", lambda app: nullcontext(rig.client(app)), raising=False)
    monkeypatch.setenv("SWFKIT_DOMAIN", "shop")
    return rig
