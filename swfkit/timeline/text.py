"""A timeline as plain text, and the phrases that the command line and the web page share."""

import re

from swfkit.protocol.stored import Failure
from swfkit.timeline.model import DecisionTask, Mark, Span, Stall
from swfkit.timeline.reader import Timeline

_UNSAFE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
_UNITS = (("d", 86_400, "h", 3_600), ("h", 3_600, "m", 60), ("m", 60, "s", 1))
_NAME_COLUMN = 44


def printable(text: str) -> str:
    """`text` with control characters and bidi overrides spelt out. Line feeds and tabs stay."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: str, width: int = 100) -> str:
    """The printable start of `text`, on one line of at most `width` characters."""
    line = printable(text[: width + 1]).replace("\n", " ").replace("\t", " ")
    return line if len(line) <= width else f"{line[: width - 3]}..."


def duration(seconds: float) -> str:
    """A length of time in at most two units: `40ms`, `1.5s`, `3m 20s`, `2d 4h`."""
    seconds = max(0, round(seconds, 3))
    if 0 < seconds < 1:
        return f"{seconds * 1000:.0f}ms"
    for large, large_size, small, small_size in _UNITS:
        if round(seconds) >= large_size:
            count, rest = divmod(round(seconds), large_size)
            return f"{count}{large}" + (f" {rest // small_size}{small}" if rest >= small_size else "")
    return f"{round(seconds, 1):g}s"


def headline(failure: Failure) -> str:
    """A failure's type and message. Not yet printable."""
    parts = (failure.type, failure.message) if failure.type != "ApplicationError" else (failure.message,)
    return ": ".join(part for part in parts if part)


def explain(failure: Failure) -> str:
    """A failure's headline and, on further lines, its traceback and causes. Not yet printable."""
    lines = [headline(failure), *failure.traceback.splitlines()]
    if isinstance(failure.data, str) and failure.data != failure.message:
        lines += failure.data.splitlines()
    if failure.cause:
        lines.append(f"Caused by {explain(failure.cause)}")
    return "\n".join(lines)


def title(entry: Span | Mark) -> str:
    """What a span or mark is: `activity ship_order (attempt 2)`. Not yet printable."""
    if isinstance(entry, Mark):
        if entry.kind == "stall":
            return entry.name
        target = f"to {entry.link.workflow_id}" if entry.link and entry.kind.endswith("sent") else ""
        return " ".join(part for part in (entry.kind, entry.name, target) if part)
    if entry.kind == "backoff":
        return f"back-off {entry.name}"
    if entry.kind == "timer" and entry.name.startswith("timer"):
        return entry.name
    text = f"{entry.kind} {entry.name}" + (f" {entry.id}" if entry.kind == "child" else "")
    return f"{text} (attempt {entry.attempt})" if entry.attempt > 1 else text


def waits(timeline: Timeline, now: float | None = None) -> list[str]:
    """One printable line for each thing that an open run waits for, as of `now` or its last event."""
    if timeline.closed is not None:
        return []
    now = timeline.updated if now is None else now
    lines = [_stall_wait(timeline.stall, now)] if timeline.stall else []
    if timeline.decision:
        lines.append(_decision_wait(timeline.decision, now))
    lines += [_span_wait(span, now) for span in timeline.waiting]
    if timeline.unsent:
        lines.append(f"room in SWF's quotas for {timeline.unsent:,} more commands")
    return [one_line(line, 500) for line in lines] or ["a signal or a cancel request; nothing else is open"]


def _due(time: float, now: float) -> str:
    return f"in {duration(time - now)}" if time > now else "now"


def _stall_wait(stall: Stall, now: float) -> str:
    need = "a fixed deploy" if stall.status == "stalled" else "a codec's storage or key"
    again = f", next try {_due(stall.retry_at, now)}" if stall.retry_at is not None else ""
    return f"{need}: {stall.status} for {duration(now - stall.since)}{again}; {headline(stall.failure)}"


def _progress(task: Span | DecisionTask, now: float) -> str:
    if task.started is None:
        where = f" on task list {task.task_list}" if task.task_list else ""
        return f"queued{where} for {duration(now - task.scheduled)}"
    return f"running{f' on {task.worker}' if task.worker else ''} for {duration(now - task.started)}"


def _decision_wait(task: DecisionTask, now: float) -> str:
    return f"decision task: {_progress(task, now)}"


def _span_wait(span: Span, now: float) -> str:
    if span.due is None:
        line = f"{title(span)}: {_progress(span, now)}"
    else:
        what = f"attempt {span.attempt}" if span.kind == "backoff" else "fires"
        line = f"{title(span)}: {what} {_due(span.due, now)}"
    if span.cancel_requested is not None:
        line += ", asked to cancel"
    return f"{line}; last error: {headline(span.last_error)}" if span.last_error else line


def _outcome(entry: Span | Mark, now: float) -> str:
    if isinstance(entry, Mark):
        value = headline(entry.failure) if entry.failure else entry.payload
        note = f"({entry.note})" if value and entry.note else entry.note
        return " ".join(part for part in (one_line(value or ""), one_line(note)) if part)
    if entry.due is not None:
        length = duration(entry.due - entry.scheduled)
        if entry.status == "canceled":
            return f"{length}, canceled after {duration(entry.ran_for(now))}"
        return f"{length}, {'fired' if entry.status == 'completed' else 'waiting'}"
    text: str = entry.status
    if entry.ended is not None:
        text += f" after {duration(entry.ran_for(now))}" if entry.started is not None else " unstarted"
        if entry.queued_for(now) >= 1:
            text += f", queued {duration(entry.queued_for(now))}"
    elif entry.cancel_requested is not None:
        text += ", asked to cancel"
    value = headline(entry.failure) if entry.failure else entry.result or entry.details
    return f"{text}: {one_line(value)}" if value and value != "null" else text


def render(timeline: Timeline, now: float | None = None) -> str:
    """A run on a few lines: its steps, its outcome and, as of `now`, what it waits for."""
    status = timeline.stall.status.upper() if timeline.stall else timeline.status
    took = "" if timeline.closed is None else f" after {duration(timeline.closed - timeline.started)}"
    lines = [f"{one_line(timeline.type or 'workflow')}: {status}{took}, {timeline.event_count:,} events"]
    if timeline.input and timeline.input != "{}":
        lines.append(f"  input: {one_line(timeline.input)}")
    rows = [
        (
            duration((entry.time if isinstance(entry, Mark) else entry.scheduled) - timeline.started),
            one_line(title(entry)),
            _outcome(entry, timeline.updated),
        )
        for entry in timeline.entries
    ]
    width = min(_NAME_COLUMN, max((len(name) for _, name, _ in rows), default=0))
    lines += [f"  {'+' + offset:>8}  {name:<{width}}  {outcome}".rstrip() for offset, name, outcome in rows]
    facts = {
        "parent": timeline.parent and timeline.parent.workflow_id,
        "continued from": timeline.continued_from,
        "continued as": timeline.continued_as,
        "state": timeline.state,
        "result": timeline.result,
        "details": timeline.details,
        "unread signals": ", ".join(f"{name} ({count})" for name, count in timeline.unread.items()),
    }
    lines += [f"  {label}: {one_line(value)}" for label, value in facts.items() if value]
    lines += [f"  waiting for {line}" for line in waits(timeline, now)]
    if failure := timeline.stall.failure if timeline.stall else timeline.failure:
        first, *rest = (one_line(line, 500) for line in explain(failure).split("\n"))
        lines += [f"  error: {first}", *(f"    {line}" for line in rest)]
    return "\n".join(lines)
