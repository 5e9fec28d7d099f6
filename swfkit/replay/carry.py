"""Signals that a run left unread, when they did not fit in the next run's input.

The next run's first responses copy them out of the closed run's history into markers, so that its own
history is all that replay ever needs.
"""

import json
from collections.abc import Sequence

import msgspec

from swfkit.errors import PayloadError
from swfkit.payloads.converters import Converter
from swfkit.protocol import stored
from swfkit.protocol.events import Decision, Event, attributes, decision
from swfkit.replay.inbox import Seen

_PART = 20_000
"""Characters in one marker, before codecs."""


def _left_unread(events: Sequence[Event], converter: Converter) -> stored.Carried:
    parts = [
        attributes(event)["details"][1:]
        for event in events
        if event["eventType"] == "MarkerRecorded"
        and attributes(event)["markerName"].startswith(stored.CARRY_MARKER)
    ]
    try:
        inherited = (
            read_parts(parts)
            or converter.read_meta(attributes(events[0]).get("input"), stored.WorkflowMeta).carried
        )
    except PayloadError:
        inherited = None
    seen, signals, unread = Seen(), [], {}
    if inherited:
        seen.times.update(inherited.seen)
        for name, text in inherited.signals:
            seen.note(name, text, events[0]["eventTimestamp"])
            signals.append((name, text))
    for event in events:
        match event["eventType"], attributes(event):
            case "WorkflowExecutionSignaled", signal if seen.is_new(event):
                signals.append((signal["signalName"], signal.get("input", "")))
            case "WorkflowExecutionCancelRequested", _:
                signals.append((stored.CANCEL_SIGNAL, ""))
            case "DecisionTaskCompleted", response:
                context = stored.read_context(response.get("executionContext"))
                unread = context.unread if context else {}
    # Each name is read in order, so the unread ones are the last of their name.
    left = []
    for name, text in reversed(signals):
        if unread.get(name):
            unread[name] -= 1
            left.append((name, text))
    return stored.Carried(left[::-1], seen.recent(events[-1]["eventTimestamp"]))


def markers(previous_run: Sequence[Event], converter: Converter) -> list[Decision]:
    """Every marker that the next run needs. `converter` reads the previous run's input."""
    text = json.dumps(msgspec.to_builtins(_left_unread(previous_run, converter)), separators=(",", ":"))
    parts = [text[start : start + _PART] for start in range(0, len(text), _PART)]
    return [
        decision("RecordMarker", markerName=f"{stored.CARRY_MARKER}{len(parts) - number}", details=f"+{part}")
        for number, part in enumerate(parts, 1)
    ]


def read_parts(parts: Sequence[str]) -> stored.Carried | None:
    """What a run's markers hold."""
    return msgspec.json.decode("".join(parts), type=stored.Carried) if parts else None
