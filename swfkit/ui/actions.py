"""Signal, cancel and terminate."""

from typing import Any, Literal

import msgspec
from aiohttp import web

from swfkit.client import Run
from swfkit.client.privacy import bypassed_in_run
from swfkit.definitions.signals import Signal
from swfkit.payloads.converters import Text
from swfkit.ui.runs import RUN
from swfkit.ui.site import Site, required


class _SignalForm(msgspec.Struct):
    name: str
    value: str = ""
    form: Literal["json", "text"] = "json"
    token: str | None = None


class _TerminateForm(msgspec.Struct):
    reason: str = ""


async def signal(site: Site, request: web.Request) -> web.Response:
    """Send a signal: JSON as swfkit sends it, or raw text."""
    run = _target(site, request)
    sent = msgspec.json.decode(await request.read(), type=_SignalForm)
    if sent.value:
        await _check_codecs(site, request, raw=sent.form == "text")
    if sent.form == "text":
        await run.signal(Signal[str](sent.name.strip(), converter=Text), sent.value)
    else:
        try:
            # Raw, so that a number keeps every digit that was typed.
            value = msgspec.json.decode(sent.value.strip() or "null", type=msgspec.Raw)
        except (msgspec.DecodeError, RecursionError) as error:
            raise web.HTTPBadRequest(
                text=f"The value is not JSON ({error}). Put a string in double quotes, or send raw text."
            ) from None
        await run.signal(Signal[msgspec.Raw](sent.name.strip()), value, id=sent.token)
    return web.Response(status=204)


async def cancel(site: Site, request: web.Request) -> web.Response:
    """Request cancellation."""
    await _target(site, request).cancel()
    return web.Response(status=204)


async def terminate(site: Site, request: web.Request) -> web.Response:
    """Terminate."""
    run = _target(site, request)
    if reason := msgspec.json.decode(await request.read(), type=_TerminateForm).reason:
        await _check_codecs(site, request, raw=False)
    await run.terminate(reason)
    return web.Response(status=204)


def _target(site: Site, request: web.Request) -> Run[Any]:
    if not site.writable:
        raise web.HTTPForbidden(text="This page is read-only. Start it with --allow-changes.")
    at = required(request, *RUN)
    return site.client(at["domain"]).run(at["id"], run_id=at["run"])


async def _check_codecs(site: Site, request: web.Request, *, raw: bool) -> None:
    at = required(request, *RUN)
    if names := await bypassed_in_run(site.client(at["domain"]), at["id"], at["run"], raw=raw):
        raise web.HTTPConflict(
            text=f"This run uses codecs ({', '.join(names)}) that this text would not go through, so nothing "
            f"was sent. Start the page with --app and the App that has them{', and send JSON' * raw}."
        )
