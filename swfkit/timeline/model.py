"""The parts of a timeline. Times are epoch seconds, and payloads are text."""

from typing import Literal, TypeAlias

import msgspec

from swfkit.protocol.stored import Failure

SpanKind: TypeAlias = Literal["activity", "lambda", "local", "timer", "backoff", "child"]
SpanStatus: TypeAlias = Literal[
    "queued", "running", "completed", "failed", "timed out", "canceled", "terminated", "abandoned", "unknown"
]
MarkKind: TypeAlias = Literal[
    "signal",
    "cancel request",
    "stall",
    "resumed",
    "marker",
    "reply",
    "signal sent",
    "cancel sent",
    "failed decision",
    "decision timeout",
]


class Link(msgspec.Struct, frozen=True):
    """Another run. Without a `run_id`, the latest run of the workflow id."""

    workflow_id: str
    run_id: str | None = None


class Span(msgspec.Struct, kw_only=True):
    """One attempt of an activity, Lambda task, local activity or child; or a timer.

    A `backoff` is the timer before a retry. A span that was open when its run closed is `abandoned`.
    A local activity whose record cannot be decoded is `unknown`.
    """

    kind: SpanKind
    event_id: int
    """The event that opened it."""
    id: str
    """The activity id, Lambda id, timer id or child's workflow id."""
    name: str
    """The name of the type; for a back-off, of the type that is retried; for a timer, its id."""
    version: str | None = None
    task_list: str | None = None
    status: SpanStatus = "queued"
    scheduled: float
    started: float | None = None
    ended: float | None = None
    due: float | None = None
    """When a timer or back-off fires."""
    attempt: int = 1
    """For a back-off, the attempt that follows it."""
    worker: str | None = None
    input: str | None = None
    """Without swfkit's `"$"`."""
    result: str | None = None
    details: str | None = None
    """What came with a cancellation, or the last heartbeat before a timeout."""
    failure: Failure | None = None
    last_error: Failure | None = None
    """The failure of the attempt before this one."""
    cancel_requested: float | None = None
    link: Link | None = None
    """A child's run."""

    def queued_for(self, now: float) -> float:
        """Seconds spent waiting to start. `now` is used only while the span is open."""
        until = self.started if self.started is not None else self.ended
        return max(0.0, (now if until is None else until) - self.scheduled)

    def ran_for(self, now: float) -> float:
        """Seconds since it started, up to its end."""
        if self.started is None:
            return 0.0
        return max(0.0, (now if self.ended is None else self.ended) - self.started)


class Mark(msgspec.Struct, kw_only=True):
    """Something that happened at one moment."""

    kind: MarkKind
    event_id: int
    time: float
    name: str = ""
    """The name of the signal, marker, request or decision."""
    note: str = ""
    """The cause, or the target of a refused decision."""
    payload: str | None = None
    """A signal's value without its envelope, a marker's details or a reply's result."""
    failure: Failure | None = None
    link: Link | None = None
    """The run that it came from or went to."""


class Stall(msgspec.Struct, kw_only=True):
    """Why a run makes no progress: `stalled` needs a deploy, `delayed` a codec's storage or key."""

    status: Literal["stalled", "delayed"]
    failure: Failure
    """The latest error, with its traceback."""
    since: float
    tries: int = 1
    retry_at: float | None = None
    """When the decider tries again by itself."""


class DecisionTask(msgspec.Struct, kw_only=True):
    """A decision task that nobody has answered yet."""

    task_list: str | None
    scheduled: float
    started: float | None = None
    worker: str | None = None
