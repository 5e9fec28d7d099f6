"""Futures for the commands that a workflow has started."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeVar

from swfkit.definitions.runtime import current

if TYPE_CHECKING:
    from swfkit.definitions.options import Cancellation
    from swfkit.definitions.signals import Signal

T = TypeVar("T")
S = TypeVar("S")


class _Command(Protocol):
    path_id: str
    local: bool
    in_doubt: bool

    @property
    def cancellation(self) -> Cancellation: ...
    def request_cancel(self) -> None: ...


class _Child(_Command, Protocol):
    workflow_id: str

    def started(self) -> asyncio.Future[str]: ...
    def signal(self, signal: Signal[S], value: S) -> Handle[None]: ...


class Handle(asyncio.Future[T]):
    """An activity, child or other command in progress. Await it for the real outcome.

    That is the result, the failure, or `asyncio.CancelledError` if the work was cancelled.
    """

    __slots__ = ("command",)
    command: _Command

    def __hash__(self) -> int:
        # Sets of handles, as from asyncio.wait, must iterate alike in every process.
        return int.from_bytes(self.command.path_id.encode()) % (2**61 - 1)

    def cancel(self, msg: Any = None) -> bool:
        """Request cancellation. The work may still complete or fail, so this returns False.

        That also makes a cancelled task wait for the outcome before it raises `CancelledError`.
        """
        if not self.done():
            self.command.request_cancel()
        return False

    def cancel_on(self, signal: Signal[Any]) -> Self:
        """Request cancellation when `signal` arrives, or at once if one is waiting unread.

        One signal cancels every handle that is watching for it, and then counts as read.
        """
        current("cancel_on()").inbox.watch(signal, self)
        return self


class ChildHandle(Handle[T]):
    """A child workflow in progress."""

    __slots__ = ()
    command: _Child

    @property
    def id(self) -> str:
        """The child's workflow id."""
        return self.command.workflow_id

    async def started(self) -> str:
        """Wait until the child has started, and return its first run id."""
        return await self.command.started()

    async def signal(self, signal: Signal[S], value: S) -> None:
        """Signal the child, once it has started."""
        await self.command.started()
        await self.command.signal(signal, value)
