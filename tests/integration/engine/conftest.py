"""Each test here runs under every plausible behaviour of SWF, unless it is marked `large`."""

import pytest

import swfkit
from swfkit.local import Behaviour

VARIANTS = Behaviour.variants()


def pytest_generate_tests(metafunc):
    if "swf" in metafunc.fixturenames and not metafunc.definition.get_closest_marker("large"):
        metafunc.parametrize("swf_behaviour", VARIANTS.values(), ids=VARIANTS)


@pytest.fixture
def app():
    return swfkit.App(domain="test", task_list="work")
