"""An AWS Lambda task."""

from swfkit.payloads.failures import decode_failure
from swfkit.protocol.events import Decision, decision
from swfkit.replay.commands.attempts import Attempts
from swfkit.replay.commands.base import TOO_LARGE, Attributes
from swfkit.replay.outbox import LAMBDAS


class LambdaCommand(Attempts):
    """SWF cannot cancel one, so a cancel request only stops its retries. It gets no `"$"` and no codecs."""

    quota = LAMBDAS
    foreign = True

    def decision(self, headers: dict[str, str]) -> Decision:
        settings = self.activity.settings
        return decision(
            "ScheduleLambdaFunction",
            id=self.id,
            name=self.activity.name,
            input=self.input or None,
            control=settings.retry.control,
            startToCloseTimeout=settings.start_to_close and str(settings.start_to_close),
        )

    def difference(self, recorded: Attributes) -> str | None:
        same = "cause" in recorded or self.activity.converter.same_input(recorded.get("input"), self.input)
        return None if same and recorded["name"] == self.activity.name else "with other arguments"

    def on_event(self, kind: str, event: Attributes) -> None:
        match kind:
            case "LambdaFunctionCompleted":
                self.completed(event.get("result"))
            case "LambdaFunctionFailed":
                self.failed(decode_failure(event.get("reason"), event.get("details")))
            case "LambdaFunctionTimedOut":
                self.timed_out(event.get("timeoutType", "START_TO_CLOSE"))
            case _:
                self.refused_for_good(event.get("cause", kind), event.get("message", ""))

    def refused_for_good(self, cause: str, message: str) -> None:
        if cause != TOO_LARGE:
            message = f"{message or 'SWF could not invoke it.'} Check the run's lambda_role."
        super().refused_for_good(cause, message)
