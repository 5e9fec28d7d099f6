"""`swfkit ui`."""

from typing import Annotated

import typer

from swfkit.cli.options import AppOption, DomainOption


def ui(
    app: AppOption = None,
    domain: DomainOption = None,
    port: Annotated[int, typer.Option(min=0, max=65_535, help="On 127.0.0.1; 0 picks a free one.")] = 8794,
    allow_changes: Annotated[
        bool,
        typer.Option("--allow-changes", help="Allow signal, cancel and terminate against a real endpoint."),
    ] = False,
) -> None:
    """Serve the web page. With no App and no domain, it offers every domain."""
    import asyncio
    from contextlib import suppress

    from swfkit.cli.loading import resolve_app
    from swfkit.client import connect
    from swfkit.definitions.app import App
    from swfkit.ui import serve

    chosen = resolve_app(app, domain) if app or domain else App()

    async def run() -> None:
        async with connect(chosen) as client, serve(client, port, allow_changes=allow_changes) as url:
            if app or domain:
                # A wrong domain or endpoint is better reported here than in the browser.
                await anext(client.list(status="OPEN"), None)
            typer.echo(f"Serving {url} for {client.transport.wire.endpoint}. Ctrl-C stops it.")
            await asyncio.Event().wait()

    with suppress(KeyboardInterrupt):
        asyncio.run(run())
