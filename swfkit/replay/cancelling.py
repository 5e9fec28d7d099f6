"""Making `gather`, `wait_for` and `TaskGroup` keep the rules of cancellation, alike on every Python.

A cancellation waits for the outcome of what it cancels, is raised once, and is never lost. As in `leaks`,
asyncio offers no hook, so each case is recognised by the calling frame.
"""

import asyncio
import sys
from types import FrameType
from typing import Any

from swfkit.definitions.handles import Handle
from swfkit.replay.leaks import is_wait_for

GROUPS = asyncio.taskgroups.__file__
_TASKS = asyncio.tasks.__file__


def _failed_clean_up(part: asyncio.Future[Any]) -> BaseException | None:
    """What a cancelled task raised in place of `CancelledError`. A handle's outcome stays on the handle."""
    error = None if isinstance(part, Handle) or part.cancelled() else part.exception()
    return None if isinstance(error, asyncio.CancelledError) else error


def hold_gathers(canceller: FrameType | None) -> None:
    """Make a `gather` that is being cancelled wait for all its parts, where asyncio waits for the first."""
    while canceller and canceller.f_code.co_qualname == "_GatheringFuture.cancel":
        if not hasattr(gather := canceller.f_locals["self"], "swfkit_held"):
            _hold(gather)
        canceller = canceller.f_back


def _hold(gather: Any) -> None:
    parts, finish = gather._children, gather.set_exception
    running = list(parts)

    def set_exception(error: BaseException) -> None:
        while running and running[-1].done():
            running.pop()
        if not running:
            finish(next(filter(None, map(_failed_clean_up, parts)), asyncio.CancelledError()))

    gather.set_exception, gather.swfkit_held = set_exception, True
    gather._cancel_requested = True  # It would conclude from handles, which answer False, that none was.


def is_old_wait_for(caller: FrameType) -> bool:
    """Whether Python 3.11's `wait_for` is cancelling its work, or beginning to wait for that."""
    return caller.f_code.co_name == "_cancel_and_wait" and caller.f_code.co_filename == _TASKS


class OldWaitForWaiter(asyncio.Future[None]):
    """Waits through a further cancellation, and passes on the error of a clean-up, as later Pythons do."""

    work: asyncio.Future[Any]

    def cancel(self, msg: Any = None) -> bool:
        self.work.cancel()
        return False

    def set_result(self, result: None) -> None:
        if error := _failed_clean_up(self.work):
            self.set_exception(error)
        else:
            super().set_result(result)


def time_out_in_any_case(handle: asyncio.Future[Any]) -> None:
    """Make Python 3.11's `wait_for(handle)` time out even if the work then completes, as later ones do."""
    outcome = handle.result

    def result() -> Any:
        if is_wait_for(sys._getframe(1)):
            raise asyncio.CancelledError
        return outcome()

    handle.result = result  # type: ignore[method-assign]


def watch_group(caller: FrameType) -> None:
    """Take over a TaskGroup as it starts its first task."""
    if type(group := caller.f_locals["self"]) is asyncio.TaskGroup:
        task = group._parent_task  # type: ignore[attr-defined]
        vars(group).update(task=task, cancels_before=asyncio.Task.cancelling(task))
        group.__class__ = _Group


class _Group(asyncio.TaskGroup):
    """A failing group raises its errors in place of a cancellation, which must then be raised again.

    Before 3.13 asyncio loses it. From 3.13 it also repeats one that came before the group, which would
    kill a clean-up; `WorkflowTask.cancelling` keeps it from doing either. A group's exit cannot be
    wrapped once it has been entered, but it ends by clearing `_errors`.
    """

    task: asyncio.Task[Any]
    cancels_before: int
    _errors: list[BaseException]
    _exiting: bool
    _left_counted = False

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "_parent_cancel_requested" and sys.version_info < (3, 13):
            self._left_counted = self._exiting  # Too late for the group to take its own cancellation back.
        elif name == "_errors" and self._errors:
            if self._left_counted:
                self.task.uncancel()
            self.task.get_loop().call_soon(self._cancel_again)
        super().__setattr__(name, value)

    def _cancel_again(self) -> None:
        if self.task.cancelling() > self.cancels_before and not self.task.done():
            asyncio.Task.uncancel(self.task)
            self.task.cancel()
