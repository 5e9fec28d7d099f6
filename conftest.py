"""Keeps every test, and every process that a test starts, away from real AWS.

The one way out is the `live_domain` fixture, and only when SWFKIT_TEST_LIVE_DOMAIN is set.
"""

import os

import pytest

from swfkit.testing.isolation import NOWHERE, isolated

_OWN_SETTINGS = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("AWS_")}
os.environ.update(isolated(os.environ, NOWHERE))
for _name in ("SWFKIT_APP", "SWFKIT_DOMAIN"):
    os.environ.pop(_name, None)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    """pytest-xdist's workers inherit the dummy settings, so they are handed the others."""
    node.workerinput["aws"] = _OWN_SETTINGS


@pytest.fixture
def live_domain(request, monkeypatch):
    """The domain that was opted in, with the AWS settings that pytest was started with. Otherwise None."""
    if not (domain := os.environ.get("SWFKIT_TEST_LIVE_DOMAIN")):
        return None
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in getattr(request.config, "workerinput", {}).get("aws", _OWN_SETTINGS).items():
        monkeypatch.setenv(name, value)
    return domain
