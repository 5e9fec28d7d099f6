"""SWF's JSON protocol as an aiohttp application.

Signatures are not checked, so the guard is that no web page can make a browser send a request that is
served: the content type needs a preflight, which is never granted, and Host and Origin must be local.
"""

import itertools
import re
from collections.abc import Iterable

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from swfkit.local.api import LocalSWF
from swfkit.local.faults import Fault
from swfkit.local.state import Wire
from swfkit.local.validation import check_size
from swfkit.protocol import limits
from swfkit.protocol.local import END_POLLS

_CONTENT_TYPE = "application/x-amz-json-1.0"
_TARGET = "SimpleWorkflowService."
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]+)?", re.IGNORECASE).fullmatch
_DECODER = msgspec.json.Decoder(Wire)
_request_ids = itertools.count(1)


def _reply(body: Wire, status: int = 200) -> web.Response:
    request_id = f"00000000-0000-4000-8000-{next(_request_ids):012x}"
    headers = {"Content-Type": _CONTENT_TYPE, "x-amzn-RequestId": request_id}
    # A call with no result has no body, not `{}`.
    return web.Response(status=status, body=msgspec.json.encode(body) if body else b"", headers=headers)


@web.middleware
async def _local_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    host = request.headers.get("Host", "")
    if not _LOOPBACK(host) or request.headers.get("Origin") not in (None, f"http://{host}"):
        message = "The local SWF answers only to 127.0.0.1 or localhost, and not to other sites' pages."
        return _reply(Fault("AccessDeniedException", message).body, 403)
    return await handler(request)


async def _read(request: web.Request) -> tuple[str, Wire, int]:
    """A request's operation, members and size."""
    if request.headers.get("Content-Type", "").partition(";")[0].strip().lower() != _CONTENT_TYPE:
        raise Fault("SerializationException", f"Content-Type must be {_CONTENT_TYPE}")
    target = request.headers.get("X-Amz-Target", "")
    if not target.startswith(_TARGET):
        raise Fault("UnknownOperationException", f"X-Amz-Target must be {_TARGET}<Operation>")
    head = sum(len(name) + len(value) + len(": \r\n") for name, value in request.raw_headers)
    try:
        body = await request.read()
    except web.HTTPRequestEntityTooLarge:
        check_size(head + request.client_max_size)
        raise
    except web.RequestPayloadError:
        raise Fault("SerializationException", "The request body is not in its stated encoding") from None
    try:
        return target.removeprefix(_TARGET), _DECODER.decode(body), head + len(body)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise Fault("SerializationException", "The request body is not a JSON object") from None


def application(swf: LocalSWF, middlewares: Iterable[Middleware]) -> web.Application:
    """An application with SWF at `POST /`, and the route that spares a stopping worker its long polls."""
    closing = False

    async def answer(request: web.Request) -> web.Response:
        try:
            operation, params, size = await _read(request)
            if closing:
                return _reply(swf.call(operation, params, size=size))
            return _reply(await swf.request(operation, params, size=size))
        except Fault as fault:
            return _reply(fault.body, 400)

    async def end_polls(request: web.Request) -> web.Response:
        swf.release_polls()
        return web.Response(status=204)

    async def stop_holding_polls(app: web.Application) -> None:
        nonlocal closing
        closing = True
        swf.release_polls()

    app = web.Application(middlewares=[_local_only, *middlewares], client_max_size=limits.REQUEST)
    app.router.add_delete(END_POLLS, end_polls)
    app.router.add_post("/", answer)
    app.on_shutdown.append(stop_holding_polls)
    return app
