import pytest

from swfkit.local import Rate
from tests.unit.local.bench import (
    ACTIVITY,
    MAIN,
    activity,
    cancel_activity,
    cancel_timer,
    complete,
    refused,
    started,
    timer,
)


def working(*, switches=None, **members):
    b = started(**switches or {})
    b.decide(activity(**members), timer("wake", 0))
    return b, b.work()["taskToken"]


def test_a_worker_gets_the_input_and_nothing_of_the_settings():
    b = started()
    b.decide(activity(input="in", control="mine"))
    task = b.work()
    assert task.keys() == {
        "taskToken",
        "activityId",
        "startedEventId",
        "workflowExecution",
        "activityType",
        "input",
    }
    assert b.call("RespondActivityTaskCompleted", taskToken=task["taskToken"], result="") == {}
    assert b.last("ActivityTaskCompleted") == {"result": "", "scheduledEventId": 5, "startedEventId": 6}
    with refused("UnknownResourceFault", "Unknown activity, scheduledEventId = 5"):
        b.call("RespondActivityTaskFailed", taskToken=task["taskToken"])


@pytest.mark.parametrize(
    ("member", "timeout_type", "polled", "after"),
    [
        ("scheduleToStartTimeout", "SCHEDULE_TO_START", False, 5),
        ("scheduleToCloseTimeout", "SCHEDULE_TO_CLOSE", False, 5),
        ("scheduleToCloseTimeout", "SCHEDULE_TO_CLOSE", True, 5),
        ("startToCloseTimeout", "START_TO_CLOSE", True, 7),
        ("heartbeatTimeout", "HEARTBEAT", True, 7),
    ],
)
def test_each_timeout(member, timeout_type, polled, after):
    b = started()
    b.decide(activity(**{member: "5"}))
    b.wait(2)
    if polled:
        b.work()
    b.wait(1000)
    first, *_, timed_out, _ = b.events()
    assert timed_out["eventTimestamp"] - first["eventTimestamp"] == after
    expected = {"timeoutType": timeout_type, "scheduledEventId": 5, "startedEventId": 6 if polled else 0}
    assert b.last("ActivityTaskTimedOut") == expected
    assert "taskToken" not in b.work()


def test_a_heartbeat_restarts_only_its_own_clock_and_leaves_its_details():
    b, token = working(heartbeatTimeout="3", startToCloseTimeout="7", scheduleToStartTimeout="1")
    for step in "123":
        b.wait(2)
        assert b.call("RecordActivityTaskHeartbeat", taskToken=token, details=step) == {
            "cancelRequested": False
        }
    b.wait(1)
    assert b.last("ActivityTaskTimedOut").items() >= {"timeoutType": "START_TO_CLOSE", "details": "3"}.items()
    with refused("UnknownResourceFault"):
        b.call("RecordActivityTaskHeartbeat", taskToken=token)


@pytest.mark.parametrize(
    ("in_place", "order"),
    [(True, ["ActivityTaskCanceled", "TimerStarted"]), (False, ["TimerStarted", "ActivityTaskCanceled"])],
)
def test_an_unstarted_activity_is_cancelled_by_the_service(in_place, order):
    b = started(cancel_lands_in_place=in_place)
    b.decide(activity(), cancel_activity(), timer())
    assert b.story(6) == ["ActivityTaskCancelRequested", *order, "DTScheduled"]
    assert b.last("ActivityTaskCanceled")["latestCancelRequestedEventId"] == 6
    assert "taskToken" not in b.work()


def test_a_cancel_can_miss_an_activity_of_the_same_response():
    b = started(cancel_sees_same_batch=False)
    b.decide(activity(), cancel_activity())
    assert b.story(6) == ["RequestCancelActivityTaskFailed:ACTIVITY_ID_UNKNOWN", "DTScheduled"]
    assert b.work()["activityId"] == "a"


@pytest.mark.parametrize("outcome", ["Canceled", "Completed", "Failed"])
def test_a_started_activity_hears_of_a_cancel_by_heartbeat_and_ends_as_it_likes(outcome):
    b, token = working()
    b.decide(cancel_activity())
    assert b.call("RecordActivityTaskHeartbeat", taskToken=token) == {"cancelRequested": True}
    b.call(f"RespondActivityTask{outcome}", taskToken=token)
    assert b.story()[-3:] == ["ActivityTaskCancelRequested", f"ActivityTask{outcome}", "DTScheduled"]


@pytest.mark.parametrize(
    ("accepted", "second"),
    [(True, "ActivityTaskCancelRequested"), (False, "RequestCancelActivityTaskFailed:ACTIVITY_ID_UNKNOWN")],
)
def test_a_repeated_cancel(accepted, second):
    b, _ = working(switches={"repeated_cancel_accepted": accepted})
    b.decide(cancel_activity(), cancel_activity())
    assert b.story(12)[:2] == ["ActivityTaskCancelRequested", second]


def test_an_unrequested_cancel_can_be_refused():
    b, token = working(switches={"unrequested_cancel_accepted": False})
    with refused("ValidationException"):
        b.call("RespondActivityTaskCanceled", taskToken=token)
    b, token = working()
    b.call("RespondActivityTaskCanceled", taskToken=token)
    assert b.last("ActivityTaskCanceled")["latestCancelRequestedEventId"] == 0


