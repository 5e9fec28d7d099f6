"""The page's addresses, and errors as answers."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from http import HTTPStatus
from importlib import resources

from aiohttp import web

from swfkit import errors
from swfkit.client import Client
from swfkit.transport.aws import is_loopback
from swfkit.ui import actions, guard, lists, runs
from swfkit.ui.site import Site

Handler = Callable[[Site, web.Request], Awaitable[web.Response]]

_PAGES: dict[str, Handler] = {
    "/": lists.home,
    "/domains": lists.domains,
    "/runs": lists.runs,
    "/run": runs.page,
}
_PARTS: dict[str, Handler] = {
    "/run/updates": runs.updates,
    "/run/entry": runs.entry,
    "/run/history": runs.history,
}
_ACTIONS: dict[str, Handler] = {
    "/run/signal": actions.signal,
    "/run/cancel": actions.cancel,
    "/run/terminate": actions.terminate,
}
# Not guessed: the registry of some Windows machines calls JavaScript plain text.
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_PROBLEMS: dict[type[Exception], tuple[int, str]] = {
    errors.UnknownRunError: (404, "No such run"),
    errors.ConfigurationError: (404, "Check the settings"),
    errors.UnavailableError: (503, "SWF does not answer"),
    ValueError: (400, "That cannot be right"),
    errors.SwfkitError: (502, "The call failed"),
}
_SHUTDOWN_SECONDS = 1


def mount(application: web.Application, client: Client, *, allow_changes: bool = False) -> None:
    """Add the page to an application. It leaves `POST /` free, and guards only its own routes.

    If the client's app has no domain, the page offers every domain. Against an endpoint that is not
    on this machine it is read-only, unless `allow_changes`.
    """
    site = Site(client, writable=allow_changes or is_loopback(client.transport.wire.endpoint))
    files: dict[str, Handler] = {
        f"/static/{file.name}": partial(_file, file.read_bytes(), media_type)
        for file in (resources.files("swfkit.ui") / "static").iterdir()
        if (media_type := _MEDIA_TYPES.get(os.path.splitext(file.name)[1]))
    }
    for method, handlers in (("GET", _PAGES | _PARTS | files), ("POST", _ACTIONS)):
        for path, handler in handlers.items():
            application.router.add_route(method, path, partial(_answer, site, handler))


@asynccontextmanager
async def serve(client: Client, port: int = 0, *, allow_changes: bool = False) -> AsyncIterator[str]:
    """Serve the page on 127.0.0.1, and yield its URL. Port 0 picks a free one."""
    application = web.Application()
    mount(application, client, allow_changes=allow_changes)
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=_SHUTDOWN_SECONDS)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, "127.0.0.1", port).start()
        except OSError as error:
            raise errors.ConfigurationError(
                f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Choose another port."
            ) from None
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


async def _file(body: bytes, media_type: str, site: Site, request: web.Request) -> web.Response:
    return web.Response(body=body, content_type=media_type, charset="utf-8")


async def _answer(site: Site, handler: Handler, request: web.Request) -> web.Response:
    if refusal := guard.refusal(request):
        return web.Response(status=403, text=refusal, headers=guard.HEADERS)
    try:
        response = await handler(site, request)
    except web.HTTPRedirection as redirect:
        redirect.headers.update(guard.HEADERS)
        raise
    except web.HTTPError as error:
        response = _problem(site, request, error.status, HTTPStatus(error.status).phrase, error.text or "")
    except tuple(_PROBLEMS) as error:
        status, heading = next(problem for kind, problem in _PROBLEMS.items() if isinstance(error, kind))
        response = _problem(site, request, status, heading, str(error))
    response.headers.update(guard.HEADERS)
    return response


def _problem(site: Site, request: web.Request, status: int, heading: str, message: str) -> web.Response:
    if request.path not in _PAGES:
        return web.Response(status=status, text=message)
    domain = site.domain or request.query.get("domain")
    return site.page("error.html", status=status, domain=domain, heading=heading, message=message)
