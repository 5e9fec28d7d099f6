"""Running workflow code off the I/O loop, under a deadline."""

import asyncio
import contextlib
import contextvars
import ctypes
import queue
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any, TypeVar

from swfkit.errors import SwfkitError
from swfkit.replay import Replay
from swfkit.replay.guards import guarded

T = TypeVar("T")

DEADLINE = 5.0
"""Seconds that workflow code may take over one event."""
_IDLE_THREADS = 8
_BRIEF = 0.002
"""The loop waits this long before it goes on. Two threads that compete for the interpreter cost far more."""


class WorkflowStuckError(SwfkitError):
    """Workflow code spins or blocks."""


class WorkflowCodeError(Exception):
    """Wraps whatever workflow code raised, which may be an exception that asyncio would act on."""

    def __init__(self, error: BaseException) -> None:
        self.error = error


class _Interrupted(BaseException):
    pass


def interrupt(thread: threading.Thread) -> None:
    """Raise an exception in a thread, as soon as it next runs Python code."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(
        ctypes.c_ulong(thread.ident or 0), ctypes.py_object(_Interrupted)
    )


class _Thread(threading.Thread):
    def __init__(self) -> None:
        # A daemon, unlike an executor's thread, cannot keep the process from exiting.
        super().__init__(name="swfkit-workflow", daemon=True)
        self.jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self.busy = False
        self.start()

    def run(self) -> None:
        with contextlib.suppress(_Interrupted):
            while job := self.jobs.get():
                job()
                del job


class WorkflowThreads:
    """Threads that are made as needed, so that a stuck run holds up no other."""

    def __init__(self) -> None:
        self.deadline: float | None = DEADLINE
        """With None there is nothing to watch, so the code runs on the loop, in a repeatable order."""
        self.guarded = False
        """Whether workflow code that calls a clock or draws a random number stalls its run."""
        self._idle: list[_Thread] = []

    async def run(self, replay: Replay, work: Callable[[], T]) -> T:
        """Call `work`, which runs `replay`'s code. Raises `WorkflowCodeError`."""
        loop = asyncio.get_running_loop()
        future: asyncio.Future[T] = loop.create_future()

        def settle(method: Callable[[Any], None], value: Any) -> None:
            if not future.done():
                method(value)

        def call() -> tuple[Any, Any]:
            try:
                return future.set_result, guarded(replay, work) if self.guarded else work()
            except BaseException as error:
                return future.set_exception, WorkflowCodeError(error)

        if self.deadline is None:
            loop.call_soon(lambda: settle(*call()), context=contextvars.Context())
            return await future
        thread = self._idle.pop() if self._idle else _Thread()

        outcomes: queue.SimpleQueue[tuple[Any, Any]] = queue.SimpleQueue()
        timer: asyncio.TimerHandle | None = None

        def job() -> None:
            outcome = call()
            thread.busy = False
            outcomes.put(outcome)
            if timer:
                with contextlib.suppress(RuntimeError):  # The loop has closed.
                    loop.call_soon_threadsafe(settle, *outcome)

        def watch(steps: int) -> None:
            nonlocal timer
            if thread.busy and replay.steps == steps:
                settle(future.set_exception, WorkflowCodeError(self._stuck(thread)))
            elif self.deadline is not None:
                timer = loop.call_later(self.deadline, watch, replay.steps)

        thread.busy = True
        thread.jobs.put(job)
        try:
            try:
                settle(*outcomes.get(timeout=_BRIEF))
            except queue.Empty:
                watch(-1)
                if not outcomes.empty():  # It ended just before it could have seen the timer.
                    settle(*outcomes.get())
            return await future
        finally:
            if timer:
                timer.cancel()
            if thread.busy:
                replay.abandon()
                interrupt(thread)
                thread.jobs.put(None)
            elif len(self._idle) < _IDLE_THREADS:
                self._idle.append(thread)
            else:
                thread.jobs.put(None)

    def _stuck(self, thread: _Thread) -> WorkflowStuckError:
        stack = traceback.format_stack(sys._current_frames().get(thread.ident or 0), limit=4)
        return WorkflowStuckError(
            f"Workflow code ran for more than {self.deadline:g} s without waiting for anything. Move slow "
            f"or blocking work into an activity. It was at:\n{''.join(stack)}"
        )

    def close(self) -> None:
        """End the idle threads."""
        while self._idle:
            thread = self._idle.pop()
            thread.jobs.put(None)
            thread.join()
