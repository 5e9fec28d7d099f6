"""Pairs the events that open, start and end activities, Lambda tasks, timers and children."""

import re
from collections.abc import Callable
from typing import Any

from swfkit.protocol import stored
from swfkit.protocol.fields import split_try
from swfkit.timeline.contents import failure_of, parse, split_input, timeout_of
from swfkit.timeline.model import Link, Span, SpanKind, SpanStatus

Values = dict[str, Any]

_GENERATED_ID = re.compile(r"-(?:0|[0-9a-f]{16})-\d+$")
_STARTS = {"ActivityTaskStarted", "LambdaFunctionStarted", "ChildWorkflowExecutionStarted"}
_OUTCOMES: dict[str, SpanStatus] = {
    "Completed": "completed",
    "Failed": "failed",
    "TimedOut": "timed out",
    "Canceled": "canceled",
    "Terminated": "terminated",
}
_ENDS: dict[str, SpanStatus] = {
    prefix + suffix: status
    for prefix in ("ActivityTask", "LambdaFunction", "ChildWorkflowExecution")
    for suffix, status in _OUTCOMES.items()
} | {"StartLambdaFunctionFailed": "failed", "StartChildWorkflowExecutionFailed": "failed"}


def name_in(values: Values, member: str) -> str | None:
    """The name of the type or task list under `member`."""
    name: str | None = (values.get(member) or {}).get("name")
    return name


def link_in(execution: Values | None) -> Link | None:
    """The run that has its `workflowId` and `runId` in `execution`."""
    if not execution or not execution.get("workflowId"):
        return None
    return Link(execution["workflowId"], execution.get("runId") or None)


