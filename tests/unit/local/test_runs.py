import pytest

from swfkit.local import Rate
from swfkit.protocol.events import decision
from tests.unit.local.bench import (
    MAIN,
    WORKFLOW,
    Bench,
    cancel_run,
    child,
    complete,
    continue_as_new,
    refused,
    signal,
    started,
    timer,
)


def family(**switches):
    b = started(**switches)
    b.decide(child(executionStartToCloseTimeout="9999"))
    return b


def test_a_workflow_id_has_one_open_run():
    b = Bench()
    first = b.start()
    with refused("WorkflowExecutionAlreadyStartedFault"):
        b.start()
    b.call("TerminateWorkflowExecution", workflowId="w", reason="why")
    assert b.last("WorkflowExecutionTerminated") == {"reason": "why", "childPolicy": "TERMINATE"}
    with refused("UnknownResourceFault", "Unknown execution, workflowId = w"):
        b.signal()
    assert b.start() != first
    with refused("UnknownResourceFault", f"WorkflowExecution=[workflowId=w, runId={first}]"):
        b.signal(runId=first)


def test_starts_that_are_refused():
    b = started(open_runs=1)
    with refused("LimitExceededFault"):
        b.start("x")
    with refused("UnknownResourceFault", "Unknown domain: other"):
        b.start(domain="other")
    bare = {"name": "bare", "version": "1"}
    with refused("UnknownResourceFault", "Unknown type: WorkflowType=[name=bare, version=1]"):
        b.start(workflowType=bare)
    b.call("RegisterWorkflowType", **bare)
    with refused("DefaultUndefinedFault"):
        b.start(workflowType=bare)
    b.call("DeprecateWorkflowType", workflowType=WORKFLOW)
    with refused("TypeDeprecatedFault"):
        b.start("x")


def test_a_run_lasts_a_year_at_most():
    b = Bench()
    b.start(executionStartToCloseTimeout="99999999")
    assert b.swf.next_deadline() - b.clock() == 365 * 86_400


def test_continue_as_new_takes_omitted_settings_from_the_type():
    b = Bench()
    first = b.start(taskList={"name": "mine"}, tagList=["t"], taskPriority="5", taskStartToCloseTimeout="99")
    b.decide(continue_as_new(input="more"))
    assert b.last("WorkflowExecutionStarted") == {
        "workflowType": WORKFLOW,
        "input": "more",
        "taskList": MAIN,
        "childPolicy": "TERMINATE",
        "taskStartToCloseTimeout": "10",
        "executionStartToCloseTimeout": "3600",
        "continuedExecutionRunId": first,
        "parentInitiatedEventId": 0,
    }
    closing = b.last("WorkflowExecutionContinuedAsNew", run_id=first)
    assert closing["newExecutionRunId"] == b.swf.runs()[1].run_id


def test_continue_as_new_can_fail():
    b = started(decision_rates={"ContinueAsNewWorkflowExecution": Rate(0, 0)})
    b.decide(continue_as_new(workflowTypeVersion="2"))
    b.decide(continue_as_new())
    b.call("DeprecateWorkflowType", workflowType=WORKFLOW)
    b.decide(continue_as_new())
    assert [label.split(":")[1] for label in b.story() if ":" in label] == [
        "WORKFLOW_TYPE_DOES_NOT_EXIST",
        "CONTINUE_AS_NEW_WORKFLOW_EXECUTION_RATE_EXCEEDED",
        "WORKFLOW_TYPE_DEPRECATED",
    ]


@pytest.mark.parametrize(
    ("kind", "told", "outcome"),
    [
        ("Complete", "Completed", {"result": "r"}),
        ("Fail", "Failed", {"reason": "r", "details": "d"}),
        ("Cancel", "Canceled", {"details": "d"}),
    ],
)
def test_a_parent_hears_how_its_child_closed(kind, told, outcome):
    b = family()
    b.decide(decision(f"{kind}WorkflowExecution", **outcome), id="c")
    assert b.last(f"ChildWorkflowExecution{told}") == {
        **b.last("ChildWorkflowExecutionStarted"),
        "startedEventId": 6,
        **outcome,
    }


def test_a_parent_is_not_told_why_its_child_was_terminated():
    b = family()
    b.call("TerminateWorkflowExecution", workflowId="c", reason="why")
    assert "reason" not in b.last("ChildWorkflowExecutionTerminated")


@pytest.mark.parametrize(("which", "position"), [("first", 1), ("last", 2)])
def test_a_child_that_continues_as_new_is_still_the_child(which, position):
    b = family(continued_child_run_id=which)
    b.decide(continue_as_new(), id="c")
    assert b.story()[-2:] == ["ChildWorkflowExecutionStarted", "DTScheduled"]
    assert b.describe("c")["executionInfo"]["parent"]["workflowId"] == "w"
    b.decide(complete(), id="c")
    named = b.last("ChildWorkflowExecutionCompleted")["workflowExecution"]["runId"]
    assert named == b.swf.runs()[position].run_id


def test_only_an_id_in_use_fails_after_the_initiated_event():
    b = started(open_runs=3)
    b.decide(
        child("w", control="k"), child("x", workflowType={"name": "no", "version": "1"}), child(), child("y")
    )
    assert b.story(5) == [
        "StartChildWorkflowExecutionInitiated",
        "StartChildWorkflowExecutionFailed:WORKFLOW_TYPE_DOES_NOT_EXIST",
        "StartChildWorkflowExecutionInitiated",
        "StartChildWorkflowExecutionFailed:OPEN_WORKFLOWS_LIMIT_EXCEEDED",
        "DTScheduled",
        "StartChildWorkflowExecutionFailed:WORKFLOW_ALREADY_RUNNING",
        "ChildWorkflowExecutionStarted",
    ]
    assert (
        b.last("StartChildWorkflowExecutionFailed").items() >= {"initiatedEventId": 5, "control": "k"}.items()
    )
    assert b.describe()["openCounts"]["openChildWorkflowExecutions"] == 1
    b.start("third")


