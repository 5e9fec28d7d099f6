"""A local activity: the decider's process runs it, and one marker records each try."""

import msgspec

from swfkit.protocol import stored
from swfkit.protocol.events import Decision, decision
from swfkit.replay.commands.attempts import Attempts
from swfkit.workflow.records import SIDE_EFFECT

_RECORDED_INPUT = 4_096
"""A longer input is not recorded, and so not compared, to leave the marker's room to the result."""

_decode = msgspec.json.Decoder(stored.LocalRecord).decode


class LocalCommand(Attempts):
    """A try counts as running once its activation has delivered every event, or the previous marker."""

    foreign = False
    local = True

    def describe(self) -> str:
        return f"calls {self.activity.name} as a local activity"

    def begin(self) -> None:
        self._epoch = self.run.local_epoch
        # Every side effect has the same type and input, and a void activation's may be another function.
        began = self.run.history_length if self.activity.name == SIDE_EFFECT else 0
        self.key = (self.id, self.input, began)
        """The same for a try whose outcome may stand for this one's."""
        self.run.locals[self.id] = self.run.local_news[self.id] = self

    def withdraw(self) -> bool:
        if self.id not in self.run.locals:
            return super().withdraw()
        if self._epoch != self.run.local_epoch:
            return False
        self._forget()
        return True

    def send_cancel(self) -> None:
        self.run.local_news[self.id] = self

    def record(self, outcome: str | stored.Failure | None) -> str:
        """The marker's details for a try's result, failure or cancellation."""
        record = stored.LocalRecord(input=self.input if len(self.input) <= _RECORDED_INPUT else None)
        if isinstance(outcome, stored.Failure):
            record.failure, record.retry = outcome, self.activity.settings.retry.control
        else:
            record.result = outcome
        return stored.dump(record)

    def marker(self, details: str) -> Decision:
        """The decision that records the current try."""
        return decision("RecordMarker", markerName=stored.LOCAL_MARKER + self.id, details=details)

    def on_marker(self, details: str) -> bool:
        """Take a try's outcome. False if it was recorded for other arguments."""
        record = _decode(details)
        if record.input not in (None, self.input) and not self.activity.converter.same_input(
            record.input, self.input
        ):
            return False
        self._forget()
        if record.failure:
            self.control = record.retry
            self.failed(record.failure)
        elif record.result is None:
            self.cancelled()
        else:
            self.completed(record.result)
        return True

    def _forget(self) -> None:
        del self.run.locals[self.id]
        self.run.local_news.pop(self.id, None)
