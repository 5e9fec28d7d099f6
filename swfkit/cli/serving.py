"""One worker process of `swfkit worker`, alone or under the supervisor."""

import asyncio
import dataclasses
import functools
import gc
import os
import sys
import threading
from contextlib import AsyncExitStack, suppress
from multiprocessing.connection import Connection
from typing import Any

import structlog

from swfkit import telemetry
from swfkit.cli.exits import report
from swfkit.cli.loading import resolve_app
from swfkit.cli.logs import adopt_standard_logs, configure_logs
from swfkit.client import connect
from swfkit.definitions.app import App
from swfkit.errors import ConfigurationError, SwfkitError
from swfkit.telemetry.extra import importing_otel
from swfkit.worker import Worker
from swfkit.worker.threads import THREAD_NAME
from swfkit.worker.worker import check_hints

STARTED, STOP, RELOAD = "started", "stop", "reload"
_GC_THRESHOLD = 20_000
_LOOK_SECONDS = 0.1


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """What the flags say."""

    app: str
    domain: str | None
    options: dict[str, Any]
    """For `Worker`."""
    log_format: str
    log_level: str
    status_host: str
    status_port: int | None
    metrics: bool
    trace: bool

    def of_process(self, index: int) -> "Settings":
        """The settings of one of several processes."""
        return dataclasses.replace(self, status_port=self.status_port and self.status_port + index)


def serve(settings: Settings, supervisor: Connection | None = None) -> None:
    """Run a worker until it is stopped."""
    app = resolve_app(settings.app, settings.domain)
    adopt_standard_logs(settings.log_format, settings.log_level)
    try:
        check_hints(app)
    except TypeError as error:
        raise ConfigurationError(str(error)) from None
    if settings.trace and not any(isinstance(layer, telemetry.Tracing) for layer in app.middleware):
        app.middleware = (telemetry.tracing, *app.middleware)
    with asyncio.Runner() as runner:
        loop = runner.get_loop()
        main = loop.create_task(_serve(app, settings, supervisor))
        while not main.done():
            # asyncio ends the loop when any task raises it, such as one that an activity started.
            with suppress(SystemExit):
                loop.run_until_complete(main)
        main.result()
    # Python would wait for ever for the thread of an activity that has been handed back.
    if any(thread.name.startswith(THREAD_NAME) for thread in threading.enumerate()):
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)


def serve_supervised(settings: Settings, supervisor: Connection) -> None:
    """The main function of one of the supervisor's processes."""
    configure_logs(settings.log_format, settings.log_level)
    try:
        serve(settings, supervisor)
    except SwfkitError as error:
        sys.exit(int(report(error)))
    except KeyboardInterrupt:
        pass  # Before the worker had begun to handle signals, and so to take tasks.


def calm_the_collector() -> None:
    """What start-up has built lives for good, and a task's garbage is mostly freed without the collector."""
    gc.freeze()
    gc.set_threshold(_GC_THRESHOLD)


def _metrics(settings: Settings) -> telemetry.Metrics | None:
    if not settings.metrics:
        return None
    if settings.status_port is not None:
        return telemetry.Metrics()
    with importing_otel("--metrics"):
        from opentelemetry.metrics import get_meter_provider
    return telemetry.Metrics(get_meter_provider())


async def _serve(app: App, settings: Settings, supervisor: Connection | None) -> None:
    logs = functools.partial(configure_logs, settings.log_format, settings.log_level)
    metrics = _metrics(settings)
    async with AsyncExitStack() as stack:
        client = await stack.enter_async_context(connect(app))
        worker = Worker(app, client, observer=metrics, subprocess_setup=logs, **settings.options)
        if metrics:
            metrics.watch(worker)
        if settings.status_port is not None:
            status = telemetry.serve_status(
                worker, settings.status_host, settings.status_port, metrics=metrics
            )
            url = await stack.enter_async_context(status)
            structlog.get_logger("swfkit.worker").info("Serving the worker's status", url=url)
        calm_the_collector()
        running = asyncio.create_task(worker.run())
        obeying = asyncio.create_task(_obey(supervisor, worker, running)) if supervisor else None
        await asyncio.wait([running])
        if obeying:
            obeying.cancel()
        if not running.cancelled():
            running.result()


async def _obey(supervisor: Connection, worker: Worker, running: asyncio.Task[None]) -> None:
    """Stop when the supervisor says so, or has died. A signal from it could count as a second one."""
    loop = asyncio.get_running_loop()
    order: asyncio.Future[str] = loop.create_future()

    def listen() -> None:
        message = STOP
        with suppress(EOFError, OSError):
            message = supervisor.recv()
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(order.set_result, message)

    threading.Thread(target=listen, daemon=True).start()
    while not worker.status().pollers and not order.done():
        await asyncio.wait([order], timeout=_LOOK_SECONDS)
    with suppress(OSError):
        supervisor.send(STARTED)
    message = await order
    worker.stop()
    # An open poll would run the old code on the next task. In development, a rare timeout is the lesser evil.
    while message == RELOAD:
        await asyncio.sleep(_LOOK_SECONDS)
        if not (status := worker.status()).activities and not status.decisions:
            running.cancel()
            return
