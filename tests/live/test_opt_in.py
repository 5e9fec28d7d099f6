import json
import os
import subprocess
import sys

import pytest

PROBE = """
import json, os

def show(name):
    with open(name, "w") as file:
        json.dump({key: value for key, value in os.environ.items() if key.startswith("AWS_")}, file)

def test_live(live_domain):
    show("live.json")

def test_other():
    show("other.json")
"""
OWN = {"AWS_PROFILE": "own", "AWS_ENDPOINT_URL_SWF": "http://127.0.0.1:2"}


@pytest.mark.parametrize(("domain", "options"), [("", []), ("trial", ["-p", "xdist", "-n", "1"])])
def test_only_live_tests_get_the_aws_settings_and_only_when_opted_in(request, tmp_path, domain, options):
    (tmp_path / "conftest.py").write_text((request.config.rootpath / "conftest.py").read_text())
    (tmp_path / "test_probe.py").write_text(PROBE)
    dummies = {name: value for name, value in os.environ.items() if name.startswith("AWS_")}
    env = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "PYTEST_"))}
    env |= OWN | {"SWFKIT_TEST_LIVE_DOMAIN": domain, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    subprocess.run([sys.executable, "-m", "pytest", *options], cwd=tmp_path, env=env, check=True)
    live, other = (json.loads((tmp_path / f"{name}.json").read_text()) for name in ("live", "other"))
    assert (live, other) == (OWN if domain else dummies, dummies)
    assert other["AWS_ENDPOINT_URL"] == "http://127.0.0.1:1"
