"""What one run's code does must not reach another run."""

import asyncio
import gc
import threading

import pytest

import swfkit
from swfkit import workflow
from swfkit.protocol.events import attributes
from tests.integration.deciding.tap import POLL, RESPOND, feed, number, timeouts
from tests.integration.engine.reading import send


@pytest.fixture
def gate():
    gate = threading.Event()
    yield gate
    gate.set()


@pytest.fixture(params=["spins", "blocks"])
def stuck(request, app, double, gate):
    def hold_up():
        while not (gate.is_set() if request.param == "spins" else gate.wait()):
            pass

    @app.workflow
    async def stuck() -> int:
        stuck.threads.append(threading.current_thread())
        try:
            hold_up()
            stuck.passed += 1
        finally:
            await double(21)
        return 1

    stuck.threads, stuck.passed = [], 0
    return stuck


async def on_threads(swf, deadline):
    """As in production. The fixture runs workflow code on the loop."""
    await swf.settle()
    threads = swf.workers[0].decider.threads
    threads.deadline, threads.guarded = deadline, False
    return threads


async def test_other_runs_go_on_while_one_is_stuck(swf, app, stuck, doubling, gate):
    client = await swf.serve(app)
    await on_threads(swf, 100)
    run = await client.start(stuck)
    await swf.until(lambda: stuck.threads)
    other = await client.start(doubling, 1)
    await other.signal(number, 4)
    assert (await other.result(), stuck.passed) == ([8], 0)
    gate.set()
    assert await run.result() == 1


async def test_stuck_code_stalls_its_run_names_the_line_and_never_goes_on(swf, app, stuck, gate):
    swf.allow_stalls()
    client = await swf.serve(app)
    threads = await on_threads(swf, 0.05)
    run = await client.start(stuck)
    await swf.until(lambda: any("in hold_up" in str(error) for error in swf.stalls))
    await swf.settle()
    threads.deadline = 100
    gate.set()
    for thread in stuck.threads:
        thread.join()
    assert (stuck.passed, swf.events(run, "ActivityTaskScheduled")) == (0, [])
    assert (await run.result(through_stalls=True), timeouts(swf, run)) == (1, [])


def refunds(swf, run):
    scheduled = swf.events(run, "ActivityTaskScheduled")
    return [attributes(event)["input"].split('"')[3] for event in scheduled]


@pytest.mark.parametrize("why", ["the cache is off", "the cache is full", "a stale task", "a deploy"])
async def test_evicted_code_unwinds_at_once_and_its_clean_up_reaches_no_history(swf, app, tap, why):
    alive = []

    @app.activity
    async def refund(order: str) -> None: ...

    async def lines(order):
        try:
            yield
        finally:
            refund.start(order)

    @app.workflow
    async def careful(order: str) -> None:
        alive.append(order)
        try:
            async for _ in lines(order):
                await number.receive()
                gc.collect(1)
        finally:
            alive.remove(order)
            await refund(order)

    cache = {"the cache is off": 0, "the cache is full": 1}.get(why, 10)
    client = await swf.serve(app, max_cached_runs=cache)
    first = await client.start(careful, "first")
    await swf.settle()
    if why == "a stale task":
        tap.delay_next(POLL, 31)
        await first.resume()
        await swf.advance(32)
    elif why == "a deploy":
        await swf.deploy(app)
    second = await client.start(careful, "second")
    await swf.settle()
    assert len(alive) == swf.workers[0].status().cached_runs
    await feed(swf, second, 0)
    await second.result()
    assert (refunds(swf, first), refunds(swf, second)) == ([], ["second"] * 2)
    await feed(swf, first, 0)
    await first.result()
    assert refunds(swf, first) == ["first"] * 2


async def test_two_tasks_of_one_run_in_hand_at_once_leave_no_code_to_the_collector(swf, tap):
    alive, waits = [], iter([0, 31])

    async def slow_once(call, proceed):
        if call.kind == "workflow":
            await swf.clock.sleep(next(waits, 0))
        return await proceed()

    app = swfkit.App(domain="test", middleware=[slow_once])

    @app.workflow
    async def waiting() -> None:
        alive.append(asyncio.current_task())
        try:
            await asyncio.Event().wait()
        finally:
            alive.remove(asyncio.current_task())

    run = await (await swf.serve(app)).start(waiting)
    await feed(swf, run, 0)
    await swf.advance(32)
    assert timeouts(swf, run) == ["START_TO_CLOSE"]
    await swf.stop()
    assert not alive


@pytest.mark.parametrize("cache", [0, 10])
async def test_each_log_line_is_written_once_and_names_its_run(swf, app, double, logs, cache):
    @app.workflow
    async def chatty(n: int) -> None:
        log = workflow.logger.bind(n=n)
        try:
            log.info("begun")
            await double(n)
            workflow.logger.info("doubled", n=n)
            await asyncio.sleep(60)
        finally:
            log.info("ended")

    client = await swf.serve(app, max_cached_runs=cache)
    runs = [await client.start(chatty, n) for n in range(2)]
    await swf.settle()
    await swf.deploy(app)
    for n, run in enumerate(runs):
        await run.result()
        lines = [(e["event"], e["workflow"], e["workflow_id"], e["run_id"]) for e in logs if e.get("n") == n]
        assert lines == [(event, "chatty", run.id, run.run_id) for event in ("begun", "doubled", "ended")]


async def test_a_long_history_is_reported_again_as_it_nears_the_limit(swf, app, tap, logs):
    @app.workflow
    async def hoarder() -> None:
        await asyncio.Event().wait()

    run = await (await swf.serve(app, observer=tap)).start(hoarder)
    await swf.settle()
    swf.faults.reset_after(RESPOND, times=None)
    for length in (12_000, 12_500, 12_600, 24_000):
        for _ in range(length - len(swf.events(run)) - 5):
            send(swf, run.id, "swfkit.resume")
        await swf.advance(1)
        assert max(report.events for report in tap.reports) == length
    warnings = [(e["run_id"], e["events"], e["limit"]) for e in logs if "nearing" in e["event"]]
    assert warnings == [(run.run_id, 12_500, 25_000), (run.run_id, 24_000, 25_000)]
