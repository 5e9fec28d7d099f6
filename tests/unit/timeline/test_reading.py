import botocore.session
import pytest

from swfkit.payloads.envelopes import seal
from swfkit.protocol import stored
from swfkit.protocol.events import CLOSE_STATUS, attributes
from swfkit.timeline import Link, Timeline, load_history
from swfkit.timeline.text import duration, printable, render, waits
from tests.unit.timeline.histories import History, failure

EVENT_TYPES = botocore.session.get_session().get_service_model("swf").shape_for("EventType").enum


def retried():
    history = History(input='{"order":7,"$":{"start":"x"}}')
    history.decide(state='"shipping"')
    history.attempt(
        "ship", "ship-0-1", "Failed", '{"order":7,"$":{}}', 2, 3, details=failure("OSError", "no van")
    )
    history.timer("ship-0-1~2", 10)
    return history


def test_queued_and_running_time_are_apart():
    span = Timeline.read(retried().events).spans[0]
    assert (span.queued_for(9e9), span.ran_for(9e9)) == (2, 3)
    assert (span.input, span.worker, span.status) == ('{"order":7}', "host-1", "failed")


def test_a_back_off_and_the_next_attempt_carry_the_last_error():
    history = retried()
    assert waits(Timeline.read(history.events), history.now + 4) == [
        "back-off ship: attempt 2 in 6s; last error: OSError: no van"
    ]
    history.add("TimerFired", 10, timerId="ship-0-1~2")
    history.schedule("ship", "ship-0-1~2", '{"$":{"attempt":2}}')
    history.add("ActivityTaskCancelRequested", activityId="ship-0-1~2")
    assert waits(Timeline.read(history.events), history.now + 90) == [
        "activity ship (attempt 2): queued on task list orders for 1m 30s, asked to cancel; "
        "last error: OSError: no van"
    ]


@pytest.mark.parametrize("second_input", ['{"$":{}}', "swfkit1:aes:AAAA"])
def test_a_drained_try_spends_no_attempt(second_input):
    history = History()
    history.attempt("ship", "ship-0-1", "Failed", details=failure("X", "stopping", excuse="drained"))
    history.schedule("ship", "ship-0-1~2", second_input)
    assert [span.attempt for span in Timeline.read(history.events).spans] == [1, 1]


def test_another_library_retries_under_one_id():
    history = History()
    history.attempt("ship", "7", "TimedOut", timeoutType="HEARTBEAT", details="half")
    history.attempt("ship", "7", "Completed", result="ok")
    history.attempt("ship", "7", "Completed")
    first, second, third = Timeline.read(history.events).spans
    assert (first.details, second.attempt, second.last_error.message) == ("half", 2, "HEARTBEAT")
    assert (third.attempt, third.last_error) == (1, None)


def test_a_timeout_of_an_attempt_or_of_the_run_is_a_timeout_error():
    history = History()
    history.attempt("ship", "7", "TimedOut", timeoutType="HEARTBEAT")
    history.add("WorkflowExecutionTimedOut", timeoutType="START_TO_CLOSE")
    timeline = Timeline.read(history.events)
    assert timeline.spans[0].failure == stored.Failure("TimeoutError", "HEARTBEAT")
    assert timeline.failure == stored.Failure("TimeoutError", "START_TO_CLOSE")


def test_a_stall_is_one_mark_until_its_error_changes_and_ends_with_a_good_response():
    history = History()
    for _ in range(3):
        history.decide(5, status="stalled", error=failure("KeyError", "'sku'", traceback="  orders.py:41\n"))
        history.timer("swfkit.stall.1", 60)
    timeline = Timeline.read(history.events)
    stall = timeline.stall
    assert (stall.since, stall.tries, stall.retry_at) == (1005, 3, 1075)
    assert ([mark.kind for mark in timeline.marks], timeline.spans) == (["stall"], [])
    assert "order: STALLED" in render(timeline) and "orders.py:41" in render(timeline)
    history.decide(status="stalled", error=failure("KeyError", "'id'"))
    assert Timeline.read(history.events).stall.retry_at == 1075
    history.decide()
    timeline = Timeline.read(history.events)
    assert ([mark.kind for mark in timeline.marks], timeline.stall) == (["stall", "stall", "resumed"], None)