def test_child_starts_have_the_real_bucket_and_limit():
    b = started(open_children=512)
    b.decide(*(child(f"a{n}") for n in range(501)))
    assert b.story(505)[0] == "StartChildWorkflowExecutionFailed:CHILD_CREATION_RATE_EXCEEDED"
    b.wait(1)
    b.decide(*(child(f"b{n}") for n in range(13)))
    assert b.last("StartChildWorkflowExecutionFailed")["cause"] == "OPEN_CHILDREN_LIMIT_EXCEEDED"
    assert len(b.swf.runs()) == 513


@pytest.mark.parametrize("times_out", [False, True])
@pytest.mark.parametrize(
    ("policy", "effect"),
    [
        ("TERMINATE", ["WorkflowExecutionTerminated:CHILD_POLICY_APPLIED"]),
        ("REQUEST_CANCEL", ["WorkflowExecutionCancelRequested:CHILD_POLICY_APPLIED"]),
        ("ABANDON", []),
    ],
)
def test_the_parents_child_policy_applies_when_it_is_terminated_or_times_out(times_out, policy, effect):
    b = Bench()
    b.start(childPolicy=policy if times_out else "ABANDON", executionStartToCloseTimeout="5")
    b.decide(child())
    if times_out:
        b.wait(5)
    else:
        b.call("TerminateWorkflowExecution", workflowId="w", childPolicy=policy)
    assert b.story(3, "c") == effect


def test_termination_reaches_the_end_of_a_long_line_of_children():
    b = started(decision_rates={})
    for generation in range(1200):
        b.respond(
            b.poll(str(generation) if generation else "main"),
            child(str(generation), taskList={"name": str(generation + 1)}),
        )
    b.call("TerminateWorkflowExecution", workflowId="w")
    assert {run.close_status for run in b.swf.runs()} == {"TERMINATED"}


@pytest.mark.parametrize("applies", [False, True])
def test_children_after_an_ordinary_close(applies):
    b = family(child_policy_on_any_close=applies)
    b.decide(complete())
    assert b.swf.runs()[1].is_open != applies


@pytest.mark.parametrize("survive", [True, False])
def test_deliveries_sent_with_a_close(survive):
    b = started(deliveries_survive_close=survive)
    b.start("x")
    b.decide(child(), signal("x"), complete())
    assert b.story()[-1] == "WorkflowExecutionCompleted"
    assert (len(b.swf.runs()) == 3) == survive
    assert ("WorkflowExecutionSignaled" in b.story(id="x")) == survive


def test_a_signal_arrives_after_the_block_and_its_zero_second_timer():
    b = started()
    b.decide(signal("w", input="hi"), timer(seconds=0))
    assert b.story(7) == [
        "TimerFired",
        "DTScheduled",
        "WorkflowExecutionSignaled",
        "ExternalWorkflowExecutionSignaled",
    ]
    assert b.last("WorkflowExecutionSignaled")["externalInitiatedEventId"] == 5


def test_a_run_can_ask_another_to_cancel():
    b = family()
    b.decide(cancel_run("c"))
    assert b.story()[-2:] == ["ExternalWorkflowExecutionCancelRequested", "DTScheduled"]
    assert b.last("WorkflowExecutionCancelRequested", "c")["externalWorkflowExecution"]["workflowId"] == "w"
    assert b.describe("c")["executionInfo"]["cancelRequested"]


@pytest.mark.parametrize("send", [signal, cancel_run])
def test_a_request_to_an_unknown_run_fails_after_it_is_initiated(send):
    b = started()
    request = send("w", runId="another", control="k")
    b.decide(request)
    name = request["decisionType"]
    assert b.story(5) == [
        f"{name}Initiated",
        f"{name}Failed:UNKNOWN_EXTERNAL_WORKFLOW_EXECUTION",
        "DTScheduled",
    ]
    assert b.last(f"{name}Failed").items() >= {"initiatedEventId": 5, "control": "k"}.items()


@pytest.mark.parametrize(("follows", "initiated_id"), [(False, 0), (True, 5)])
def test_a_throttled_signal_is_not_delivered(follows, initiated_id):
    rates = {"SignalExternalWorkflowExecution": Rate(0, 0)}
    b = started(decision_rates=rates, external_refusal_follows_initiated=follows)
    b.decide(signal("w"))
    assert b.last("SignalExternalWorkflowExecutionFailed")["initiatedEventId"] == initiated_id
    assert "WorkflowExecutionSignaled" not in b.story()


def test_an_event_can_be_made_to_wake_nobody():
    b = started(silent_events=frozenset({"ExternalWorkflowExecutionSignaled"}))
    b.start("x")
    b.decide(signal("x"))
    assert b.story()[-1] == "ExternalWorkflowExecutionSignaled"


def test_deliveries_can_take_time_and_be_reordered():
    b = started(delivery_seconds=2)
    b.decide(child("first"), child("second"))
    late = b.swf.pending_deliveries()[1]
    b.swf.deliver(late)
    with pytest.raises(ValueError, match="arrived already"):
        b.swf.deliver(late)
    b.wait(2)
    assert [run.workflow_id for run in b.swf.runs()] == ["w", "second", "first"]
