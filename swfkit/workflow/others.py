"""Signalling and cancelling other runs."""

import dataclasses
from typing import TypeVar

from swfkit.definitions.handles import Handle
from swfkit.definitions.signals import Signal
from swfkit.protocol import limits
from swfkit.protocol.names import check_length
from swfkit.workflow.runtime import runtime

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class External:
    """Another run in this domain. Awaiting a call raises `ExternalWorkflowError` if it is not open."""

    id: str
    run_id: str | None = None

    def signal(self, signal: Signal[T], value: T) -> Handle[None]:
        """Send a signal."""
        return runtime("external()").signal_external(self.id, self.run_id, signal, value)

    def cancel(self) -> Handle[None]:
        """Request cancellation."""
        return runtime("external()").cancel_external(self.id, self.run_id)


def external(workflow_id: str, *, run_id: str | None = None) -> External:
    """The open run of a workflow id, or one particular run."""
    if run_id is not None:
        check_length("run id", run_id, limits.VERSION)
    return External(check_length("workflow id", workflow_id), run_id)
