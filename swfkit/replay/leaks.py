"""The places where asyncio lets memory addresses or the Python version decide an order.

asyncio offers no hook in them, so each is recognised by the frame that calls the loop, and is either
made deterministic or refused.
"""

import asyncio
from collections.abc import Sequence
from types import FrameType
from typing import Any

from swfkit.errors import NondeterminismError
from swfkit.replay.frames import ASYNCIO

_TASKS = asyncio.tasks.__file__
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
