import pytest
import structlog

import swfkit
from tests.integration.worker.rig import DOMAIN, Rig, Server


@pytest.fixture
def rig():
    return Rig()


@pytest.fixture
def app():
    return swfkit.App(domain=DOMAIN)


@pytest.fixture(autouse=True)
def logs():
    with structlog.testing.capture_logs() as entries:
        yield entries
    assert not [entry for entry in entries if "exc_info" in entry]
    assert not [entry for entry in entries if entry["event"].startswith(("A background", "The watchdog"))]


@pytest.fixture
def server(monkeypatch):
    with Server.running() as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "testing")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "testing")
        monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield server
