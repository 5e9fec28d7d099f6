"""What a suspended task is waiting for.

asyncio has no public way to ask, so this is the one file that reads its private attributes.
"""

import asyncio
import enum
import traceback
from collections.abc import Callable, Container, Iterator
from types import FrameType
from typing import Any

_JOINS: dict[tuple[str, str], Callable[[Any], Any]] = {
    ("asyncio.tasks", "_wait"): lambda names: names["fs"],
    ("asyncio.tasks", "wait_for"): lambda names: [names["fut"]],
    ("asyncio.taskgroups", "__aexit__"): lambda names: names["self"]._tasks,
    ("asyncio.taskgroups", "_aexit"): lambda names: names["self"]._tasks,
    ("anyio._backends._asyncio", "__aexit__"): lambda names: names["self"]._tasks,
}
"""The functions that wait for other tasks, and where each keeps them."""
_PRIMITIVES = ("asyncio.locks", "asyncio.queues")


class State(enum.IntEnum):
    """A task that waits for several others is in the highest of their states."""

    PASSIVE = 0
    """At a lock, event or queue: only another task can move it."""
    PARKED = 1
    """It is waiting for the test's clock."""
    WORKING = 2
    """It can run, or waits for the real world: a socket, a thread or real time."""


def waiter(task: asyncio.Task[Any]) -> asyncio.Future[Any] | None:
    """The future that a task is suspended on."""
    return getattr(task, "_fut_waiter", None)


def runnable(loop: asyncio.AbstractEventLoop) -> bool:
    """Whether the loop may have callbacks to run. uvloop does not say."""
    return bool(getattr(loop, "_ready", True))


def _frames(task: asyncio.Task[Any]) -> Iterator[FrameType]:
    awaited: Any = task.get_coro()
    while frame := getattr(awaited, "cr_frame", None):
        yield frame
        awaited = awaited.cr_await


def stack(task: asyncio.Task[Any]) -> str:
    """The innermost lines at which a task is suspended."""
    lines = [(frame, frame.f_lineno) for frame in _frames(task)][-4:]
    return "".join(traceback.StackSummary.extract(iter(lines)).format())


def state(future: asyncio.Future[Any], parked: Container[asyncio.Task[Any]]) -> State:
    """The state of a task, through whichever tasks it awaits."""
    if not isinstance(future, asyncio.Task):
        return _of_all(_parts(future), parked)
    if future in parked:
        return State.PARKED
    if (awaited := waiter(future)) is None:
        return State.WORKING
    if isinstance(awaited, asyncio.Task) or _parts(awaited):
        return state(awaited, parked)
    frames = list(_frames(future))
    if any(frame.f_code.co_name == "_wait_for_one" for frame in frames):
        # as_completed keeps its tasks out of reach, but each has its callback.
        return _of_all([task for task in asyncio.all_tasks() if _called_back(task, "as_completed")], parked)
    module = frames[-1].f_globals.get("__name__", "") if frames else ""
    if frames and (join := _JOINS.get((module, frames[-1].f_code.co_name))):
        return _of_all(list(join(frames[-1].f_locals)), parked)
    return State.PASSIVE if module in _PRIMITIVES else State.WORKING


def _of_all(futures: list[Any], parked: Container[asyncio.Task[Any]]) -> State:
    states = (state(each, parked) for each in futures if asyncio.isfuture(each) and not each.done())
    return max(states, default=State.WORKING)


def _callbacks(future: asyncio.Future[Any]) -> list[Any]:
    return [callback for callback, _ in getattr(future, "_callbacks", None) or ()]


def _called_back(task: asyncio.Task[Any], owner: str) -> bool:
    names = (getattr(callback, "__qualname__", "") for callback in _callbacks(task))
    return any(owner.replace("_", "") in name.replace("_", "").lower() for name in names)


def _parts(future: asyncio.Future[Any]) -> list[Any]:
    """What a `gather` or `shield` stands for."""
    for callback in _callbacks(future):
        if getattr(callback, "__qualname__", "").startswith("shield."):
            cells = dict(zip(callback.__code__.co_freevars, callback.__closure__, strict=True))
            return [cells["inner"].cell_contents]
    return list(getattr(future, "_children", ()))
