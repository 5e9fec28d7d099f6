"""`dev`: the local SWF and the web page, on one port."""

import asyncio
import os
import signal
from contextlib import AsyncExitStack, suppress
from typing import Annotated

import typer

from swfkit.cli import output
from swfkit.cli.loading import load_app
from swfkit.definitions.app import App
from swfkit.errors import ConfigurationError


def dev(
    port: Annotated[int, typer.Option(min=0, max=65_535, help="On 127.0.0.1; 0 picks a free one.")] = 8793,
    target: Annotated[
        str | None,
        typer.Option(
            "--app", metavar="MODULE:APP", help="An App to register, whose codecs the page then uses."
        ),
    ] = None,
) -> None:
    """Serve a local SWF and the web page. Runs are kept in memory."""
    app = load_app(target) if target else None
    with suppress(KeyboardInterrupt, asyncio.CancelledError):
        asyncio.run(_serve(port, app))


async def _serve(port: int, app: App | None) -> None:
    from aiohttp import web

    from swfkit import ui
    from swfkit.client import Client
    from swfkit.local import LocalSWF, serve
    from swfkit.payloads.codecs import open_codecs
    from swfkit.testing.wires import MemoryWire
    from swfkit.transport.calls import Transport

    swf, stopped = LocalSWF(), asyncio.Event()
    wire = MemoryWire(swf)  # So no AWS setting can send the page's calls elsewhere.

    def mount(application: web.Application) -> None:
        ui.mount(application, client, allow_changes=True)

    with suppress(NotImplementedError):  # Windows has no signal handlers.
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopped.set)
    async with AsyncExitStack() as stack:
        codecs = await stack.enter_async_context(open_codecs(app.codecs if app else ()))
        client = Client(App(), Transport(wire), codecs)
        if app:
            await client.register(app)
        try:
            wire.endpoint = url = await stack.enter_async_context(serve(swf, port, mount=mount))
        except OSError as error:
            raise ConfigurationError(
                f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Choose another with --port."
            ) from None
        output.note(f"The local SWF and its web page are at {url}. Ctrl-C stops it and forgets every run.")
        output.note("To use it from another terminal:")
        typer.echo(
            f"export AWS_ENDPOINT_URL={url} AWS_DEFAULT_REGION=us-east-1 "
            "AWS_ACCESS_KEY_ID=local AWS_SECRET_ACCESS_KEY=local"
        )
        await stopped.wait()
