import asyncio
import re
import subprocess
import sys

import pytest

from swfkit.local import VirtualClock
from tests.unit.local.bench import MAIN, Bench, activity, complete, refused, started, timer


async def held(b, kind="Decision"):
    poll = asyncio.create_task(b.swf.request(f"PollFor{kind}Task", {"domain": "d", "taskList": MAIN}))
    await asyncio.sleep(0)
    return poll


async def test_work_wakes_the_oldest_poll_of_its_kind():
    b = Bench()
    worker, first, second = await held(b, "Activity"), await held(b), await held(b)
    b.start()
    b.respond(await first, activity("a"), activity("b"))
    assert (await worker)["activityId"] == "a"
    assert b.swf.counts() == (0, 1, 0, 1, 0, 1)
    b.swf.release_polls()
    assert "taskToken" not in await second


async def test_a_poll_is_held_for_a_minute_of_the_clock():
    b = Bench()
    poll = await held(b)
    assert (b.swf.next_deadline(), b.swf.next_deadline(work_only=True)) == (b.clock() + 60, None)
    b.wait(59.999)
    assert b.swf.counts().waiting_pollers == 1
    b.wait(0.001)
    assert "taskToken" not in await poll


async def test_a_jump_does_not_time_out_the_task_that_it_brings():
    b = started()
    b.decide(timer(seconds=1))
    poll = await held(b)
    b.wait(50)
    b.respond(await poll, complete())


@pytest.mark.parametrize("noticed_yet", [False, True])
@pytest.mark.parametrize("takes", [False, True])
async def test_a_poll_whose_client_has_gone(takes, noticed_yet):
    b = Bench(dead_polls_take_tasks=takes)
    poll = await held(b)
    poll.cancel()
    if noticed_yet:
        await asyncio.wait([poll])
    b.start()
    assert ("DTStarted" in b.story()) == takes
    assert b.swf.counts().waiting_pollers == 0


async def test_too_many_pollers():
    b = Bench(pollers_per_task_list=1)
    first = await held(b)
    with refused("LimitExceededFault", "maximum concurrent poll requests"):
        await (await held(b))
    b.start()
    assert (await first)["taskToken"]


def test_a_listener_hears_every_event_in_order_and_may_call_the_service():
    b, heard = Bench(), []

    def listener(run, event):
        heard.append(event)
        if event["eventType"] == "ActivityTaskScheduled":
            b.signal(run.workflow_id)

    stop = b.swf.listen(listener)
    b.start()
    b.decide(activity(), timer())
    assert heard == b.events()
    assert b.story(5) == ["ActivityTaskScheduled", "TimerStarted", "WorkflowExecutionSignaled", "DTScheduled"]
    stop()
    b.signal()
    assert heard == b.events()[:-1]


def test_a_chosen_task_can_be_taken_and_timed_out():
    b = started()
    b.decide(activity("a"), activity("b"))
    first, second = b.swf.pending_tasks("activity")
    assert b.swf.take(second, {"identity": "me"})["activityId"] == "b"
    assert b.swf.started_tasks() == [second]
    with pytest.raises(ValueError, match="not pending"):
        b.swf.take(second)
    with pytest.raises(ValueError, match="not started"):
        b.swf.time_out(first)
    with pytest.raises(ValueError, match="timeouts are"):
        b.swf.time_out(second, "SCHEDULE_TO_START")
    b.swf.time_out(second, "HEARTBEAT")
    b.swf.time_out(b.poll()["taskToken"])
    assert b.story(8) == [
        "ActivityTaskTimedOut:HEARTBEAT",
        "DTScheduled",
        "DTStarted",
        "DTTimedOut:START_TO_CLOSE",
        "DTScheduled",
    ]
    assert b.work()["activityId"] == "a"


def test_ids_look_real_and_follow_the_seed():
    task = started(seed=7).poll(maximumPageSize=1)
    assert task == started(seed=7).poll(maximumPageSize=1)
    assert re.fullmatch(r"[A-Za-z0-9+/]{45}=", task["workflowExecution"]["runId"])
    assert 320 <= len(task["taskToken"]) <= 364
    assert 800 <= len(task["nextPageToken"]) <= 1000
    assert Bench(seed=None).start() != Bench(seed=None).start()


def test_timestamps_never_go_back_when_the_clock_does():
    b = started()
    b.swf.clock = VirtualClock(start=5)
    b.signal()
    assert {event["eventTimestamp"] for event in b.events()} == {b.clock()}
    with pytest.raises(ValueError, match="forward"):
        b.clock.advance(-1)


def test_importing_loads_neither_aiohttp_nor_botocore():
    code = (
        "import sys, swfkit.local; swfkit.local.LocalSWF(); print({'aiohttp', 'botocore'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
