"""A timeline as the rows that the browser draws."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from swfkit.timeline import Mark, Span, Timeline
from swfkit.timeline.text import duration, one_line

_TONES = {
    "busy": ("open", "queued", "running"),
    "good": ("completed", "resumed"),
    "bad": ("failed", "timed out", "terminated", "stalled", "stall", "failed decision"),
    "warn": ("canceled", "delayed", "cancel request", "cancel sent", "decision timeout"),
    "message": ("signal", "signal sent", "reply"),
}
_TONE_OF = {word: tone for tone, words in _TONES.items() for word in words}


class Row(msgspec.Struct, omit_defaults=True):
    """One line of the chart. `key` finds its span or mark again."""

    key: str
    event: int
    shape: Literal["ran", "wait", "moment"]
    name: str
    note: str
    status: str
    tone: str
    length: str
    begin: float
    started: float | None = None
    ended: float | None = None
    asked: float | None = None


def words(status: str) -> str:
    """One of SWF's statuses in plain words."""
    return status.lower().replace("_", " ")


def tone(status: str) -> str:
    """The name of the colour for a run's or span's status, or for a kind of mark."""
    return _TONE_OF.get(words(status), "quiet")


def rows(timeline: Timeline, now: float, since: float = 0) -> list[Row]:
    """The rows that are open, or that changed at or after `since`."""
    spans = enumerate(timeline.spans)
    return [span_row(s, now, f"s{i}") for i, s in spans if s.ended is None or s.ended >= since] + [
        mark_row(mark, f"m{i}") for i, mark in enumerate(timeline.marks) if mark.time >= since
    ]


def find(timeline: Timeline, key: str) -> Span | Mark | None:
    """The span or mark behind a row."""
    entries: Sequence[Span | Mark] = timeline.spans if key.startswith("s") else timeline.marks
    index = key[1:10]
    return entries[int(index)] if index.isdecimal() and int(index) < len(entries) else None


def span_row(span: Span, now: float, key: str = "") -> Row:
    """A span as of `now`."""
    status: str = span.status
    name, colour = span.name, tone(status)
    note: str = "" if span.kind == "activity" else span.kind
    length = duration(span.ran_for(now)) if status in ("completed", "running") else status
    if span.kind == "timer":
        name, note = f"Timer {duration((span.due or 0) - span.scheduled)}", span.id
    elif span.kind == "backoff":
        name, note = "Back-off", span.name
    elif span.attempt > 1:
        note = f"{note} attempt {span.attempt}".strip()
    if span.due is not None:
        status = {"completed": "fired", "running": "waiting"}.get(status, status)
        colour = "busy" if span.ended is None else "quiet"
        if span.ended is None:
            length = f"in {duration(span.due - now)}"
    shape: Literal["ran", "wait"] = "ran" if span.due is None else "wait"
    times = (span.scheduled, span.started, span.ended, span.cancel_requested)
    return Row(key, span.event_id, shape, one_line(name), one_line(note), status, colour, length, *times)


def mark_row(mark: Mark, key: str = "") -> Row:
    """A mark."""
    name, note = (mark.name, mark.kind) if mark.name else (mark.kind.capitalize(), "")
    if mark.kind == "stall":
        name, note = mark.name.capitalize(), mark.failure.type if mark.failure else ""
    colour = "bad" if mark.failure else tone(mark.kind)
    when = (mark.time, mark.time, mark.time)
    return Row(key, mark.event_id, "moment", one_line(name), one_line(note), mark.kind, colour, "", *when)
