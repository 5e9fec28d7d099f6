"""Histories saved to files, by swfkit or the AWS CLI."""

import json
import os
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import msgspec

from swfkit.errors import PayloadError
from swfkit.protocol.events import Event, event_key

_SAVE = "Save one with `swfkit history ID --json` or `aws swf get-workflow-execution-history`."
_YEAR_9000 = 221_845_392_000


class _Head(msgspec.Struct, rename="camel"):
    event_id: Annotated[int, msgspec.Meta(ge=1)]
    event_type: Annotated[str, msgspec.Meta(min_length=1)]
    event_timestamp: float | str


def load_history(path: str | os.PathLike[str]) -> list[Event]:
    """The events in a file, oldest first, with timestamps as epoch seconds.

    Raises `PayloadError` for a file that cannot be read or that lacks some of its events.
    """
    try:
        document = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise PayloadError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise PayloadError(f"{path} is not valid JSON: {error}. {_SAVE}") from None
    try:
        return _events(document)
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise PayloadError(f"{path} is not a usable history: {error}. {_SAVE}") from None


def _events(document: Any) -> list[Event]:
    if isinstance(document, dict):
        if document.get("nextPageToken") or document.get("NextToken"):
            raise ValueError("it has a page token, so it is only a part (drop --max-items and --no-paginate)")
        document = document.get("events")
    if not isinstance(document, list) or not document:
        raise ValueError('it has no "events"')
    msgspec.convert(document, list[_Head])
    msgspec.json.encode(document)  # Refuses half a surrogate pair, which is not text.
    events: list[Event] = sorted(document, key=lambda event: event["eventId"])
    for expected, event in enumerate(events, 1):
        if event["eventId"] != expected:
            found = event["eventId"]
            raise ValueError(f"event {expected} is missing" if found > expected else f"event {found} repeats")
        try:
            event["eventTimestamp"] = _seconds(event["eventTimestamp"])
            _check_attributes(event.get(event_key(event["eventType"])))
        except (ValueError, msgspec.ValidationError) as error:
            raise ValueError(f"event {expected}: {error}") from None
    return events


def _seconds(timestamp: float | str) -> float:
    if isinstance(timestamp, str):
        moment = datetime.fromisoformat(timestamp)
        if moment.tzinfo is None:
            raise ValueError(f"the timestamp {timestamp!r} has no time zone")
        timestamp = moment.timestamp()
    if not 0 <= timestamp < _YEAR_9000:
        raise ValueError(f"the timestamp {timestamp} is not in epoch seconds")
    return timestamp


def _check_attributes(values: Any) -> None:
    for name, value in msgspec.convert(values or {}, dict[str, Any]).items():
        try:
            msgspec.convert(value, _type_of(name))
        except msgspec.ValidationError as error:
            raise ValueError(f"{name}: {error}") from None


def _type_of(name: str) -> Any:
    """The type of an attribute. SWF's names are regular enough to tell."""
    if name.endswith("EventId"):
        return int
    if name in ("taskList", "workflowType", "activityType") or name.lower().endswith("workflowexecution"):
        return _NAMES
    if name == "tagList":
        return _TAGS
    return _TEXT if name in _TEXTS or name.endswith(("Id", "Name", "Type")) else Any


_NAMES = dict[str, str] | None
_TAGS = list[str | None] | None
_TEXT = str | None
_TEXTS = frozenset(
    {"input", "result", "details", "reason", "control", "executionContext", "identity"}
    | {"cause", "message", "id", "name"}
)
