"""Serves a `LocalSWF` on loopback. aiohttp is slow to import, so it is loaded only to serve."""

from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from swfkit.local.api import LocalSWF

if TYPE_CHECKING:
    from aiohttp.typedefs import Middleware
    from aiohttp.web import Application

_SHUTDOWN_SECONDS = 0.25


@asynccontextmanager
async def serve(
    swf: LocalSWF,
    port: int = 0,
    *,
    mount: "Callable[[Application], object] | None" = None,
    middlewares: "Iterable[Middleware]" = (),
) -> AsyncIterator[str]:
    """Serve SWF's wire protocol on 127.0.0.1, and yield the endpoint URL. Port 0 picks a free one.

    `mount` is given the aiohttp application to add routes to; `POST /` and `/_swfkit/` are taken.
    `middlewares` wrap every route. Leaving the block answers held polls with no task.
    """
    from aiohttp import web

    from swfkit.local import wire

    app = wire.application(swf, middlewares)
    if mount:
        mount(app)
    # Cancelling a handler is how the service learns that a poll's client has gone.
    runner = web.AppRunner(
        app, access_log=None, handler_cancellation=True, shutdown_timeout=_SHUTDOWN_SECONDS
    )
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", port, backlog=1024).start()
        with swf.ticking():
            yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
