"""The templates, and how values from a history become text in them."""

from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import urlencode

import jinja2
import msgspec
from markupsafe import Markup

from swfkit.timeline import text
from swfkit.timeline.contents import is_encoded
from swfkit.ui import rows

SHOWN = 100_000
"""Characters of one payload that go into a page."""
_INDENT_BUDGET = 20_000_000


def url(path: str, **query: object) -> str:
    """A link within the page. Ids travel in the query, since they can be `..` or hold `/`."""
    present = {name: value for name, value in query.items() if value}
    return f"{path}?{urlencode(present)}" if present else path


def pretty(payload: str) -> str:
    """A payload for reading: indented if it is JSON, and cut if it is huge."""
    depth_bound = payload.count("[") + payload.count("{")
    # Indentation grows with depth times lines, so deeply nested JSON stays as it is.
    if depth_bound * (depth_bound + payload.count(",")) <= _INDENT_BUDGET:
        with suppress(msgspec.DecodeError, RecursionError):
            payload = msgspec.json.format(payload)
    more = len(payload) - SHOWN
    return payload if more <= 0 else f"{payload[:SHOWN]}\n... and {more:,} more characters"


def _finalize(value: object) -> object:
    return text.printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("swfkit.ui"),
    autoescape=True,
    auto_reload=False,
    finalize=_finalize,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals["url"] = url
TEMPLATES.tests["encoded"] = is_encoded
TEMPLATES.filters.update(
    duration=text.duration,
    explain=text.explain,
    headline=text.headline,
    json=lambda value: msgspec.json.encode(value).decode(),
    pretty=pretty,
    tone=rows.tone,
    utc=lambda seconds: datetime.fromtimestamp(seconds, UTC),
    words=rows.words,
)
