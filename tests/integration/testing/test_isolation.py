"""Without the fixture too, activities under test never see real credentials."""

import os

import swfkit
from swfkit.testing import Environment
from swfkit.testing.explore import explore

app = swfkit.App(domain="isolated")


@app.activity
async def key() -> str:
    return os.environ["AWS_ACCESS_KEY_ID"]


@app.workflow
async def main() -> str:
    return await key()


async def test_an_environment_hides_the_credentials_and_puts_them_back(monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "mine")
    async with Environment() as swf:
        assert await (await swf.serve(app)).execute(main) == "testing"
    assert os.environ["AWS_ACCESS_KEY_ID"] == "mine"


def test_so_does_explore(monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "mine")
    explore(
        app, main, invariant=lambda outcome: outcome.result == "testing", cancel=False, faults=0, schedules=2
    )
    assert os.environ["AWS_ACCESS_KEY_ID"] == "mine"
