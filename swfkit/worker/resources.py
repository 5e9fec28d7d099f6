"""The open resources of one worker."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from typing import Any

from swfkit.definitions.resources import Resource, opened
from swfkit.worker.logs import log_fault


def checked_values(given: Mapping[Resource[Any], Any] | None) -> dict[Resource[Any], Any]:
    """A copy of a `resources=` argument, if its keys are resources."""
    if not all(isinstance(key, Resource) for key in given or ()):
        raise TypeError("The keys of resources must be the Resource objects themselves.")
    return dict(given or {})


class Resources:
    """Opens resources in order, on first need, and closes them in reverse.

    One task does both, as context managers that hold a task group or cancel scope require.
    """

    def __init__(self, declared: Sequence[Resource[Any]], given: Mapping[Resource[Any], Any]) -> None:
        self.given = given
        self.values = dict(given)
        self._to_open = [resource for resource in declared if resource not in given]
        self._holder: asyncio.Task[None] | None = None
        self._ready = asyncio.Event()
        self._closing = asyncio.Event()
        self._error: Exception | None = None

    async def open(self) -> None:
        """Wait until all are open. After a failure, the next call tries again."""
        if not self._to_open:
            return
        if self._holder is None or self._error:
            self._error, self._ready = None, asyncio.Event()
            self._holder = asyncio.create_task(self._hold())
        holder = self._holder
        await self._ready.wait()
        if holder.done():
            holder.result()

    async def _hold(self) -> None:
        opened.set(self.values)  # An opener may get() the resources declared before it.
        try:
            async with AsyncExitStack() as stack:
                for resource in self._to_open:
                    try:
                        self.values[resource] = await stack.enter_async_context(resource.open())
                    except Exception as error:
                        error.add_note(f"While opening {resource!r}.")
                        raise
                self._ready.set()
                await self._closing.wait()
        except Exception as error:
            if self._ready.is_set():
                log_fault("A resource failed", error)
            self._error = error
            raise
        finally:
            self._ready.set()

    async def aclose(self) -> None:
        """Close whatever is open."""
        if self._holder:
            self._closing.set()
            if not self._ready.is_set():
                self._holder.cancel()
            await asyncio.gather(self._holder, return_exceptions=True)
