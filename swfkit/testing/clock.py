"""A clock that stands still until it is moved, and knows who is waiting for it."""

import asyncio
import heapq
import itertools
import math
from collections import Counter
from collections.abc import Container, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from swfkit.clock import Clock

Task = asyncio.Task[Any]

START = 1_700_000_000.0


@contextmanager
def _counted(tasks: Counter[Task]) -> Iterator[Task]:
    task = asyncio.current_task()
    assert task is not None
    tasks[task] += 1
    try:
        yield task
    finally:
        tasks[task] -= 1
        if not tasks[task]:
            del tasks[task]


class WatchedClock(Clock):
    """Real time, with a note of the tasks that only wait for it."""

    def __init__(self) -> None:
        self.parked: Counter[Task] = Counter()
        """The tasks that let time pass."""
        self.asleep: Counter[Task] = Counter()
        """Those of them that are in `sleep`."""
        self._holders: Counter[Task] = Counter()
        self.stirs = 0
        """Grows whenever something has happened."""
        self._nap: asyncio.Future[None] | None = None

    async def sleep(self, seconds: float) -> None:
        """Wait. A cancel request to an activity does not end this, as it ends `activity.sleep`."""
        with self.parking(), _counted(self.asleep) as task:
            await self._sleep(seconds, task)

    async def _sleep(self, seconds: float, task: Task) -> None:
        await asyncio.sleep(seconds)

    def parking(self) -> AbstractContextManager[Task]:
        """A block in which the calling task lets time pass."""
        self.stir()
        return _counted(self.parked)

    def holding(self) -> AbstractContextManager[Task]:
        """A block in which the calling task holds time still, except while it sleeps."""
        return _counted(self._holders)

    @property
    def holders(self) -> list[Task]:
        """The tasks that are holding time still."""
        return [task for task in self._holders if task not in self.asleep]

    def stir(self) -> None:
        """Something has happened, so whoever moves the clock should look again."""
        self.stirs += 1
        self._end_nap()

    def _end_nap(self) -> None:
        if self._nap and not self._nap.done():
            self._nap.set_result(None)

    async def nap(self, seconds: float) -> None:
        """Wait for a stir, for at most this much real time."""
        loop = asyncio.get_running_loop()
        self._nap = loop.create_future()
        timer = loop.call_later(seconds, self._end_nap)
        try:
            await self._nap
        finally:
            timer.cancel()


class SkippingClock(WatchedClock):
    """Counts whole milliseconds, as SWF does."""

    def __init__(self, start: float = START) -> None:
        super().__init__()
        self._start = round(start * 1000)
        self._passed = 0
        self._sleepers: list[tuple[int, int, asyncio.Future[None], Task]] = []
        self._arrivals = itertools.count()

    def now(self) -> float:
        """Epoch seconds."""
        return (self._start + self._passed) / 1000

    def monotonic(self) -> float:
        """Seconds since the start."""
        return self._passed / 1000

    async def _sleep(self, seconds: float, task: Task) -> None:
        if seconds <= 0:
            return await asyncio.sleep(0)
        future: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        if seconds < math.inf:
            due = self._passed + max(1, math.ceil(seconds * 1000 - 1e-3))
            heapq.heappush(self._sleepers, (due, next(self._arrivals), future, task))
        await future

    def next_wake(self, ignoring: Container[Task] = ()) -> float:
        """When the first sleep ends; infinity if there is none."""
        sleepers = self._sleepers
        while sleepers and sleepers[0][2].done():
            heapq.heappop(sleepers)
        due = sleepers[0][0] if sleepers else math.inf
        if sleepers and sleepers[0][3] in ignoring:
            others = (due for due, _, future, task in sleepers if not (future.done() or task in ignoring))
            due = min(others, default=math.inf)
        return (self._start + due) / 1000

    def move_to(self, time: float) -> None:
        """Set the time, and end every sleep that is due by then."""
        self._passed = max(self._passed, round(time * 1000) - self._start)
        while self._sleepers and self._sleepers[0][0] <= self._passed:
            if not (future := heapq.heappop(self._sleepers)[2]).done():
                future.set_result(None)