def test_a_closing_response_counts_only_if_it_closes_the_run():
    history = History()
    history.decide(state="1")
    history.add("WorkflowExecutionSignaled", signalName="Quote", input=seal("5", "r1"))
    for answer in ("10", "20"):
        response = history.decide(status="closing", state=answer, unread={"Late": int(answer)})
        history.add("MarkerRecorded", markerName="swfkit.reply.r1", details=f'{{"result":{answer}}}')
        if answer == "10":
            history.add("CompleteWorkflowExecutionFailed", cause="UNHANDLED_DECISION")
            assert Timeline.read(history.events).state == "1"
    history.add("WorkflowExecutionCompleted", result="3", decisionTaskCompletedEventId=response)
    timeline = Timeline.read(history.events)
    assert [(mark.kind, mark.name, mark.payload) for mark in timeline.marks] == [
        ("signal", "Quote", "5"),
        ("failed decision", "CompleteWorkflowExecution", None),
        ("reply", "Quote", "20"),
    ]
    assert (timeline.state, timeline.unread, timeline.result) == ("20", {"Late": 20}, "3")
    one_by_one = Timeline()
    for event in history.events:
        one_by_one.extend([event])
    assert render(one_by_one) == render(timeline)


def test_local_activities_come_from_markers():
    history = History()
    history.decide()
    records = {
        "look-up-0123456789abcdef-1": stored.LocalRecord(failure=stored.Failure("OSError", "down")),
        "look-up-0123456789abcdef-1~2": stored.LocalRecord(result="4"),
        "mine": stored.LocalRecord(),
    }
    for name, record in records.items():
        history.add("MarkerRecorded", markerName=stored.LOCAL_MARKER + name, details=stored.dump(record))
    assert [(s.name, s.attempt, s.status) for s in Timeline.read(history.events).spans] == [
        ("look-up", 1, "failed"),
        ("look-up", 2, "completed"),
        ("mine", 1, "canceled"),
    ]


def test_what_is_still_encoded_is_not_guessed_at():
    history = History()
    history.decide()
    history.add("MarkerRecorded", markerName="swfkit.local.a-0-1", details="swfkit1:aes:AAAA")
    history.decide(status="stalled", error="swfkit1:aes:BBBB")
    history.decide(status="stalled", error="swfkit1:aes:CCCC")
    timeline = Timeline.read(history.events)
    assert (timeline.spans[0].status, len(timeline.marks)) == ("unknown", 1)
    assert "need the App's codecs" in waits(timeline)[0]


def test_links_to_parents_children_and_continued_runs():
    meta = stored.WorkflowMeta(carried=stored.Carried([("Add", seal("1", "a"))]))
    history = History(
        input=f'{{"$":{stored.dump(meta)}}}',
        parentWorkflowExecution={"workflowId": "p", "runId": "p1"},
        continuedExecutionRunId="before",
    )
    child = history.add("StartChildWorkflowExecutionInitiated", workflowId="c", workflowType={"name": "pack"})
    execution = {"workflowId": "c", "runId": "c1"}
    history.add("ChildWorkflowExecutionStarted", 1, initiatedEventId=child, workflowExecution=execution)
    history.add("WorkflowExecutionContinuedAsNew", 1, newExecutionRunId="after")
    timeline = Timeline.read(history.events)
    assert (timeline.parent, timeline.spans[0].link) == (Link("p", "p1"), Link("c", "c1"))
    assert (timeline.continued_from, timeline.continued_as) == ("before", "after")
    assert (timeline.spans[0].status, timeline.waiting) == ("abandoned", [])
    assert (timeline.marks[0].payload, timeline.marks[0].note) == ("1", "carried over")


def test_signals_carried_in_markers_are_not_unread():
    history = History(continuedExecutionRunId="before")
    history.decide(status="delayed")
    text = stored.dump(stored.Carried([("Add", seal("1", "a")), (stored.CANCEL_SIGNAL, "")]))
    history.add("MarkerRecorded", markerName=f"{stored.CARRY_MARKER}1", details=f"+{text[:9]}")
    history.add("MarkerRecorded", markerName=f"{stored.CARRY_MARKER}0", details=f"+{text[9:]}")
    last = history.decide(status="closing", unread={"Add": 1})
    history.add(
        "WorkflowExecutionContinuedAsNew", newExecutionRunId="next", decisionTaskCompletedEventId=last
    )
    timeline = Timeline.read(history.events)
    assert [(mark.kind, mark.payload) for mark in timeline.marks] == [
        ("signal", "1"),
        ("cancel request", None),
    ]
    assert timeline.unread == {}


