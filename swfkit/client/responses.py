"""What the newest events of a history say. Every function takes events newest first."""

from collections.abc import Iterator

from swfkit.protocol import stored
from swfkit.protocol.events import CLOSE_STATUS, Event, attributes


def close(events: list[Event]) -> Event | None:
    """The event that closed the run. moto goes on writing events after it."""
    return next((event for event in events if event["eventType"] in CLOSE_STATUS), None)


def successor(events: list[Event]) -> str | None:
    """The id of the run that this one continued as."""
    closing = close(events)
    return attributes(closing).get("newExecutionRunId") if closing else None


def _responses(events: list[Event]) -> Iterator[Event]:
    return (event for event in events if event["eventType"] == "DecisionTaskCompleted")


def last_response(events: list[Event]) -> Event | None:
    """The newest DecisionTaskCompleted."""
    return next(_responses(events), None)


def is_marker(event: Event, name: str) -> bool:
    """Whether an event records the marker of this name."""
    return bool(event["eventType"] == "MarkerRecorded" and attributes(event).get("markerName") == name)


def context(response: Event) -> stored.Context:
    """The context of a response; an empty one if another library wrote it."""
    return stored.read_context(attributes(response).get("executionContext")) or stored.Context(stored.FORMAT)


def effective(events: list[Event]) -> Iterator[Event]:
    """The responses that are not void, so that their state and replies count."""
    closing = close(events)
    closer = attributes(closing).get("decisionTaskCompletedEventId") if closing else None
    return (e for e in _responses(events) if not stored.is_void(context(e), e["eventId"], closer))


def stall(events: list[Event]) -> stored.Context | None:
    """The context of the last response, if that stalled and the run is open."""
    response = last_response(events)
    if response is None or close(events) or context(response).status != "stalled":
        return None
    return context(response)


def awaits_decision(events: list[Event]) -> bool:
    """Whether a decision task is scheduled or started. `events` must reach the newest one's scheduling."""
    response = last_response(events)
    answered = attributes(response).get("scheduledEventId", 0) if response else 0
    return any(e["eventType"] == "DecisionTaskScheduled" and e["eventId"] > answered for e in events)


def show_progress(events: list[Event]) -> bool:
    """Whether `events` reach back far enough to tell if the run is closed, stalled for now, or neither."""
    if close(events) or awaits_decision(events):
        return True
    response = last_response(events)
    if response is None:
        return False
    # A task that is scheduled while another is open comes before that one's response.
    return not stall(events) or events[-1]["eventId"] <= attributes(response).get("startedEventId", 0)
