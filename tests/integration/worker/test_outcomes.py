import asyncio
import dataclasses
import functools
import json
import sys
import threading
import uuid

import pytest

import swfkit
from swfkit import activity
from tests.integration.worker.rig import DOMAIN, HEARTBEAT


@dataclasses.dataclass
class Parcel:
    weight: int


async def test_an_activity_gets_typed_arguments_and_completes_without_a_heartbeat(app, rig, logs):
    @app.activity
    async def double(parcel: Parcel) -> Parcel:
        return Parcel(parcel.weight * 2)

    async with rig.running(app):
        logs.clear()
        task = rig.schedule("double", parcel={"weight": 4})
        await rig.advance(100)
    assert task.result == {"weight": 8}
    assert not rig.times(HEARTBEAT)
    assert not logs
    assert [(r.activity, r.task_list, r.outcome) for r in rig.facts.activities] == [
        ("double", "default", "completed")
    ]


@pytest.mark.parametrize(("ago", "queued"), [(None, None), (7, 7), (-3, 0)], ids=["unsaid", "said", "skewed"])
async def test_queue_latency_is_never_guessed_or_negative(app, rig, ago, queued):
    @app.activity
    async def nap() -> None:
        await activity.sleep(5)

    async with rig.running(app):
        rig.schedule("nap", meta={"decided": ago and rig.now() - ago})
        await rig.advance(10)
    assert [report.queue_seconds for report in rig.facts.activities] == [queued]


async def test_a_plain_def_runs_in_a_thread_with_its_context(app, rig):
    @app.activity
    def where() -> list[str]:
        return [threading.current_thread().name, activity.info().workflow_id]

    async with rig.running(app):
        thread, workflow_id = (await rig.schedule("where").closed()).result
    assert thread != threading.current_thread().name
    assert workflow_id == "run-1"


async def test_an_async_def_under_a_plain_decorator_is_awaited(app, rig):
    def decorated(fn):
        return functools.wraps(fn)(lambda: fn())

    @app.activity
    @decorated
    async def answer() -> int:
        return 42

    async with rig.running(app):
        assert (await rig.schedule("answer").closed()).result == 42


async def test_a_failure_carries_its_type_traceback_cause_and_progress(app, rig, logs):
    @app.activity
    async def charge(card: str) -> None:
        await activity.heartbeat({"step": 2})
        raise ValueError("declined") from KeyError("limit")

    async with rig.running(app):
        task = await rig.schedule("charge", card="4111-secret", meta={"attempt": 3}).closed()
    failure = task.failure
    assert task.members["reason"] == "ValueError: declined"
    assert (failure["cause"]["type"], failure["progress"]) == ("KeyError", '{"step":2}')
    assert "in charge" in failure["traceback"]
    assert "retryable" not in failure
    (entry,) = [entry for entry in logs if entry["event"] == "An activity failed"]
    assert (entry["workflow_id"], entry["run_id"], entry["attempt"]) == ("run-1", task.run_id, 3)
    assert "4111-secret" not in str(logs)


@pytest.mark.parametrize("threaded", [False, True])
@pytest.mark.parametrize(
    "error",
    [asyncio.CancelledError, SystemExit, KeyboardInterrupt, GeneratorExit, swfkit.CancellationRequested],
)
async def test_a_stray_base_exception_fails_the_task_and_not_the_worker(app, rig, error, threaded):
    def sync(fail: bool) -> str:
        if fail:
            raise error
        return "fine"

    async def unthreaded(fail: bool) -> str:
        return sync(fail)

    app.activity(name="stray")(sync if threaded else unthreaded)
    async with rig.running(app):
        assert (await rig.schedule("stray", fail=True).closed()).failure["type"] == error.__name__
        assert (await rig.schedule("stray", fail=False).closed()).result == "fine"


async def test_stop_iteration_in_a_thread_does_not_hang(app, rig):
    @app.activity
    def first() -> int:
        return next(iter([]))

    async with rig.running(app):
        assert (await rig.schedule("first").closed()).failure["cause"]["type"] == "StopIteration"


@pytest.mark.parametrize(
    "text", ["not json", '{"size": "big"}', "{}", '{"size": 1, "$": 7}', "swfkit1:zip:!!!", "[" * 30_000]
)
async def test_an_undecodable_input_fails_for_good(app, rig, text):
    @app.activity
    async def make(size: int) -> str:
        sys.exit("must not run")

    async with rig.running(app):
        failure = (await rig.schedule("make", text=text).closed()).failure
    assert (failure["type"], failure["retryable"]) == ("PayloadError", False)


@pytest.mark.parametrize(
    ("result", "kind"),
    [("x" * 40_000, "PayloadTooLargeError"), (7, "PayloadError")],
    ids=["large", "mistyped"],
)
async def test_a_result_that_cannot_be_sent_fails_for_good(app, rig, result, kind):
    @app.activity
    async def make() -> str:
        return result

    async with rig.running(app):
        failure = (await rig.schedule("make").closed()).failure
    assert (failure["type"], failure["retryable"]) == (kind, False)
    assert "result of make" in failure["message"]


