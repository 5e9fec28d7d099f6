"""The threads in which plain functions run."""

import asyncio
import contextvars
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from swfkit.worker.background import UNWIND_SECONDS
from swfkit.worker.logs import log

THREAD_NAME = "swfkit-activity"


def _caught(call: Callable[[], Any]) -> tuple[Any, BaseException | None]:
    # Futures mistranslate some exceptions, and hang on StopIteration.
    try:
        return call(), None
    except BaseException as error:
        return None, error


class Threads:
    """A pool that starts threads as they are needed. Slots and gates bound it."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(max_workers=1_000_000, thread_name_prefix=THREAD_NAME)
        self._abandoned: list[Future[Any]] = []

    async def run(self, call: Callable[[], Any]) -> Any:
        """Call a function in the caller's context. If the caller is cancelled, the thread runs on."""
        future = self._pool.submit(contextvars.copy_context().run, _caught, call)
        try:
            value, error = await asyncio.wrap_future(future)
        except asyncio.CancelledError:
            self._abandoned = [*(other for other in self._abandoned if not other.done()), future]
            raise
        if error is not None:
            raise error
        return value

    async def aclose(self) -> None:
        """End every thread that can be ended."""
        if self._abandoned:
            await asyncio.wait(map(asyncio.wrap_future, self._abandoned), timeout=UNWIND_SECONDS)
        if stuck := sum(not future.done() for future in self._abandoned):
            log.warning("Leaving threads behind whose activities ignore cancellation", threads=stuck)
        self._pool.shutdown(wait=not stuck)
