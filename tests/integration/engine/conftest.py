"""Each test here runs under every plausible behaviour of SWF, unless it is marked `once`."""

import pytest

import swfkit
from swfkit import activity
from swfkit.local import Behaviour

VARIANTS = Behaviour.variants()


def pytest_generate_tests(metafunc):
    if "swf" in metafunc.fixturenames and not metafunc.definition.get_closest_marker("once"):
        metafunc.parametrize("swf_behaviour", VARIANTS.values(), ids=VARIANTS)


@pytest.fixture
def app():
    return swfkit.App(domain="test", task_list="work")


@pytest.fixture
def done():
    """The name of each `act` that has completed, in order."""
    return []


@pytest.fixture
def act(app, done):
    @app.activity(heartbeat=10)
    async def act(name: str, seconds: float = 0, stubborn: bool = False) -> None:
        try:
            await activity.sleep(seconds)
        except swfkit.CancellationRequested:
            await activity.sleep(seconds / 10)
            if not stubborn:
                raise
        if name == "fail":
            raise swfkit.ApplicationError("no", retryable=False)
        done.append(name)

    return act
