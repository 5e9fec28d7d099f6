"""The ways in which a test waits, and lets time pass."""

import asyncio
import inspect
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from swfkit.definitions.durations import Duration, seconds
from swfkit.definitions.functions import Activity
from swfkit.protocol import limits
from swfkit.testing.clock import WatchedClock
from swfkit.testing.conductor import Conductor
from swfkit.testing.failures import Referee, Stuck
from swfkit.testing.workers import ServedWorker
from swfkit.timeline.text import duration

R = TypeVar("R")

_LONGEST = 100 * limits.RUN_SECONDS
"""A chain of runs outlives the year that one run may take."""


class Waiting(ABC):
    """The half of a test environment that keeps time."""

    def __init__(self, clock: WatchedClock, patience: float | None) -> None:
        self.clock = clock
        """The time of the service, the workers and the clients."""
        self._begun: Counter[str] = Counter()
        self._referee = Referee()
        self._workers: list[ServedWorker] = []
        self._conductor = Conductor(
            clock,
            self._referee,
            self._workers,
            skip=self._skip,
            busy=self._busy,
            report=self.report,
            patience=patience,
        )
        self.loop: asyncio.AbstractEventLoop | None = None
        """The event loop that it began on."""
        self.closed = False

    @abstractmethod
    def _busy(self) -> bool: ...
    @abstractmethod
    async def _skip(self) -> bool: ...

    @abstractmethod
    async def report(self) -> str:
        """The runs, as text."""

    def _begin(self) -> None:  # noqa: B027
        """It has a loop from now on."""

    def _enter(self) -> None:
        __tracebackhide__ = True
        loop = asyncio.get_running_loop()
        if self.closed:
            raise RuntimeError("This test environment has ended, along with its test. Make a new one.")
        if self.loop is None:
            self.loop = loop
            self._conductor.start()
            self._begin()
        if self.loop is not loop:
            raise RuntimeError(
                "This test environment began on another event loop. Give the test and its fixtures the "
                "same loop scope."
            )
        self._referee.visit()

    async def settle(self) -> None:
        """Wait until nothing can run without time passing."""
        __tracebackhide__ = True
        self._enter()
        await self._conductor.watch(None, "everything to settle")

    async def advance(self, by: Duration) -> None:
        """Move time on, running everything that falls due on the way and at the end."""
        __tracebackhide__ = True
        self._enter()
        self._conductor.by_hand += 1
        try:
            await self.clock.sleep(seconds("The time to advance", by, _LONGEST))
        finally:
            self._conductor.by_hand -= 1
        await self.settle()

    async def until(self, condition: Callable[[], R], *, within: Duration = limits.RUN_SECONDS) -> R:
        """Let time pass until `condition()` is true, and return its value. The test fails after `within`."""
        __tracebackhide__ = True
        if not callable(condition) or inspect.iscoroutinefunction(condition):
            raise TypeError(f"until() takes a plain function, as in until(lambda: ...), not {condition!r}.")
        return await self._until(condition, "a condition", within)

    async def started(
        self, activity: Activity[..., Any] | str, *, times: int = 1, within: Duration = limits.RUN_SECONDS
    ) -> None:
        """Let time pass until this many attempts of an activity have begun, in all runs together."""
        __tracebackhide__ = True
        name = activity if isinstance(activity, str) else activity.name
        await self._until(lambda: self._begun[name] >= times, f"{name} to start", within)

    async def _until(self, condition: Callable[[], R], what: str, within: Duration) -> R:
        __tracebackhide__ = True
        self._enter()
        allowed, found = seconds("within", within, _LONGEST), []

        def holds() -> bool:
            if value := condition():
                found.append(value)
            return bool(found) or alarm.done()

        # The longest wait needs no alarm to be found hopeless, and one would hide that it is.
        alarm: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        end = self.clock.monotonic() + allowed
        if allowed < limits.RUN_SECONDS:
            alarm = asyncio.create_task(self.clock.sleep(allowed))
        try:
            await self._conductor.watch(lambda: holds() or self.clock.monotonic() > end, what)
        finally:
            alarm.cancel()
        if not found:
            raise Stuck(f"The test waited {duration(allowed)} for {what}, in vain.\n\n{await self.report()}")
        return found[0]

    async def wait(self, awaitable: Awaitable[R]) -> R:
        """Await something that is not swfkit's, such as an `asyncio.Event`, and let time pass meanwhile.

        This works in the test, and in an activity that the test holds up.
        """
        __tracebackhide__ = True
        self._enter()
        with self.clock.parking():
            return await awaitable
