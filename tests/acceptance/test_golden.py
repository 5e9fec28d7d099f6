"""Stored histories keep their meaning, and the engine knows all of botocore's model."""

import json

import botocore.session
import pytest

from swfkit import NondeterminismError
from swfkit.protocol import stored
from swfkit.protocol.events import attributes
from swfkit.replay.routes import ROUTES
from swfkit.timeline import load_history
from tests.golden.check import FILES, FOLDER, check

MODEL = botocore.session.get_session().get_service_model("swf")
EVENT_OF_DECISION = {
    "ScheduleActivityTask": "ActivityTaskScheduled",
    "RequestCancelActivityTask": "ActivityTaskCancelRequested",
    "CompleteWorkflowExecution": "WorkflowExecutionCompleted",
    "FailWorkflowExecution": "WorkflowExecutionFailed",
    "CancelWorkflowExecution": "WorkflowExecutionCanceled",
    "ContinueAsNewWorkflowExecution": "WorkflowExecutionContinuedAsNew",
    "RecordMarker": "MarkerRecorded",
    "StartTimer": "TimerStarted",
    "CancelTimer": "TimerCanceled",
    "SignalExternalWorkflowExecution": "SignalExternalWorkflowExecutionInitiated",
    "RequestCancelExternalWorkflowExecution": "RequestCancelExternalWorkflowExecutionInitiated",
    "StartChildWorkflowExecution": "StartChildWorkflowExecutionInitiated",
    "ScheduleLambdaFunction": "LambdaFunctionScheduled",
}


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_golden_history_replays_to_its_result(path):
    check(path)


def test_the_engine_routes_every_event_type():
    assert set(ROUTES) == set(MODEL.shape_for("EventType").enum)


@pytest.mark.parametrize("kind", MODEL.shape_for("DecisionType").enum)
def test_the_engine_has_made_every_kind_of_decision(kind):
    assert any(f'"{EVENT_OF_DECISION[kind]}"' in path.read_text() for path in FILES)


@pytest.mark.parametrize("name", [name for name in vars(stored) if name.endswith(("_TIMER", "_MARKER"))])
def test_the_histories_hold_every_reserved_timer_and_marker(name):
    assert any(f'"{getattr(stored, name)}' in path.read_text() for path in FILES)


def changed(tmp_path, change):
    events = load_history(FOLDER / "activities-1.json")
    change(events)
    (path := tmp_path / "changed.json").write_text(json.dumps({"events": events}))
    return path


def test_an_event_type_or_attribute_from_the_future_is_passed_over(tmp_path):
    def change(events):
        for event in events:
            attributes(event)["novelty"] = {"any": ["thing"]}
            if event["eventType"] == "ActivityTaskStarted":
                event["eventType"] = "ActivityTaskTeleported"

    check(changed(tmp_path, change))


@pytest.mark.parametrize(
    ("kind", "member", "error"),
    [
        ("ActivityTaskScheduled", "activityId", NondeterminismError),
        ("WorkflowExecutionCompleted", "result", AssertionError),
    ],
)
def test_the_check_notices_another_command_or_result(tmp_path, kind, member, error):
    def change(events):
        attributes(next(event for event in events if event["eventType"] == kind))[member] = "other"

    with pytest.raises(error):
        check(changed(tmp_path, change))
