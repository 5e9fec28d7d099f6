"""The ways in which the kit fails a test, and how a failure reaches the test's task."""

import asyncio
import traceback
from types import TracebackType
from typing import TYPE_CHECKING, Any

from swfkit.testing.awaits import waiter

if TYPE_CHECKING:
    _Base = BaseException
else:
    try:
        # anyio's test runner survives no other exception that is outside `Exception`.
        from pytest import fail

        _Base = fail.Exception
    except ImportError:
        _Base = BaseException


class Failed(_Base):
    """Fails the test. It is not an `Exception`, so neither the test nor the application hides it."""

    def leave_out_swfkit(self) -> None:
        """Shorten the traceback. The failure was thrown into whatever the test awaited, which had no part."""
        kept = None
        for frame, line in reversed(list(traceback.walk_tb(self.__traceback__))):
            if frame.f_globals.get("__name__", "").partition(".")[0] != "swfkit":
                kept = TracebackType(kept, frame, frame.f_lasti, line)
        self.__traceback__ = kept


class Stalled(Failed):
    """A run stalled. `__cause__` is what the workflow's code raised."""


class Stuck(Failed):
    """What the test waits for cannot happen."""


class Unsupported(Failed):
    """The test needs something that moto lacks."""


class Referee:
    """Knows the test's task, and raises the first failure in it, wherever it is waiting."""

    def __init__(self) -> None:
        self._visitors: dict[asyncio.Task[Any], None] = {}
        self.failure: BaseException | None = None
        """A failure that has not reached the test yet."""

    @property
    def test(self) -> asyncio.Task[Any] | None:
        """The oldest living task that has used the kit. A fixture's task ends with its set-up."""
        return next(iter(self._visitors), None)

    def visit(self) -> None:
        """The calling task uses the kit. If it is the test, it gets the failure that is due."""
        __tracebackhide__ = True
        task = asyncio.current_task()
        if task is not None and task not in self._visitors:
            self._visitors[task] = None
            task.add_done_callback(lambda _: self._visitors.pop(task, None))
        if task is self.test:
            self.check()

    def adopt(self) -> None:
        """The calling task is the test, whichever came before it."""
        self._visitors.clear()
        self.visit()

    def check(self) -> None:
        """Raise the failure that is due, if any."""
        __tracebackhide__ = True
        failure, self.failure = self.failure, None
        if failure:
            raise failure

    def fail(self, failure: BaseException) -> None:
        """Fail the test."""
        if self.failure is None:
            self.failure = failure
            self._deliver()

    def _deliver(self) -> None:
        if self.failure is None or self.test is None:
            return
        # Cancelling the task would end anyio's runner, and pytest would report the cancellation.
        future = waiter(self.test)
        while isinstance(future, asyncio.Task):
            future = waiter(future)
        if future is None or future.done():
            self.test.get_loop().call_soon(self._deliver)
        else:
            failure, self.failure = self.failure, None
            future.set_exception(failure)
