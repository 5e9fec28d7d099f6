"""Decides when the test may go on, and when time may move."""

import asyncio
import contextvars
import sys
import time
import traceback
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from swfkit.testing import awaits
from swfkit.testing.awaits import State
from swfkit.testing.clock import WatchedClock
from swfkit.testing.failures import Referee, Stuck
from swfkit.testing.workers import ServedWorker, whereabouts

PATIENCE = 30.0
_QUIET_TURNS = 30
"""After this many turns without a stir, what still runs on the loop is none of the kit's business."""
_SHORTEST_NAP, _LONGEST_NAP = 0.0005, 0.02
_DEBUGGERS = ("bdb", "pydevd", "_pydevd_bundle", "debugpy")


@dataclass(eq=False)
class Watch:
    """A task that waits for a condition."""

    holds: Callable[[], object] | None
    """None waits until nothing can run."""
    what: str
    future: asyncio.Future[None]


class Conductor:
    """Looks at everything whenever the loop falls idle.

    `skip` moves time on, and says whether it could. `busy` says whether the service has work in hand.
    """

    def __init__(
        self,
        clock: WatchedClock,
        referee: Referee,
        workers: list[ServedWorker],
        *,
        skip: Callable[[], Awaitable[bool]],
        busy: Callable[[], bool],
        report: Callable[[], Awaitable[str]],
        patience: float | None,
    ) -> None:
        self._clock, self._referee, self._workers = clock, referee, workers
        self._skip, self._busy, self._report, self._patience = skip, busy, report, patience
        self.watches: dict[Watch, None] = {}
        self.by_hand = 0
        """How many tasks are moving time on their own account."""
        self._waited = 0.0
        self._task: asyncio.Task[None] | None = None

    def start(self) -> None:
        """Begin on the running loop."""
        self._task = asyncio.create_task(self._run(), name="swfkit test clock", context=contextvars.Context())

    async def aclose(self) -> None:
        """Stop, and release whatever still waits."""
        for watch in self.watches:
            watch.future.cancel()
        if self._task and self._task.cancel():
            await asyncio.wait([self._task])

    def progressed(self) -> None:
        """A history has grown, so the test's patience starts afresh."""
        self._waited = 0

    async def watch(self, holds: Callable[[], object] | None, what: str) -> None:
        """Let time pass until a condition holds. With None, wait until nothing can run, in no time."""
        __tracebackhide__ = True
        watch = Watch(holds, what, asyncio.get_running_loop().create_future())
        self.watches[watch] = None
        try:
            with self._clock.parking():
                await watch.future
        finally:
            del self.watches[watch]

    async def _run(self) -> None:
        nap = _SHORTEST_NAP
        while True:
            began, stirs = time.monotonic(), self._clock.stirs
            await self._let_the_loop_empty()
            try:
                moved = await self._step(overdue=nap >= _LONGEST_NAP)
            except Exception as error:
                self._referee.fail(error)
                moved = False
            if not moved:
                await self._clock.nap(nap)
            nap = min(2 * nap, _LONGEST_NAP) if self._clock.stirs == stirs else _SHORTEST_NAP
            # A debugger that stops the loop takes no more of the patience than one nap does.
            self._waited += min(time.monotonic() - began, 2 * _LONGEST_NAP)
            if self._patience is not None and self._waited > self._patience:
                await self._give_up()

    async def _let_the_loop_empty(self) -> None:
        loop, quiet = asyncio.get_running_loop(), 0
        while quiet < _QUIET_TURNS:
            stirs = self._clock.stirs
            await asyncio.sleep(0)
            if not awaits.runnable(loop):
                return
            quiet = quiet + 1 if self._clock.stirs == stirs else 0

    async def _step(self, *, overdue: bool) -> bool:
        """Wake one kind of waiter, or else move time. False if there is only the real world to wait for."""
        busy = bool(self._clock.holders) or self._busy() or any(each.busy for each in self._workers)
        # An activity may be waiting for the test, so conditions do not wait for activities.
        if (overdue or not busy) and self._wake(lambda watch: watch.holds and watch.holds()):
            return True
        waiting = self._test_waits()
        if not waiting:
            self._waited = 0
        if busy or any(each.working() for each in self._workers):
            return False
        return self._wake(lambda watch: watch.holds is None) or (waiting and await self._skip())

    def _wake(self, due: Callable[[Watch], object]) -> bool:
        woken = False
        for watch in [watch for watch in self.watches if not watch.future.done()]:
            try:
                if not due(watch):
                    continue
                watch.future.set_result(None)
            except (Exception, BaseExceptionGroup) as error:
                watch.future.set_exception(error)
            woken = True
        return woken

    def _test_waits(self) -> bool:
        test = self._referee.test
        return bool(self.by_hand or (test and awaits.state(test, self._clock.parked) is State.PARKED))

    async def _give_up(self) -> None:
        self._waited = 0
        frames = (frame for top in sys._current_frames().values() for frame, _ in traceback.walk_stack(top))
        if any(frame.f_globals.get("__name__", "").startswith(_DEBUGGERS) for frame in frames):
            return
        lines = [f"The test has waited {self._patience:g} s of real time with no progress."]
        lines += [whereabouts(attempt) for each in self._workers for attempt in each.working()]
        lines.append(
            "An activity lets time pass in activity.sleep() and in swf.wait(). If the work is just slow, "
            "raise the patience."
        )
        self._referee.fail(Stuck("\n".join([*lines, "", await self._report()])))
