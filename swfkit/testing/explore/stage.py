"""The event loop that an exploration runs on: it knows when it is at rest, and it is watched."""

import asyncio
import contextvars
import heapq
import itertools
import selectors
import sys
import threading
import traceback
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from swfkit.local import VirtualClock
from swfkit.testing.clock import Task, WatchedClock
from swfkit.worker.deciding.threads import interrupt

T = TypeVar("T")

_LOOK_SECONDS = 0.05
_IO_EVERY = 64


class Stage(selectors.DefaultSelector):
    """A loop asks its selector to wait only when it has nothing left to run."""

    def __init__(self) -> None:
        super().__init__()
        self._rests = self._selects = 0
        self._waiter: tuple[asyncio.Future[None], Callable[[], bool]] | None = None
        self.abandoned = False
        """Its caller has left, so all that remains is to clean up."""
        self._main: asyncio.Task[Any] | None = None

    def rest(self, settled: Callable[[], bool]) -> asyncio.Future[None]:
        """Resolves when the loop is idle, and `settled()` says that no thread or I/O is awaited."""
        self._rests += 1
        future = asyncio.get_running_loop().create_future()
        self._waiter = future, settled
        return future

    def select(self, timeout: float | None = None) -> Any:
        """As a selector's, but it first wakes whoever waits for rest."""
        if self.abandoned and self._main:
            self._main.cancel()
            self._main = self._waiter = None
            return []
        if timeout == 0:
            self._selects += 1
            return [] if self._selects % _IO_EVERY else super().select(0)
        if self._waiter and self._waiter[1]():
            self._waiter[0].set_result(None)
            self._waiter = None
            return []
        return super().select(min(timeout or _LOOK_SECONDS, _LOOK_SECONDS))

    def run(
        self, main: Coroutine[Any, Any, T], deadline: float | None, stuck: Callable[[str], Exception]
    ) -> T:
        """Run `main` on a thread of its own, so that the caller can cut it off and may itself be async.

        If a move outlasts the deadline, this raises `stuck(stack)`. The stack is empty if the loop is idle.
        """
        results: list[T] = []
        errors: list[BaseException] = []

        async def tracked() -> T:
            self._main = asyncio.current_task()
            return await main

        def work() -> None:
            try:
                with asyncio.Runner(
                    debug=False, loop_factory=lambda: asyncio.SelectorEventLoop(self)
                ) as runner:
                    results.append(runner.run(tracked()))
            except BaseException as error:
                errors.append(error)

        context = contextvars.copy_context()
        thread = threading.Thread(target=context.run, args=(work,), name="swfkit-explore", daemon=True)
        thread.start()
        busy = False
        try:
            while thread.is_alive():
                rests = self._rests
                thread.join(deadline)
                frame = sys._current_frames().get(thread.ident or 0)
                if frame and rests == self._rests:
                    busy = frame.f_code.co_name != "select"
                    raise stuck("".join(traceback.format_stack(frame, limit=4)) if busy else "")
        except BaseException:
            self.abandoned = True
            if busy:
                interrupt(thread)
            raise
        if errors:
            raise errors[0]
        return results[0]


class SteppedClock(WatchedClock):
    """Time that passes only as a move of the schedule, for one sleeper at a time."""

    def __init__(self) -> None:
        super().__init__()
        self.time = VirtualClock()
        self._sleepers: list[tuple[float, int, asyncio.Future[None]]] = []
        self._order = itertools.count()

    def now(self) -> float:
        """Epoch seconds."""
        return self.time()

    monotonic = now

    async def _sleep(self, seconds: float, task: Task) -> None:
        future = asyncio.get_running_loop().create_future()
        heapq.heappush(self._sleepers, (self.time() + max(0, seconds), next(self._order), future))
        await future

    def next_wake(self) -> float | None:
        """When the first sleeper is due."""
        while self._sleepers and self._sleepers[0][2].done():
            heapq.heappop(self._sleepers)
        return self._sleepers[0][0] if self._sleepers else None

    def move_to(self, time: float) -> None:
        """Move on, and wake only the first sleeper that is due, so that no two threads run at once."""
        self.time.advance(max(0, time - self.time()))
        if (due := self.next_wake()) is not None and due <= time:
            heapq.heappop(self._sleepers)[2].set_result(None)
