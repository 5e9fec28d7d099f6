"""Another SWF library, unmodified, against `swfkit dev`."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import botocore.session
import pytest

from swfkit.protocol.events import attributes

PEER = os.environ.get("SWFKIT_PEER_PYTHON")
pytestmark = pytest.mark.skipif(not PEER, reason="set SWFKIT_PEER_PYTHON to a Python that has simpleflow")

WORKFLOWS = """
from simpleflow import Workflow, activity, futures

@activity.with_attributes(task_list="peer", version="1")
def double(n):
    return 2 * n

class Quadruple(Workflow):
    name, version, task_list = "quadruple", "1", "peer"

    def run(self, n):
        return self.submit(double, self.submit(double, n)).result

class Total(Workflow):
    name, version, task_list = "total", "1", "peer"

    def run(self, n):
        futures.wait(self.submit(self.start_timer("pause", 0)))
        parts = [self.submit(double, n), self.submit(Quadruple, n)]
        return sum(futures.wait(*parts))
"""


@contextlib.contextmanager
def running(command, **options):
    process = subprocess.Popen(command, start_new_session=True, **options)
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_for(find, process):
    """pytest-timeout bounds the wait."""
    while not (found := find()):
        assert process.poll() is None, f"{process.args} exited"
        time.sleep(0.05)
    return found


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_simpleflow_runs_activities_a_timer_and_a_child(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(tmp_path),
        "PYTHONPATH": str(tmp_path),
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": url,
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    (tmp_path / "peer.py").write_text(WORKFLOWS)
    swf = botocore.session.get_session().create_client(
        "swf", "us-east-1", endpoint_url=url, aws_access_key_id="testing", aws_secret_access_key="testing"
    )
    dev = [Path(sys.executable).with_name("swfkit"), "dev", "--port", str(port)]
    standalone = [PEER, "-c", "from simpleflow.command import cli; cli()", "standalone", "peer.Total"]
    standalone += ["--domain", "peer", "--input", '{"args": [7]}', "--nb-workers", "1", "--nb-deciders", "1"]

    def closed():
        return swf.list_closed_workflow_executions(
            domain="peer", startTimeFilter={"oldestDate": 0}, executionFilter={"workflowId": "total"}
        )["executionInfos"]

    with running(dev, env=environment, cwd=tmp_path) as server:
        wait_for(lambda: listens(port), server)
        swf.register_domain(name="peer", workflowExecutionRetentionPeriodInDays="1")
        with running(standalone, env=environment, cwd=tmp_path) as peer:
            (run,) = wait_for(closed, peer)
        events = swf.get_workflow_execution_history(domain="peer", execution=run["execution"])["events"]

    assert json.loads(attributes(events[-1])["result"]) == 42
    seen = {event["eventType"] for event in events}
    assert {"TimerFired", "ActivityTaskCompleted", "ChildWorkflowExecutionCompleted"} <= seen
