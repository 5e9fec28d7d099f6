"""One run: its page, the updates that keep it live, and its history as a file."""

import re
from typing import Any

import msgspec
from aiohttp import web
from markupsafe import Markup

from swfkit.protocol.stored import RESERVED
from swfkit.timeline import Span, Timeline
from swfkit.timeline.text import waits
from swfkit.ui import rows
from swfkit.ui.markup import TEMPLATES, url
from swfkit.ui.site import Site, required

RUN = ("domain", "id", "run")
"""The members of the query that name a run."""
_REGIONS = ("status", "facts", "problem", "payloads")
_SUGGESTED_SIGNALS = 50


async def page(site: Site, request: web.Request) -> web.Response:
    """A run's page. Without a run id, a redirect to the workflow id's latest run."""
    if not request.query.get("run"):
        at = required(request, "domain", "id")
        latest = await site.client(at["domain"]).run(at["id"]).latest()
        raise web.HTTPFound(url("/run", **at, run=latest.run_id))
    at = required(request, *RUN)
    timeline = await site.timeline(**at, look="reload")
    names = {mark.name for mark in timeline.marks if mark.kind == "signal"}
    return site.page(
        "run.html",
        domain=at["domain"],
        at=at,
        regions=_regions(timeline, at, site.now(timeline), _REGIONS),
        is_open=timeline.closed is None,
        foreign=timeline.foreign,
        signal_names=sorted(name for name in names if not name.startswith(RESERVED))[:_SUGGESTED_SIGNALS],
    )


async def updates(site: Site, request: web.Request) -> web.Response:
    """What has changed for a browser that has seen `events` events, the last of them at `since`."""
    at = required(request, *RUN)
    seen, since = int(request.query.get("events", 0)), float(request.query.get("since", 0))
    timeline = await site.timeline(**at, look="new")
    now, changed = site.now(timeline), timeline.event_count != seen
    update = {
        "events": timeline.event_count,
        "since": timeline.updated,
        "open": timeline.closed is None,
        "start": timeline.started,
        "end": now,
        "regions": _regions(timeline, at, now, _REGIONS if changed else ()),
        "rows": rows.rows(timeline, now, since if changed else float("inf")),
    }
    return _json(update)


async def entry(site: Site, request: web.Request) -> web.Response:
    """The details of one row."""
    at = required(request, *RUN)
    timeline = await site.timeline(**at, look="cached")
    found, now = rows.find(timeline, request.query.get("key", "")), site.now(timeline)
    if found is None:
        raise web.HTTPNotFound(text="The timeline has no such row.")
    row = rows.span_row(found, now) if isinstance(found, Span) else rows.mark_row(found)
    return site.page("entry.html", domain=at["domain"], entry=found, row=row, now=now)


async def history(site: Site, request: web.Request) -> web.Response:
    """The events as SWF has them, so that the file can be replayed and holds no decrypted payload."""
    at = required(request, *RUN)
    response = _json({"events": await site.client(at["domain"]).run(at["id"], run_id=at["run"]).history()})
    name = re.sub(r"[^A-Za-z0-9_-]+", "_", at["id"])[:100]
    response.headers["Content-Disposition"] = f'attachment; filename="{name}.json"'
    return response


def _regions(timeline: Timeline, at: dict[str, str], now: float, names: tuple[str, ...]) -> dict[str, Markup]:
    macros: Any = TEMPLATES.get_template("regions.html").module
    regions = {name: getattr(macros, name)(timeline, at).strip() for name in names}
    return regions | {"waits": macros.waits(timeline, waits(timeline, now)).strip()}


def _json(value: object) -> web.Response:
    # Markup is a subclass of str, which msgspec leaves to the hook.
    return web.Response(body=msgspec.json.encode(value, enc_hook=str), content_type="application/json")
