import pytest
import structlog

import swfkit
from tests.integration.deciding.tap import Tap, number


@pytest.fixture
def app():
    return swfkit.App(domain="test", task_list="work")


@pytest.fixture
def tap(swf):
    return Tap(swf)


@pytest.fixture(autouse=True)
def logs():
    with structlog.testing.capture_logs() as entries:
        yield entries
    assert not [entry for entry in entries if entry["event"].endswith("is left to time out")]


@pytest.fixture
def double(app):
    @app.activity
    async def double(n: int) -> int:
        return 2 * n

    return double


@pytest.fixture
def doubling(app, double):
    @app.workflow
    async def doubling(count: int) -> list[int]:
        return [await double(await number.receive()) for _ in range(count)]

    return doubling
