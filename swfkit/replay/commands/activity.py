"""An activity task."""

from swfkit.payloads.failures import decode_failure
from swfkit.protocol.events import Decision, decision
from swfkit.protocol.stored import Failure
from swfkit.replay.commands.attempts import Attempts
from swfkit.replay.commands.base import Attributes, Entry, typed_difference
from swfkit.replay.outbox import ACTIVITIES, ACTIVITY_CANCELS


class ActivityCancel(Entry):
    """RequestCancelActivityTask. It always races with the outcome, so an unknown id is no error."""

    quota = ACTIVITY_CANCELS
    wanted = True

    def __init__(self, command: Attempts) -> None:
        self.run, self.id, self.site = command.run, command.id, command.site
        self.run.outbox.add(self)

    def describe(self) -> str:
        return f"cancels {self.id}"

    def decision(self, headers: dict[str, str]) -> Decision:
        return decision("RequestCancelActivityTask", activityId=self.id)

    def refused(self, cause: str, message: str) -> None:
        if self.wanted and cause != "ACTIVITY_ID_UNKNOWN":
            self.run.outbox.put_back(self)

    def drop(self) -> None:
        """The activity has closed."""
        self.wanted = False
        if self.queued:
            self.run.outbox.remove(self)


class ActivityCommand(Attempts):
    """Each try is an activity task with its own id."""

    quota = ACTIVITIES
    _cancel: ActivityCancel | None = None

    def decision(self, headers: dict[str, str]) -> Decision:
        activity = self.activity
        return decision(
            "ScheduleActivityTask",
            activityId=self.id,
            activityType={"name": activity.name, "version": activity.version},
            input=self.full_input(headers) or None,
            control=activity.settings.retry.control,
            **activity.settings.to_wire(self.run.app.task_list),
        )

    def difference(self, recorded: Attributes) -> str | None:
        return typed_difference(self.activity, self.input, recorded["activityType"], recorded)

    def send_cancel(self) -> None:
        self._cancel = ActivityCancel(self)

    def refused(self, cause: str, message: str) -> None:
        if self._cancel:
            self._cancel.drop()
        super().refused(cause, message)

    def on_event(self, kind: str, event: Attributes) -> None:
        if self._cancel:
            self._cancel.drop()
        match kind:
            case "ActivityTaskCompleted":
                self.completed(event.get("result"))
            case "ActivityTaskFailed":
                self.failed(decode_failure(event.get("reason"), event.get("details")))
            case "ActivityTaskTimedOut":
                self.timed_out(event["timeoutType"], event.get("details"))
            case "ActivityTaskCanceled" if self.cancel_requested:
                # A try that ran has cleaned up, for the earlier ones too.
                self.in_doubt = self.in_doubt and not event.get("startedEventId")
                self.cancelled()
            case _:
                self.failed(Failure("Canceled", "its worker cancelled it unasked", retryable=False))
