"""The lists of domains and of runs."""

import asyncio
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, get_args

from aiohttp import web

from swfkit.client import RunInfo
from swfkit.client.visibility import Status
from swfkit.ui.markup import url
from swfkit.ui.site import Site, required

FEW, MANY = 100, 1_000
SEARCH_SECONDS = 8
"""Some filters make the client read every run, and a domain may hold millions."""
_CHEAP_SECONDS = 1
_STATUSES = ("OPEN", "STALLED", "CLOSED", *(status for status in get_args(Status) if status != "OPEN"))
_PERIODS = {"1": "Last hour", "24": "Last 24 hours", "168": "Last 7 days", "720": "Last 30 days"}
_FILTERS = ("id", "type", "tag", "status", "hours", "until")


async def home(site: Site, request: web.Request) -> web.Response:
    """The runs of the only domain, or else the domains."""
    found = await _domains(site)
    raise web.HTTPFound(url("/runs", domain=found[0]["name"]) if len(found) == 1 else "/domains")


async def domains(site: Site, request: web.Request) -> web.Response:
    """The domains to choose from."""
    return site.page("domains.html", domain=None, domains=await _domains(site))


async def _domains(site: Site) -> list[dict[str, Any]]:
    if site.domain:
        return [{"name": site.domain}]
    await site.list_pacer.wait()
    pages = site.transport.pages("ListDomains", {"registrationStatus": "REGISTERED"})
    return [info async for page in pages for info in page.get("domainInfos", ())]


async def runs(site: Site, request: web.Request) -> web.Response:
    """The runs of a domain that pass the filters in the query."""
    domain = required(request, "domain")["domain"]
    chosen = {name: request.query.get(name, "").strip() for name in _FILTERS}
    limit = MANY if request.query.get("more") else FEW
    now = datetime.fromtimestamp(site.transport.clock.now(), UTC)
    listed = site.client(domain).list(**_keywords(chosen, now))
    found: list[RunInfo] = []
    await site.list_pacer.wait()
    began, finished = time.monotonic(), False
    with suppress(TimeoutError):
        async with asyncio.timeout(SEARCH_SECONDS):
            while len(found) <= limit and (run := await anext(listed, None)):
                found.append(run)
            finished = True
    stalled = chosen["status"] == "STALLED"
    return site.page(
        "runs.html",
        domain=domain,
        runs=found[:limit],
        more=len(found) > limit,
        more_url=limit == FEW and url("/runs", domain=domain, **chosen, more=1),
        finished=finished,
        refresh=not stalled and time.monotonic() - began < _CHEAP_SECONDS,
        stalled=stalled,
        chosen=chosen,
        statuses=_STATUSES,
        periods=_PERIODS,
        now=now,
    )


def _keywords(chosen: dict[str, str], now: datetime) -> dict[str, Any]:
    keywords: dict[str, Any] = {name: chosen[name] or None for name in ("id", "type", "tag", "status")}
    if chosen["status"] == "STALLED":
        keywords |= {"status": None, "stalled": True}
    if chosen["hours"] in _PERIODS:
        keywords["since"] = now - timedelta(hours=int(chosen["hours"]))
    if chosen["until"]:
        until = datetime.fromisoformat(chosen["until"])
        keywords["until"] = until if until.tzinfo else until.replace(tzinfo=UTC)
    return keywords
