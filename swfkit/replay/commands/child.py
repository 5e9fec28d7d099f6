"""A child workflow."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, Any

from swfkit.definitions.functions import Workflow
from swfkit.definitions.handles import ChildHandle, Handle
from swfkit.definitions.signals import Signal
from swfkit.errors import ChildWorkflowError, ExternalWorkflowError
from swfkit.payloads.failures import decode_failure, to_exception
from swfkit.protocol.events import Decision, decision
from swfkit.protocol.names import cut
from swfkit.protocol.stored import WorkflowMeta
from swfkit.replay.commands.base import Attributes, Command, typed_difference
from swfkit.replay.commands.external import ChildCancel
from swfkit.replay.outbox import CHILDREN

if TYPE_CHECKING:
    from swfkit.replay.execution import Execution

_STATUS = {
    "ChildWorkflowExecutionFailed": "FAILED",
    "ChildWorkflowExecutionCanceled": "CANCELED",
    "ChildWorkflowExecutionTimedOut": "TIMED_OUT",
    "ChildWorkflowExecutionTerminated": "TERMINATED",
}


class ChildCommand(Command):
    """A cancel request waits for the child's start: until then its id may belong to someone else's run."""

    quota = CHILDREN
    handle_type = ChildHandle
    _run_id: str | None = None
    _cancel: ChildCancel | None = None

    def __init__(self, run: Execution, workflow: Workflow[..., Any], input: str) -> None:
        super().__init__(run, "child", f"child.{workflow.label}")
        self.workflow, self.input = workflow, input
        self.foreign, self.returns_nothing = workflow.converter.foreign, workflow.converter.returns_nothing
        self.cancellation = workflow.settings.cancellation
        # Run ids hold characters that workflow ids may not, and nested children must not outgrow the limit.
        unique = run.unique("child id").hex()[:20]
        self.workflow_id = workflow.settings.id or f"{cut(run.id_stem, 80)}.{workflow.label}-{unique}"
        self._waiters: list[asyncio.Future[str]] = []
        run.outbox.add(self)

    def describe(self) -> str:
        return f"starts the child {self.workflow.name}"

    def decision(self, headers: dict[str, str]) -> Decision:
        workflow = self.workflow
        return decision(
            "StartChildWorkflowExecution",
            workflowId=self.workflow_id,
            workflowType={"name": workflow.name, "version": workflow.version},
            input=workflow.converter.with_meta(self.input, WorkflowMeta(headers=headers)) or None,
            control=self.id,
            **workflow.settings.to_wire(self.run.app.task_list),
        )

    def difference(self, recorded: Attributes) -> str | None:
        if recorded["workflowId"] != self.workflow_id:
            return f"with the id {self.workflow_id!r}, not {recorded['workflowId']!r}"
        return typed_difference(self.workflow, self.input, recorded["workflowType"], recorded)

    def started(self) -> asyncio.Future[str]:
        """Resolves to the first run id, or to the reason that there will be none."""
        future: asyncio.Future[str] = self.run.loop.create_future()
        self._waiters.append(future)
        self._tell_waiters()
        return future

    def signal(self, signal: Signal[Any], value: Any) -> Handle[None]:
        """Signal the child's open run."""
        if self.call not in self.run.commands:
            # Its id may be another run's by now.
            data = {"workflow_id": self.workflow_id, "status": "UNKNOWN_EXTERNAL_WORKFLOW_EXECUTION"}
            raise ExternalWorkflowError(f"Cannot signal {self.workflow_id}: the child has closed", data=data)
        return self.run.signal_external(self.workflow_id, None, signal, value)

    def send_cancel(self) -> None:
        if self._run_id:
            self._cancel = ChildCancel(self, self.workflow_id)

    def holds_close(self) -> bool:
        # It is not known whether SWF still starts a child whose parent closes first.
        return self._run_id is None or self.cancellation == "wait"

    def on_event(self, kind: str, event: Attributes) -> None:
        if kind == "ChildWorkflowExecutionStarted":
            self._run_id = event["workflowExecution"]["runId"]
            if self.cancel_requested and self.cancellation != "abandon":
                self.send_cancel()
            self._tell_waiters()
            return
        if self._cancel:
            # If SWF refuses it for a rate, it is not sent again: the id may be another run's by then.
            self._cancel.handle.cancel()
        if kind == "ChildWorkflowExecutionCompleted":
            self.complete(
                None if self.handle.done() else self.workflow.converter.decode_result(event.get("result"))
            )
        elif kind == "ChildWorkflowExecutionCanceled" and self.cancel_requested:
            self.cancelled()
        elif kind == "ChildWorkflowExecutionFailed":
            cause = to_exception(decode_failure(event.get("reason"), event.get("details")))
            self._failed("FAILED", f"failed: {cause}", cause)
        else:
            self._failed(_STATUS[kind], f"closed as {_STATUS[kind]}")

    def refused_for_good(self, cause: str, message: str) -> None:
        self._failed(cause, f"could not start: {message or cause}")

    def cancelled(self) -> None:
        super().cancelled()
        self._tell_waiters()

    def _failed(self, status: str, what: str, cause: BaseException | None = None) -> None:
        data = {"workflow_id": self.workflow_id, "status": status}
        error = ChildWorkflowError(f"The child {self.workflow.name} ({self.workflow_id}) {what}", data=data)
        error.__cause__ = cause
        if self.cancellation == "abandon" and self._run_id is None:
            self.run.logger().warning("A child could not start", child=self.workflow_id, cause=status)
        self.fail(error)
        self._tell_waiters()

    def _tell_waiters(self) -> None:
        if not self._run_id and self.call in self.run.commands:
            return
        for waiter in self._waiters:
            if waiter.done():
                continue
            if self._run_id:
                waiter.set_result(self._run_id)
            elif not self.handle.cancelled() and (error := self.handle.exception()):
                waiter.set_exception(error)
            else:
                waiter.cancel()
        self._waiters.clear()