class Spans:
    """The spans of one run, in the order in which they opened."""

    def __init__(self) -> None:
        self.all: list[Span] = []
        self.open: dict[int, Span] = {}
        """By the event that opened each."""
        self._open_by_id: dict[tuple[SpanKind, str], Span] = {}
        self._last_try: dict[str, Span] = {}
        self._own_timers: set[str] = set()

    def read(self, kind: str, values: Values, event_id: int, time: float) -> bool:
        """Apply an event. False if it concerns no span."""
        if handler := _HANDLERS.get(kind):
            handler(self, values, event_id, time)
            return True
        if kind not in _STARTS and kind not in _ENDS:
            return False
        span = self.open.get(values.get("scheduledEventId") or values.get("initiatedEventId") or 0)
        if span is None:
            return False
        span.link = link_in(values.get("workflowExecution")) or span.link
        if kind in _STARTS:
            span.status, span.started, span.worker = "running", time, values.get("identity")
            return True
        self._end(span, _ENDS[kind], time)
        span.result = values.get("result")
        if kind.startswith("Start"):
            span.failure = stored.Failure(values.get("cause") or kind, values.get("message") or "")
        elif span.status == "failed":
            span.failure = failure_of(values)
        else:
            span.details = values.get("details")
            span.failure = timeout_of(values) if span.status == "timed out" else None
        return True

    def add_local(self, try_id: str, details: str | None, event_id: int, began: float, time: float) -> None:
        """Add a local activity. History knows only the decision task that it ran in."""
        known = parse(details, stored.LocalRecord)
        record = known or stored.LocalRecord(result=details)
        name = _GENERATED_ID.sub("", split_try(try_id)[0])
        span = Span(kind="local", event_id=event_id, id=try_id, name=name, scheduled=began, started=began)
        span.input, meta = split_input(record.input, stored.ActivityMeta)
        span.result, span.failure = record.result, record.failure
        self._open_try(span, try_id, meta)
        status: SpanStatus = (
            "failed" if record.failure else "canceled" if span.result is None else "completed"
        )
        self._end(span, status if known else "unknown", time)

    def request_cancel(self, kind: SpanKind, span_id: str, time: float) -> None:
        """Note that the open span with this id, if there is one, was asked to stop."""
        if (span := self._open_by_id.get((kind, span_id))) and span.cancel_requested is None:
            span.cancel_requested = time

    def close(self, time: float) -> None:
        """The run closed. Its activities and children may carry on, but history says no more of them."""
        for span in list(self.open.values()):
            self._end(span, "canceled" if span.due is not None else "abandoned", time)

    def _open(self, span: Span) -> None:
        self.all.append(span)
        self.open[span.event_id] = self._open_by_id[span.kind, span.id] = span

    def _open_try(self, span: Span, try_id: str, meta: stored.ActivityMeta | None = None) -> None:
        call, number = split_try(try_id)
        before = self._last_try.get(call)
        # Other libraries retry under the same id.
        if before and before.failure and before.name == span.name and (number > 1 or meta is None):
            span.attempt, span.last_error = _next_attempt(before), before.failure
        if meta is not None:
            span.attempt = meta.attempt
        self._last_try[call] = span
        self._open(span)

    def _end(self, span: Span, status: SpanStatus, time: float) -> None:
        span.status, span.ended = status, time
        self.open.pop(span.event_id, None)
        self._open_by_id.pop((span.kind, span.id), None)

    def _activity(self, values: Values, event_id: int, time: float) -> None:
        span = _typed("activity", values, "activityType", values.get("activityId"), event_id, time)
        span.input, meta = split_input(values.get("input"), stored.ActivityMeta)
        self._open_try(span, span.id, meta)

    def _lambda(self, values: Values, event_id: int, time: float) -> None:
        span_id, name = values.get("id") or "", values.get("name") or ""
        span = Span(kind="lambda", event_id=event_id, id=span_id, name=name, scheduled=time)
        span.input, meta = split_input(values.get("input"), stored.ActivityMeta)
        self._open_try(span, span.id, meta)

    def _child(self, values: Values, event_id: int, time: float) -> None:
        span = _typed("child", values, "workflowType", values.get("workflowId"), event_id, time)
        span.input, _ = split_input(values.get("input"), stored.WorkflowMeta)
        span.link = link_in(values)
        control = values.get("control") or ""
        self._open_try(span, control if _GENERATED_ID.search(split_try(control)[0]) else span.id)

    def _activity_cancel(self, values: Values, event_id: int, time: float) -> None:
        self.request_cancel("activity", values.get("activityId") or "", time)

    def _timer(self, values: Values, event_id: int, time: float) -> None:
        timer_id = values.get("timerId") or ""
        if timer_id.startswith(stored.RESERVED):
            self._own_timers.add(timer_id)
            return
        span = Span(kind="timer", event_id=event_id, id=timer_id, name=timer_id, scheduled=time)
        span.status, span.started, span.due = "running", time, due_time(values, time)
        call, number = split_try(timer_id)
        if number > 1 and (before := self._last_try.get(call)):
            span.kind, span.name = "backoff", before.name
            span.attempt, span.last_error = _next_attempt(before), before.failure
        self._open(span)

    def _end_timer(self, timer_id: str, status: SpanStatus, time: float) -> None:
        self._own_timers.discard(timer_id)
        if span := self._open_by_id.get(("timer", timer_id)) or self._open_by_id.get(("backoff", timer_id)):
            self._end(span, status, time)

    def _timer_fired(self, values: Values, event_id: int, time: float) -> None:
        self._end_timer(values.get("timerId") or "", "completed", time)

    def _timer_canceled(self, values: Values, event_id: int, time: float) -> None:
        timer_id = values.get("timerId")
        if timer_id is None and not self._own_timers:
            # moto does not say which timer, so only a lone one can be told.
            timers = (span.id for span in self.open.values() if span.due is not None)
            first, second = next(timers, None), next(timers, None)
            timer_id = first if second is None else None
        self._end_timer(timer_id or "", "canceled", time)


def due_time(values: Values, time: float) -> float:
    """When the timer of a `TimerStarted` event fires."""
    seconds = str(values.get("startToFireTimeout"))
    return time + (int(seconds) if seconds.isdecimal() else 0)


def _next_attempt(before: Span) -> int:
    return before.attempt + (0 if before.failure and before.failure.excuse else 1)


def _typed(kind: SpanKind, values: Values, member: str, id: str | None, event_id: int, time: float) -> Span:
    return Span(
        kind=kind,
        event_id=event_id,
        id=id or "",
        name=name_in(values, member) or "",
        version=(values.get(member) or {}).get("version"),
        task_list=name_in(values, "taskList"),
        scheduled=time,
    )


_HANDLERS: dict[str, Callable[[Spans, Values, int, float], None]] = {
    "ActivityTaskScheduled": Spans._activity,
    "ActivityTaskCancelRequested": Spans._activity_cancel,
    "LambdaFunctionScheduled": Spans._lambda,
    "StartChildWorkflowExecutionInitiated": Spans._child,
    "TimerStarted": Spans._timer,
    "TimerFired": Spans._timer_fired,
    "TimerCanceled": Spans._timer_canceled,
    "TimerCancelled": Spans._timer_canceled,  # moto's spelling
}
