"""A signal or cancel request to another run."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from swfkit.definitions.signals import Signal
from swfkit.errors import ExternalWorkflowError
from swfkit.protocol.events import Decision, decision
from swfkit.replay.commands.base import Attributes, Command
from swfkit.replay.outbox import RUN_CANCELS, SIGNALS

if TYPE_CHECKING:
    from swfkit.replay.execution import Execution


class _External(Command):
    """Once sent it cannot be taken back, and one that is not awaited is still sent before the run closes."""

    verb: str

    def __init__(self, run: Execution, workflow_id: str, run_id: str | None) -> None:
        super().__init__(run, self.verb, f"external.{self.verb}")
        self.workflow_id, self.run_id = workflow_id, run_id

    def describe(self) -> str:
        return f"{self.verb}s the run {self.workflow_id}"

    def difference(self, recorded: Attributes) -> str | None:
        return None if recorded["workflowId"] == self.workflow_id else f"and not {recorded['workflowId']}"

    def leave_behind(self) -> None:
        pass

    def on_event(self, kind: str, event: Attributes) -> None:
        self.complete(None)

    def refused_for_good(self, cause: str, message: str) -> None:
        reason = "it has no open run" if cause.startswith("UNKNOWN") else message or cause
        data = {"workflow_id": self.workflow_id, "status": cause}
        self.fail(ExternalWorkflowError(f"Cannot {self.verb} {self.workflow_id}: {reason}", data=data))


class SignalCommand(_External):
    """SignalExternalWorkflowExecution."""

    quota = SIGNALS
    verb = "signal"

    def __init__(
        self, run: Execution, workflow_id: str, run_id: str | None, signal: Signal[Any], value: Any
    ) -> None:
        self._input = signal.encode(value, run.unique("signal id").hex()[:16])
        super().__init__(run, workflow_id, run_id)
        self._signal = signal
        self.foreign = signal.foreign
        run.outbox.add(self)

    def decision(self, headers: dict[str, str]) -> Decision:
        return decision(
            "SignalExternalWorkflowExecution",
            workflowId=self.workflow_id,
            runId=self.run_id,
            signalName=self._signal.name,
            input=self._input or None,
            control=self.id,
        )

    def difference(self, recorded: Attributes) -> str | None:
        if "cause" not in recorded:
            if recorded["signalName"] != self._signal.name:
                return f"with {self._signal.name}, not {recorded['signalName']}"
            if not self._signal.same_value(recorded.get("input", ""), self._input):
                return "with another value"
        return super().difference(recorded)


class CancelCommand(_External):
    """RequestCancelExternalWorkflowExecution."""

    quota = RUN_CANCELS
    verb = "cancel"

    def __init__(self, run: Execution, workflow_id: str, run_id: str | None) -> None:
        super().__init__(run, workflow_id, run_id)
        run.outbox.add(self)

    def decision(self, headers: dict[str, str]) -> Decision:
        return decision(
            "RequestCancelExternalWorkflowExecution",
            workflowId=self.workflow_id,
            runId=self.run_id,
            control=self.id,
        )


class ChildCancel(CancelCommand):
    """Cancels a child by its workflow id, which outlives continue-as-new.

    Its id comes from the child's, since it may be made by an event and not by a task.
    """

    def __init__(self, child: Command, workflow_id: str) -> None:
        Command.__init__(self, child.run, "child cancel", "external.cancel", f"{child.path_id}.cancel")
        self.workflow_id, self.run_id, self.site = workflow_id, None, child.site
        self.run.outbox.add(self)

    def refused_for_good(self, cause: str, message: str) -> None:
        if not cause.startswith("UNKNOWN"):
            self.run.logger().warning("SWF refused to cancel a child", child=self.workflow_id, cause=cause)
        self.complete(None)
