"""Faults between the local SWF and everyone who calls it."""

import asyncio
import collections
import time

from aiohttp import web

from swfkit.local import Fault


class Network:
    """Fails a share of calls, half of them after they have taken effect, and throttles another share."""

    def __init__(self, random, failing, throttled, spared):
        self._random, self._spared = random, spared
        self._weights = {
            "failed before": failing / 2,
            "failed after": failing / 2,
            "throttled": throttled,
            "served": 1 - failing - throttled,
        }
        self._open = {}
        self._down_until = 0.0
        self.calls = collections.Counter()
        self.pollers = set()
        """The identities that have polled."""

    def cut(self, seconds):
        """An outage: open calls are reset, and new ones fail or hang."""
        self._down_until = time.monotonic() + seconds
        for request in list(self._open.values()):
            _reset(request)

    @web.middleware
    async def middleware(self, request, handler):
        if request.method != "POST":
            return await handler(request)
        operation = request.headers.get("X-Amz-Target", "").rpartition(".")[2]
        if (down := self._down_until - time.monotonic()) > 0:
            self.calls["in the outage"] += 1
            await asyncio.sleep(self._random.choice([0, 0, down]))
            return self._failure(request)
        (fate,) = self._random.choices(list(self._weights), list(self._weights.values()))
        if operation in self._spared:
            fate = "served"
        self.calls[fate] += 1
        if fate == "throttled":
            return web.json_response(Fault("ThrottlingException", "Rate exceeded").body, status=400)
        if fate == "failed before":
            return self._failure(request)
        self._open[id(request)] = request
        try:
            if operation.startswith("PollFor"):
                self.pollers.add((await request.json()).get("identity"))
            reply = await handler(request)
        finally:
            del self._open[id(request)]
        return self._failure(request) if fate == "failed after" else reply

    def _failure(self, request):
        if self._random.random() < 0.5:
            _reset(request)
        return web.Response(status=self._random.choice([500, 503]))


def _reset(request):
    if request.transport:
        request.transport.abort()