@pytest.mark.parametrize("progress", ["x" * 3000, object()], ids=["large", "unserialisable"])
async def test_bad_progress_raises_at_the_call_and_keeps_the_last_good_one(app, rig, progress):
    @app.activity
    async def work() -> None:
        await activity.heartbeat(1)
        with pytest.raises(swfkit.PayloadError, match="progress"):
            await activity.heartbeat(progress)
        raise OSError

    async with rig.running(app):
        failure = (await rig.schedule("work").closed()).failure
    assert (failure["type"], failure["progress"]) == ("OSError", "1")


async def test_an_unknown_type_is_failed_at_once_and_names_itself(app, rig):
    @app.activity
    async def ship() -> None: ...

    @app.activity_stub
    async def elsewhere() -> None: ...

    async with rig.running(app):
        for name in ("gift_wrap", "elsewhere"):
            failure = (await rig.schedule(name).closed()).failure
            assert failure["excuse"] == "unknown type"
            assert name in failure["message"]
            assert "retryable" not in failure


async def test_a_retry_sees_earlier_progress_and_passes_it_on(app, rig):
    seen = []

    @app.activity
    async def resume() -> None:
        info = activity.info()
        seen.append((info.attempt, info.progress, info.progress_as(Parcel)))
        raise OSError

    async with rig.running(app):
        await rig.schedule("resume").closed()
        task = await rig.schedule("resume", meta={"attempt": 2, "progress": '{"weight":3}'}).closed()
    assert seen == [(1, None, None), (2, {"weight": 3}, Parcel(3))]
    assert task.failure["progress"] == '{"weight":3}'


def test_the_idempotency_key_names_one_call_of_one_run():
    def key(**changes):
        ids = {"run_id": "r", "call_id": "c", "activity_id": "c", **changes}
        return activity.Info(name="a", version="1", workflow_id="w", **ids).idempotency_key

    assert key() == key(attempt=2, activity_id="c~2") == str(uuid.UUID(key()))
    assert len({key(), key(run_id="other"), key(call_id="other")}) == 3


async def test_a_text_activity_speaks_plain_text_and_knows_its_retries(app, rig):
    @app.activity(converter=swfkit.Text, heartbeat=9)
    async def shout(text: str) -> str:
        info = activity.info()
        if not text:
            raise ValueError("nothing to shout")
        return f"{text.upper()} {info.call_id} {info.attempt} {info.heartbeat_timeout}"

    async with rig.running(app):
        done = await rig.schedule("shout", text="hi", activity_id="call~2").closed()
        failed = await rig.schedule("shout", text="").closed()
    assert done.members["result"] == "HI call 2 9"
    assert failed.members["details"].startswith("ValueError: nothing to shout\n")


async def test_middleware_wraps_each_attempt(rig):
    seen = []

    async def middleware(call, proceed):
        seen.append((call.kind, call.name, call.workflow_id, call.attempt, call.headers))
        return await proceed() + 1

    app = swfkit.App(domain=DOMAIN, middleware=[middleware])

    @app.activity
    async def one() -> int:
        return 1

    async with rig.running(app):
        assert (await rig.schedule("one", meta={"headers": {"trace": "t"}}).closed()).result == 2
    assert seen == [("activity", "one", "run-1", 1, {"trace": "t"})]


async def test_the_logger_is_bound_to_the_attempt(app, rig, logs):
    @app.activity
    def talk() -> None:
        activity.logger.info("hello", extra=1)

    async with rig.running(app):
        task = await rig.schedule("talk").closed()
    ids = {
        "workflow_id": "run-1",
        "run_id": task.run_id,
        "activity": "talk",
        "activity_id": "a",
        "attempt": 1,
    }
    assert {"event": "hello", "extra": 1, "log_level": "info", **ids} in logs


async def test_calls_in_the_wrong_place_name_the_fix(app, rig):
    @app.activity
    def forgets() -> None:
        activity.heartbeat(1)

    @app.activity
    async def blocks() -> None:
        activity.sleep_sync(1)

    with pytest.raises(swfkit.ContextError, match="only inside an activity"):
        activity.info()
    async with rig.running(app):
        assert "use activity.heartbeat_sync()" in (await rig.schedule("forgets").closed()).failure["message"]
        assert "await activity.sleep()" in (await rig.schedule("blocks").closed()).failure["message"]


@pytest.mark.parametrize(("heartbeat", "promise"), [(None, False), (100_000, True)])
async def test_a_task_left_open_is_finished_by_its_token(app, rig, heartbeat, promise):
    tokens = []

    @app.activity
    async def approve() -> bool:
        tokens.append(activity.info().token)
        activity.complete_later(heartbeats=promise)

    async with rig.running(app) as worker:
        task = rig.schedule("approve", heartbeat=heartbeat, start_to_close=86_400)
        await rig.advance(4000)
        assert (task.state, worker.status().activities, rig.times(HEARTBEAT)) == ("Started", 0, [])
    rig.swf.call("RespondActivityTaskCompleted", {"taskToken": tokens[0], "result": json.dumps(True)})
    assert task.result is True
    assert rig.facts.activities[0].outcome == "deferred"


async def test_completing_later_under_a_heartbeat_timeout_is_refused(app, rig):
    @app.activity
    async def approve() -> bool:
        activity.complete_later()

    async with rig.running(app):
        failure = (await rig.schedule("approve").closed()).failure
    assert "heartbeat=None" in failure["message"]
    assert failure["retryable"] is False
