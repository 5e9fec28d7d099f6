"""How a test's workers and clients reach the service."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec

from swfkit.errors import ServiceError
from swfkit.local import Fault, LocalSWF
from swfkit.testing.clock import WatchedClock
from swfkit.testing.faults import Effect, Faults
from swfkit.transport.calls import POLLS, NoReplyError, Wire


class MemoryWire:
    """Calls the local SWF in process. Everything goes through JSON, so the two sides share nothing."""

    endpoint = "the local SWF"

    def __init__(self, local: LocalSWF) -> None:
        self._local = local
        self._ending = False

    async def send(self, operation: str, params: dict[str, Any]) -> dict[str, Any]:
        """Make one request."""
        body = msgspec.json.encode(params)
        await asyncio.sleep(0)  # A caller that loops must not starve the rest.
        local = self._local
        try:
            while True:
                due, request = local.clock() + local.behaviour.poll_seconds, msgspec.json.decode(body)
                if self._ending:
                    reply = {} if _opens_poll(operation, params) else local.call(operation, request)
                else:
                    reply = await local.request(operation, request, size=len(body))
                # Another worker's `end_polls` ends this wire's polls too.
                early = _opens_poll(operation, params) and not reply.get("taskToken") and not self._ending
                if not early or local.clock() >= due - 0.001:
                    copied: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(reply))
                    return copied
        except Fault as fault:
            raise ServiceError(fault.message, code=fault.code) from None

    async def end_polls(self) -> bool:
        """Answer this wire's polls now."""
        self._ending = True
        self._local.release_polls()
        return True


def _opens_poll(operation: str, params: dict[str, Any]) -> bool:
    return operation in POLLS and not params.get("nextPageToken")


class TappedWire:
    """One worker's or client's wire, with the test's faults on it."""

    def __init__(self, inner: Wire, clock: WatchedClock, faults: Faults) -> None:
        self._inner, self._clock, self._faults = inner, clock, faults
        self.endpoint = inner.endpoint
        self.dead = False
        """Its worker has crashed."""
        self.before_send: Callable[[], Awaitable[None]] | None = None
        self.on_crash: Callable[[bool], None] | None = None
        """Kills its worker, and starts another if told to. A client has none."""

    def __getattr__(self, name: str) -> Any:
        # A worker looks for `end_polls`, and for `aws` on a real connection.
        return getattr(self._inner, name)

    async def send(self, operation: str, params: dict[str, Any]) -> dict[str, Any]:
        """Make one request, unless a fault strikes it."""
        __tracebackhide__ = True
        if self.before_send:
            await self.before_send()
        by_worker, poll = self.on_crash is not None, _opens_poll(operation, params)
        await self._suffer(
            None if self.dead else self._faults.strike("before", operation, params, by_worker), params
        )
        self._clock.stir()
        try:
            if poll:
                reply = await self._inner.send(operation, params)
            else:
                with self._clock.holding():
                    reply = await self._inner.send(operation, params)
        finally:
            self._clock.stir()
        effect = None
        if not self.dead and (reply.get("taskToken") or not poll):
            effect = self._faults.strike("after", operation, reply if poll else params, by_worker)
        await self._suffer(effect, params)
        return reply

    async def _suffer(self, effect: Effect | None, params: dict[str, Any]) -> None:
        match effect:
            case "throttle":
                raise ServiceError("Rate exceeded", code="ThrottlingException")
            case "500":
                raise NoReplyError("HTTP 500 InternalFailure")
            case "reset":
                raise NoReplyError("Connection reset by peer")
            case "time out":
                self._faults.time_out(params["taskToken"])
            case "crash" | "crash and restart":
                assert self.on_crash
                self.on_crash(effect == "crash and restart")
        if self.dead:
            await asyncio.get_running_loop().create_future()
