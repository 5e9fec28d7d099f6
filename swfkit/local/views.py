"""What a test may read of the service's state. Views are live, hashable and cost nothing to make."""

from collections.abc import Sequence
from typing import Literal, Protocol

from swfkit.protocol.events import Event


class RunView(Protocol):
    """One run."""

    @property
    def domain(self) -> str:
        """The name of its domain."""

    @property
    def workflow_id(self) -> str:
        """Its workflow id."""

    @property
    def run_id(self) -> str:
        """Its run id."""

    @property
    def workflow_type(self) -> str:
        """The name of its type."""

    @property
    def version(self) -> str:
        """The version of its type."""

    @property
    def is_open(self) -> bool:
        """Whether it has yet to close."""

    @property
    def close_status(self) -> str | None:
        """`COMPLETED`, `FAILED` and so on; None while it is open."""

    @property
    def events(self) -> Sequence[Event]:
        """Its history, oldest first."""


class TaskView(Protocol):
    """One decision task or activity task."""

    @property
    def kind(self) -> Literal["decision", "activity"]:
        """Which of the two it is."""

    @property
    def run(self) -> RunView:
        """The run that it belongs to."""

    @property
    def task_list(self) -> str:
        """The task list that it is on, or was taken from."""

    @property
    def scheduled(self) -> Event:
        """The event that scheduled it, which holds an activity's id, type and input."""

    @property
    def token(self) -> str | None:
        """Its task token; None until it starts."""


class DeliveryView(Protocol):
    """Something on its way from one run to another, or to Lambda."""

    @property
    def kind(self) -> str:
        """`child_start`, `child_close`, `child_policy`, `request`, `receipt` or `lambda`."""

    @property
    def run(self) -> RunView:
        """The run whose decision began it."""

    @property
    def event_id(self) -> int:
        """The Initiated or Scheduled event of that decision."""
