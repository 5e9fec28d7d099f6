"""What a worker tells about itself: facts as they happen, and its state on request."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Literal, TypeAlias

if TYPE_CHECKING:
    from swfkit.worker.deciding import DecisionReport

ActivityOutcome: TypeAlias = Literal[
    "completed", "failed", "canceled", "drained", "lost", "deferred", "unknown type"
]
"""`drained`: handed back by a stopping worker. `lost`: SWF had timed the task out or closed its run.
`deferred`: left open by `activity.complete_later()`."""


@dataclasses.dataclass(frozen=True, slots=True)
class ActivityReport:
    """One finished attempt."""

    activity: str
    task_list: str | None
    """None for a local activity."""
    outcome: ActivityOutcome
    attempt: int
    queue_seconds: float | None
    """From the start of the decision task that scheduled the attempt until a poll brought it. SWF does not
    tell a worker, so this is None unless swfkit scheduled it with JSON input, and for a local activity."""
    seconds: float


class Observer:
    """Subclass this to collect metrics. Methods are called on the worker's loop and must not block."""

    def activity_finished(self, report: ActivityReport) -> None:
        """An attempt ended."""

    def decision_finished(self, report: DecisionReport) -> None:
        """A decision task was handled."""

    def call_retried(self, operation: str, *, throttled: bool) -> None:
        """One try of a call to SWF failed or was throttled."""

    def loop_blocked(self, activity: str | None, seconds: float) -> None:
        """The event loop was blocked, by the named activity if it is known."""


@dataclasses.dataclass(frozen=True, slots=True)
class PollerStatus:
    """The pollers of one task list."""

    kind: Literal["activity", "decision"]
    task_list: str
    state: Literal["polling", "waiting", "failing", "stopped"]
    """`waiting`: no slot is free, or nothing is cached for the process's own list. `failing`: the last
    poll failed, and the poller is backing off."""
    open_polls: int
    error: str | None
    """Why the last poll failed."""


@dataclasses.dataclass(frozen=True, slots=True)
class WorkerStatus:
    """A worker's state at one moment."""

    live: bool
    """The worker is running, stopping included. An outage leaves this true: a restart would not help."""
    ready: bool
    """It has started, is not stopping, and no poller is failing."""
    stopping: bool
    pollers: tuple[PollerStatus, ...]
    activities: int
    """Activity slots in use."""
    max_activities: int
    decisions: int
    """Decision slots in use."""
    max_decisions: int
    cached_runs: int
