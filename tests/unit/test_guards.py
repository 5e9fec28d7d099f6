import asyncio
import contextlib
import cProfile
import dataclasses
import gc
import importlib
import logging
import os
import random
import secrets
import sys
import threading
import time
import uuid
from datetime import UTC, date, datetime
from random import choice
from time import time as seconds

import pydantic
import pytest
import structlog

import swfkit
from swfkit import workflow
from swfkit.replay import Replay
from swfkit.replay.guards import guarded
from swfkit.worker.deciding.threads import WorkflowCodeError, WorkflowThreads


@dataclasses.dataclass
class Stamped:
    at: float = dataclasses.field(default_factory=time.time)


@dataclasses.dataclass
class Named:
    id: uuid.UUID = dataclasses.field(default_factory=uuid.uuid4)


class Model(pydantic.BaseModel):
    at: datetime = pydantic.Field(default_factory=datetime.now)
    items: list[int] = pydantic.Field(default_factory=list)


def first_activation(code):
    app = swfkit.App(domain="d", task_list="t")

    @app.workflow
    async def flow() -> None:
        if asyncio.iscoroutine(result := code()):
            await result

    facts = {"workflowType": {"name": "flow", "version": "1"}, "taskList": {"name": "t"}, "input": "{}"}
    started = {"eventType": "WorkflowExecutionStarted", "workflowExecutionStartedEventAttributes": facts}
    events = [
        {"eventId": 1, "eventTimestamp": 0, **started},
        {"eventId": 3, "eventTimestamp": 0, "eventType": "DecisionTaskStarted"},
    ]
    replay = Replay(app, events[0], "order-1", "run")
    return replay, lambda: replay.decide(events)


def run(code):
    replay, work = first_activation(code)
    try:
        guarded(replay, work)
        return replay.execution.outcome
    finally:
        guarded(replay, replay.evict)


FORBIDDEN = [
    (lambda: time.time(), "time.time()", "workflow.now()"),
    (lambda: seconds(), "time.time()", "workflow.now()"),
    (lambda: time.monotonic(), "time.monotonic()", "workflow.now()"),
    (lambda: time.perf_counter_ns(), "time.perf_counter_ns()", "workflow.now()"),
    (lambda: time.gmtime(), "time.gmtime()", "workflow.now()"),
    (lambda: time.strftime("%Y"), "time.strftime()", "workflow.now()"),
    (lambda: time.sleep(600), "time.sleep()", "asyncio.sleep()"),
    (lambda: datetime.now(UTC), "datetime.now()", "workflow.now()"),
    (lambda: date.today(), "date.today()", "workflow.now()"),
    (lambda: random.random(), "random.random()", "workflow.random()"),
    (lambda: choice("ab"), "random.choice()", "workflow.random()"),
    (lambda: random.Random(), "random.Random()", "workflow.random()"),
    (lambda: uuid.uuid1(), "uuid.uuid1()", "workflow.uuid4()"),
    (lambda: uuid.uuid4(), "uuid.uuid4()", "workflow.uuid4()"),
    (lambda: secrets.token_hex(), "secrets.token_hex()", "an activity"),
    (lambda: os.urandom(4), "os.urandom()", "an activity"),
    (lambda: Stamped(), "time.time()", "workflow.now()"),
    (lambda: Named(), "uuid.uuid4()", "workflow.uuid4()"),
    (lambda: Model(), "datetime.now()", "workflow.now()"),
]
if sys.version_info >= (3, 14):
    FORBIDDEN.append((lambda: uuid.uuid7(), "uuid.uuid7()", "workflow.uuid4()"))


@pytest.mark.parametrize(("code", "call", "instead"), FORBIDDEN)
def test_names_the_call_the_line_and_the_replacement(code, call, instead):
    with pytest.raises(swfkit.NondeterminismError) as caught:
        run(code)
    message = str(caught.value)
    assert (
        f"order-1, event 3: workflow code calls {call} ({__file__}:{code.__code__.co_firstlineno})" in message
    )
    assert instead in message
    assert sys.getprofile() is None


def test_workflow_code_cannot_swallow_the_error():
    def code():
        with contextlib.suppress(BaseException):
            time.time()

    with pytest.raises(swfkit.NondeterminismError, match=r"time\.time"):
        run(code)


def test_deterministic_calls_logging_and_imports_pass(tmp_path, monkeypatch, caplog):
    (tmp_path / "stamped_at_import.py").write_text("import time\nAT = time.time()\n")
    monkeypatch.syspath_prepend(tmp_path)

    async def code():
        workflow.now(), workflow.uuid4(), workflow.random().choice("ab"), random.Random(1).random()
        time.gmtime(0), time.strftime("%Y", time.gmtime(0)), uuid.uuid5(uuid.NAMESPACE_DNS, "a")
        Stamped(1), Model(at=workflow.now()), asyncio.get_running_loop().time(), workflow.now().time()
        logging.getLogger("shop").warning("hello")
        structlog.get_logger().info("hello")
        workflow.logger.info("hello")
        importlib.import_module("stamped_at_import")
        async with asyncio.timeout(5):
            await asyncio.gather(asyncio.sleep(0))

    assert run(code) == "null"
    assert "hello" in caplog.text


def test_the_garbage_collector_and_eviction_are_not_blamed():
    calls = []

    class Garbage:
        def __del__(self):
            calls.append(time.time())

    def on_collection(phase, info):
        time.perf_counter()

    async def code():
        Garbage()
        gc.collect(0)
        try:
            await asyncio.sleep(5)
        finally:
            calls.append(time.time())

    gc.callbacks.append(on_collection)
    try:
        run(code)
    finally:
        gc.callbacks.remove(on_collection)
    assert len(calls) == 2


def test_other_threads_are_not_guarded():
    inside, done, seen = threading.Event(), threading.Event(), []
    other = threading.Thread(target=lambda: (inside.wait(), seen.append(time.time()), done.set()))
    other.start()
    assert run(lambda: (inside.set(), done.wait())) == "null"
    other.join()
    assert seen


def test_tracers_and_profilers_go_on_working():
    traced, previous = [], sys.gettrace()

    def code():
        time.time()

    def afterwards():
        pass

    with cProfile.Profile() as profile:
        sys.settrace(lambda frame, *_: traced.append(frame.f_code))
        try:
            with pytest.raises(swfkit.NondeterminismError):
                run(code)
            afterwards()
        finally:
            sys.settrace(previous)
    assert {code.__code__, afterwards.__code__} <= set(traced)
    assert afterwards.__code__ in [entry.code for entry in profile.getstats()]


async def test_workflow_threads_guard_only_when_asked():
    with contextlib.closing(WorkflowThreads()) as threads:
        assert await threads.run(*first_activation(lambda: time.time()))
        threads.guarded = True
        with pytest.raises(WorkflowCodeError) as caught:
            await threads.run(*first_activation(lambda: time.time()))
    assert isinstance(caught.value.error, swfkit.NondeterminismError)
