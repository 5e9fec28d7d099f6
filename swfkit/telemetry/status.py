"""A worker's liveness, readiness and metrics, over HTTP."""

from __future__ import annotations

import asyncio
import dataclasses
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from swfkit.errors import ConfigurationError

if TYPE_CHECKING:
    from swfkit.telemetry.metrics import Metrics
    from swfkit.worker import Worker

_PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8"


@asynccontextmanager
async def serve_status(
    worker: Worker, host: str = "127.0.0.1", port: int = 0, *, metrics: Metrics | None = None
) -> AsyncIterator[str]:
    """Serve `/livez`, `/readyz` and, with `metrics`, `/metrics`. Yields the URL; port 0 picks a free one.

    Enter it on the worker's event loop, so that a loop which is stuck fails the liveness probe.
    """
    from aiohttp import web

    async def probe(request: web.Request) -> web.Response:
        status = worker.status()
        body = dataclasses.asdict(status)
        for poller in body["pollers"]:
            # It can name accounts and roles, and this endpoint has no authentication. The log has it.
            del poller["error"]
        passing = status.live if request.path == "/livez" else status.ready
        return web.json_response(body, status=200 if passing else 503)

    app = web.Application()
    app.add_routes([web.get("/livez", probe), web.get("/readyz", probe)])
    if metrics is not None:
        metrics.prometheus()  # Refuses now, and not at the first scrape, if it has no such form.
        metrics.watch(worker)

        async def scrape(request: web.Request) -> web.Response:
            body = await asyncio.to_thread(metrics.prometheus)
            return web.Response(body=body, headers={"Content-Type": _PROMETHEUS_TEXT})

        app.router.add_get("/metrics", scrape)

    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            # An empty host would mean every interface.
            await web.TCPSite(runner, host or "127.0.0.1", port).start()
        except (OSError, OverflowError) as error:
            raise ConfigurationError(
                f"Cannot serve the worker's status on {host}:{port}: {error}. Choose another host or port."
            ) from None
        address, bound = runner.addresses[0][:2]
        yield f"http://{f'[{address}]' if ':' in address else address}:{bound}"
    finally:
        await runner.cleanup()
