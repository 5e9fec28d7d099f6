"""History events and decisions.

Both stay the dictionaries that they are on the wire, so an attribute or type that SWF adds later
passes through whole. Timestamps are epoch seconds.
"""

import functools
from typing import Any, TypeAlias

Event: TypeAlias = dict[str, Any]
Decision: TypeAlias = dict[str, Any]

CLOSE_STATUS = {
    "WorkflowExecutionCompleted": "COMPLETED",
    "WorkflowExecutionFailed": "FAILED",
    "WorkflowExecutionCanceled": "CANCELED",
    "WorkflowExecutionTerminated": "TERMINATED",
    "WorkflowExecutionContinuedAsNew": "CONTINUED_AS_NEW",
    "WorkflowExecutionTimedOut": "TIMED_OUT",
}
"""The events that close a run, and the status that each leaves."""

CLOSING_DECISIONS = frozenset(
    {
        "CompleteWorkflowExecution",
        "FailWorkflowExecution",
        "CancelWorkflowExecution",
        "ContinueAsNewWorkflowExecution",
    }
)


@functools.lru_cache(maxsize=256)
def event_key(event_type: str) -> str:
    """The member of an event that holds its attributes."""
    return f"{event_type[:1].lower()}{event_type[1:]}EventAttributes"


def decision_key(decision_type: str) -> str:
    """The member of a decision that holds its attributes."""
    return f"{decision_type[:1].lower()}{decision_type[1:]}DecisionAttributes"


def attributes(event: Event) -> dict[str, Any]:
    """An event's attributes; empty if it has none, as some of moto's do."""
    return event.get(event_key(event["eventType"])) or {}


def decision(decision_type: str, /, **members: Any) -> Decision:
    """Build a decision, leaving out the members that are None."""
    present = {name: value for name, value in members.items() if value is not None}
    return {"decisionType": decision_type, decision_key(decision_type): present}