def test_open_work_does_not_block_a_close_and_ends_with_the_run():
    b, token = working(startToCloseTimeout="5")
    b.decide(activity("queued"), timer(), complete())
    with refused("UnknownResourceFault", "Unknown execution: WorkflowExecution=[workflowId=w, runId="):
        b.call("RecordActivityTaskHeartbeat", taskToken=token)
    assert b.swf.next_deadline(work_only=True) is None
    assert not any(b.swf.counts())
    assert b.describe()["openCounts"]["openActivityTasks"] == 2


def test_an_activity_id_is_free_again_once_closed():
    b, token = working()
    b.decide(activity())
    assert b.story()[-2] == "ScheduleActivityTaskFailed:ACTIVITY_ID_ALREADY_IN_USE"
    b.call("RespondActivityTaskCompleted", taskToken=token)
    b.decide(activity())
    assert b.story()[-1] == "ActivityTaskScheduled"


@pytest.mark.parametrize(
    ("missing", "cause"),
    [
        ("taskList", "TASK_LIST"),
        ("scheduleToStartTimeout", "SCHEDULE_TO_START_TIMEOUT"),
        ("scheduleToCloseTimeout", "SCHEDULE_TO_CLOSE_TIMEOUT"),
        ("startToCloseTimeout", "START_TO_CLOSE_TIMEOUT"),
        ("heartbeatTimeout", "HEARTBEAT_TIMEOUT"),
    ],
)
def test_a_setting_that_neither_decision_nor_type_has_fails_the_decision(missing, cause):
    b = started()
    b.call("RegisterActivityType", name="bare", version="1")
    clocks = "scheduleToStart", "scheduleToClose", "startToClose", "heartbeat"
    settings = {"taskList": MAIN, **{f"{clock}Timeout": "1" for clock in clocks}, missing: None}
    b.decide(activity(activityType={"name": "bare", "version": "1"}, **settings))
    assert b.story(5)[0] == f"ScheduleActivityTaskFailed:DEFAULT_{cause}_UNDEFINED"


def test_deprecating_and_deleting_a_type_stop_new_tasks_and_spare_open_ones():
    b, token = working()
    b.call("DeprecateActivityType", activityType=ACTIVITY)
    b.decide(activity("b"))
    assert b.last("ScheduleActivityTaskFailed")["cause"] == "ACTIVITY_TYPE_DEPRECATED"
    b.call("DeleteActivityType", activityType=ACTIVITY)
    b.decide(activity("b"))
    assert b.last("ScheduleActivityTaskFailed")["cause"] == "ACTIVITY_TYPE_DOES_NOT_EXIST"
    b.call("RespondActivityTaskCompleted", taskToken=token)


def test_activities_go_by_their_own_priority():
    b = started()
    b.decide(activity("low", taskPriority="-1"), activity("plain"), activity("high", taskPriority="1"))
    assert b.call("CountPendingActivityTasks", taskList=MAIN)["count"] == 3
    assert [b.work()["activityId"] for _ in range(3)] == ["high", "plain", "low"]


@pytest.mark.parametrize(
    ("make", "failure"),
    [
        (activity, "ScheduleActivityTaskFailed:OPEN_ACTIVITIES_LIMIT_EXCEEDED"),
        (timer, "StartTimerFailed:OPEN_TIMERS_LIMIT_EXCEEDED"),
    ],
)
def test_a_thousand_can_be_open(make, failure):
    b = started()
    b.decide(*(make(str(n)) for n in range(1001)))
    assert b.story(1005) == [failure, "DTScheduled"]


@pytest.mark.parametrize(
    ("make", "name", "cause"),
    [(activity, "ScheduleActivityTask", "ACTIVITY"), (timer, "StartTimer", "TIMER")],
)
def test_a_bucket_empties_and_refills(make, name, cause):
    b = started(decision_rates={name: Rate(3, 10)})
    b.decide(*map(make, "abcd"))
    b.wait(0.2)
    b.decide(*map(make, "efg"))
    failed = [n for n, label in enumerate(b.story(), 1) if label.endswith(f"{cause}_CREATION_RATE_EXCEEDED")]
    assert failed == [8, 14]


def test_a_cancelled_timer_wakes_nobody_and_its_id_is_free_from_the_next_response():
    b = started()
    b.decide(timer(), cancel_timer(), timer())
    assert b.story(6) == ["TimerCanceled", "StartTimerFailed:TIMER_ID_ALREADY_IN_USE", "DTScheduled"]
    b.decide(timer(), cancel_timer())
    b.wait(10)
    assert b.story()[-2:] == ["TimerStarted", "TimerCanceled"]


def test_a_jump_of_thirty_days_fires_everything_in_order_at_its_own_time():
    b = started(retention="90")
    b.decide(
        timer("late", 30), timer("never", "NONE"), timer("early", 20), activity(scheduleToStartTimeout="25")
    )
    b.wait(30 * 86_400)
    zero = b.events()[0]["eventTimestamp"]
    assert [(e["eventType"], e["eventTimestamp"] - zero) for e in b.events()[8:]] == [
        ("TimerFired", 20),
        ("DecisionTaskScheduled", 20),
        ("ActivityTaskTimedOut", 25),
        ("TimerFired", 30),
        ("WorkflowExecutionTimedOut", 3600),
    ]
