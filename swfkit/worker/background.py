"""Tasks that are cancelled one by one, which a task group makes costly."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from swfkit.worker.logs import log_fault

T = TypeVar("T")


UNWIND_SECONDS = 1.0
"""How long an abort waits for code that it has cancelled. Real time: it is for work, not for a timer."""


class Background:
    """Owns tasks, so that none outlives the worker or fails unseen."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()

    def spawn(self, coroutine: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Start a task."""
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._done)
        return task

    def _done(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log_fault("A background task of the worker failed", error)

    async def aclose(self) -> None:
        """Cancel every task and wait for it. One that swallows the cancellation is cancelled again."""
        for _ in range(3):
            if self._tasks:
                for task in self._tasks:
                    task.cancel()
                await asyncio.wait(self._tasks, timeout=UNWIND_SECONDS)
