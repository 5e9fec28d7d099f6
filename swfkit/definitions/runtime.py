"""How a definition finds the workflow that is calling it."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from swfkit.errors import ContextError

if TYPE_CHECKING:
    from swfkit.definitions.functions import Activity, Workflow
    from swfkit.definitions.handles import ChildHandle, Handle
    from swfkit.definitions.signals import Channel

T = TypeVar("T")


class Inbox(Protocol):
    """A run's signals."""

    def receive(self, channel: Channel[T]) -> Coroutine[Any, Any, T]:
        """Wait for the next message."""

    def drain(self, channel: Channel[T]) -> list[T]:
        """Take every message that has arrived."""

    def watch(self, channel: Channel[Any], handle: Handle[Any]) -> None:
        """Request the cancellation of `handle` when a message arrives."""

    def reply(self, request_id: str, details: str) -> None:
        """Record the answer to a request. `details` is the JSON of a `stored.Reply`."""


class Runtime(Protocol):
    """What definitions ask of the replay engine."""

    @property
    def inbox(self) -> Inbox:
        """The run's signals."""

    def start_activity(self, activity: Activity[..., T], input: str) -> Handle[T]:
        """Schedule an activity whose arguments are encoded."""

    def start_child(self, workflow: Workflow[..., T], input: str) -> ChildHandle[T]:
        """Start a child whose arguments are encoded."""


def current(call: str, instead: str = "") -> Any:
    """The runtime of the running workflow. `call` and `instead` go into the error if there is none."""
    runtime = getattr(asyncio._get_running_loop(), "swfkit_runtime", None)
    if runtime is None:
        raise ContextError(f"{call} works only inside a workflow. {instead}".strip())
    return runtime