def test_the_pending_decision_task_is_the_one_being_worked_on():
    history = History()
    first = history.add("DecisionTaskScheduled", taskList={"name": "sticky"})
    history.add("DecisionTaskStarted", scheduledEventId=first, identity="host-1")
    history.add("DecisionTaskScheduled", taskList={"name": "orders"})
    assert Timeline.read(history.events).decision.worker == "host-1"
    history.add("DecisionTaskTimedOut", 30, scheduledEventId=first, timeoutType="START_TO_CLOSE")
    assert waits(Timeline.read(history.events)) == ["decision task: queued on task list orders for 30s"]


def test_motos_timer_cancel_and_late_events():
    history = History()
    history.timer("t", 60)
    history.events.append({"eventId": 3, "eventTimestamp": 1001, "eventType": "TimerCancelled"})
    history.add("WorkflowExecutionCompleted", 2)
    history.add("WorkflowExecutionSignaled", 60, signalName="late")
    timeline = Timeline.read(history.events)
    assert (timeline.spans[0].status, timeline.spans[0].ended) == ("canceled", 1001)
    assert (timeline.closed, timeline.marks, timeline.event_count) == (1002, [], 5)


@pytest.mark.parametrize("kind", [*EVENT_TYPES, "SomethingNew", "SomethingNewFailed"])
def test_every_event_type_reads_without_attributes(kind):
    timeline = Timeline.read([*retried().events, {"eventType": kind}])
    assert timeline.status == CLOSE_STATUS.get(kind, "OPEN")
    assert "activity ship" in render(timeline)


@pytest.mark.parametrize("kind", [kind for kind in EVENT_TYPES if kind.endswith("Failed")])
def test_no_failure_goes_unshown(kind):
    history = History()
    opened = history.schedule("ship", "1")
    refers = kind.startswith(("ActivityTask", "LambdaFunction", "ChildWorkflow", "StartLambda"))
    history.add(kind, cause="WHY", reason="WHY", scheduledEventId=opened if refers else 0)
    assert "WHY" in render(Timeline.read(history.events))


def test_the_text_leaves_plumbing_out():
    history = retried()
    history.timer("swfkit.wake.9", 0)
    history.add("WorkflowExecutionSignaled", 1, signalName="Cancel", input=seal('"late"', "s"))
    assert render(Timeline.read(history.events)).splitlines() == [
        "order: OPEN, 10 events",
        '  input: {"order":7}',
        "       +0s  activity ship  failed after 3s, queued 2s: OSError: no van",
        "       +5s  back-off ship  10s, waiting",
        '       +6s  signal Cancel  "late"',
        '  state: "shipping"',
        "  waiting for back-off ship: attempt 2 in 9s; last error: OSError: no van",
    ]


def test_history_cannot_reach_the_terminal_or_forge_a_line():
    nasty = "\x1b]0;x\x07\x9b2J\r\u202e\nforged"
    history = History(input=nasty)
    history.attempt(nasty, nasty, "Completed", result=nasty)
    history.add("WorkflowExecutionSignaled", signalName=nasty, input=nasty)
    history.schedule(nasty, "2")
    history.decide(status="stalled", error=failure(nasty, nasty, traceback=nasty))
    lines = render(Timeline.read(history.events)).split("\n")
    assert all(line.isprintable() and not line.startswith("forged") for line in lines)
    assert printable("é\x1b[2J\u202e\n👩‍🔧") == "é\\x1b[2J\\u202e\n👩‍🔧"


def test_durations():
    seconds = (-1, 0.04, 0.9999, 1.54, 59.99, 200, 3599.6, 3660, 187_200)
    assert list(map(duration, seconds)) == [
        "0s",
        "40ms",
        "1s",
        "1.5s",
        "1m",
        "3m 20s",
        "1h",
        "1h 1m",
        "2d 4h",
    ]


def test_every_recording_reads_and_renders(recordings):
    for path in recordings:
        events = load_history(path)
        timeline = Timeline.read(events)
        text = render(timeline)
        kinds = [event["eventType"] for event in events]
        activities = [span for span in timeline.spans if span.kind == "activity"]
        assert len(activities) == kinds.count("ActivityTaskScheduled"), path
        assert sum(span.status == "completed" for span in activities) == kinds.count("ActivityTaskCompleted")
        assert timeline.status == CLOSE_STATUS.get(kinds[-1], "OPEN"), path
        assert text.startswith(attributes(events[0])["workflowType"]["name"]), path
        assert all(f"activity {span.name}" in text for span in activities), path
