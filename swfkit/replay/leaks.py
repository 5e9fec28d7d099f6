"""The places where asyncio lets memory addresses or the Python version decide, or does not wait for outcomes.

asyncio offers no hook in them, so each is recognised by the frame that calls the loop, and is either
mended or refused.
"""

import asyncio
import sys
from collections.abc import Sequence
from types import FrameType
from typing import Any

from swfkit.definitions.handles import Handle
from swfkit.errors import NondeterminismError
from swfkit.replay.frames import ASYNCIO

_TASKS = asyncio.tasks.__file__
_GROUPS = asyncio.taskgroups.__file__
_AS_COMPLETED = {"as_completed": "fs", "_AsCompletedIterator.__init__": "aws"}


def asyncio_caller(frame: FrameType | None) -> FrameType | None:
    """The frame of `wait_for` or `as_completed`, if one of them is calling the loop. Refuses anyio."""
    while frame and frame.f_code.co_filename.startswith(ASYNCIO):
        if frame.f_code.co_name == "wait_for" or frame.f_code.co_qualname in _AS_COMPLETED:
            return frame
        frame = frame.f_back
    if frame and frame.f_globals.get("__name__", "").startswith("anyio."):
        raise NondeterminismError(
            "anyio's task groups and cancel scopes cannot be replayed. In a workflow, use "
            "asyncio.TaskGroup and asyncio.timeout."
        )
    return None


def is_wait_for(caller: FrameType | None) -> bool:
    """Whether this is the task that `wait_for` spawns on Python 3.11 and not on later versions."""
    return caller is not None and caller.f_code.co_name == "wait_for"


def as_completed_coroutines(caller: FrameType | None) -> Sequence[Any]:
    """If `as_completed` is spawning tasks, in the order of a set: its coroutines in the user's order."""
    if caller is None or (name := _AS_COMPLETED.get(caller.f_code.co_qualname)) is None:
        return ()
    given = caller.f_locals[name]
    if not isinstance(given, list | tuple) or not all(map(asyncio.iscoroutine, given)):
        raise NondeterminismError(
            "asyncio.as_completed would start these coroutines in a random order. Give it a list of "
            "only coroutines, or only tasks and handles."
        )
    return list(dict.fromkeys(given))


def check_wait(frame: FrameType) -> None:
    """Refuse an `asyncio.wait` whose sets would iterate by address."""
    if frame.f_code.co_name == "_wait" and frame.f_code.co_filename == _TASKS:
        futures = frame.f_locals["fs"]
        if len(futures) > 1 and any(hash(future) == object.__hash__(future) for future in futures):
            raise NondeterminismError(
                "asyncio.wait would return these futures in a random order. Await each gather() in a task "
                "of its own, and make a plain future with loop.create_future()."
            )


def align_wait_for(handle: asyncio.Future[Any], canceller: FrameType) -> None:
    """Make Python 3.11's `wait_for(handle)` time out even if the work then completes, as later ones do."""
    if canceller.f_code.co_name == "_cancel_and_wait" and canceller.f_code.co_filename == _TASKS:
        outcome = handle.result

        def result() -> Any:
            if is_wait_for(sys._getframe(1)):
                raise asyncio.CancelledError
            return outcome()

        handle.result = result  # type: ignore[method-assign]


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
            # A cancelled task raises anything else only if its clean-up failed.
            tasks = (part for part in parts if not (isinstance(part, Handle) or part.cancelled()))
            finish(next(filter(None, (task.exception() for task in tasks)), asyncio.CancelledError()))

    gather.set_exception, gather.swfkit_held = set_exception, True


def align_task_group(caller: FrameType, finished: asyncio.Future[Any]) -> None:
    """Before Python 3.13, a failing TaskGroup leaves its own cancellation counted, and swallows any other."""
    if caller.f_code.co_filename != _GROUPS:
        return
    group = caller.f_locals["self"]
    task, taken_back = group._parent_task, group._parent_cancel_requested

    def cancel_again() -> None:
        if task.cancelling() and not task.done():
            asyncio.Task.uncancel(task)
            task.cancel()

    def before_the_group_resumes(_: object) -> None:
        if group._parent_cancel_requested and not taken_back:
            task.uncancel()
        if group._errors and not group._tasks:
            task.get_loop().call_soon(cancel_again)

    finished.add_done_callback(before_the_group_resumes)
