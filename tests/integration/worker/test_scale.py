import asyncio
import contextvars

import pytest

import swfkit
from swfkit import activity
from swfkit.worker import Observer, Worker
from tests.integration.worker.rig import POLL


def polled(worker):
    return {(each.kind, each.task_list) for each in worker.status().pollers}


@pytest.fixture
def naps(app, rig):
    """Declares napping activities, and holds when each attempt began."""

    class Naps(list):
        def declare(self, name, **options):
            @app.activity(name=name, **options)
            async def nap(seconds: float = 10) -> None:
                self.append(round(rig.time() - 1_000_000, 2))
                await activity.sleep(seconds)

    return Naps()


async def test_the_lists_are_those_of_the_apps_own_types_unless_given(app, rig, naps):
    naps.declare("a")
    naps.declare("b", task_list="gpu")

    @app.activity_stub(task_list="java")
    async def foreign() -> None: ...

    async with rig.running(app) as worker:
        assert polled(worker) == {("activity", "default"), ("activity", "gpu")}
    async with rig.running(app, task_lists=["x"]) as worker:
        assert polled(worker) == {("activity", "x")}
    with pytest.raises(swfkit.ConfigurationError, match="nothing to run"):
        await rig.worker(app, roles="deciders").run()


@pytest.mark.parametrize(
    "options",
    [
        {"max_activities": 0},
        {"max_cached_runs": -1},
        {"roles": "all"},
        {"task_lists": "a"},
        {"grace": -1},
        {"resources": {"db": 1}},
    ],
)
def test_a_wrong_setting_is_named(app, rig, options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        rig.worker(app, **options)


async def test_a_hint_that_cannot_be_resolved_stops_start_up(app, rig):
    @app.activity
    async def broken(order: "Missing") -> None: ...  # noqa: F821

    with pytest.raises(TypeError, match="Missing"):
        await rig.worker(app).run()


async def test_no_task_is_taken_without_a_slot(app, rig, naps):
    naps.declare("nap")
    async with rig.running(app, max_activities=2) as worker:
        tasks = [rig.schedule("nap") for _ in range(3)]
        await rig.advance(1)
        assert [task.state for task in tasks] == ["Started", "Started", "Scheduled"]
        assert (worker.status().activities, worker.status().pollers[0].state) == (2, "waiting")
        assert [(each.name, each.waiting) for each in worker.attempts] == [("nap", True)] * 2
        await rig.advance(20)
    assert naps == [0, 0, 10]


async def test_pollers_grow_with_a_backlog_and_shrink_when_idle(app, rig, naps):
    naps.declare("nap")
    async with rig.running(app):
        await rig.advance()
        assert rig.swf.counts().waiting_pollers == 1
        for _ in range(50):
            rig.schedule("nap")
        await rig.advance()
        assert rig.swf.counts().waiting_pollers == 16
        await rig.advance(61)
        assert rig.swf.counts().waiting_pollers == 1


@pytest.mark.parametrize("slots", [1, 2, 4])
async def test_a_busy_list_does_not_starve_another_or_pass_the_limit(app, rig, naps, slots):
    naps.declare("busy")
    naps.declare("rare", task_list="rare")
    async with rig.running(app, max_activities=slots):
        for _ in range(100):
            rig.schedule("busy")
        await rig.advance(35)
        task = rig.schedule("rare", task_list="rare")
        await rig.advance(20)
    assert task.state == "Completed"
    assert max(naps.count(at) for at in naps) <= slots


async def test_max_concurrent_leaves_a_backlog_on_its_own_list(app, rig, naps):
    naps.declare("nap", max_concurrent=2)
    async with rig.running(app) as worker:
        for _ in range(20):
            rig.schedule("nap")
        await rig.advance(1)
        assert worker.status().activities <= 4
        await rig.advance(100)
    assert naps == [10 * (n // 2) for n in range(20)]


async def test_per_second_spaces_the_starts(app, rig, naps):
    naps.declare("nap", per_second=2)
    async with rig.running(app):
        for _ in range(5):
            rig.schedule("nap")
        await rig.advance(5)
    assert naps == [0, 0.5, 1, 1.5, 2]


async def test_a_task_that_waits_for_a_limit_can_be_cancelled_and_never_times_out(app, rig, naps):
    naps.declare("nap", max_concurrent=1)
    naps.declare("other")
    async with rig.running(app):
        rig.schedule("nap", seconds=1000)
        cancelled, waiting = rig.schedule("nap"), rig.schedule("nap", start_to_close=400, heartbeat=10)
        other = rig.schedule("other")
        await rig.advance()
        cancelled.cancel()
        await rig.advance(101)
    assert (cancelled.state, waiting.failure["excuse"], other.state) == ("Canceled", "drained", "Completed")
    assert len(naps) == 2


async def test_one_activitys_context_does_not_reach_the_next(app, rig):
    tenant = contextvars.ContextVar("tenant", default=None)

    @app.activity(max_concurrent=1)
    async def visit() -> str | None:
        seen = tenant.get()
        tenant.set("acme")
        await activity.sleep(1)
        return seen

    async with rig.running(app):
        tasks = [rig.schedule("visit") for _ in range(6)]
        await rig.advance(7)
    assert [task.result for task in tasks] == [None] * 6


async def test_a_subclass_can_replace_a_stub_with_a_fake(app, rig):
    @app.activity_stub
    async def price(item: str) -> int: ...

    class Faking(Worker):
        def implementation(self, activity):
            return lambda item: len(item)

    async with Faking(app, rig.worker(app).client, register=False) as worker:
        assert (await rig.schedule("price", item="four").closed()).result == 4
        worker.stop()
        rig.swf.release_polls()


async def test_a_failing_observer_harms_no_task(app, rig, naps, logs):
    class Broken(Observer):
        def activity_finished(self, report):
            raise OSError

    naps.declare("nap")
    async with rig.running(app, observer=Broken(), max_activities=1):
        tasks = [rig.schedule("nap") for _ in range(2)]
        await rig.advance(21)
    assert [task.state for task in tasks] == ["Completed"] * 2
    assert "The observer failed" in [entry["event"] for entry in logs]


async def test_resources_open_once_in_order_and_close_in_reverse(app, rig):
    steps = []
    region = swfkit.Resource[str]("region")

    @app.resource
    async def pool():
        steps.append("open pool")
        async with asyncio.TaskGroup():
            yield f"pool in {region.get()}"
        steps.append("close pool")

    @app.resource
    def repository():
        yield f"repository on {pool.get()}"
        steps.append("close repository")

    @app.activity
    def read() -> str:
        return repository.get()

    async with rig.running(app, resources={region: "eu"}):
        assert steps == ["open pool"]
        for _ in range(2):
            assert (await rig.schedule("read").closed()).result == "repository on pool in eu"
    assert steps == ["open pool", "close repository", "close pool"]


async def test_a_resource_that_cannot_open_stops_start_up_before_any_poll(app, rig, naps):
    naps.declare("nap")

    @app.resource
    async def database():
        raise OSError("no route")
        yield

    with pytest.raises(OSError, match="database"):
        async with rig.worker(app):
            pytest.fail("started")
    assert not rig.times(POLL)
