import pytest

from swfkit.protocol.events import decision
from tests.unit.local.bench import (
    MAIN,
    Bench,
    activity,
    cancel_activity,
    cancel_timer,
    complete,
    continue_as_new,
    marker,
    refused,
    started,
    timer,
)

STICKY = {"taskList": {"name": "sticky"}, "taskListScheduleToStartTimeout": "3"}


def ids(response):
    return [event["eventId"] for event in response["events"]]


def lists(bench):
    return [task.task_list for task in bench.swf.pending_tasks("decision")]


def test_events_land_inside_an_open_task_and_the_next_task_waits_for_it():
    b = started()
    task = b.poll()
    b.signal()
    b.signal()
    assert "taskToken" not in b.poll()
    b.respond(task)
    following = b.poll()
    signalled = "WorkflowExecutionSignaled"
    assert b.story(3) == ["DTStarted", signalled, "DTScheduled", signalled, "DTCompleted", "DTStarted"]
    assert (ids(task), following["previousStartedEventId"]) == ([1, 2, 3], 3)


@pytest.mark.parametrize(("form", "token"), [("no_token", {}), ("empty_token", {"taskToken": ""})])
def test_empty_polls(form, token):
    b = Bench(empty_poll=form)
    assert b.work() == {"startedEventId": 0, **token}
    assert b.poll() == {"startedEventId": 0, "previousStartedEventId": 0, **token}


def test_a_timed_out_task_is_reissued_and_does_not_count_as_previous():
    b = started()
    late = b.poll()
    b.wait(10)
    with refused("UnknownResourceFault", "Unknown decision task, scheduledEventId = 2"):
        b.respond(late)
    assert b.poll()["previousStartedEventId"] == 0
    assert b.story(3) == ["DTStarted", "DTTimedOut:START_TO_CLOSE", "DTScheduled", "DTStarted"]


@pytest.mark.parametrize(("reuse", "scheduled_id"), [(True, 5), (False, 7)])
def test_a_timeout_with_a_task_already_scheduled(reuse, scheduled_id):
    b = started(timeout_reuses_scheduled_task=reuse)
    b.poll()
    b.signal()
    b.wait(10)
    b.poll()
    assert b.last("DecisionTaskStarted")["scheduledEventId"] == scheduled_id
    assert lists(b) == []


def test_a_failed_decision_keeps_its_slot_and_one_task_follows_the_block():
    b = started()
    b.decide(cancel_timer(), marker(), cancel_activity())
    assert b.story(5) == [
        "CancelTimerFailed:TIMER_ID_UNKNOWN",
        "MarkerRecorded",
        "RequestCancelActivityTaskFailed:ACTIVITY_ID_UNKNOWN",
        "DTScheduled",
    ]


@pytest.mark.parametrize("kind", ["Complete", "Fail", "Cancel", "ContinueAsNew"])
def test_a_close_is_refused_while_another_task_is_scheduled(kind):
    b = started()
    task = b.poll()
    b.signal()
    b.respond(task, {"decisionType": f"{kind}WorkflowExecution"})
    assert b.story(6) == ["DTCompleted", f"{kind}WorkflowExecutionFailed:UNHANDLED_DECISION"]
    b.decide(decision(f"{kind}WorkflowExecution"))
    assert not b.swf.runs()[0].is_open


@pytest.mark.parametrize("blocks", [True, False])
@pytest.mark.parametrize("earlier", [[cancel_timer()], [activity(), cancel_activity()]])
def test_a_close_after_something_unseen_in_the_same_response(blocks, earlier):
    b = started(same_batch_blocks_close=blocks)
    b.decide(*earlier, complete())
    assert b.story()[-1] == ("DTScheduled" if blocks else "WorkflowExecutionCompleted")


@pytest.mark.parametrize("blocks", [True, False])
def test_a_close_after_an_unseen_activity_start(blocks):
    b = started(activity_start_blocks_close=blocks)
    b.decide(activity(), timer(seconds=0))
    task = b.poll()
    b.work()
    b.respond(task, complete())
    assert b.story()[-1] == ("DTScheduled" if blocks else "WorkflowExecutionCompleted")


def test_a_close_that_is_not_last_writes_nothing_and_leaves_the_token_usable():
    b = started()
    task = b.poll()
    with refused("ValidationException", "Close must be last decision in list"):
        b.respond(task, complete(), marker())
    b.respond(task, complete("done"))
    assert b.story(4) == ["DTCompleted", "WorkflowExecutionCompleted"]


@pytest.mark.parametrize("reverse", [False, True])
def test_pages_end_at_the_tasks_own_start_and_claim_no_other_task(reverse):
    b = started(page_size=4)
    b.start("other", taskPriority="-1")
    for _ in range(5):
        b.signal()
    first = b.poll(maximumPageSize=1000, reverseOrder=reverse)
    b.signal()
    second = b.poll(nextPageToken=first["nextPageToken"], reverseOrder=reverse)
    assert ids(first) + ids(second) == sorted(range(1, 9), reverse=reverse)
    assert "nextPageToken" not in second
    assert first["taskToken"] != second["taskToken"]
    assert b.swf.counts().pending_decisions == 1
    b.respond(second)


