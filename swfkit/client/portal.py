"""A client on an event loop of its own, for callers that block."""

import asyncio
import os
import threading
import weakref
from collections.abc import Awaitable, Callable
from concurrent.futures import CancelledError, Future
from contextlib import AbstractAsyncContextManager, suppress
from functools import partial
from typing import TypeAlias, TypeVar

import anyio
from anyio.from_thread import BlockingPortal

from swfkit.client.client import Client
from swfkit.errors import CancellationRequested, ContextError

T = TypeVar("T")
Connect: TypeAlias = Callable[[], AbstractAsyncContextManager[Client]]


class _Connection:
    """A thread that holds one client open."""

    def __init__(self, connect: Connect) -> None:
        ready: Future[tuple[BlockingPortal, Client, Callable[[], object]]] = Future()

        async def hold() -> None:
            stop = asyncio.Event()
            try:
                async with connect() as client, BlockingPortal() as portal:
                    loop = asyncio.get_running_loop()
                    ready.set_result((portal, client, partial(loop.call_soon_threadsafe, stop.set)))
                    await stop.wait()
                    await portal.stop(cancel_remaining=True)
            except Exception as error:
                if ready.done():
                    raise
                ready.set_exception(error)

        self._pid = os.getpid()
        self._thread = threading.Thread(target=anyio.run, args=(hold,), name="swfkit-client", daemon=True)
        self._thread.start()
        self.portal, self.client, self._stop = ready.result()

    def close(self) -> None:
        # A forked child shares the parent's sockets, and has no such thread.
        if os.getpid() == self._pid:
            with suppress(RuntimeError):  # The loop has ended, or a garbage collection on it got here.
                self._stop()
                self._thread.join()


class Portal:
    """Connects on first use, and again after `close` or in a forked child."""

    def __init__(self, connect: Connect) -> None:
        self._connect = connect
        self._lock = threading.Lock()
        self._connection: _Connection | None = None
        self._close: Callable[[], object] = lambda: None
        _portals.add(self)

    def open(self) -> _Connection:
        """The connection of this process."""
        with self._lock:
            if self._connection is None:
                self._connection = _Connection(self._connect)
                self._close = weakref.finalize(self, self._connection.close)
            return self._connection

    def close(self) -> None:
        """Disconnect. Calls that are waiting raise `ContextError`."""
        with self._lock:
            self._connection = None
            self._close()

    def call(self, use: Callable[[Client], Awaitable[T]]) -> T:
        """Run `use(client)` on the client's loop, and wait for it."""
        if hasattr(asyncio._get_running_loop(), "swfkit_runtime"):
            raise ContextError(
                "A workflow may not use a client: replay would repeat its calls. Use an activity."
            )
        connection = self.open()

        async def run() -> T | CancellationRequested:
            try:
                return await use(connection.client)
            except CancellationRequested as requested:
                return requested  # A BaseException would stop the portal.

        future = connection.portal.start_task_soon(run)
        try:
            result = future.result()
        except CancelledError:
            raise ContextError("The client was closed while this call was waiting.") from None
        finally:
            future.cancel()  # After Ctrl-C.
        if isinstance(result, CancellationRequested):
            raise result
        return result

    def _forget(self) -> None:
        _inherited.append(self._connection)
        self._lock, self._connection = threading.Lock(), None


_portals: weakref.WeakSet[Portal] = weakref.WeakSet()
_inherited: list[_Connection | None] = []
"""Kept, because collecting one would take the parent's sockets out of the selector that both share."""


def _after_fork() -> None:
    for portal in _portals:
        portal._forget()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
