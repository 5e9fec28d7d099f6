import inspect
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest

import swfkit
from swfkit.client import ActivityToken, BlockingActivityToken, BlockingClient, BlockingRun, Client, Run
from swfkit.protocol.events import decision
from tests.integration.client import shop
from tests.integration.client.rig import HISTORY, schedule
from tests.integration.worker.rig import Server


@pytest.fixture
def blocking(rig):
    with BlockingClient(lambda: nullcontext(rig.client(shop.app))) as client:
        client.register()
        yield client


@pytest.mark.parametrize(
    ("twin", "wrapper", "left_out"),
    [
        (Client, BlockingClient, set()),
        (Run, BlockingRun, {"follow", "on"}),
        (ActivityToken, BlockingActivityToken, set()),
    ],
)
def test_each_method_has_a_blocking_one_with_the_same_parameters(twin, wrapper, left_out):
    def methods(cls):
        found = inspect.getmembers(cls, inspect.isfunction)
        return {
            name: [(p.name, p.kind, p.default) for p in inspect.signature(method).parameters.values()]
            for name, method in found
            if not name.startswith("_") and name not in {"close", *left_out}
        }

    assert methods(wrapper) == methods(twin)


def test_threads_share_one_client(rig, blocking):
    def place(number):
        run = blocking.start(shop.order.options(id=f"o{number}"), shop.Order(number))
        run.signal(shop.note, "hi")
        return run

    with ThreadPoolExecutor(8) as pool:
        runs = list(pool.map(place, range(24)))
    assert {run.run_id for run in runs} == {run.run_id for run in blocking.list(status="OPEN")}
    assert [len(rig.signals(run.id)) for run in runs] == [1] * 24
    rig.complete("o3", '{"total": 5}', state="7")
    assert (runs[3].result(), blocking.run("o3").state(int)) == (shop.Receipt(5), 7)
    with pytest.raises(TimeoutError):
        runs[4].result(timeout=5)


def test_a_cancel_request_does_not_break_the_client(rig, blocking):
    blocking.start(shop.order.options(id="o"), shop.Order(1))
    rig.decide("o", schedule("ship"))
    attempt = blocking.activity(shop.ship, rig.swf.take(rig.swf.pending_tasks("activity")[0])["taskToken"])
    rig.decide("o", decision("RequestCancelActivityTask", activityId="a"))
    with pytest.raises(swfkit.CancellationRequested):
        attempt.heartbeat()
    attempt.cancel()
    assert len(rig.events("o", "ActivityTaskCanceled")) == 1


def test_closing_ends_a_wait_and_the_thread(rig, blocking):
    run = blocking.start(shop.order.options(id="o"), shop.Order(1))
    looked = threading.Event()
    rig.lose(HISTORY, after_effect=False, meanwhile=looked.set)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(run.result)
        looked.wait()
        blocking.close()
        with pytest.raises(swfkit.ContextError, match="closed while"):
            waiting.result()
    assert "swfkit-client" not in [thread.name for thread in threading.enumerate()]


def test_missing_settings_are_raised_in_the_caller(monkeypatch):
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    with pytest.raises(swfkit.ConfigurationError, match="No AWS region"):
        swfkit.connect_blocking(shop.app).register()


FORKING = """
import gc, os, sys
import swfkit
from tests.integration.client import shop

client = swfkit.connect_blocking(shop.app, endpoint_url=sys.argv[1])
run = client.start(shop.order.options(id="o"), shop.Order(1))
if (child := os.fork()) == 0:
    run.signal("child")
    gc.collect()
    sys.exit(0)
assert os.waitpid(child, 0)[1] == 0
run.signal("parent")
print(*(mark.name for mark in run.describe().marks))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_client_and_its_handles_work_on_both_sides_of_a_fork_and_need_no_close(request):
    with Server.running() as server:
        command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", FORKING, server.url]
        done = subprocess.run(
            command, cwd=request.config.rootpath, capture_output=True, text=True, timeout=60
        )
    assert (done.stdout, done.stderr, done.returncode) == ("child parent\n", "", 0)