def test_a_page_token_serves_only_its_own_query_and_only_for_a_day():
    b = Bench()
    run_id = b.start(executionStartToCloseTimeout="999999")
    token = b.poll(maximumPageSize=1)["nextPageToken"]
    for wrong in ({"reverseOrder": True}, {"task_list": "other"}):
        with refused("ValidationException", "Invalid token"):
            b.poll(nextPageToken=token, **wrong)
    for wrong in (token[:300], token[:310] + "AAAA" + token[314:], "é", "x" + token[1:]):
        with refused("ValidationException", "Invalid token"):
            b.poll(nextPageToken=wrong)
    with refused("ValidationException", "Invalid token"):
        b.call(
            "GetWorkflowExecutionHistory", execution={"workflowId": "w", "runId": run_id}, nextPageToken=token
        )
    b.wait(86_400)
    assert ids(b.poll(nextPageToken=token)) == [2, 3]
    b.wait(1)
    with refused("ValidationException", "maximum lifetime"):
        b.poll(nextPageToken=token)


def test_pages_can_end_with_their_task():
    b = started(pages_outlive_task=False)
    token = b.poll(maximumPageSize=1)["nextPageToken"]
    assert ids(b.poll(nextPageToken=token)) == [2, 3]
    b.wait(10)
    with refused("UnknownResourceFault"):
        b.poll(nextPageToken=token)


@pytest.mark.parametrize(
    ("trim", "first_id"), [("event_id", 4), ("timestamp", 3), ("latest_started", 8), ("ignored", 1)]
)
def test_start_at_previous_started_event(trim, first_id):
    b = started(trim=trim)
    b.wait(1)
    b.signal()
    task = b.poll(startAtPreviousStartedEvent=True)
    assert ids(task) == [1, 2, 3, 4]
    b.respond(task)
    b.signal()
    b.poll()
    b.wait(10)
    assert ids(b.poll(startAtPreviousStartedEvent=True)) == list(range(first_id, 12))


def test_a_temporary_override_lapses_when_nobody_polls():
    b = started()
    b.decide(**STICKY)
    b.signal()
    assert b.last("DecisionTaskCompleted").items() >= STICKY.items()
    assert b.last("DecisionTaskScheduled")["scheduleToStartTimeout"] == "3"
    assert lists(b) == ["sticky"]
    b.wait(3)
    assert b.last("DecisionTaskTimedOut") == {
        "timeoutType": "SCHEDULE_TO_START",
        "scheduledEventId": 6,
        "startedEventId": 0,
    }
    assert lists(b) == ["main"]


@pytest.mark.parametrize("signalled", [False, True])
def test_a_temporary_override_lapses_when_its_decider_dies(signalled):
    b = started()
    b.decide(timer(seconds=0), **STICKY)
    b.poll("sticky")
    if signalled:
        b.signal()
    b.wait(100)
    assert lists(b) == ["main"]
    assert b.story().count("DTTimedOut:START_TO_CLOSE") == 1
    assert "DTTimedOut:SCHEDULE_TO_START" not in b.story()


@pytest.mark.parametrize(("is_original", "fallback"), [(True, "moved"), (False, "main")])
def test_a_permanent_override_never_lapses(is_original, fallback):
    b = started(permanent_override_is_original=is_original)
    b.decide(timer(seconds=0), taskList={"name": "moved"})
    b.poll("moved")
    b.wait(100)
    assert lists(b) == ["moved"]
    b.decide(timer(seconds=0), **STICKY)
    b.wait(3)
    assert lists(b) == [fallback]


@pytest.mark.parametrize(("moves", "expected"), [(False, "main"), (True, "sticky")])
def test_a_task_scheduled_before_the_override(moves, expected):
    b = started(override_moves_scheduled_task=moves)
    task = b.poll()
    b.signal()
    b.respond(task, **STICKY)
    assert lists(b) == [expected]
    b.wait(3)
    assert lists(b) == ["main"]


@pytest.mark.parametrize(
    ("switches", "then", "expected"),
    [
        ({}, timer(seconds=0), "sticky"),
        ({"override_survives_omission": False}, timer(seconds=0), "main"),
        ({"honours_overrides": False}, timer(seconds=0), "main"),
        ({}, continue_as_new(), "main"),
        ({"override_survives_continue_as_new": True}, continue_as_new(), "sticky"),
    ],
)
def test_how_long_an_override_lasts(switches, then, expected):
    b = started(**switches)
    b.decide(timer(seconds=0), **STICKY)
    b.decide(then)
    assert lists(b) == [expected]


@pytest.mark.parametrize(("runs", "expected"), [(False, "sticky"), (True, "main")])
def test_the_override_clock_behind_an_open_task(runs, expected):
    b = started(override_times_out_while_busy=runs)
    b.decide(timer(seconds=0), **STICKY)
    task = b.poll("sticky")
    b.signal()
    b.wait(5)
    assert lists(b) == []
    b.respond(task, **STICKY)
    assert lists(b) == [expected]


def test_higher_priorities_go_first_and_equal_ones_in_order():
    b = Bench()
    for name, priority in [("c", None), ("e", "-2147483648"), ("a", "10"), ("d", "0"), ("b", "9")]:
        b.start(name, taskPriority=priority)
    assert b.call("CountPendingDecisionTasks", taskList=MAIN)["count"] == 5
    assert [b.poll()["workflowExecution"]["workflowId"] for _ in range(5)] == list("abcde")


def test_an_unanswered_run_is_terminated_at_the_history_limit():
    b = started(history_limit=20)
    while b.poll().get("taskToken"):
        b.wait(10)
    assert b.story(21) == ["WorkflowExecutionTerminated:EVENT_LIMIT_EXCEEDED"]
