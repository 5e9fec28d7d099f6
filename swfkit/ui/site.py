"""What the page's handlers share: a client for each domain, and the timelines being watched."""

import asyncio
import dataclasses
import functools
from typing import Any, Literal

import msgspec
from aiohttp import web

from swfkit.client import Client
from swfkit.definitions.app import App
from swfkit.errors import ConfigurationError, UnknownRunError
from swfkit.payloads.codecs import PREFIX
from swfkit.timeline import Timeline, decode_events
from swfkit.transport.pacing import Pacer
from swfkit.ui.markup import TEMPLATES

Look = Literal["cached", "new", "reload"]

_RUNS_KEPT = 16
_DOMAINS = 100


@dataclasses.dataclass
class _Watched:
    timeline: Timeline = dataclasses.field(default_factory=Timeline)
    lock: asyncio.Lock = dataclasses.field(default_factory=asyncio.Lock)
    undecoded: bool = False


class Site:
    """One mounted page. A client whose app has a domain confines it to that domain."""

    def __init__(self, client: Client, writable: bool) -> None:
        self.transport = client.transport
        self.writable = writable
        self._client = client
        try:
            self.domain: str | None = client.app.domain
        except ConfigurationError:
            self.domain = None
        # However many tabs are open, they leave most of the account's quotas to workers and clients:
        # 6 a second for lists of closed runs or of domains, and 60 for histories.
        self.list_pacer = Pacer(self.transport.clock, per_second=1, burst=40)
        self._history_pacer = Pacer(self.transport.clock, per_second=5, burst=200)
        self.client = functools.lru_cache(_DOMAINS)(self._client_for)
        self._watched = functools.lru_cache(_RUNS_KEPT)(lambda domain, id, run: _Watched())

    def _client_for(self, domain: str) -> Client:
        client = self._client
        if self.domain is None:
            return Client(App(domain=domain, middleware=client.app.middleware), self.transport, client.codecs)
        if domain != self.domain:
            raise web.HTTPNotFound(text=f"This page serves only the domain {self.domain!r}.")
        return client

    async def timeline(self, domain: str, id: str, run: str, *, look: Look) -> Timeline:
        """A run's timeline. After the first call, only events that are new are fetched.

        `cached` asks SWF nothing. `reload` starts again if a codec failed, since it may work now.
        """
        client, watched = self.client(domain), self._watched(domain, id, run)
        async with watched.lock:
            if look == "reload" and watched.undecoded:
                watched.timeline, watched.undecoded = Timeline(), False
            timeline = watched.timeline
            known = timeline.event_count
            if not known or (look != "cached" and timeline.closed is None):
                await self._history_pacer.wait()
                if known:
                    events = (await client.histories.newest(id, run, after=known))[::-1]
                else:
                    events = await client.run(id, run_id=run).history()
                # History is eventually consistent, and a timeline cannot take a late event back in.
                if [event["eventId"] for event in events] == list(range(known + 1, known + 1 + len(events))):
                    decoded = await decode_events(events, client.codecs)
                    timeline.extend(decoded)
                    watched.undecoded |= PREFIX.encode() in msgspec.json.encode(decoded)
        if not timeline.event_count:
            raise UnknownRunError(f"SWF does not show the history of {id!r} yet. Try again in a moment.")
        return timeline

    def now(self, timeline: Timeline) -> float:
        """The moment that a run is drawn up to. This machine's clock may lag SWF's."""
        return timeline.closed or max(timeline.updated, self.transport.clock.now())

    def page(self, template: str, *, status: int = 200, domain: str | None, **values: Any) -> web.Response:
        """A rendered template."""
        html = TEMPLATES.get_template(template).render(
            endpoint=self.transport.wire.endpoint, writable=self.writable, domain=domain, **values
        )
        return web.Response(text=html, status=status, content_type="text/html")


def required(request: web.Request, *names: str) -> dict[str, str]:
    """Members of the query."""
    for name in names:
        if not request.query.get(name):
            raise web.HTTPBadRequest(text=f"The address lacks its {name!r}.")
    return {name: request.query[name] for name in names}
