"""A run as people think of it, read from its events."""

from collections.abc import Callable, Iterable
from typing import Self

from swfkit.payloads.envelopes import unseal
from swfkit.protocol import stored
from swfkit.protocol.events import CLOSE_STATUS, Event, attributes
from swfkit.timeline.contents import failure_of, parse, split_input, termination_of, timeout_of
from swfkit.timeline.model import DecisionTask, Link, Mark, MarkKind, Span, Stall
from swfkit.timeline.spans import Spans, Values, due_time, link_in, name_in

_TARGETS = ("activityId", "timerId", "workflowId", "markerName", "id")


class Timeline:
    """What a run did and what it waits for. Times are epoch seconds, and payloads are text."""

    def __init__(self) -> None:
        self.type = ""
        self.version = ""
        self.task_list: str | None = None
        self.tags: list[str] = []
        self.input: str | None = None
        """Without swfkit's `"$"`."""
        self.status = "OPEN"
        """`OPEN`, or SWF's close status."""
        self.started = 0.0
        self.updated = 0.0
        """The time of the last event that counts."""
        self.closed: float | None = None
        self.result: str | None = None
        self.failure: stored.Failure | None = None
        """Why the run failed, timed out or was terminated."""
        self.details: str | None = None
        """What came with a cancellation."""
        self.cancel_requested: float | None = None
        self.parent: Link | None = None
        self.continued_from: str | None = None
        """The id of the run that this one continues."""
        self.continued_as: str | None = None
        """The id of the run that continues this one."""
        self.marks: list[Mark] = []
        self.stall: Stall | None = None
        self.state: str | None = None
        """The JSON of what the workflow last published."""
        self.unread: dict[str, int] = {}
        """How many signals of each name the run closed without reading. Continue-as-new loses none."""
        self.unsent = 0
        """Commands that quotas are holding back."""
        self.foreign = False
        """Whether the latest decision came from a library other than swfkit."""
        self.event_count = 0
        self._spans = Spans()
        self._decisions: dict[int, DecisionTask] = {}
        self._decided_from = 0.0
        self._void: tuple[stored.Context, int, list[tuple[Values, int, float]]] | None = None
        """The context, event and markers of a response that counts only if it closes the run."""
        self._requests: dict[str, str] = {}
        self._carry_parts: list[str] = []
        self._stall_due = 0.0

    @classmethod
    def read(cls, events: Iterable[Event]) -> Self:
        """Read a history, oldest event first. Pass it through `decode_events` if codecs are in use."""
        timeline = cls()
        timeline.extend(events)
        return timeline

    def extend(self, events: Iterable[Event]) -> None:
        """Read the events that follow those read so far."""
        for event in events:
            self.event_count += 1
            if self.closed is not None:
                continue  # moto's timers fire after the close.
            kind, values = event["eventType"], attributes(event)
            event_id = event.get("eventId", self.event_count)
            time = self.updated = event.get("eventTimestamp", self.updated)
            if kind == "TimerStarted":
                self._stall_timer(values, time)
            if handler := _HANDLERS.get(kind):
                handler(self, values, event_id, time)
            elif kind in CLOSE_STATUS:
                self._close(CLOSE_STATUS[kind], values, time)
            elif not self._spans.read(kind, values, event_id, time) and kind.endswith("Failed"):
                self._refused(kind, values, event_id, time)

    @property
    def spans(self) -> list[Span]:
        """Every attempt, timer and child, oldest first. swfkit's own timers are left out."""
        return self._spans.all

    @property
    def waiting(self) -> list[Span]:
        """The spans that are open now."""
        return list(self._spans.open.values())

    @property
    def decision(self) -> DecisionTask | None:
        """The decision task that is being worked on or, failing that, waits for a worker."""
        return next(iter(self._decisions.values()), None)

    @property
    def entries(self) -> list[Span | Mark]:
        """Spans and marks together, in history order."""
        entries: list[Span | Mark] = [*self.spans, *self.marks]
        return sorted(entries, key=lambda entry: entry.event_id)

    def _mark(self, kind: MarkKind, event_id: int, time: float, name: str | None = None) -> Mark:
        self.marks.append(Mark(kind=kind, event_id=event_id, time=time, name=name or ""))
        return self.marks[-1]

    def _start(self, values: Values, event_id: int, time: float) -> None:
        self.type = name_in(values, "workflowType") or ""
        self.version = (values.get("workflowType") or {}).get("version") or ""
        self.task_list = name_in(values, "taskList")
        self.tags = [tag for tag in values.get("tagList") or () if tag]  # SWF has returned null tags.
        self.started = time
        self.parent = link_in(values.get("parentWorkflowExecution"))
        self.continued_from = values.get("continuedExecutionRunId") or None
        self.input, meta = split_input(values.get("input"), stored.WorkflowMeta)
        self._carried(meta.carried if meta else None, event_id, time)

    def _carried(self, carried: stored.Carried | None, event_id: int, time: float) -> None:
        note = "carried over" if self.continued_from else "sent with the start"
        for name, payload in carried.signals if carried else ():
            if name == stored.CANCEL_SIGNAL:
                self._cancel_requested({"cause": note}, event_id, time)
            else:
                self._signal({"signalName": name, "input": payload}, event_id, time, note)

    def _close(self, status: str, values: Values, time: float) -> None:
        if self._void and not stored.is_void(*self._void[:2], values.get("decisionTaskCompletedEventId")):
            context, _, markers = self._void
            self._void = None
            self._accept(context)
            for marker in markers:
                self._marker(*marker)
        self.status, self.closed, self.stall, self.unsent = status, time, None, 0
        self.result = values.get("result")
        self.continued_as = values.get("newExecutionRunId")
        if self.continued_as:
            self.unread = {}
        if status == "FAILED":
            self.failure = failure_of(values)
        elif status == "TIMED_OUT":
            self.failure = timeout_of(values)
        elif status == "TERMINATED":
            self.failure = termination_of(values)
        else:
            self.details = values.get("details")
        self._decisions.clear()
        self._spans.close(time)

    def _signal(self, values: Values, event_id: int, time: float, note: str = "") -> None:
        mark = self._mark("signal", event_id, time, values.get("signalName"))
        mark.link, mark.note = link_in(values.get("externalWorkflowExecution")), note
        if values.get("input") is not None:
            signal_id, mark.payload = unseal(values["input"])
            if signal_id is not None:
                if signal_id in self._requests:
                    mark.note = "duplicate"
                self._requests[signal_id] = mark.name

    def _cancel_requested(self, values: Values, event_id: int, time: float) -> None:
        if self.cancel_requested is None:
            self.cancel_requested = time
        mark = self._mark("cancel request", event_id, time)
        mark.link, mark.note = link_in(values.get("externalWorkflowExecution")), values.get("cause") or ""

    def _signal_sent(self, values: Values, event_id: int, time: float) -> None:
        mark = self._mark("signal sent", event_id, time, values.get("signalName"))
        mark.link = link_in(values)
        mark.payload = unseal(values["input"])[1] if values.get("input") else None

    def _cancel_sent(self, values: Values, event_id: int, time: float) -> None:
        self._mark("cancel sent", event_id, time).link = link_in(values)
        self._spans.request_cancel("child", values.get("workflowId") or "", time)

    def _refused(self, kind: str, values: Values, event_id: int, time: float) -> None:
        target = next((values[member] for member in _TARGETS if values.get(member)), "")
        # swfkit cancels its own timers without knowing whether they have just fired.
        if "cause" in values and not (kind == "CancelTimerFailed" and target.startswith(stored.RESERVED)):
            mark = self._mark("failed decision", event_id, time, kind.removesuffix("Failed"))
            mark.note = f"{values['cause']} ({target})" if target else values["cause"]

    def _marker(self, values: Values, event_id: int, time: float) -> None:
        name, details = values.get("markerName") or "", values.get("details")
        if name.startswith(stored.CARRY_MARKER):  # These count even in a void response.
            self._carry_parts.append((details or "")[1:])
            if name == f"{stored.CARRY_MARKER}0":
                if carried := parse("".join(self._carry_parts), stored.Carried):
                    self._carried(carried, event_id, time)
                else:
                    self._mark("marker", event_id, time, "carried signals").payload = details
                self._carry_parts.clear()
        elif self._void:
            self._void[2].append((values, event_id, time))
        elif name.startswith(stored.LOCAL_MARKER):
            try_id = name.removeprefix(stored.LOCAL_MARKER)
            self._spans.add_local(try_id, details, event_id, self._decided_from or time, time)
        elif name.startswith(stored.REPLY_MARKER):
            request_id = name.removeprefix(stored.REPLY_MARKER)
            mark = self._mark("reply", event_id, time, self._requests.get(request_id, request_id))
            if reply := parse(details, stored.Reply):
                mark.payload, mark.failure = bytes(reply.result).decode() or None, reply.failure
            else:
                mark.payload = details
        elif name.startswith(stored.REFUSED_MARKER):
            mark = self._mark("failed decision", event_id, time, name.removeprefix(stored.REFUSED_MARKER))
            mark.note = details or ""
        elif not name.startswith(stored.RESERVED):
            self._mark("marker", event_id, time, name).payload = details

    def _decision_scheduled(self, values: Values, event_id: int, time: float) -> None:
        self._decisions[event_id] = DecisionTask(task_list=name_in(values, "taskList"), scheduled=time)

    def _decision_started(self, values: Values, event_id: int, time: float) -> None:
        self._decided_from = time
        if task := self._decisions.get(values.get("scheduledEventId", 0)):
            task.started, task.worker = time, values.get("identity")

    def _decision_ended(self, values: Values) -> None:
        self._decisions.pop(values.get("scheduledEventId") or next(iter(self._decisions), 0), None)

    def _decision_timed_out(self, values: Values, event_id: int, time: float) -> None:
        self._decision_ended(values)
        self._mark("decision timeout", event_id, time).note = values.get("timeoutType") or ""

    def _decision_completed(self, values: Values, event_id: int, time: float) -> None:
        self._decision_ended(values)
        self._void = None
        text = values.get("executionContext")
        context = stored.read_context(text) if text else None
        self.foreign = context is None
        if context and stored.is_void(context, event_id):
            self._void = (context, event_id, [])
        elif context:
            self._accept(context)
        # A delay with no error is only the decider copying carried signals.
        if context and (context.status == "stalled" or (context.status == "delayed" and context.error)):
            stall = Stall(status=context.status, failure=failure_of({"details": context.error}), since=time)
            stall.retry_at = self._stall_due if self._stall_due > time else None
            before, self.stall = self.stall, stall
            if before:
                stall.since, stall.tries = before.since, before.tries + 1
            if not before or before.failure.message != stall.failure.message:
                self._mark("stall", event_id, time, stall.status).failure = stall.failure
        elif self.stall:
            self.stall = None
            self._mark("resumed", event_id, time)

    def _accept(self, context: stored.Context) -> None:
        self.unread, self.unsent = context.unread, context.unsent
        if context.state is not None:
            self.state = context.state

    def _stall_timer(self, values: Values, time: float) -> None:
        if self.stall and (values.get("timerId") or "").startswith(stored.STALL_TIMER):
            self.stall.retry_at = self._stall_due = due_time(values, time)


_HANDLERS: dict[str, Callable[[Timeline, Values, int, float], None]] = {
    "WorkflowExecutionStarted": Timeline._start,
    "WorkflowExecutionSignaled": Timeline._signal,
    "WorkflowExecutionCancelRequested": Timeline._cancel_requested,
    "SignalExternalWorkflowExecutionInitiated": Timeline._signal_sent,
    "RequestCancelExternalWorkflowExecutionInitiated": Timeline._cancel_sent,
    "MarkerRecorded": Timeline._marker,
    "DecisionTaskScheduled": Timeline._decision_scheduled,
    "DecisionTaskStarted": Timeline._decision_started,
    "DecisionTaskCompleted": Timeline._decision_completed,
    "DecisionTaskTimedOut": Timeline._decision_timed_out,
}
