"""A moto run that can be cancelled, and can cancel its activities."""

import threading
from typing import Any

from moto.swf.models.activity_task import ActivityTask
from moto.swf.models.decision_task import DecisionTask
from moto.swf.models.workflow_execution import WorkflowExecution

from swfkit.protocol.events import Decision, decision_key

_REQUEST_CANCEL = "RequestCancelActivityTask"


class CancellableRun(WorkflowExecution):
    """Use it under its lock."""

    lock: threading.Condition
    cancel_requests: dict[ActivityTask, int]
    """The id of the latest ActivityTaskCancelRequested of each task."""

    @classmethod
    def adopt(cls, run: WorkflowExecution, lock: threading.Condition) -> "CancellableRun":
        """Turn a new run into one of these. moto names the class itself where it makes a run."""
        run.__class__ = cls
        assert isinstance(run, cls)
        run.lock, run.cancel_requests = lock, {}
        return run

    def _record(self, event_type: str, **attributes: Any) -> int:
        # moto makes only the types that it knows, but serialises any.
        event = self._add_event("MarkerRecorded", **attributes)
        event.event_type = event_type
        return event.event_id

    def request_cancel(self) -> None:
        """RequestCancelWorkflowExecution."""
        self.cancel_requested = True
        self._record("WorkflowExecutionCancelRequested")
        self.schedule_decision_task()

    def handle_decisions(self, event_id: int, decisions: list[Decision]) -> None:
        """Apply a response's decisions in order."""
        for decision in decisions:
            # moto's own count leaks when a decision task times out, and it then refuses to cancel the run.
            self.open_counts["openDecisionTasks"] = 1 + len(self.scheduled_decisions())
            if decision["decisionType"] == _REQUEST_CANCEL:
                self._request_activity_cancel(event_id, decision[decision_key(_REQUEST_CANCEL)]["activityId"])
            else:
                super().handle_decisions(event_id, [decision])
        self.open_counts["openDecisionTasks"] = len(self.scheduled_decisions())

    def scheduled_decisions(self) -> list[DecisionTask]:
        """Its decision tasks that have yet to start."""
        return [task for task in self.decision_tasks if task.state == "SCHEDULED"]

    def _request_activity_cancel(self, event_id: int, activity_id: str) -> None:
        ids = {"activity_id": activity_id, "decision_task_completed_event_id": event_id}
        task = next((t for t in self.activity_tasks if t.open and t.activity_id == activity_id), None)
        if task is None:
            self._record("RequestCancelActivityTaskFailed", cause="ACTIVITY_ID_UNKNOWN", **ids)
            self.should_schedule_decision_next = True
            return
        self.cancel_requests[task] = self._record("ActivityTaskCancelRequested", **ids)
        if task.state == "SCHEDULED":
            self.cancel_activity_task(task)
            self.should_schedule_decision_next = True

    def cancel_activity_task(self, task: ActivityTask, details: str | None = None) -> None:
        """Close an activity task as cancelled."""
        self._record(
            "ActivityTaskCanceled",
            details=details,
            scheduled_event_id=task.scheduled_event_id,
            started_event_id=task.started_event_id,
            latest_cancel_requested_event_id=self.cancel_requests.get(task),
        )
        task.state = "CANCELED"
        self.open_counts["openActivityTasks"] -= 1

    def _fire_timer(self, started_event_id: int, timer_id: str) -> None:
        # Each timer is a thread, which may have been cancelled while it waited for the lock.
        with self.lock:
            if self.open and timer_id in self._timers:
                super()._fire_timer(started_event_id, timer_id)
                self.lock.notify_all()

    def timers(self) -> list[float]:
        """When each open timer fires, in epoch seconds."""
        return [
            self._events[timer.started_event_id - 1].event_timestamp + timer.background_timer.interval
            for timer in self._timers.values()
        ]

    def end_timers(self) -> None:
        """End the timers' threads."""
        while self._timers:
            self._timers.popitem()[1].cancel()
