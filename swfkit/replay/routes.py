"""What each type of event means to the engine."""

from enum import Enum, auto
from typing import NamedTuple

from swfkit.protocol.events import event_key
from swfkit.replay import outbox
from swfkit.replay.outbox import Quota


class Role(Enum):
    """How an event is handled."""

    IGNORED = auto()
    TASK_STARTED = auto()
    TASK_COMPLETED = auto()
    ACCEPTED = auto()
    """A decision's own event. It is matched with the outbox as soon as it is read."""
    REFUSED = auto()
    """Matched likewise, then delivered like an outcome. With a link, it is only an outcome."""
    OUTCOME = auto()
    """Ends the command that its link names."""
    PROGRESS = auto()
    """Goes to that command without ending it."""
    TIMER_FIRED = auto()
    RUN_STARTED = auto()
    SIGNAL = auto()
    CANCEL = auto()
    CLOSE_REFUSED = auto()
    CLOSED = auto()
    """By a decision."""


class Route(NamedTuple):
    """An event type's role, and where its facts are."""

    role: Role
    key: str
    quota: Quota | None = None
    id_member: str = ""
    link: str = ""
    verb: str = ""


ROUTES: dict[str, Route] = {}


def _route(role: Role, *types: str, link: str = "") -> None:
    ROUTES.update({name: Route(role, event_key(name), link=link) for name in types})


def _decision(quota: Quota, id_member: str, verb: str, accepted: str, refused: str, link: str = "") -> None:
    ROUTES[accepted] = Route(Role.ACCEPTED, event_key(accepted), quota, id_member, "", verb)
    ROUTES[refused] = Route(Role.REFUSED, event_key(refused), quota, id_member, link, verb)


_decision(outbox.ACTIVITIES, "activityId", "scheduled", "ActivityTaskScheduled", "ScheduleActivityTaskFailed")
_decision(
    outbox.ACTIVITY_CANCELS,
    "activityId",
    "cancelled",
    "ActivityTaskCancelRequested",
    "RequestCancelActivityTaskFailed",
)
_decision(outbox.LAMBDAS, "id", "invoked", "LambdaFunctionScheduled", "ScheduleLambdaFunctionFailed")
_decision(outbox.TIMERS, "timerId", "started the timer", "TimerStarted", "StartTimerFailed")
_decision(outbox.MARKERS, "markerName", "recorded the marker", "MarkerRecorded", "RecordMarkerFailed")
for _quota, _verb, _name in (
    (outbox.CHILDREN, "started the child", "StartChildWorkflowExecution"),
    (outbox.SIGNALS, "signalled the run", "SignalExternalWorkflowExecution"),
    (outbox.RUN_CANCELS, "cancelled the run", "RequestCancelExternalWorkflowExecution"),
):
    _decision(_quota, "control", _verb, f"{_name}Initiated", f"{_name}Failed", "initiatedEventId")

_route(
    Role.OUTCOME,
    *(f"ActivityTask{end}" for end in ("Completed", "Failed", "TimedOut", "Canceled")),
    *(f"LambdaFunction{end}" for end in ("Completed", "Failed", "TimedOut")),
    "StartLambdaFunctionFailed",
    link="scheduledEventId",
)
_route(
    Role.OUTCOME,
    *(
        f"ChildWorkflowExecution{end}"
        for end in ("Completed", "Failed", "TimedOut", "Canceled", "Terminated")
    ),
    "ExternalWorkflowExecutionSignaled",
    "ExternalWorkflowExecutionCancelRequested",
    link="initiatedEventId",
)
_route(Role.PROGRESS, "ChildWorkflowExecutionStarted", link="initiatedEventId")
_route(Role.TIMER_FIRED, "TimerFired")
_route(Role.TASK_STARTED, "DecisionTaskStarted")
_route(Role.TASK_COMPLETED, "DecisionTaskCompleted")
_route(Role.RUN_STARTED, "WorkflowExecutionStarted")
_route(Role.SIGNAL, "WorkflowExecutionSignaled")
_route(Role.CANCEL, "WorkflowExecutionCancelRequested")
_route(
    Role.CLOSED, *(f"WorkflowExecution{end}" for end in ("Completed", "Failed", "Canceled", "ContinuedAsNew"))
)
_route(
    Role.CLOSE_REFUSED,
    *(f"{close}WorkflowExecutionFailed" for close in ("Complete", "Fail", "Cancel", "ContinueAsNew")),
)
_route(
    Role.IGNORED,
    "DecisionTaskScheduled",
    "DecisionTaskTimedOut",
    "ActivityTaskStarted",
    "LambdaFunctionStarted",
    "TimerCanceled",
    "CancelTimerFailed",
    "WorkflowExecutionTerminated",
    "WorkflowExecutionTimedOut",
)
